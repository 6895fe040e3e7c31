package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
)

// The kinds of a stage's jobs, which start their ids.
const (
	planKind  = "plan"
	applyKind = "apply"
	lateKind  = "late"
)

// A stageJob is a job of a workflow that plans, applies or destroys the units of a stage.
type stageJob struct {
	stage.Stage
	Kind, StageID string
	// Needs has every job before it, and not only the last: a job that is
	// skipped does not say whether it had nothing to do or was stopped.
	Needs []string
	// Vital are those of Needs whose failure holds up even a hotfix.
	Vital []string
}

func (j stageJob) ID() string { return j.Kind + "-" + j.StageID }

func stageJobs(stages stage.Stages) []stageJob {
	var jobs []stageJob
	ids := stageIDs(stages)
	idsOf := make([][]string, len(stages))
	for i, s := range stages {
		job := stageJob{Stage: s, StageID: ids[i], Needs: []string{"select"}}
		for _, earlier := range s.Earlier() {
			job.Needs = append(job.Needs, idsOf[earlier]...)
		}
		for _, earlier := range s.After {
			job.Vital = append(job.Vital, idsOf[earlier]...)
		}
		for _, job.Kind = range []string{planKind, applyKind} {
			if job.Kind == applyKind || s.Environment != "" {
				jobs, idsOf[i] = append(jobs, job), append(idsOf[i], job.ID())
				job.Needs, job.Vital = append(slices.Clone(job.Needs), job.ID()), append(slices.Clone(job.Vital), job.ID())
			}
		}
	}
	for i, s := range slices.Backward(stages) {
		if !s.HasLate {
			continue
		}
		job := stageJob{Stage: s, Kind: lateKind, StageID: ids[i], Needs: append([]string{"select"}, slices.Concat(idsOf...)...)}
		for _, later := range jobs {
			if later.Kind == lateKind && later.WaitsFor(i) {
				job.Needs = append(job.Needs, later.ID())
			}
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// Outputs names those of the select job that this job is the one to declare.
func (j stageJob) Outputs() []string {
	switch {
	case j.Kind == planKind:
		return nil
	case j.Kind == lateKind:
		return []string{"late"}
	case j.Hotfix() != "":
		return []string{"jobs", "names", "work", "hotfix"}
	default:
		return []string{"jobs", "names", "work"}
	}
}

// Output is the expression for one of the select job's outputs for the stage.
func (j stageJob) Output(name string) string {
	return "needs.select.outputs." + name + "-" + j.StageID
}

// HasWork is an expression. An output that was dropped makes it true, and the job then fails.
func (j stageJob) HasWork() string {
	jobs, late := j.Output("jobs")+" != '"+none+"'", j.Output("late")+" != 'false'"
	switch {
	case j.Kind == lateKind:
		return late
	case j.Kind == planKind && j.HasLate:
		return "(" + jobs + " || " + late + ")"
	default:
		return jobs
	}
}

// Held is the expression that says that a job before this one has not succeeded.
func (stageJob) Held() string {
	return "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')"
}

// Hotfix is the expression that lets the job run though it is held; "" if nothing can.
func (j stageJob) Hotfix() string {
	if j.Kind == lateKind || len(j.Follows) == 0 {
		return ""
	}
	terms := []string{j.Output("hotfix") + " == 'true'"}
	for _, id := range j.Vital {
		terms = append(terms, fmt.Sprintf("contains('success skipped', needs.%s.result)", id))
	}
	return strings.Join(terms, " && ")
}

// Flags is the shell text that gives the job's command its work.
func (j stageJob) Flags() string {
	flags := ` --work "$WORK"` + map[string]string{applyKind: ` --job "$JOB"`, lateKind: " --late"}[j.Kind]
	if j.Hotfix() != "" {
		flags += ` --held="$HELD"`
	}
	if j.Kind == planKind {
		return flags + ` --report "$RUNNER_TEMP/reports/plan.json" --report "$RUNNER_TEMP/reports/plan.md"`
	}
	if j.Environment != "" {
		flags += ` --approved "$RUNNER_TEMP/approved/plan.json"`
	}
	return flags + fmt.Sprintf(` --report "$RUNNER_TEMP/reports/%s%s-$GITHUB_RUN_ATTEMPT.json"`, j.ID(), map[string]string{applyKind: "-$JOB"}[j.Kind])
}

// Artifact names the job's reports. The last job joins those that start with "report", of
// every attempt: an earlier one may have changed or destroyed something too.
func (j stageJob) Artifact() string {
	if j.Kind == planKind {
		return j.ID()
	}
	return "report-${{ github.run_attempt }}-" + map[string]string{applyKind: "${{ matrix.job }}-"}[j.Kind] + j.ID()
}
