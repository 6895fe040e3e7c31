package history

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
)

// ChangesJob ends the name of the job that applies when a pipeline was started by
// hand without a choice of units. The job's token cannot read a pipeline's variables.
const ChangesJob = "-apply-changes"

const manualSource = "web"

type deployment struct {
	ID      int64     `json:"id"`
	Commit  string    `json:"sha"`
	Status  string    `json:"status"`
	Updated time.Time `json:"updated_at"`
	Job     struct {
		Name     string
		Pipeline struct {
			ID     int64
			Source string
		}
	} `json:"deployable"`
}

// FromGitLab reads the last 100 deployments to an environment: unlike
// pipelines, a job's own token may list them. getenv gives the job's variables.
func FromGitLab(ctx context.Context, getenv func(string) string, environment string) (History, error) {
	h := History{ByHand: getenv("CI_PIPELINE_SOURCE") == manualSource, before: getenv("CI_COMMIT_BEFORE_SHA")}
	client := api.GitLabJob(getenv)
	if client == nil {
		return h, nil
	}
	var deployments []deployment
	query := url.Values{"environment": {environment}, "order_by": {"id"}, "sort": {"desc"}}
	err := api.Pages(ctx, client, "/projects/"+getenv("CI_PROJECT_ID")+"/deployments", query, func(page []deployment) bool {
		deployments = page
		return false
	})
	if err != nil {
		advice := "Run the job again later"
		if api.Refused(err) {
			advice = "See that the project has environments turned on and lets job tokens read deployments, and run the job again"
		}
		return History{}, fmt.Errorf("cannot read the deployments to the environment %q: %w\n%s", environment, err, advice)
	}
	// A retry is a new deployment, but does not make its commit a newer one.
	first := map[string]int64{}
	for _, d := range deployments {
		first[d.Commit] = min(d.ID, cmp.Or(first[d.Commit], d.ID))
	}
	h.Recorded, h.current = true, cmp.Or(first[getenv("CI_COMMIT_SHA")], math.MaxInt64)
	for _, d := range deployments {
		chosen := d.Job.Pipeline.Source == manualSource && !strings.HasSuffix(d.Job.Name, ChangesJob) &&
			strconv.FormatInt(d.Job.Pipeline.ID, 10) != getenv("CI_PIPELINE_ID")
		h.runs = append(h.runs, run{number: first[d.Commit], id: d.ID, commit: d.Commit, outcome: d.outcome(), updated: d.Updated, chosen: chosen})
	}
	h.Forgotten = !h.hasSuccess() && len(deployments) == api.PageSize
	return h, nil
}

func (d deployment) outcome() outcome {
	switch d.Status {
	case "success":
		return succeeded
	case "running":
		return running
	case "failed":
		return failed
	default:
		return unsure
	}
}
