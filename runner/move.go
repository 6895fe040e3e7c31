package runner

// This file joins the package move to a run: in the preflight, and at the start and the end of a unit's turn.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/move"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// checkMoves is the part of the preflight that concerns units which have moved or gone.
func (r *Run) checkMoves(ctx context.Context, found *findings) {
	switch {
	case r.options.Query.Removed:
		r.checkRemoved(ctx, found)
	case r.mode.verb != Passthrough:
		inParallel(r, r.selected, func(u *unit) {
			if !u.runs {
				return
			}
			err := r.withTimeout(ctx, u.activity, func(ctx context.Context) error { return r.moves.Check(ctx, u.Unit, !r.mode.needsResources) })
			if !errors.Is(err, state.ErrNotLocated) { // in its turn its producers may have the outputs
				found.addError(u, err)
			}
		})
	}
}

// settleMoves is where moves enter a unit's turn. A pass that applies carries the unit's state and resources over. In any other
// they stay where they are, and the unit's site borrows them. e learns of the producers whose states have yet to arrive.
func (t *turn) settleMoves(ctx context.Context, e *evaluation) error {
	r, u := t.run, t.unit
	if t.pass.applies {
		if err := r.moves.MarkReused(ctx, u.Unit); err != nil {
			return err
		}
	}
	if err := t.awaitMovingProducers(ctx, e); err != nil || !u.Moved() && !r.moves.TradesResources(ctx, u.Unit) {
		return err
	}
	if t.pass.applies {
		defer u.state.Forget()
		from, err := r.moves.Carry(ctx, u.Unit)
		if err != nil {
			return err
		}
		if from != nil {
			t.out.movedFrom = from.Path
		}
		t.out.steps, err = r.moves.CarryResources(ctx, u.Unit)
		return err
	}
	_, err := r.moves.Survey(ctx, u.Unit, true)
	if pending := r.moves.Pending(u.Unit); pending != nil {
		t.out.movedFrom = pending.From.Path
	}
	if err == nil {
		t.out.steps, err = r.moves.SurveyResources(ctx, u.Unit)
	}
	if errors.Is(err, state.ErrNotLocated) && !r.moves.TradesResources(ctx, u.Unit) {
		return nil // it gets no plan either
	}
	return err
}

// toCarry words what the apply does before it plans the unit.
func (o outcome) toCarry() string {
	var parts []string
	if o.movedFrom != "" {
		parts = append(parts, "carries its state over from "+o.movedFrom)
	}
	if text := move.Describe(o.steps); text != "" || o.movedFrom == "" {
		unseen := "data sources"
		if len(o.steps) > 0 {
			unseen = "resources in other workspaces"
		}
		parts = append(parts, "moves "+cmp.Or(text, unseen))
	}
	return "the apply " + strings.Join(parts, ", and ")
}

// awaitMovingProducers is for a terraform_remote_state that names the place to which a state has yet
// to be carried. A plan gets the old state's outputs; an apply would find none there.
func (t *turn) awaitMovingProducers(ctx context.Context, e *evaluation) error {
	for _, d := range t.unit.Dependencies {
		if d.Kind != stack.RemoteState || !e.Verify || !d.Unit.Moved() {
			continue
		}
		if slices.Contains(e.awaitedStates, d) { // for the outputs that its plan has
			if t.run.moves.Pending(d.Unit) != nil {
				e.absentStates = append(e.absentStates, d)
			}
			continue
		}
		old, err := t.run.stateForSupply(ctx, t.run.unit(d.Unit))
		switch {
		case err != nil:
			return err
		case t.run.moves.Pending(d.Unit) == nil:
			continue
		case t.pass.applies:
			return &stack.Problem{Unit: t.unit.Path, Position: d.At, Summary: "it reads the state of " + d.Unit.Path + ", which has not been carried over yet",
				Detail: "Run " + hint.Command("apply", d.Unit.Path) + " first."}
		}
		e.consumed[edge{d.Name, d.Unit}] = cty.ObjectVal(old.Outputs)
		e.awaited = append(e.awaited, "the move of "+d.Unit.Path)
		e.awaitedStates, e.absentStates = append(e.awaitedStates, d), append(e.absentStates, d)
	}
	return nil
}

// A moveHost is a run as a [move.Host].
type moveHost struct{ run *Run }

func (h moveHost) Open(ctx context.Context, u *stack.Unit, work func(move.Site) error) error {
	return stateVisit{run: h.run, unit: h.run.unit(u)}.atState(ctx, func(s *site.Site) error { return work(s.Backend()) })
}

func (h moveHost) OpenWithFormer(ctx context.Context, u, former *stack.Unit, work func(own, old move.Site) error) error {
	return stateVisit{run: h.run, unit: h.run.unit(u)}.atState(ctx, func(own *site.Site) error {
		return h.visitFormer(u, former).atState(ctx, func(old *site.Site) error {
			return own.Explain(work(own.Backend(), old.Backend())) // advice must name the unit that exists
		})
	})
}

func (h moveHost) visitFormer(u, former *stack.Unit) stateVisit {
	return stateVisit{run: h.run, unit: h.run.unit(former), successor: u}
}

func (h moveHost) State(ctx context.Context, u *stack.Unit) (*state.Snapshot, error) {
	return h.run.state(ctx, h.run.unit(u))
}

func (h moveHost) Glance(ctx context.Context, of *stack.Unit) (seen *engine.State, err error) {
	u := h.run.unit(of)
	if u.state.Known() == nil {
		err = h.run.readEarly(ctx, u, func(ctx context.Context, s *site.Site) (err error) {
			_, seen, err = s.StateSoFar(ctx)
			return err
		})
	}
	if known := u.state.Known(); known != nil {
		return known.State, nil
	}
	return seen, err
}

func (h moveHost) Peek(ctx context.Context, of *stack.Unit, work func(move.Site) error) error {
	u, isRead := h.run.unit(of), false
	read := func(s *site.Site) error { isRead = true; return work(s.Backend()) }
	if h.run.readEarly(ctx, u, func(_ context.Context, s *site.Site) error { return read(s) }) == nil && isRead {
		return nil
	}
	return stateVisit{run: h.run, unit: u, lock: func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, earlyPatience) // that unit may be waiting for this one
		defer cancel()
		if u.state.Site.Acquire(ctx) != nil {
			return false, errors.New("it is busy. Run this again")
		}
		return true, nil
	}}.atState(ctx, read)
}

func (h moveHost) Runs(u *stack.Unit) bool { return h.run.unit(u).runs }

func (h moveHost) OpenFormer(ctx context.Context, u, former *stack.Unit, work func(move.Site) error) error {
	return h.visitFormer(u, former).atState(ctx, func(s *site.Site) error { return work(s.Backend()) })
}

func (h moveHost) ReadFormer(ctx context.Context, u, former *stack.Unit, work func(move.Site) error) error {
	visit := h.visitFormer(u, former)
	visit.backendOnly = true // its module may be gone, or want an engine of its time
	err := visit.open(ctx, func(s *site.Site) error { return work(s.Backend()) })
	if failure, ok := errors.AsType[*engine.Error](err); err != nil && ctx.Err() == nil && (!ok || !failure.MissingBucket()) { // the module may have its encryption
		return h.OpenFormer(ctx, u, former, work)
	}
	return err
}

func (h moveHost) Forget(u *stack.Unit) {
	h.run.unit(u).state.Forget()
	h.run.moves.Owners.Forget(u.Path)
}

func (h moveHost) Notice(u *stack.Unit, text string) { h.run.unit(u).activity.Notice(text) }

func (h moveHost) Warn(u *stack.Unit, text string) { h.run.warn(u.Path, "%s", text) }

// waitsFor reports whether a unit is another, or waits for it, directly or not.
func waitsFor(u, other *stack.Unit, seen map[*stack.Unit]bool) bool {
	if u == other || seen[u] {
		return u == other
	}
	seen[u] = true
	return slices.ContainsFunc(u.Dependencies, func(d *stack.Dependency) bool { return waitsFor(d.Unit, other, seen) })
}
