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
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// A Job applies the units that a [Push] gave it and destroys the removed ones, or plans that.
type Job struct {
	System pipeline.System
	// Work is what [Push.Jobs] wrote for the stage. Number is this job's place in that, unless it is the Late one.
	Work   string
	Number int
	Late   bool
	// Held says that a stage before this one has failed, so that only a hotfix goes on.
	Held bool
	// Reports are the files to write.
	Reports []string
	// Options are those of each run, but for the units.
	Options runner.Options

	Run Runner
	Log Log
}

// Apply carries out the job's share of the work.
func (j Job) Apply(ctx context.Context) error {
	work, err := pipeline.Unpack(j.Work)
	if err != nil {
		return err
	}
	if work.NeedsApproval && j.Options.Approved == "" {
		return errors.New("the layer needs approval, and the job was not given the plan that its approver saw\n" +
			"Generate the pipeline again, or pass that plan's report to --approved")
	}
	steps := work.Late
	if !j.Late {
		if steps, err = work.Job(j.Number); err != nil {
			return err
		}
	}
	return j.runSteps(ctx, steps)
}

// runSteps runs them in turn, and writes one report for all.
func (j Job) runSteps(ctx context.Context, steps []pipeline.Step) error {
	environ := os.Environ() // while it still has the token, which is to be masked too
	takeToken()
	if err := report.CheckPaths(j.Reports); err != nil {
		return err
	}
	var reports []*runner.Report
	var outcome error
	for _, step := range steps {
		if j.Held {
			held := step
			held.Units = slices.DeleteFunc(slices.Clone(step.Units), func(unit string) bool { return slices.Contains(step.Hotfix, unit) })
			if len(held.Units) > 0 {
				j.Log.Tell("A layer that this one follows has failed, so these wait for a later run: %s", strings.Join(held.Units, ", "))
				reports = append(reports, j.notRun(held, runner.Blocked, "a layer that it follows has failed"))
			}
			if step.Units = step.Hotfix; len(step.Units) == 0 {
				continue
			}
		}
		if outcome = cmp.Or(outcome, ctx.Err()); outcome != nil { // this step may wait for the one that failed
			reports = append(reports, j.notRun(step, runner.Blocked, "an earlier command of its job did not succeed"))
			continue
		}
		var r *runner.Report
		if r, outcome = j.step(ctx, step); r == nil {
			r = j.notRun(step, runner.Failed, outcome.Error())
		}
		reports = append(reports, r)
	}
	merged := report.Merge(reports)
	j.adviseRefused(merged)
	review.Mask(merged, environ)
	return cmp.Or(report.WriteAll(j.Reports, merged, nil), outcome)
}

func (j Job) plans() bool { return j.Options.Command == runner.Plan }

// step returns no report if it did not come to a run.
func (j Job) step(ctx context.Context, step pipeline.Step) (*runner.Report, error) {
	options, units := j.Options, strings.Join(step.Units, ", ")
	options.Ordered, options.Unguarded = true, step.Unguarded
	options.Query = stack.Query{Selectors: step.Units, Exact: true, Exclude: options.Query.Exclude, RenamedSince: step.RenamedSince}
	switch {
	case step.RemovedSince == "":
		j.Log.Tell("%s: %s", text.Activity(options.Command), units)
	case options.NoDestroy:
		return nil, fmt.Errorf("--no-destroy or STACKRUN_NO_DESTROY is set, so these removed units are not destroyed: %s\n"+
			"Destroy them with: stackrun destroy --removed --changed-since %s", units, step.RemovedSince)
	default:
		if options.PlanDestroy = j.plans(); !j.plans() {
			options.Command = runner.Destroy
		}
		options.Query.Removed, options.Query.ChangedSince = true, step.RemovedSince
		options.SkipUnchanged = false // a unit that is as last applied still has to go
		j.Log.Tell("%s the removed units, as commit %.12s had them: %s", text.Activity(options.Command), step.RemovedSince, units)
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
func (j Job) notRun(step pipeline.Step, status runner.Status, reason string) *runner.Report {
	r := &runner.Report{Command: j.Options.Command, Started: time.Now()}
	if step.RemovedSince != "" {
		if r.Removed, r.Destroying = step.Units, true; !j.plans() {
			r.Command = runner.Destroy
		}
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
