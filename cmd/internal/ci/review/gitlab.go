package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
)

// gitLabRecord is the path of the [RecordFile] among the plan job's artifacts.
const gitLabRecord = ".stackrun-ci/reports/" + RecordFile

type gitLab struct {
	client *api.Client
	getenv func(string) string
	// project is the path of the project in the API.
	project string
	planJob string
}

// GitLab returns the host of a job of the named pipeline. getenv gives its variables.
func GitLab(getenv func(string) string, pipeline string) Host {
	return &gitLab{api.GitLab(getenv), getenv, "/projects/" + getenv("CI_PROJECT_ID"), pipeline + "-plan"}
}

type mergeRequest struct {
	IID          int
	State        string
	SHA          string
	MergeCommit  string    `json:"merge_commit_sha"`
	SquashCommit string    `json:"squash_commit_sha"`
	Merged       time.Time `json:"merged_at"`
	Branch       string    `json:"target_branch"`
	Source       int64     `json:"source_project_id"`
	Target       int64     `json:"target_project_id"`
}

func (m mergeRequest) request() Request {
	return Request{
		Number: m.IID, Name: fmt.Sprint("!", m.IID), Head: m.SHA,
		landed: cmp.Or(m.MergeCommit, m.SquashCommit, m.SHA), mayBeRebased: m.MergeCommit == "", merged: m.Merged, fork: m.Source != m.Target,
	}
}

func (g *gitLab) Current() (Request, error) {
	iid, err := strconv.Atoi(g.getenv("CI_MERGE_REQUEST_IID"))
	if err != nil {
		return Request{}, errors.New("CI_MERGE_REQUEST_IID is not set to a number")
	}
	// A pipeline for merged results runs on a commit of its own.
	head := cmp.Or(g.getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"), g.getenv("CI_COMMIT_SHA"))
	return mergeRequest{IID: iid, SHA: head}.request(), nil
}

func (g *gitLab) JobURL() string { return g.getenv("CI_JOB_URL") }

func (g *gitLab) usable() error {
	if g.client == nil {
		return errNoToken
	}
	return nil
}

func (*gitLab) access(comment bool) string {
	const token = "the variable " + api.TokenVariable + " to an access token with the role Reporter and the scope api"
	if comment {
		return "A job's own token cannot comment: set " + token
	}
	return "If a job's own token may not read merge requests and their artifacts here, set " + token
}

func (g *gitLab) mergedWith(ctx context.Context, commit string) (requests []Request, err error) {
	err = api.Pages(ctx, g.client, g.project+"/repository/commits/"+commit+"/merge_requests", nil, func(page []mergeRequest) bool {
		for _, m := range page {
			// The push may start its pipeline while the merge still holds the request locked.
			merged := m.State == "merged" || m.State == "locked" && m.MergeCommit != ""
			if merged && m.Branch == g.getenv("CI_COMMIT_BRANCH") {
				requests = append(requests, m.request())
			}
		}
		return true
	})
	return requests, err
}

// record reads the request's last pipeline that succeeded: a job's own token can
// ask for no other. That of a merge train ran after the review, and is left out.
func (g *gitLab) record(ctx context.Context, request Request) (Record, error) {
	var reason error
	for _, kind := range []string{"merge", "head"} {
		ref := url.PathEscape(fmt.Sprintf("refs/merge-requests/%d/%s", request.Number, kind))
		content, err := g.client.Download(ctx, g.project+"/jobs/artifacts/"+ref+"/raw/"+gitLabRecord+"?job="+url.QueryEscape(g.planJob))
		if api.Refused(err) {
			continue
		} else if err != nil {
			return Record{}, err
		}
		var record Record
		if record, reason = readRecord(content, request); reason == nil {
			return record, nil
		}
	}
	if reason == nil {
		reason = notReviewed(fmt.Sprintf("no pipeline of it that succeeded still has the artifacts of %s. %s", g.planJob, g.access(false)))
	}
	return Record{}, reason
}

func (g *gitLab) path(request Request) string {
	return fmt.Sprintf("%s/merge_requests/%d", g.project, request.Number)
}

func (g *gitLab) head(ctx context.Context, request Request) (string, error) {
	var m mergeRequest
	err := g.client.Get(ctx, g.path(request), &m)
	return m.SHA, err
}

func (g *gitLab) ownComment(ctx context.Context, request Request, marker string) (id int64, err error) {
	var self struct{ ID int64 }
	if err := g.client.Get(ctx, "/user", &self); err != nil {
		return 0, err
	}
	type note struct {
		ID     int64
		Body   string
		Author struct{ ID int64 }
	}
	err = api.Pages(ctx, g.client, g.path(request)+"/notes", url.Values{"sort": {"asc"}}, func(page []note) bool {
		for _, n := range page {
			if n.Author == self && strings.HasPrefix(n.Body, marker) {
				id = n.ID
				return false
			}
		}
		return true
	})
	return id, err
}

func (g *gitLab) writeComment(ctx context.Context, request Request, id int64, body string) error {
	if id == 0 {
		return g.client.Send(ctx, http.MethodPost, g.path(request)+"/notes", map[string]string{"body": body})
	}
	return g.client.Send(ctx, http.MethodPut, fmt.Sprintf("%s/notes/%d", g.path(request), id), map[string]string{"body": body})
}
