package history

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
)

// ChangesTitle is the title of a run that was started by hand without a choice of
// units. The API does not tell a run's inputs.
const ChangesTitle = "Apply what has changed"

const (
	pushEvent   = "push"
	manualEvent = "workflow_dispatch"
)

type workflowRun struct {
	Workflow   int64     `json:"workflow_id"`
	Number     int64     `json:"run_number"`
	Event      string    `json:"event"`
	Title      string    `json:"display_title"`
	Branch     string    `json:"head_branch"`
	Commit     string    `json:"head_sha"`
	Conclusion string    `json:"conclusion"`
	Updated    time.Time `json:"updated_at"`
}

type runPage struct {
	Total int64         `json:"total_count"`
	Runs  []workflowRun `json:"workflow_runs"`
}

// FromGitHub reads the last 100 pushed and 100 manual runs of the workflow that
// calls it. getenv gives the job's environment.
func FromGitHub(ctx context.Context, getenv func(string) string) (History, error) {
	before, err := beforePush(getenv("GITHUB_EVENT_PATH"))
	h := History{ByHand: getenv("GITHUB_EVENT_NAME") == manualEvent, before: before}
	client := api.GitHub(getenv)
	if err != nil || client == nil {
		return h, err
	}
	actions := "/repos/" + getenv("GITHUB_REPOSITORY") + "/actions/"
	var this workflowRun
	if err := client.Get(ctx, actions+"runs/"+getenv("GITHUB_RUN_ID"), &this); err != nil {
		return History{}, unreadableRuns(err)
	}
	h.Recorded, h.current = true, this.Number
	runs, more := fmt.Sprintf("%sworkflows/%d/runs", actions, this.Workflow), false
	// Scheduled runs and pull requests succeed without applying anything.
	for _, event := range []string{pushEvent, manualEvent} {
		query := url.Values{"branch": {this.Branch}, "event": {event}}
		err := api.Pages(ctx, client, runs, query, func(page runPage) bool {
			h.add(page.Runs...)
			more = more || page.Total > int64(len(page.Runs))
			return false
		})
		if err != nil {
			return History{}, unreadableRuns(err)
		}
	}
	if h.hasSuccess() {
		return h, nil
	}
	// A workflow numbers its runs of every kind from 1, so fewer than the newest one's number means that some are gone.
	var all runPage
	if err := client.Get(ctx, runs+"?per_page=1", &all); err != nil {
		return History{}, unreadableRuns(err)
	}
	h.Forgotten = more || len(all.Runs) > 0 && all.Total < all.Runs[0].Number
	return h, nil
}

// NewerFromGitHub reads just enough for [History.RequireNewest]: as a rule, one
// page. Every job of a stage may ask, and a repository has 1,000 calls an hour.
func NewerFromGitHub(ctx context.Context, getenv func(string) string) (History, error) {
	client := api.GitHub(getenv)
	file, branch, known := strings.Cut(getenv("GITHUB_WORKFLOW_REF"), "@refs/heads/")
	number, err := strconv.ParseInt(getenv("GITHUB_RUN_NUMBER"), 10, 64)
	if client == nil || !known || err != nil {
		return FromGitHub(ctx, getenv)
	}
	h := History{Recorded: true, current: number}
	runs := "/repos/" + getenv("GITHUB_REPOSITORY") + "/actions/workflows/" + url.PathEscape(path.Base(file)) + "/runs"
	err = api.Pages(ctx, client, runs, url.Values{"branch": {branch}}, func(page runPage) (more bool) {
		for _, r := range page.Runs {
			if r.Event == pushEvent || r.Event == manualEvent {
				h.add(r)
			}
			more = r.Number > number // the newest come first
		}
		return more && h.RequireNewest() == nil
	})
	if err != nil {
		return History{}, unreadableRuns(err)
	}
	return h, nil
}

func unreadableRuns(err error) error {
	advice := "Run the job again later"
	if api.Refused(err) {
		advice = "See that the job has the permission `actions: read`, and run it again"
	}
	return fmt.Errorf("cannot read this workflow's earlier runs: %w\n%s", err, advice)
}

func (h *History) add(runs ...workflowRun) {
	for _, r := range runs {
		chosen := r.Event == manualEvent && r.Title != ChangesTitle && r.Number != h.current
		h.runs = append(h.runs, run{number: r.Number, id: r.Number, commit: r.Commit, outcome: r.outcome(), updated: r.Updated, chosen: chosen})
	}
}

func (r workflowRun) outcome() outcome {
	switch r.Conclusion {
	case "success":
		return succeeded
	case "failure", "timed_out":
		return failed
	default:
		return unsure
	}
}

func beforePush(eventFile string) (string, error) {
	if eventFile == "" {
		return "", nil
	}
	text, err := os.ReadFile(eventFile)
	var event struct{ Before string }
	if err == nil {
		err = json.Unmarshal(text, &event)
	}
	if err != nil {
		return "", fmt.Errorf("GITHUB_EVENT_PATH: %w", err)
	}
	return event.Before, nil
}
