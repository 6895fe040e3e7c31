package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

// A Counter is one of a result's counts.
type Counter struct {
	// Verb and Past complete "2 to add" and "2 added".
	Verb, Past string
	// Sign is empty for the counts that are shown only where they are not zero.
	Sign string
	Tone Tone
	Of   func(runner.Result) int
}

var counters = []Counter{
	{"add", "added", "+", Good, func(r runner.Result) int { return r.Add }},
	{"change", "changed", "~", Caution, func(r runner.Result) int { return r.Change }},
	{"destroy", "destroyed", "-", Bad, func(r runner.Result) int { return r.Destroy }},
	{"import", "imported", "", Pending, func(r runner.Result) int { return r.Import }},
	{"move", "moved", "", Pending, func(r runner.Result) int { return r.Move }},
	{"forget", "forgotten", "", Caution, func(r runner.Result) int { return r.Forget }},
}

// Counters returns the counts that are worth showing for some units.
func Counters(units ...runner.Result) []Counter {
	return slices.DeleteFunc(slices.Clone(counters), func(c Counter) bool { return c.Sign == "" && c.sum(units) == 0 })
}

func (c Counter) sum(units []runner.Result) int {
	sum := 0
	for _, unit := range units {
		if unit.Counted {
			sum += c.Of(unit)
		}
	}
	return sum
}

// Short gives "+2" or "2 imports".
func (c Counter) Short(unit runner.Result) string {
	if c.Sign == "" {
		return Count(c.Of(unit), c.Verb)
	}
	return fmt.Sprint(c.Sign, c.Of(unit))
}

// Changes reports whether a unit has a count above zero.
func Changes(unit runner.Result) bool {
	return unit.Counted && slices.ContainsFunc(counters, func(c Counter) bool { return c.Of(unit) > 0 })
}

// Destroys reports whether a unit is counted as destroying a resource.
func Destroys(unit runner.Result) bool { return unit.Counted && unit.Destroy > 0 }

// Counts gives "+2 ~0 -1", or nothing for a unit without changes.
func (p Palette) Counts(unit runner.Result) string {
	if !Changes(unit) {
		return ""
	}
	var parts []string
	for _, c := range Counters(unit) {
		if c.Of(unit) == 0 {
			c.Tone = Quiet
		}
		parts = append(parts, p.Paint(c.Tone, c.Short(unit)))
	}
	return strings.Join(parts, " ")
}

// Resources sums the counts in the words of the command, and says what the sum
// leaves open. It is empty if there is nothing to sum.
func Resources(command runner.Command, units []runner.Result) string {
	var done, planned []runner.Result
	var deferred, notPlanned, unknown, tainted, notDone, unapplied, notRefreshed int
	for _, unit := range units {
		switch {
		case unit.Counted && Done(command, unit):
			done = append(done, unit)
		case unit.Counted:
			planned = append(planned, unit)
		}
		switch {
		case unit.NotPlanned:
			notPlanned++
		case unit.Status == runner.Deferred:
			deferred++
		case !unit.Counted && !Mutates(command) && Unfinished(unit):
			unknown++
		}
		made, left := Left(unit)
		tainted, notDone = tainted+len(made), notDone+len(left)
		unapplied += len(unit.Unapplied)
		notRefreshed += unit.NotRefreshed
	}

	var parts []string
	sayIf := func(holds bool, part string) {
		if holds {
			parts = append(parts, part)
		}
	}
	switch {
	case command == runner.Drift:
		sayIf(planned != nil, fmt.Sprintf("%d changed and %d deleted outside", counters[1].sum(planned), counters[2].sum(planned)))
	case Mutates(command):
		sayIf(done != nil, sums(done, true))
		sayIf(slices.ContainsFunc(planned, Changes), "only planned: "+sums(planned, false))
	default:
		sayIf(planned != nil, sums(planned, false))
	}
	sayIf(tainted > 0, Count(tainted, "resource")+" made but tainted")
	sayIf(notDone > 0, Count(notDone, "change")+" not done")
	sayIf(unapplied > 0, Count(unapplied, "change")+" in the code not applied yet")
	sayIf(parts != nil && deferred > 0, "not final for "+Count(deferred, "deferred unit"))
	sayIf(parts != nil && unknown > 0, "not known for "+Count(unknown, "unfinished unit"))
	sayIf(notRefreshed > 0, Count(notRefreshed, "resource")+" not refreshed")
	sayIf(notPlanned > 0, Count(notPlanned, "unit")+" NOT PLANNED")
	return strings.Join(parts, "; ")
}

// Unfinished reports whether a unit was meant to run, and did not run to its end.
func Unfinished(unit runner.Result) bool {
	return unit.Status == runner.Failed || unit.Status == runner.Blocked || unit.Status == runner.Interrupted
}

func sums(units []runner.Result, done bool) string {
	var parts []string
	for _, c := range Counters(units...) {
		words := "to " + c.Verb
		if done {
			words = c.Past
		}
		parts = append(parts, fmt.Sprintf("%d %s", c.sum(units), words))
	}
	return strings.Join(parts, ", ")
}
