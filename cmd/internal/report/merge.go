package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// Merge joins the reports of a pipeline's jobs in the order in which they
// started. A unit that ran twice, as in a retried job, has its later status and
// all that its applies changed. An apply's result beats a plan's.
func Merge(reports []*runner.Report) *runner.Report {
	reports = slices.Clone(reports)
	slices.SortStableFunc(reports, func(a, b *runner.Report) int { return a.Started.Compare(b.Started) })
	command := commandOf(reports)
	merged := &runner.Report{
		Version: runner.ReportVersion, Command: command, Units: []runner.Result{},
		Destroying: !slices.ContainsFunc(reports, func(r *runner.Report) bool { return !r.Destroying && r.Command != runner.Destroy }),
	}
	var paths, errs []string
	tries := map[string][]try{}
	for i, r := range reports {
		if merged.Started.IsZero() {
			merged.Started = r.Started
		}
		merged.Seconds = max(merged.Seconds, r.Started.Sub(merged.Started).Seconds()+r.Seconds)
		merged.Removed = append(merged.Removed, r.Removed...)
		merged.Dir, merged.ChangedSince = cmp.Or(merged.Dir, r.Dir), cmp.Or(merged.ChangedSince, r.ChangedSince)
		if r.Layers != nil {
			merged.Layers = r.Layers
		}
		if r.Error != "" && !retried(r, reports[i+1:]) && !slices.Contains(errs, r.Error) {
			errs = append(errs, r.Error)
		}
		for _, unit := range r.Units {
			if tries[unit.Path] == nil {
				paths = append(paths, unit.Path)
			}
			if r.Error != "" && unit.Status == runner.Skipped && unit.Started.IsZero() {
				unit.Status, unit.Reason = runner.Failed, "its job stopped before its first unit"
			}
			tries[unit.Path] = append(tries[unit.Path], try{unit, r})
		}
	}
	jobOf, mended := map[string]*runner.Report{}, map[*runner.Report]bool{}
	for _, path := range paths {
		last := mergeTries(command, tries[path])
		merged.Units, jobOf[path] = append(merged.Units, last.Result), last.job
		for _, t := range tries[path] {
			if t.stopped() && !text.Unfinished(last.Result) {
				mended[t.job] = true
			}
		}
	}
	slices.Sort(merged.Removed)
	merged.Removed = slices.Compact(merged.Removed)
	merged.Error = strings.Join(errs, "\n")
	if len(reports) == 1 {
		merged.CriticalPath, merged.Next = reports[0].CriticalPath, reports[0].Next
		return merged
	}
	waits := waitsOf(merged, reports)
	waits.release(func(unit runner.Result) bool { return mended[jobOf[unit.Path]] })
	// Each job's own command would leave out the others' units.
	merged.CriticalPath, merged.Next = waits.criticalPath(), commandForTheRest(merged)
	return merged
}

// CheckMergeable refuses reports whose counts cannot be added up.
func CheckMergeable(reports []*runner.Report) error {
	if commandOf(reports) != runner.Drift && hasCommand(reports, runner.Drift) {
		return errors.New("the report of a drift check counts what was changed outside, so it cannot be added to a plan's or an apply's\nMerge the drift reports by themselves")
	}
	var dir string
	var removed []string
	for _, r := range reports {
		removed = append(removed, r.Removed...)
		dir = cmp.Or(dir, r.Dir)
		if r.Dir != "" && r.Dir != dir {
			return fmt.Errorf("the reports were made in different folders, %q and %q, where one path names different units\n"+
				"Run every job in the same folder, or with the same -C", dir, r.Dir)
		}
	}
	// Merged, they would pass for an ordinary plan, and --expect would allow the destroy's every deletion.
	plansDestroy := func(r *runner.Report) bool {
		stays := func(unit runner.Result) bool { return !slices.Contains(removed, unit.Path) }
		return r.Command == runner.Plan && r.Destroying && slices.ContainsFunc(r.Units, stays)
	}
	plansApply := func(r *runner.Report) bool { return r.Command == runner.Plan && !r.Destroying }
	if slices.ContainsFunc(reports, plansDestroy) && slices.ContainsFunc(reports, plansApply) {
		return errors.New("the plan of a destroy cannot be added to the plan of an apply\nMerge the reports of `plan --destroy` by themselves")
	}
	return nil
}

func hasCommand(reports []*runner.Report, command runner.Command) bool {
	return slices.ContainsFunc(reports, func(r *runner.Report) bool { return r.Command == command })
}

// commandOf returns the command in whose words all the reports can be told.
func commandOf(reports []*runner.Report) runner.Command {
	for _, command := range []runner.Command{runner.Apply, runner.Destroy, runner.Plan, runner.Drift, runner.Passthrough} {
		if hasCommand(reports, command) {
			return command
		}
	}
	return ""
}

// retried reports whether later jobs of the same command ran all the units of a
// job that stopped.
func retried(stopped *runner.Report, later []*runner.Report) bool {
	ran := map[string]bool{}
	for _, r := range later {
		for _, unit := range r.Units {
			if r.Error == "" && r.Command == stopped.Command {
				ran[unit.Path] = true
			}
		}
	}
	return len(stopped.Units) > 0 && !slices.ContainsFunc(stopped.Units, func(unit runner.Result) bool { return !ran[unit.Path] })
}
