package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// How much of a list the summary shows; the reports have the rest.
const (
	maxRecap        = 10
	maxCriticalPath = 8
)

// Summary prints the outcome of a run, after [Console.Close]. A run that
// stopped before its first unit has no table: [Console.Error] says why.
func (c *Console) Summary(r *runner.Report) {
	c.report(func() {
		switch {
		case c.options.JSON:
			c.printJSON(struct {
				envelope
				Report *runner.Report `json:"report"`
			}{newEnvelope("run_finished"), report.ForJSON(r)})
		case r.Error == "":
			to := c.stdout
			if r.Command == runner.Passthrough {
				to = c.stderr // stdout is the engine's
			}
			c.print(to, c.outcome(to, r))
			c.print(c.stderr, recap(c.stderr.Palette, r.Units))
		}
		if c.actions {
			c.annotateFailures(r.Units)
			c.appendStepSummary(r)
		}
	})
}

// An envelope gives the console's own JSON objects the form of a run's events.
type envelope struct {
	Version int       `json:"version"`
	Kind    string    `json:"kind"`
	Time    time.Time `json:"time"`
}

func newEnvelope(kind string) envelope { return envelope{runner.ReportVersion, kind, time.Now()} }

func (c *Console) outcome(to *stream, r *runner.Report) string {
	var b strings.Builder
	if len(r.Units) == 0 {
		b.WriteString("No units are selected: nothing to do.\n")
	} else {
		b.WriteString("\n" + c.table(to, r.Command, withoutRecappedReasons(r.Units)) + "\n")
		fmt.Fprintf(&b, "%s in %s: %s.\n", text.Count(len(r.Units), "unit"), text.Seconds(r.Seconds), to.Outcome(r.Command, r.Units))
	}
	if resources := text.Resources(r.Command, r.Units); resources != "" {
		b.WriteString("Resources: " + resources + ".\n")
	}
	if len(r.CriticalPath) > 1 && r.Command != runner.Passthrough {
		b.WriteString(text.Wrap(criticalPath(r), to.width()) + "\n")
	}
	if r.Command != runner.Destroy { // its table says the same
		b.WriteString(c.risks(to, r.Command, r.Units))
	}
	return b.String() + text.RemovedLines(text.RemovedAndNotRun(r), r.ChangedSince)
}

func criticalPath(r *runner.Report) string {
	onPath := map[string]bool{}
	for _, path := range r.CriticalPath {
		onPath[path] = true
	}
	seconds := 0.0
	for _, unit := range r.Units {
		if onPath[unit.Path] {
			seconds += unit.Seconds
		}
	}
	if r.Seconds > 0 { // a unit that is planned ahead overlaps the one before it
		seconds = min(seconds, r.Seconds)
	}
	path := r.CriticalPath
	if n, half := len(path), maxCriticalPath/2; n > maxCriticalPath+1 {
		path = slices.Concat(path[:half], []string{fmt.Sprintf("(%d more)", n-maxCriticalPath)}, path[n-half:])
	}
	return fmt.Sprintf("Critical path (%s): %s", text.Seconds(seconds), text.Line(strings.Join(path, " → ")))
}

// withoutRecappedReasons leaves to the recap what it says.
func withoutRecappedReasons(units []runner.Result) []runner.Result {
	units, failed := slices.Clone(units), 0
	for i, unit := range units {
		if unit.Status == runner.Failed && failed < maxRecap {
			units[i].Reason, units[i].MetaTargets = "", nil
			failed++
		}
	}
	return units
}

// recap names the failures and what they have left. It repeats each one's cause, as its error may
// have long scrolled away, unless the run had no other unit.
func recap(p text.Palette, units []runner.Result) string {
	var b strings.Builder
	failed := 0
	for _, unit := range units {
		if unit.Status != runner.Failed {
			continue
		}
		if failed++; failed > maxRecap {
			continue
		}
		reason := text.Line(unit.Reason)
		if reason == "" {
			reason, _, _ = strings.Cut(failure(unit), "\n")
		}
		if len(units) == 1 {
			reason = ""
		}
		b.WriteString(strings.TrimSuffix("  "+p.Paint(text.Strong, text.Line(unit.Path))+": "+reason, ": ") + "\n")
		if place := text.Place(unit); !strings.Contains(reason, place) {
			b.WriteString("    at " + place + "\n")
		}
		tainted, notDone := text.Left(unit)
		if len(tainted) > 0 {
			b.WriteString("    made but tainted, so the next apply replaces: " + someChanges(tainted) + "\n")
		}
		if len(notDone) > 0 {
			b.WriteString("    not done: " + someChanges(notDone) + "\n")
		}
		if unit.Log != "" {
			b.WriteString("    log: " + text.Line(unit.Log) + "\n")
		}
	}
	if failed == 0 {
		return ""
	}
	if failed > maxRecap {
		fmt.Fprintf(&b, "  and %d more\n", failed-maxRecap)
	}
	return "\n" + p.Paint(text.Bad, text.Count(failed, "unit")+" failed:") + "\n" + b.String()
}
