package runner

// This file keeps each object with one owner: in the gate, across an apply, and before a run that nobody previews. holders.go has the other units' part.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/move"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/module"
)

// ownState returns the state that the open unit's plan starts from.
func (t *turn) ownState(ctx context.Context, p *prepared) (seen *state.Snapshot, err error) {
	if seen = t.unit.state.Known(); seen == nil {
		_, seen, err = t.run.observe(ctx, t.unit, p.Site, true)
	}
	return seen, err
}

// checkOwners refuses a plan that would make again, or destroy, what belongs to another unit.
func (t *turn) checkOwners(ctx context.Context, p *prepared, d *draft) error {
	r, u, details := t.run, t.unit, cmp.Or(d.Details, &engine.Details{})
	if d.HasChanges() || len(d.gated().Changes) > 0 {
		own, err := t.ownState(ctx, p)
		if err != nil {
			return err
		}
		if err := r.moves.CheckPlan(ctx, u.Unit, move.Plan{Changes: d.gated().Changes, Details: details, Own: own.State, Workspace: p.identity.Workspace, Site: p.Backend()}); err != nil {
			return err
		}
		if err := t.checkDeferredReads(ctx, p, details.DeferredReads(own.Reads)); err != nil {
			return err
		}
	}
	if details.HasValues() || !d.HasChanges() { // one that was shown has been noted, and has lost its values since
		r.moves.Owners.Plans(u.Path, details.Fates())
	}
	return t.checkHolders(ctx)
}

// checkDeferredReads looks at the states of no unit that a plan leaves to its apply, where it would be too late for one that has moved.
func (t *turn) checkDeferredReads(ctx context.Context, p *prepared, reads []engine.DeferredRead) error {
	for _, read := range reads {
		if slices.ContainsFunc(t.unit.Dependencies, func(d *stack.Dependency) bool { return d.Name == module.BlockAddress(read.Address) }) {
			continue
		}
		// One that cannot be read yet may be by then, or fails the apply as it would the plain engine's.
		if there, err := p.StateAt(ctx, read.Backend, read.Workspace); err == nil && state.MovedTo(there) != "" {
			return move.ReadsMoved(read.Address, state.MovedTo(there))
		}
	}
	return ctx.Err()
}

// keepMarks lets the marks of moves outlast an apply. Where the plan file cannot take them along, the apply's
// supervisor writes them afterwards, and restore sees to it that it has.
func (t *turn) keepMarks(ctx context.Context, p *prepared, d *draft) (restore func() error, err error) {
	restore = func() error { return nil }
	own, err := t.ownState(ctx, p)
	if err != nil {
		return nil, err
	}
	var renames map[string]string
	if len(own.Notes) > 0 && slices.ContainsFunc(d.Changes(), func(c engine.Change) bool { return c.Action == engine.Move }) {
		if err := t.engine(p).Read(ctx, &d.Plan); err != nil {
			return nil, err
		}
		renames = d.Details.Renames()
	}
	marks, err := t.run.moves.MarksAfter(ctx, t.unit.Unit, own.State, d.Changes(), d.IsWhole() && !p.Args.Flags.Partial(), renames)
	if err != nil || len(marks) == 0 {
		return restore, err
	}
	if err = d.File.KeepNotes(marks.Notes()); errors.Is(err, engine.ErrOpaquePlan) {
		d.File.LateNotes = marks.Notes()
		return func() error { return move.Restore(context.WithoutCancel(ctx), p.Backend(), marks) }, nil
	}
	return restore, err
}

// lookFirst previews the units that give, take or import objects, in an apply that would otherwise change
// some before it has seen their plans. Nothing is carried for a unit that cannot be planned; other faults are left to their turns.
func (r *Run) lookFirst(ctx context.Context) error {
	var mu sync.Mutex
	var first []*unit
	inParallel(r, r.selected, func(u *unit) {
		if !u.runs {
			return
		}
		steps, _ := r.moves.SurveyResources(ctx, u.Unit)
		if len(steps) > 0 || len(r.selected) > 1 && history.Imports(ctx, u.Unit) {
			mu.Lock()
			defer mu.Unlock()
			first = append(first, u)
		}
	})
	if len(first) == 0 {
		return nil
	}
	previewed := r.edges().Reach(first, r.prerequisitesOf, nil)
	refusals := r.previewForOwners(ctx, previewed)
	if refusals == nil && r.moves.Owners.Imports() {
		refusals = r.previewForOwners(ctx, slices.DeleteFunc(slices.Clone(r.selected), func(u *unit) bool { return slices.Contains(previewed, u) }))
	}
	return cmp.Or(ctx.Err(), refusals)
}

func (r *Run) previewForOwners(ctx context.Context, units []*unit) error {
	w := r.newWalker(r.mode.lookAhead, units, semaphore.New(r.options.Jobs))
	w.schedule(ctx, units)
	var found findings
	for u, failure := range w.failures {
		steps, _ := r.moves.SurveyResources(ctx, u.Unit)
		refusal, refused := errors.AsType[*gate.Refusal](failure)
		if refused && refusal.Guard == gate.Owner || !refused && len(steps) > 0 {
			found.addError(u, failure)
		}
	}
	return found.sorted().Err()
}

// suggestMoves names the objects that one unit's plan destroys and another's creates alike.
func (r *Run) suggestMoves() {
	for _, l := range r.moves.Owners.Likenesses() {
		r.warn(l.From, "its plan destroys %s, and that of %s creates its like. If it is the same object, move it instead: %s",
			l.FromAddress, l.To, hint.Command("mv", l.From+":"+l.FromAddress, l.To+":"+l.ToAddress))
	}
}
