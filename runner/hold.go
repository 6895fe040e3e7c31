package runner

// What is destroyed cannot be put back. So in an apply that nobody has previewed, a unit
// whose plan destroys something pauses if selected units depend on it, and the walk goes
// on without it. Once all else that its waiters need has ended, they are previewed with
// its planned outputs. It is held if one of its dependents could not be applied, and
// otherwise goes on with the plan that it has.

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// mustPause says whether a plan that has passed the guards has to wait for the unit's dependents.
func (t *turn) mustPause(d *draft) bool {
	return t.pass.looksAhead && len(t.unit.dependents) > 0 &&
		slices.ContainsFunc(d.gated().Changes, func(c engine.Change) bool { return c.Destroys() && !t.unit.cleared[c.Address] })
}

// clear notes the deletions for whose sake the unit's dependents are previewed.
func (u *unit) clear(changes []engine.Change) {
	if u.cleared == nil {
		u.cleared = map[string]bool{}
	}
	for _, change := range changes {
		u.cleared[change.Address] = u.cleared[change.Address] || change.Destroys()
	}
}

func (t *turn) pause(d *draft) error {
	t.run.notice(t.unit.Path, "its plan destroys something, so the units that depend on it are planned first")
	t.unit.clear(d.gated().Changes)
	if t.unit.shown = d; !d.IsWhole() {
		t.unit.shown = nil
		d.Discard()
	}
	return site.ErrPaused
}

// linkDependents gives each unit the selected ones that have an edge to it.
func (r *Run) linkDependents() {
	for _, u := range r.selected {
		for _, d := range slices.Concat(u.Dependencies, u.PossibleReads) {
			if producer := r.byPath[d.Unit.Path]; producer != nil && u.runs && !slices.Contains(producer.dependents, u) {
				producer.dependents = append(producer.dependents, u)
			}
		}
	}
}

// A unitSet has no order of its own.
type unitSet map[*unit]bool

// reach returns the units and all that next leads to from them.
func reach(from []*unit, next func(*unit) []*unit) unitSet {
	set := unitSet{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if u := queue[0]; !set[u] {
			set[u], queue = true, append(queue, next(u)...)
		}
	}
	return set
}

// inOrder lists a set as the run does.
func (r *Run) inOrder(set unitSet) []*unit {
	return slices.DeleteFunc(slices.Clone(r.selected), func(u *unit) bool { return !set[u] })
}

// release takes up each group of paused units and their waiters that waits for nothing outside itself. It is called under mu.
func (w *walker) release(ctx context.Context) {
	seen := unitSet{}
	waiting := reach(w.run.inOrder(w.paused), func(u *unit) []*unit { return w.stillOpen(w.run.waitersOf(u)) })
	for _, u := range w.run.inOrder(w.paused) {
		if seen[u] {
			continue
		}
		ready := true
		group := reach([]*unit{u}, func(member *unit) []*unit {
			before := w.stillOpen(w.run.prerequisitesOf(member))
			ready = ready && !slices.ContainsFunc(before, func(u *unit) bool { return !waiting[u] })
			return slices.DeleteFunc(append(before, w.run.waitersOf(member)...), func(u *unit) bool { return !waiting[u] })
		})
		maps.Copy(seen, group)
		if ready {
			paused := slices.DeleteFunc(w.run.inOrder(group), func(u *unit) bool { return !w.paused[u] })
			maps.DeleteFunc(w.paused, func(u *unit, _ bool) bool { return group[u] })
			w.groups.Go(func() { w.takeUp(ctx, group, paused) })
		}
	}
}

// takeUp previews what follows from the paused units of a group, holds those that must be, and walks the rest.
func (w *walker) takeUp(ctx context.Context, group unitSet, paused []*unit) {
	r := w.run
	previewed := r.inOrder(reach(paused, func(u *unit) []*unit {
		return slices.DeleteFunc(append(r.prerequisitesOf(u), u.dependents...), func(u *unit) bool { return !group[u] })
	}))
	for u := range group {
		u.dropAhead()
		u.withdrawOutputs()
	}
	preview := r.newWalker(r.mode.lookAhead, previewed, w.jobs)
	preview.schedule(ctx, previewed)
	if ctx.Err() != nil {
		return
	}
	for _, u := range previewed {
		if u.shown != nil {
			u.clear(u.shown.Changes())
		}
		u.withdrawOutputs()
	}
	w.mu.Lock()
	stopped := maps.Clone(w.stopped)
	w.mu.Unlock()
	maps.Copy(stopped, preview.stopped)
	held := r.decideHolds(previewed, paused, stopped)
	for _, u := range previewed {
		if held[u] != nil && w.isOpen(u) {
			w.end(ctx, u, r.heldOutcome(u, held[u]), true)
		}
	}
	w.schedule(ctx, slices.DeleteFunc(r.inOrder(group), func(u *unit) bool { return !w.isOpen(u) }))
}

// decideHolds returns a refusal for each previewed unit that destroys something under a dependent
// which will not be applied: one in stopped, or one that waits for a unit that is held or has failed.
func (r *Run) decideHolds(previewed, paused []*unit, stopped map[*unit]stop) map[*unit]*gate.Refusal {
	spread := func(from *unit) {
		cause := stopped[from]
		for u := range reach([]*unit{from}, r.waitersOf) {
			if _, known := stopped[u]; !known {
				stopped[u] = cause
			}
		}
	}
	for _, u := range previewed {
		if stopped[u].unit == u {
			spread(u)
		}
	}
	held := map[*unit]*gate.Refusal{}
	for again := true; again; {
		again = false
		for _, u := range previewed {
			destroys := slices.Contains(paused, u) || u.shown != nil && slices.ContainsFunc(u.shown.Changes(), engine.Change.Destroys)
			if _, known := stopped[u]; known || !destroys {
				continue
			}
			dependents := r.inOrder(reach(u.dependents, func(u *unit) []*unit { return u.dependents }))
			if at := slices.IndexFunc(dependents, func(d *unit) bool { return stopped[d].unit != nil }); at >= 0 {
				held[u], again = holdFor(u, dependents[at], stopped[dependents[at]]), true
				stopped[u] = stop{u, held[u]}
				spread(u)
			}
		}
	}
	return held
}

func holdFor(u, dependent *unit, cause stop) *gate.Refusal {
	reason := fmt.Sprintf("held, since it destroys something and its dependent %s fails", dependent.Path)
	if cause.unit != dependent {
		reason = fmt.Sprintf("held, since it destroys something and its dependent %s waits for %s, which fails", dependent.Path, cause.unit.Path)
	}
	return &gate.Refusal{Guard: gate.Dependent, Reason: reason + ": " + hint.Headline(cause.err),
		Advice: fmt.Sprintf("%s: %v\nNothing was destroyed. Mend that, or apply this unit alone with %s", cause.unit.Path, cause.err, hint.Command("apply", u.Path))}
}

// heldOutcome shows the plan that is not applied.
func (r *Run) heldOutcome(u *unit, refusal *gate.Refusal) outcome {
	t := r.newTurn(u, r.mode.main)
	if t.out.failure = refusal; u.shown != nil {
		t.showText(u.shown)
		t.out.notDone = u.shown.Changes()
	}
	return t.out
}
