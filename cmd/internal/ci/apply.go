package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/ci/review"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// A Job applies the units that a [Push] gave it, or destroys the removed ones.
type Job struct {
	System pipeline.System
	// Work is what [Push.Jobs] wrote for the wave, and Number this job's place in that.
	Work   string
	Number int
	// Reports are the files to write.
	Reports []string
	// Options are those of each run, but for the command and the units.
	Options runner.Options

	Run Runner
	Log Log
}

// Apply runs the job's steps in turn, and writes one report for all of them.
func (j Job) Apply(ctx context.Context) error {
	environ := os.Environ() // while it still has the token, which is to be masked too
	takeToken()
	steps, err := pipeline.Unpack(j.Work, j.Number)
	if err != nil {
		return err
	}
	if err := report.CheckPaths(j.Reports); err != nil {
		return err
	}
	var reports []*runner.Report
	var outcome error
	for _, step := range steps {
		if outcome = cmp.Or(outcome, ctx.Err()); outcome != nil { // this step may wait for the one that failed
			reports = append(reports, notRun(step, runner.Blocked, "an earlier command of its job did not succeed"))
			continue
		}
		var r *runner.Report
		if r, outcome = j.step(ctx, step); r == nil {
			r = notRun(step, runner.Failed, outcome.Error())
		}
		reports = append(reports, r)
	}
	merged := report.Merge(reports)
	j.adviseRefused(merged)
	review.Mask(merged, environ)
	return cmp.Or(report.WriteAll(j.Reports, merged, nil), outcome)
}

// step returns no report if it did not come to a run.
func (j Job) step(ctx context.Context, step pipeline.Step) (*runner.Report, error) {
	options, units := j.Options, strings.Join(step.Units, ", ")
	options.Ordered = true
	options.Query = stack.Query{Selectors: step.Units, Exact: true, Exclude: options.Query.Exclude}
	switch {
	case step.RemovedSince == "":
		options.Command, options.Query.RenamedSince = runner.Apply, step.RenamedSince
		j.Log.Tell("This job applies: %s", units)
	case options.NoDestroy:
		return nil, fmt.Errorf("--no-destroy or STACKRUN_NO_DESTROY is set, so these removed units are not destroyed: %s\n"+
			"Destroy them with: stackrun destroy --removed --changed-since %s", units, step.RemovedSince)
	default:
		options.Command, options.Query.Removed, options.Query.ChangedSince = runner.Destroy, true, step.RemovedSince
		options.SkipUnchanged = false // a unit that is as last applied still has to go
		j.Log.Tell("This job destroys, as commit %.12s had them: %s", step.RemovedSince, units)
	}
	if step.Unguarded {
		return j.Run(ctx, options)
	}
	// The runner takes what is expected as the files of reports.
	scratch, err := os.MkdirTemp("", "stackrun-ci-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	options.Expect = []string{filepath.Join(scratch, "reviewed.json")}
	if err := report.WriteAll(options.Expect, reviewedPlan(step), nil); err != nil {
		return nil, err
	}
	return j.Run(ctx, options)
}

func reviewedPlan(step pipeline.Step) *runner.Report {
	plan := &runner.Report{Command: runner.Plan}
	for _, unit := range slices.Sorted(maps.Keys(step.Reviewed)) {
		plan.Units = append(plan.Units, runner.Result{Path: unit, Status: runner.Planned, Changes: step.Reviewed[unit]})
	}
	return plan
}

// notRun stands for a step that has no report, so that the job's own leaves out no unit.
func notRun(step pipeline.Step, status runner.Status, reason string) *runner.Report {
	r := &runner.Report{Command: runner.Apply, Started: time.Now()}
	if step.RemovedSince != "" {
		r.Command, r.Removed = runner.Destroy, step.Units
	}
	reason, _, _ = strings.Cut(reason, "\n")
	for _, unit := range step.Units {
		r.Units = append(r.Units, runner.Result{Path: unit, Status: status, Reason: reason})
	}
	return r
}

// adviseRefused says how to allow what no review showed, in the log and in the report.
func (j Job) adviseRefused(r *runner.Report) {
	var refused []string
	for i, unit := range r.Units {
		if unit.RefusedBy == runner.GuardExpect {
			refused = append(refused, unit.Path)
			r.Units[i].Error += "\n" + howToAllow(j.System, unit.Path)
		}
	}
	if len(refused) > 0 {
		j.Log.Error(errors.New("no reviewed plan showed this deletion or replacement, and a direct push has none\n" +
			"The log of the select job says which plans were found.\n" + howToAllow(j.System, strings.Join(refused, ","))))
	}
}
