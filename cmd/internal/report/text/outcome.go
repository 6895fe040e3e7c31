package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

// Outcomes that a report gives as another status with a detail.
const (
	NotPlanned runner.Status = "not-planned"
	Drifted    runner.Status = "drifted"
	StillToRun runner.Status = "still-to-run"
	NotApplied runner.Status = "not-applied"
)

// StatusOf returns the status under which a unit is shown.
func StatusOf(command runner.Command, unit runner.Result) runner.Status {
	checked := command == runner.Drift && (unit.Status == runner.Planned || unit.Status == runner.Unchanged)
	switch {
	case unit.NotPlanned && unit.Status == runner.Deferred:
		return NotPlanned
	case unit.StillToRun && unit.Status == runner.Blocked:
		return StillToRun
	case checked && len(unit.Changes) == 0 && (len(unit.Unapplied) > 0 || unit.Status == runner.Planned):
		return NotApplied
	case checked && unit.Status == runner.Planned:
		return Drifted
	default:
		return unit.Status
	}
}

// Status words a status.
func Status(status runner.Status) string {
	switch status {
	case NotPlanned:
		return "NOT PLANNED"
	case NotApplied:
		return "not applied"
	case StillToRun:
		return "still to run"
	default:
		return Line(string(status))
	}
}

// Activity words a pass in progress, such as "Planning".
func Activity(command runner.Command) string {
	switch command {
	case runner.Plan:
		return "Planning"
	case runner.Apply:
		return "Applying"
	case runner.Destroy:
		return "Destroying"
	case runner.Drift:
		return "Checking"
	default:
		return "Running in"
	}
}

// Mutates reports whether a command changes resources, so that its counts are
// of what was done.
func Mutates(command runner.Command) bool {
	return command == runner.Apply || command == runner.Destroy
}

// Done reports whether a unit's changes were made, and not only planned.
func Done(command runner.Command, unit runner.Result) bool {
	return Mutates(command) && unit.Status != runner.Planned && unit.Status != runner.Deferred
}

// A Tally is how many units have a status.
type Tally struct {
	Status runner.Status
	Units  int
}

// Tallies counts the units by status, the most pressing status first.
func Tallies(command runner.Command, units []runner.Result) []Tally {
	var tallies []Tally
	for _, unit := range units {
		status := StatusOf(command, unit)
		i := slices.IndexFunc(tallies, func(t Tally) bool { return t.Status == status })
		if i < 0 {
			i = len(tallies)
			tallies = append(tallies, Tally{Status: status})
		}
		tallies[i].Units++
	}
	slices.SortStableFunc(tallies, func(a, b Tally) int { return cmp.Compare(urgency(b.Status), urgency(a.Status)) })
	return tallies
}

func urgency(status runner.Status) int {
	return slices.Index([]runner.Status{
		runner.Unchanged, runner.Skipped, runner.Ran, runner.Blocked, StillToRun, NotApplied, runner.Deferred,
		runner.Planned, Drifted, runner.Applied, runner.Destroyed, NotPlanned, runner.Interrupted, runner.Failed,
	}, status)
}

// Outcome gives "1 failed, 3 applied".
func (p Palette) Outcome(command runner.Command, units []runner.Result) string {
	var parts []string
	for _, t := range Tallies(command, units) {
		parts = append(parts, p.Paint(StatusTone(t.Status), fmt.Sprintf("%d %s", t.Units, Status(t.Status))))
	}
	return strings.Join(parts, ", ")
}

// Note is what a table says beside a unit: where it moves from, and its reason
// or else its meta-targets.
func Note(unit runner.Result) string {
	var parts []string
	if unit.MovedFrom != "" && !strings.Contains(unit.Reason, " from "+unit.MovedFrom) {
		parts = append(parts, "moved from "+unit.MovedFrom)
	}
	if unit.Reason != "" {
		parts = append(parts, unit.Reason)
	} else if len(unit.MetaTargets) > 0 {
		parts = append(parts, "first: "+strings.Join(unit.MetaTargets, ", "))
	}
	return Line(strings.Join(parts, "; "))
}

// ForReview returns the units in the order in which a reviewer needs them: those
// that destroy something or may, then the rest by the urgency of their status.
func ForReview(command runner.Command, units []runner.Result) []runner.Result {
	rank := func(unit runner.Result) int {
		if Destroys(unit) || unit.NotPlanned {
			return urgency(runner.Failed) + 1
		}
		return urgency(StatusOf(command, unit))
	}
	return slices.SortedStableFunc(slices.Values(units), func(a, b runner.Result) int { return cmp.Compare(rank(b), rank(a)) })
}

// RemovedAdvice says what to do about units whose files were deleted since a ref, which older reports lack.
func RemovedAdvice(ref string) string {
	if ref == "" {
		return "Their resources may still exist. To destroy them, add the same --changed-since to: stackrun destroy --removed"
	}
	return "Their resources may still exist. To destroy them, run: stackrun destroy --removed --changed-since " + Line(ShellWord(ref))
}

// ShellWord quotes a word, if a shell would not take it as it is.
func ShellWord(word string) string {
	if word == "" || strings.ContainsAny(word, " \t\n\"'`$\\*?[]{}()<>|&;#~!") {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return word
}

// RemovedAndNotRun returns the deleted units that a report has no result for.
func RemovedAndNotRun(r *runner.Report) []string {
	return slices.DeleteFunc(slices.Clone(r.Removed), func(path string) bool {
		return slices.ContainsFunc(r.Units, func(unit runner.Result) bool { return unit.Path == path })
	})
}

// Stopped introduces a report's error. In a merged report other jobs may have run.
func Stopped(r *runner.Report) string {
	if slices.ContainsFunc(r.Units, func(unit runner.Result) bool { return unit.Status != runner.Skipped && !FailedWithItsJob(unit) }) {
		return "Incomplete: a job stopped before its first unit"
	}
	return "The run stopped before its first unit"
}

// FailedWithItsJob reports whether a unit of a merged report failed only because its
// job stopped before any unit: it never started, and has no error of its own.
func FailedWithItsJob(unit runner.Result) bool {
	return unit.Status == runner.Failed && unit.Started.IsZero() && unit.Error == ""
}

// Place gives "file:line" for a failure, as far as it is known.
func Place(unit runner.Result) string {
	if unit.File == "" || unit.Line == 0 {
		return Line(unit.File)
	}
	return fmt.Sprintf("%s:%d", Line(unit.File), unit.Line)
}

// Verdict words what a policy made of a plan.
func Verdict(policy runner.PolicyResult) string {
	if policy.Passed {
		return "policy " + Line(policy.Name) + " passed"
	}
	return "policy " + Line(policy.Name) + " refused the plan"
}

// PolicyOutput is what a policy printed, unless the unit's error repeats it.
func PolicyOutput(unit runner.Result, policy runner.PolicyResult) string {
	for line := range strings.Lines(policy.Output) {
		if !strings.Contains(unit.Error, strings.TrimSpace(line)) {
			return strings.TrimLeft(Block(policy.Output), "\n")
		}
	}
	return ""
}

// FoldAbove is the number of units above which a table gives those that are [Idle] no rows of their own.
const FoldAbove = 30

// Idle reports whether a unit has nothing to tell but its status and reason.
func Idle(unit runner.Result) bool {
	quiet := []runner.Status{runner.Unchanged, runner.Skipped, runner.Blocked, runner.Ran}
	return slices.Contains(quiet, unit.Status) && !Changes(unit) && len(unit.Unapplied)+len(unit.NotDone)+len(unit.EarlierErrors) == 0 && unit.MovedFrom == ""
}

// Duration is empty for a unit that never started.
func Duration(unit runner.Result) string {
	if unit.Started.IsZero() && unit.Seconds == 0 {
		return ""
	}
	return Seconds(unit.Seconds)
}

// RemovedLines lists the deleted units that were not run, and says what to do about them.
func RemovedLines(removed []string, ref string) string {
	if len(removed) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("\nRemoved units, which this command does not run:\n")
	for _, path := range removed {
		b.WriteString("  " + Line(path) + "\n")
	}
	return b.String() + RemovedAdvice(ref) + "\n"
}
