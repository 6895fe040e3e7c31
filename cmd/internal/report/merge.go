package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
		Version: runner.ReportVersion, Command: command, Units: []runner.Result{}, CriticalPath: criticalPathOf(reports),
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
		merged.Dir = cmp.Or(merged.Dir, r.Dir)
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
			tries[unit.Path] = append(tries[unit.Path], try{unit, r.Command})
		}
	}
	for _, path := range paths {
		merged.Units = append(merged.Units, mergeTries(command, tries[path]))
	}
	slices.Sort(merged.Removed)
	merged.Removed = slices.Compact(merged.Removed)
	merged.Error = strings.Join(errs, "\n")
	if len(reports) == 1 { // each job's own command would leave out the others' units
		merged.Next = reports[0].Next
	}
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

// A try is a unit's result in one job.
type try struct {
	runner.Result
	command runner.Command
}

func (t try) done() bool { return text.Done(t.command, t.Result) }

func end(started time.Time, seconds float64) time.Time {
	return started.Add(time.Duration(seconds * float64(time.Second)))
}

// mergeTries makes one result of a unit's tries, which are oldest first.
func mergeTries(command runner.Command, tries []try) runner.Result {
	last := tries[0]
	for _, next := range tries[1:] {
		switch {
		case next.Status == runner.Skipped && !text.FailedWithItsJob(last.Result): // a resumed job skips what it has done
		case last.done() && next.done():
			last.Result = afterRetry(last.Result, next.Result)
		case last.done() && (text.Changes(last.Result) || text.Unfinished(last.Result)):
			last.NotDone = next.Changes // a later plan tells what is left
		default:
			last = next
		}
	}
	if unit := &last.Result; text.Mutates(command) && !last.done() && text.Unfinished(*unit) {
		// Among applies, the counts of a plan that was refused would read as done.
		unit.NotDone, unit.Changes, unit.Counted = unit.Changes, nil, false
	}
	return last.Result
}

// afterRetry adds to an apply's result what an earlier one did. Its time is that
// from the first start to the last end.
func afterRetry(first, second runner.Result) runner.Result {
	firstEnd, secondEnd := end(first.Started, first.Seconds), end(second.Started, second.Seconds)
	if !second.Started.IsZero() && second.Started.Before(firstEnd.Add(-time.Microsecond)) {
		// One try, met twice: in a file named twice, or in a merged report and in its part.
		if first.Seconds > second.Seconds {
			return first
		}
		return second
	}
	if second.Started.IsZero() && len(second.NotDone) == 0 && text.Unfinished(second) {
		second.NotDone = first.NotDone
	}
	if !text.Changes(first) {
		return second
	}
	if !second.Counted {
		second.Add, second.Change, second.Destroy, second.Import, second.Move, second.Forget = 0, 0, 0, 0, 0, 0
	}
	second.Counted = true
	second.Add += first.Add
	second.Change += first.Change
	second.Destroy += first.Destroy
	second.Import += first.Import
	second.Move += first.Move
	second.Forget += first.Forget
	second.Changes = append(slices.DeleteFunc(slices.Clone(first.Changes), func(change runner.Change) bool {
		return first.Dependencies == nil && slices.Contains(second.Changes, change) // the first release lists what it never did
	}), second.Changes...)
	if first.Diff != "" && second.Diff != "" {
		second.Diff = first.Diff + "\n\nThe plan of the next try:\n\n" + second.Diff
	}
	second.Diff = cmp.Or(second.Diff, first.Diff)
	if second.Status == runner.Unchanged {
		second.Status = runner.Applied
	}
	second.Reason = cmp.Or(second.Reason, "with what an earlier try did")
	second.MovedFrom = cmp.Or(second.MovedFrom, first.MovedFrom)
	if second.Started.IsZero() {
		secondEnd = firstEnd
	}
	if !first.Started.IsZero() {
		second.Started, second.Seconds = first.Started, secondEnd.Sub(first.Started).Seconds()
	}
	return second
}

// criticalPathOf goes back from the job that ended last, each time to the job
// that ended last before it started.
func criticalPathOf(reports []*runner.Report) []string {
	ended := func(r *runner.Report) time.Time { return end(r.Started, r.Seconds) }
	var path []string
	var next *runner.Report
	seen := map[string]bool{}
	for _, r := range slices.SortedStableFunc(slices.Values(reports), func(a, b *runner.Report) int { return ended(b).Compare(ended(a)) }) {
		if next != nil && ended(r).After(next.Started) {
			continue
		}
		next = r
		for _, unit := range slices.Backward(r.CriticalPath) {
			if !seen[unit] {
				seen[unit] = true
				path = append(path, unit)
			}
		}
	}
	slices.Reverse(path)
	return path
}
