// Package apitest stands in for the parts of GitHub's and GitLab's APIs that
// pipelines use. One record of runs and requests is served in the words of both,
// with their paging, tokens and errors, as their manuals describe them.
package apitest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

// The repository, and the tokens that the server accepts.
const (
	Repository = "acme/infra"
	// JobToken is GitHub's token of a workflow, and GitLab's of a job.
	JobToken = "token-of-the-job"
	// AccessToken is a GitLab project's, which may comment.
	AccessToken = "token-of-the-project"
)

// An Event is what started a run, in GitHub's words.
type Event string

// The events.
const (
	Push     Event = "push"
	ByHand   Event = "workflow_dispatch"
	Planning Event = "pull_request"
	Schedule Event = "schedule"
	Queue    Event = "merge_group"
)

// A Run is a workflow run, or a pipeline with its deployment.
type Run struct {
	Number int
	Event  Event
	Commit string
	// Chosen says that a run by hand was given all, or a commit.
	Chosen bool
	// Request is what a [Planning] run plans. Fork says that the run's code is a fork's.
	Request *Request
	Fork    bool
	// Conclusion is "", success, failure or cancelled.
	Conclusion string
	// Record is the review.json among its artifacts.
	Record  []byte
	Expired bool
	// Deleted says that the run is past GitHub's time of retention.
	Deleted bool
	Updated time.Time
}

// A Request is a pull or merge request.
type Request struct {
	Number       int
	Head, Branch string
	Fork         bool
	// Landed has the commits that its merge put on the branch, the tip last.
	Landed []string
	// Rebased says that GitLab rebased it by itself as it merged, and so names none of Landed.
	Rebased  bool
	Merged   time.Time
	Comments []*Comment
}

// A Comment is the pipeline's own unless it has an Author.
type Comment struct {
	ID           int
	Author, Body string
}

// A Fault is an answer in place of the right one.
type Fault struct {
	Status int
	// AfterEffect lets the call take effect first, as when a proxy gives up.
	AfterEffect bool
	// Method, if set, lets other calls pass.
	Method string
}

// A Server is safe to read and change between jobs.
type Server struct {
	URL      string
	Runs     []*Run
	Requests []*Request
	// PageSize, if set, is fewer than a call may ask for.
	PageSize int
	// ReadOnly takes from all tokens the right to comment.
	ReadOnly bool
	// Faults answer the next calls, one each.
	Faults []Fault
	Calls  int

	mu       sync.Mutex
	t        testing.TB
	storage  string
	comments int
}

// Start serves on loopback until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{t: t}
	mux := http.NewServeMux()
	s.serveGitHub(mux)
	s.serveGitLab(mux)
	api := httptest.NewServer(s.withFaults(mux))
	storage := httptest.NewServer(http.HandlerFunc(s.serveFile))
	t.Cleanup(api.Close)
	t.Cleanup(storage.Close)
	s.URL, s.storage = api.URL, storage.URL
	return s
}

// Begin records a run, and gives it its number.
func (s *Server) Begin(run Run) *Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	run.Number, run.Updated = len(s.Runs)+1, time.Now()
	s.Runs = append(s.Runs, &run)
	return &run
}

// End concludes a run.
func (s *Server) End(run *Run, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	run.Conclusion, run.Updated = "failure", time.Now()
	if ok {
		run.Conclusion = "success"
	}
}

// Open records a request into main.
func (s *Server) Open(head string) *Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := &Request{Number: len(s.Requests) + 1, Head: head, Branch: "main"}
	s.Requests = append(s.Requests, request)
	return request
}

// Merge records the commits that a request put on its branch, the tip last.
func (s *Server) Merge(request *Request, landed ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request.Landed, request.Merged = landed, time.Now()
}

// Say adds a comment. The pipeline's own has no author.
func (s *Server) Say(request *Request, author, body string) {
	s.comments++
	request.Comments = append(request.Comments, &Comment{s.comments, author, body})
}

func (s *Server) withFaults(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.Calls++
		if len(s.Faults) == 0 || s.Faults[0].Method != "" && s.Faults[0].Method != r.Method {
			api.ServeHTTP(w, r)
			return
		}
		fault := s.Faults[0]
		s.Faults = s.Faults[1:]
		if fault.AfterEffect {
			api.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.Header().Set("Retry-After", "0")
		refuse(w, fault.Status)
	})
}

// serveFile is the object storage that both systems redirect a download to.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Header.Get("Authorization")+r.Header.Get("Job-Token")+r.Header.Get("Private-Token") != "" {
		s.t.Error("a token was sent to the storage")
	}
	content := at(s.Runs, r.URL.Query().Get("run")).Record
	if r.URL.Path == "/zip" {
		content = s.zipped(content)
	}
	_, _ = w.Write(content)
}

// at returns the item with a number, or nil.
func at[T any](items []*T, number string) *T {
	if n, err := strconv.Atoi(number); err == nil && n >= 1 && n <= len(items) {
		return items[n-1]
	}
	return nil
}

type object = map[string]any

// page cuts a list as both systems do, and links to the next part.
func (s *Server) page(w http.ResponseWriter, r *http.Request, items []object) []object {
	query := r.URL.Query()
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		size = 20
	}
	if size = min(size, 100); s.PageSize > 0 {
		size = min(size, s.PageSize)
	}
	number, _ := strconv.Atoi(query.Get("page"))
	number = max(number, 1)
	if number*size < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL, r.URL.Path, query.Encode()))
	}
	return append([]object{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)
}

func reply(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

func refuse(w http.ResponseWriter, status int) {
	w.WriteHeader(status)
	reply(w, object{"message": http.StatusText(status)})
}

// write sets the body of a comment from a call, within a system's limit.
func (s *Server) write(w http.ResponseWriter, r *http.Request, limit int, set func(body string)) {
	var comment struct{ Body string }
	err := json.NewDecoder(r.Body).Decode(&comment)
	switch {
	case s.ReadOnly:
		refuse(w, http.StatusForbidden)
	case err != nil || comment.Body == "" || len([]rune(comment.Body)) > limit:
		refuse(w, http.StatusUnprocessableEntity)
	default:
		set(comment.Body)
		reply(w, object{})
	}
}

func (s *Server) comment(id string) *Comment {
	for _, request := range s.Requests {
		for _, comment := range request.Comments {
			if strconv.Itoa(comment.ID) == id {
				return comment
			}
		}
	}
	return nil
}
