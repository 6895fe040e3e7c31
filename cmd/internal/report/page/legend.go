package page

import (
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// legend gives each status a mark, which tells it from the others without
// colour, and its meaning.
var legend = map[runner.Status]struct{ mark, meaning string }{
	runner.Applied:     {"✓", "Its changes were made."},
	runner.Destroyed:   {"✓", "Its resources were destroyed."},
	runner.Ran:         {"✓", "The command succeeded."},
	runner.Planned:     {"±", "Its plan has changes. They have not been made."},
	runner.Unchanged:   {"=", "It has nothing to do."},
	runner.Deferred:    {"?", "Its plan is not final: it needs a value that exists only after an apply. The apply plans it again."},
	runner.Skipped:     {"–", "It was left out, for the reason that it gives."},
	runner.Blocked:     {"⊘", "It did not start, because a unit that it waits for failed."},
	runner.Failed:      {"✕", "It stopped with an error, or was refused."},
	runner.Interrupted: {"!", "It was stopped before its end."},
	text.StillToRun:    {"…", "It has not run yet. A retry has mended what it waited for."},
	text.NotPlanned:    {"⚠", "It could not be planned, or only in part, so an apply may destroy anything in it."},
	text.Drifted:       {"±", "Something was changed outside, and an apply would undo it."},
	text.NotApplied:    {"…", "Nothing has drifted, but its code has changes that are not applied yet."},
}

func mark(status runner.Status) string    { return legend[status].mark }
func meaning(status runner.Status) string { return legend[status].meaning }

// tone names the CSS class for a plan's symbol, a resource's action or a count.
func tone(action string) string {
	switch action {
	case "+", "create", "add":
		return "add"
	case "~", "update", "change", "forget":
		return "change"
	case "-", "-/+", "+/-", "delete", "replace", "destroy":
		return "destroy"
	default:
		return "other"
	}
}
