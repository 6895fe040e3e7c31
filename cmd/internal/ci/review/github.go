package review

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
)

// Artifact is the name of the GitHub artifact that holds the [RecordFile].
const Artifact = "review"

// maxRecordBytes bounds what an archive may unpack to.
const maxRecordBytes = 64 << 20

type gitHub struct {
	client *api.Client
	getenv func(string) string
	// repo is the path of the repository in the API.
	repo string
}

// GitHub returns the host of a job of GitHub Actions. getenv gives its environment.
func GitHub(getenv func(string) string) Host {
	return &gitHub{api.GitHub(getenv), getenv, "/repos/" + getenv("GITHUB_REPOSITORY")}
}

type repository struct {
	Name string `json:"full_name"`
}

type pullRequest struct {
	Number     int
	Merged     time.Time `json:"merged_at"`
	Landed     string    `json:"merge_commit_sha"`
	Head, Base struct {
		SHA, Ref string
		Repo     repository
	}
}

func (p pullRequest) request() Request {
	return Request{
		Number: p.Number, Name: fmt.Sprint("#", p.Number), Head: p.Head.SHA,
		landed: p.Landed, merged: p.Merged, fork: p.Head.Repo != p.Base.Repo,
	}
}

func (g *gitHub) Current() (Request, error) {
	var event struct {
		Request pullRequest `json:"pull_request"`
	}
	content, err := os.ReadFile(g.getenv("GITHUB_EVENT_PATH"))
	if err == nil {
		err = json.Unmarshal(content, &event)
	}
	if err == nil && (event.Request.Number == 0 || event.Request.Head.SHA == "") {
		err = errors.New("the event is not a pull request")
	}
	if err != nil {
		return Request{}, fmt.Errorf("GITHUB_EVENT_PATH: %w", err)
	}
	return event.Request.request(), nil
}

func (g *gitHub) JobURL() string {
	return g.getenv("GITHUB_SERVER_URL") + "/" + g.getenv("GITHUB_REPOSITORY") + "/actions/runs/" + g.getenv("GITHUB_RUN_ID")
}

func (g *gitHub) usable() error {
	if g.client == nil {
		return errNoToken
	}
	return nil
}

func (*gitHub) access(comment bool) string {
	if comment {
		return "Give the job the permission `pull-requests: write`"
	}
	return "Give the job the permissions `actions: read` and `pull-requests: read`"
}

func (g *gitHub) isThis(r repository) bool {
	return strings.EqualFold(r.Name, g.getenv("GITHUB_REPOSITORY"))
}

func (g *gitHub) mergedWith(ctx context.Context, commit string) (requests []Request, err error) {
	err = api.Pages(ctx, g.client, g.repo+"/commits/"+commit+"/pulls", nil, func(page []pullRequest) bool {
		for _, p := range page {
			if !p.Merged.IsZero() && g.isThis(p.Base.Repo) && "refs/heads/"+p.Base.Ref == g.getenv("GITHUB_REF") {
				requests = append(requests, p.request())
			}
		}
		return true
	})
	return requests, err
}

type workflowRun struct {
	ID       int64
	Workflow int64      `json:"workflow_id"`
	Source   repository `json:"head_repository"`
}

// record reads the newest run of this workflow, for the request's last commit,
// that left one before the merge.
func (g *gitHub) record(ctx context.Context, request Request) (Record, error) {
	var this workflowRun
	if err := g.client.Get(ctx, g.repo+"/actions/runs/"+g.getenv("GITHUB_RUN_ID"), &this); err != nil {
		return Record{}, err
	}
	type runPage struct {
		Runs []workflowRun `json:"workflow_runs"`
	}
	var runs []workflowRun
	query := url.Values{"event": {"pull_request"}, "head_sha": {request.Head}}
	err := api.Pages(ctx, g.client, fmt.Sprintf("%s/actions/workflows/%d/runs", g.repo, this.Workflow), query, func(page runPage) bool {
		runs = append(runs, page.Runs...)
		return true
	})
	if err != nil {
		return Record{}, err
	}
	err = notReviewed(fmt.Sprintf("its last commit, %.12s, was not planned", request.Head))
	for _, run := range runs {
		if !g.isThis(run.Source) { // a fork may have the same commit
			continue
		}
		var record Record
		record, err = g.recordOfRun(ctx, request, run.ID)
		if _, ok := errors.AsType[notReviewed](err); !ok {
			return record, err
		}
	}
	return Record{}, err
}

func (g *gitHub) recordOfRun(ctx context.Context, request Request, run int64) (Record, error) {
	type artifact struct {
		ID      int64
		Name    string
		Expired bool
		Created time.Time `json:"created_at"`
	}
	var newest artifact
	path := fmt.Sprintf("%s/actions/runs/%d/artifacts", g.repo, run)
	err := api.Pages(ctx, g.client, path, url.Values{"name": {Artifact}}, func(page struct{ Artifacts []artifact }) bool {
		for _, a := range page.Artifacts {
			if a.Name == Artifact && !a.Created.Before(newest.Created) {
				newest = a
			}
		}
		return true
	})
	switch {
	case err != nil:
		return Record{}, err
	case newest.ID == 0:
		return Record{}, notReviewed(fmt.Sprintf("the run for its last commit has no artifact named %q", Artifact))
	case newest.Expired:
		return Record{}, notReviewed("the artifact with its plan has expired")
	case newest.Created.After(request.merged):
		return Record{}, errPlannedLate
	}
	archive, err := g.client.Download(ctx, fmt.Sprintf("%s/actions/artifacts/%d/zip", g.repo, newest.ID))
	if err != nil {
		return Record{}, err
	}
	content, err := unzipRecord(archive)
	if err != nil {
		return Record{}, notReviewed(fmt.Sprintf("the artifact with its plan is damaged (%v)", err))
	}
	return readRecord(content, request)
}

func unzipRecord(archive []byte) ([]byte, error) {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	file, err := files.Open(RecordFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxRecordBytes))
}

func (g *gitHub) head(ctx context.Context, request Request) (string, error) {
	var p pullRequest
	err := g.client.Get(ctx, fmt.Sprintf("%s/pulls/%d", g.repo, request.Number), &p)
	return p.Head.SHA, err
}

func (g *gitHub) ownComment(ctx context.Context, request Request, marker string) (id int64, err error) {
	type user struct{ Login, Type string }
	// The token of a workflow or of another app has no user to ask for.
	var self user
	if err := g.client.Get(ctx, "/user", &self); err != nil && !api.Refused(err) {
		return 0, err
	}
	type comment struct {
		ID   int64
		Body string
		User user
	}
	err = api.Pages(ctx, g.client, g.comments(request), nil, func(page []comment) bool {
		for _, c := range page {
			own := self.Login == "" && c.User.Type == "Bot" || self.Login != "" && c.User.Login == self.Login
			if own && strings.HasPrefix(c.Body, marker) {
				id = c.ID
				return false
			}
		}
		return true
	})
	return id, err
}

func (g *gitHub) comments(request Request) string {
	return fmt.Sprintf("%s/issues/%d/comments", g.repo, request.Number)
}

func (g *gitHub) writeComment(ctx context.Context, request Request, id int64, body string) error {
	if id == 0 {
		return g.client.Send(ctx, http.MethodPost, g.comments(request), map[string]string{"body": body})
	}
	return g.client.Send(ctx, http.MethodPatch, fmt.Sprintf("%s/issues/comments/%d", g.repo, id), map[string]string{"body": body})
}
