package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// A try is a unit's result in one job.
type try struct {
	runner.Result
	job *runner.Report
}

func (t try) done() bool { return text.Done(t.job.Command, t.Result) }

func (t try) stopped() bool { return t.Status == runner.Failed || t.Status == runner.Interrupted }

// errors lists those of the try, and of any before it that it was merged with.
func (t try) errors() []string {
	own := t.Error
	if text.FailedWithItsJob(t.Result) {
		own = t.job.Error
	}
	return append(slices.Clone(t.EarlierErrors), own)
}

// cameToNothing says that the try ended before it had a plan.
func cameToNothing(unit runner.Result) bool {
	return text.Unfinished(unit) && len(unit.NotDone)+len(unit.Changes) == 0
}

// mergeTries makes one result of a unit's tries, which are oldest first.
func mergeTries(command runner.Command, tries []try) try {
	last := tries[0]
	for _, next := range tries[1:] {
		switch {
		case next.Status == runner.Skipped && !text.FailedWithItsJob(last.Result): // a resumed job skips what it has done
		case last.done() && next.done():
			last = try{afterRetry(last.Result, next.Result), next.job}
		case last.done() && (text.Changes(last.Result) || text.Unfinished(last.Result)):
			last.NotDone = next.Changes // a later plan tells what is left
		case next.done() && cameToNothing(next.Result): // what was planned is still to do
			next.NotDone, next.Diff = slices.Concat(last.Changes, last.NotDone), cmp.Or(next.Diff, last.Diff)
			last = next
		default:
			last = next
		}
	}
	if unit := &last.Result; text.Mutates(command) && !last.done() && text.Unfinished(*unit) {
		// Among applies, the counts of a plan that was refused would read as done.
		unit.NotDone, unit.Changes, unit.Counted = unit.Changes, nil, false
	}
	shown := []string{"", last.Error}
	if text.FailedWithItsJob(last.Result) {
		shown = append(shown, last.job.Error)
	}
	last.EarlierErrors = nil
	for _, t := range tries {
		for _, message := range t.errors() {
			if !slices.Contains(shown, message) {
				shown, last.EarlierErrors = append(shown, message), append(last.EarlierErrors, message)
			}
		}
	}
	return last
}

// afterRetry adds to an apply's result what an earlier one did. Its time is that of both.
func afterRetry(first, second runner.Result) runner.Result {
	firstEnd, secondEnd := endOf(first), endOf(second)
	if !second.Started.IsZero() && second.Started.Before(firstEnd.Add(-time.Microsecond)) {
		// One try, met twice: in a file named twice, or in a merged report and in its part.
		if first.Seconds > second.Seconds {
			return first
		}
		return second
	}
	if cameToNothing(second) {
		second.NotDone, second.Diff = first.NotDone, cmp.Or(second.Diff, first.Diff)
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
	if first.Diff != "" && second.Diff != "" && second.Diff != first.Diff {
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
		second.Started, second.Seconds = first.Started, first.Seconds+second.Seconds
		second.IdleSeconds = max(0, secondEnd.Sub(first.Started).Seconds()-second.Seconds)
	}
	return second
}
