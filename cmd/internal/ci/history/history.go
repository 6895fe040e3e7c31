// Package history asks a CI system which commits its earlier runs applied, or
// may have applied in part.
//
// The commit before a push is not enough to compare with. Its run may have
// failed, or have been dropped from the queue. The last run that succeeded is
// not enough either: once a half-applied commit is reverted, nothing differs
// from that run's commit, and yet some units must be applied again.
package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A History is what is known of the recent runs that apply one branch.
type History struct {
	// Recorded is false without a token for the system's API, as under a local
	// runner. Then only the commit before the push is known.
	Recorded bool
	// Forgotten says that no known run has succeeded, and that there were runs before those.
	Forgotten bool
	// ByHand says that a person started this run.
	ByHand bool

	before  string // the tip of the branch before this push; "" or zeros if none
	current int64  // the number of this run
	runs    []run
}

type run struct {
	number  int64 // grows with each push
	id      int64 // grows with each run
	commit  string
	outcome outcome
	updated time.Time
	// chosen says that another run than this one was started by hand, and may have
	// been given units that no commit points to.
	chosen bool
}

type outcome int

const (
	unsure outcome = iota // waiting, skipped or cancelled
	running
	failed
	succeeded
)

// RequireNewest fails if a later run has begun to apply, which this one would
// undo.
func (h History) RequireNewest() error {
	for _, r := range h.runs {
		if r.number > h.current && r.outcome != unsure {
			return fmt.Errorf("a newer run has been started, for commit %.12s, and this one would undo it\n"+
				"That run takes over the units of this one. If it failed, run it again or push a new commit", r.commit)
		}
	}
	return nil
}

// Bases returns every commit that some unit's state may stem from. A unit is up
// to date only if it has changed since none of them.
func (h History) Bases() []string {
	var bases []string
	if strings.Trim(h.before, "0") != "" {
		bases = append(bases, h.before)
	}
	if last, ok := h.lastSuccess(); ok {
		bases = append(bases, last.commit)
	}
	for _, r := range h.unfinished() {
		if r.number != h.current {
			bases = append(bases, r.commit)
		}
	}
	slices.Sort(bases)
	return slices.Compact(bases)
}

// WhyEverything says why [History.Bases] cannot tell which units are up to date,
// or returns "" if they can.
func (h History) WhyEverything() string {
	if h.Recorded && !h.hasSuccess() || len(h.Bases()) == 0 {
		return "No earlier run is known to have succeeded"
	}
	for _, r := range h.unfinished() {
		if r.chosen {
			return fmt.Sprintf("The run that was started by hand for commit %.12s has not succeeded", r.commit)
		}
	}
	return ""
}

func (h History) hasSuccess() bool {
	_, ok := h.lastSuccess()
	return ok
}

// LastSuccess returns the commit of the last run that succeeded, or "".
func (h History) LastSuccess() string {
	last, _ := h.lastSuccess()
	return last.commit
}

// LastFailure returns the newest commit, other than head, whose run has failed
// since the last success, or "".
func (h History) LastFailure(head string) string {
	var last run
	for _, r := range h.unfinished() {
		if r.outcome == failed && r.commit != head && r.number > last.number {
			last = r
		}
	}
	return last.commit
}

func (h History) earlier() []run {
	return slices.DeleteFunc(slices.Clone(h.runs), func(r run) bool { return r.number > h.current })
}

func (h History) lastSuccess() (run, bool) {
	successes := slices.DeleteFunc(h.earlier(), func(r run) bool { return r.outcome != succeeded })
	if len(successes) == 0 {
		return run{}, false
	}
	return slices.MaxFunc(successes, func(a, b run) int {
		return cmp.Or(cmp.Compare(a.number, b.number), a.updated.Compare(b.updated))
	}), true
}

// unfinished returns the runs whose work the last success did not take over. An
// older run that ended later was run again, or overtaken in the queue.
func (h History) unfinished() []run {
	last, _ := h.lastSuccess()
	return slices.DeleteFunc(h.earlier(), func(r run) bool {
		return r.number <= last.number && r.id <= last.id && !r.updated.After(last.updated)
	})
}
