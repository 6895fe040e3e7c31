package differential

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A history is a tree over time, in stackrun's copy and in the reference.
type history struct {
	*tree
	t      *testing.T
	dice   dice
	ours   subject
	theirs reference
	// failed holds, by unit and stage, whether the last apply did.
	failed map[string]bool
	// resumable says that an apply of all units has just failed, and --resume can go on with it.
	resumable bool
	total     *tally
}

func newHistory(t *testing.T, seed uint64, total *tally) *history {
	h := &history{t: t, dice: newDice(seed), failed: map[string]bool{}, total: total}
	h.tree = newTree(h.dice)
	dir, err := os.MkdirTemp("", "stackrun-differential-")
	check(t, err)
	if *keep {
		t.Log("the copies are kept in ", dir)
	} else {
		t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	}
	h.ours = subject{newCopy(t, h.tree, side{dir: filepath.Join(dir, "stackrun")})}
	h.theirs = reference{newCopy(t, h.tree, side{dir: filepath.Join(dir, "reference"), isReference: true})}
	t.Log(h.tree)
	return h
}

func (h *history) fail(format string, args ...any) {
	h.t.Helper()
	h.t.Fatalf("%s\n\n%s\n%s", fmt.Sprintf(format, args...), &h.ours.transcript, &h.theirs.transcript)
}

// stateOf gives what both sides had when they last agreed.
func (h *history) stateOf(u *unit) state { return h.theirs.now.of(h.tree, u) }

// betweenRounds makes what users do between two runs.
func (h *history) betweenRounds() {
	for _, u := range h.units {
		if o := h.obstacleInPlan(u, h.units); o != noObstacle && !h.dice.oneIn(4) {
			h.t.Log(u.name, u.network.giveWay(o))
		}
	}
	edits := 2 + h.dice.IntN(2)
	if h.chooser != oneState && h.dice.oneIn(5) || h.chooser.hasInstances() && h.dice.oneIn(3) {
		h.stage = map[string]string{"dev": "prod", "prod": "dev"}[h.stage]
		h.t.Log("the stage is", h.stage)
		h.theirs.forgetInit()
		h.resumable = false
		edits--
	}
	if h.storage != inWorkingDir && h.dice.oneIn(6) {
		h.t.Log("a new checkout")
		h.ours.checkOutElsewhere()
		h.resumable = false
	}
	words := h.ours.engineArgs()
	for range edits {
		u := h.units[min(h.dice.IntN(len(h.units)), h.dice.IntN(len(h.units)+1))] // an edit upstream reaches further
		h.t.Log(u.name, h.edit(h.dice, u, h.ours.now.allUnder(u) && h.theirs.now.allUnder(u)))
	}
	h.resumable = h.resumable && slices.Equal(words, h.ours.engineArgs()) // --resume refuses other words for the engine
}

// selection is a run of neighbours, so that no unselected unit lies on a path between two selected ones.
func (h *history) selection() []*unit {
	first := h.dice.IntN(len(h.units))
	selected := h.units[first : first+1+h.dice.IntN(len(h.units)-first)]
	if len(h.theirs.now) == 0 || !h.dice.oneIn(3) || slices.ContainsFunc(h.units[:first], h.lacksInput) {
		return slices.Clone(h.units)
	}
	return slices.Clone(selected)
}

// nextRequest chooses what to run, and how. Only a last round destroys often, since it leaves little to change.
func (h *history) nextRequest(isLast bool) request {
	r := request{command: "apply", units: h.selection(), plansFirst: len(h.theirs.now) > 0 && h.dice.oneIn(3)}
	if (h.dice.oneIn(10) || isLast && h.dice.oneIn(3)) && h.canDestroy(r.units) {
		r.command, r.way = "destroy", pick(h.dice, unattended, unattended, asked, jobPerUnit)
		slices.Reverse(r.units)
		return r
	}
	r.way = pick(h.dice, unattended, unattended, skipping, asked, asked, savedPlans, savedPlans, jobPerUnit, interrupted)
	switch {
	case h.resumable && h.dice.oneIn(2):
		r.units, r.way = h.units, resumed
	case r.way == savedPlans:
		r.plansFirst = true
	case r.way == interrupted && (h.mayNotPlan(r.units) || slices.ContainsFunc(r.units, (*unit).isFaulty)):
		r.way = unattended // the pause might not be reached
	case r.way == interrupted:
		pick(h.dice, r.units...).pauses++
	}
	return r
}

// canDestroy rules out a destroy for which the reference cannot show what is right.
func (h *history) canDestroy(selected []*unit) bool {
	return len(h.theirs.now) > 0 && !slices.ContainsFunc(selected, func(u *unit) bool {
		return h.lacksInput(u) || u.fault == failsPlan ||
			// Whether its consumers go before its prevent_destroy is met is left open.
			h.isProtected(u) && u != selected[len(selected)-1] ||
			// The next plan would not know that the new subnet gets the old one's name, and so would replace the database.
			slices.ContainsFunc(h.leftBehind(u, selected), h.isProtected)
	})
}

// round has both sides carry out one request, and compares them.
func (h *history) round(isLast bool) {
	r := h.nextRequest(isLast)
	h.t.Log(r)
	h.ours.update()
	h.theirs.update()
	var planned outcome
	if r.plansFirst {
		planned = h.ours.plan(r)
		if r.command == "apply" && !planned.succeeded() && !h.mayNotPlan(r.units) {
			h.fail("the plan has failed, though nothing is in its way")
		}
		if r.command == "apply" && r.way != savedPlans && *binary == "stackrun" { // a release may lack the flag
			h.checkMinimalRefresh(r, planned)
		}
	}
	switch {
	case r.way != savedPlans:
	case !planned.succeeded():
		r.way = unattended // no plans were saved
	case h.dice.oneIn(2):
		h.t.Log("  in a clean checkout")
		h.ours.clean()
	}
	ours := h.ours.change(r)
	verdicts := h.judge(r, ours)
	if r.plansFirst {
		h.checkPlan(r, planned)
	}
	h.total.add(fmt.Sprint("rounds: ", r.command, " ", r.way))

	h.resumable = false
	for u, verdict := range verdicts {
		if r.command == "apply" && (verdict == succeeds || verdict == fails) {
			h.failed[u.name+h.stage] = verdict == fails
			h.resumable = h.resumable || verdict == fails && r.way == unattended && len(r.units) == len(h.units)
		}
	}
}

// mayNotPlan reports whether anything is in the way of a plan of the units.
func (h *history) mayNotPlan(selected []*unit) bool {
	return slices.ContainsFunc(selected, func(u *unit) bool {
		return h.dutyTo(u, selected) != mustRun || h.obstacleInPlan(u, selected) != noObstacle
	})
}
