package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/pipeline/review"
	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/runner"
)

// An applyJob is one use of `ci apply`.
type applyJob struct {
	ciJob
	system    pipeline.System
	work      string
	number    int
	reports   []string
	noDestroy bool
}

func (a *app) ciApplyCommand(system pipeline.System) *cobra.Command {
	j := &applyJob{ciJob: ciJob{app: a}, system: system}
	cmd := &cobra.Command{
		Use: string(system),
		Long: `Apply the units that ci select gave to this job, or destroy the removed ones,
without asking. A unit that would destroy or replace what no review showed fails.`,
		Example: fmt.Sprintf(`  stackrun ci apply %s --work "$WORK" --job 0`, system),
		Args:    noArguments,
		RunE:    j.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&j.work, "work", "", "the `TEXT` that ci select wrote for this wave")
	flags.IntVar(&j.number, "job", 0, "this is job `N` of the wave, counted from 0")
	flags.StringArrayVar(&j.reports, "report", nil, "write the outcome to a `FILE`: .json, .md or .html (repeatable)")
	flags.BoolVar(&j.noDestroy, "no-destroy", false, "destroy and replace nothing, even what was reviewed")
	j.featureFlag(cmd)
	return cmd
}

func (j *applyJob) run(*cobra.Command, []string) error {
	environ := os.Environ() // with the token
	takeToken()
	steps, err := pipeline.Unpack(j.work, j.number)
	if err != nil {
		return err
	}
	for _, path := range j.reports {
		if err := ui.CheckReportPath(path); err != nil {
			return err
		}
	}
	var reports []*runner.Report
	var outcome error
	for _, step := range steps {
		if outcome != nil { // this step may wait for the one that failed
			reports = append(reports, notRun(step, runner.Blocked, "an earlier command of its job did not succeed"))
			continue
		}
		var report *runner.Report
		if report, outcome = j.step(step); report == nil {
			report = notRun(step, runner.Failed, outcome.Error())
		}
		reports = append(reports, report)
	}
	merged := ui.MergeReports(reports)
	j.adviseRefused(merged)
	review.Mask(merged, environ)
	return cmp.Or(writeReports(j.reports, merged, nil), outcome)
}

// notRun stands for a step that has no report, so that the job's own leaves out no unit.
func notRun(step pipeline.Step, status runner.Status, reason string) *runner.Report {
	report := &runner.Report{Command: runner.Apply, Started: time.Now()}
	if step.RemovedSince != "" {
		report.Command, report.Removed = runner.Destroy, step.Units
	}
	reason, _, _ = strings.Cut(reason, "\n")
	for _, unit := range step.Units {
		report.Units = append(report.Units, runner.Result{Path: unit, Status: status, Reason: reason})
	}
	return report
}

func (j *applyJob) step(step pipeline.Step) (*runner.Report, error) {
	words := append([]string{"apply"}, repeated("--renamed-since", step.RenamedSince)...)
	switch {
	case step.RemovedSince == "" && j.noDestroy:
		words = append(words, "--no-destroy")
	case j.noDestroy:
		return nil, fmt.Errorf("--no-destroy or STACKRUN_NO_DESTROY is set, so these removed units are not destroyed: %s\n"+
			"Destroy them with: stackrun destroy --removed --changed-since %s", strings.Join(step.Units, ", "), step.RemovedSince)
	case step.RemovedSince != "":
		words = []string{"destroy", "--removed", "--changed-since=" + step.RemovedSince}
	}
	words = append(words, "--auto-approve", "--ordered", "--exact")
	if step.Unguarded {
		return j.command(words, step.Units)
	}
	scratch, err := os.MkdirTemp("", "stackrun-ci-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	reviewed := &runner.Report{Command: runner.Plan}
	for _, unit := range slices.Sorted(maps.Keys(step.Reviewed)) {
		reviewed.Units = append(reviewed.Units, runner.Result{Path: unit, Status: runner.Planned, Changes: step.Reviewed[unit]})
	}
	file := filepath.Join(scratch, "reviewed.json")
	if err := ui.WriteReport(file, reviewed, nil); err != nil {
		return nil, err
	}
	return j.command(append(words, "--expect", file), step.Units)
}

// adviseRefused says how to allow what no review showed, in the log and in the report.
func (j *applyJob) adviseRefused(report *runner.Report) {
	var refused []string
	for i, unit := range report.Units {
		if unit.RefusedBy == runner.GuardExpect {
			refused = append(refused, unit.Path)
			report.Units[i].Error += "\n" + howToAllow(j.system, unit.Path)
		}
	}
	if len(refused) > 0 {
		j.console.Error(errors.New("no reviewed plan showed this deletion or replacement, and a direct push has none\n" +
			"The log of the select job says which plans were found.\n" + howToAllow(j.system, strings.Join(refused, ","))))
	}
}

func howToAllow(system pipeline.System, units string) string {
	if system == pipeline.GitHub {
		return "To allow it, start the workflow by hand (Actions, Run workflow) with the input allow-destroy: " + units
	}
	return "To allow it, start a pipeline by hand (Build, Pipelines, New pipeline) with the variable STACKRUN_ALLOW_DESTROY: " + units
}
