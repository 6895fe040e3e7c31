package report

import (
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// waits tells which units of a merged report had to wait for which.
type waits struct {
	merged *runner.Report
	// seen has the pairs of waiter and prerequisite on the jobs' own critical paths, which also go through units that no job ran.
	seen map[[2]string]bool
	// earlier has, by layer, those that it waits for at any distance.
	earlier map[string][]string
}

func waitsOf(merged *runner.Report, reports []*runner.Report) waits {
	w := waits{merged, map[[2]string]bool{}, map[string][]string{}}
	for _, r := range reports {
		for i := 1; i < len(r.CriticalPath); i++ {
			w.seen[[2]string{r.CriticalPath[i], r.CriticalPath[i-1]}] = true
		}
	}
	for _, layer := range merged.Layers { // each comes after those that it waits for
		all := slices.Clone(layer.After)
		for _, name := range layer.After {
			all = append(all, w.earlier[name]...)
		}
		w.earlier[layer.Name] = slices.Compact(slices.Sorted(slices.Values(all)))
	}
	return w
}

func (w waits) direct(waiter, other *runner.Result) bool {
	if w.seen[[2]string{waiter.Path, other.Path}] {
		return true
	}
	if w.merged.Destroying || waiter.Status == runner.Destroyed { // consumers go first
		waiter, other = other, waiter
	}
	return slices.Contains(waiter.Dependencies, other.Path) || slices.Contains(w.earlier[waiter.Layer], other.Layer)
}

// criticalPath goes back from the unit that ended last, each time to the one that kept it waiting longest.
func (w waits) criticalPath() []string {
	var path []string
	var next *runner.Result
	for {
		var last *runner.Result
		for i := range w.merged.Units {
			unit := &w.merged.Units[i]
			if unit.Started.IsZero() || last != nil && !endOf(*unit).After(endOf(*last)) {
				continue
			}
			if next == nil || endOf(*unit).Before(endOf(*next)) && w.direct(next, unit) {
				last = unit
			}
		}
		if next = last; last == nil {
			slices.Reverse(path)
			return path
		}
		path = append(path, last.Path)
	}
}

func endOf(unit runner.Result) time.Time {
	return unit.Started.Add(time.Duration((unit.Seconds + unit.IdleSeconds) * float64(time.Second)))
}

// release tells apart, among the units that a failure kept from starting in a job of which
// a retry has mended something, those that still wait for a failure and those that only have yet to run.
func (w waits) release(stale func(runner.Result) bool) {
	units := w.merged.Units
	causes := make([]string, len(units))
	var queue []int
	for i, unit := range units {
		if unit.Status == runner.Failed || unit.Status == runner.Interrupted {
			causes[i], queue = unit.Path, append(queue, i)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		stopped := &units[queue[0]]
		for i := range units {
			// A reason is all that tells of a wait through units that were not selected.
			if unit := &units[i]; causes[i] == "" && neverStarted(*unit) && (w.direct(unit, stopped) || unit.Reason == waitsFor(stopped.Path)) {
				causes[i], queue = causes[queue[0]], append(queue, i)
			}
		}
	}
	for i := range units {
		switch unit := &units[i]; {
		case !neverStarted(*unit) || !unit.StillToRun && !stale(*unit):
		case causes[i] != "":
			unit.Status, unit.StillToRun, unit.Reason = runner.Blocked, false, waitsFor(causes[i])
		default:
			unit.Status, unit.StillToRun, unit.Reason = runner.Blocked, true, "a retry has mended what held it up"
		}
	}
}

func waitsFor(path string) string { return "waits for " + path + ", which failed" }

// neverStarted includes what --fail-fast and an interrupt leave, which a stored report tells only by its reason.
func neverStarted(unit runner.Result) bool {
	return unit.Status == runner.Blocked || unit.Status == runner.Skipped && strings.HasPrefix(unit.Reason, "not started:")
}

// commandForTheRest returns the line that runs the units which are still to run, or "".
func commandForTheRest(r *runner.Report) string {
	var words []string
	for _, unit := range r.Units {
		if text.StatusOf(r.Command, unit) != text.StillToRun || slices.Contains(r.Removed, unit.Path) {
			continue
		}
		word := unit.Path
		if strings.HasPrefix(word, "-") {
			word = "./" + word
		}
		words = append(words, text.ShellWord(word))
	}
	if words == nil || r.Command == runner.Passthrough {
		return ""
	}
	command := string(r.Command)
	if r.Command == runner.Plan && r.Destroying {
		command += " --destroy"
	}
	return "To run the rest: stackrun " + command + " --exact " + strings.Join(words, " ")
}
