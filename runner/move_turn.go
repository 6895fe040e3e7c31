package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
)

// settleMove begins a unit's turn. A pass that applies carries the state over.
func (t *turn) settleMove(ctx context.Context) error {
	r, u := t.run, t.unit
	if !u.Moved() {
		return nil
	}
	if err := r.surveyMove(ctx, u); err != nil {
		if errors.Is(err, errNotLocated) && !t.pass.applies {
			return nil // it gets no plan either
		}
		return err
	}
	u.move.mu.Lock()
	defer u.move.mu.Unlock()
	from := u.move.from
	if u.move.uncopied.Load() != nil && !t.pass.applies {
		t.out.movedFrom = from.Path
	}
	if from == nil || !t.pass.applies {
		return nil
	}
	return r.atBothStates(ctx, u, from, func(m site.Move) error {
		carried, err := m.Carry(ctx)
		if err != nil {
			return err
		}
		if carried {
			t.out.movedFrom = from.Path
		}
		u.move.from = nil
		u.move.uncopied.Store(nil)
		u.publish(nil)
		return nil
	})
}

// awaitMovedStates is for a terraform_remote_state that names the place to which a state has yet
// to be carried. A plan gets the old state's outputs; an apply would find none there.
func (t *turn) awaitMovedStates(ctx context.Context, e *evaluation) error {
	for _, d := range t.unit.Dependencies {
		if d.Kind != stack.RemoteState || !e.Verify || !d.Unit.Moved() || slices.Contains(e.awaitedStates, d) {
			continue
		}
		producer := t.run.unit(d.Unit)
		state, err := t.run.stateForSupply(ctx, producer)
		switch {
		case err != nil:
			return err
		case producer.move.uncopied.Load() == nil:
			continue
		case t.pass.applies:
			return &stack.Problem{Unit: t.unit.Path, Position: d.At, Summary: "it reads the state of " + producer.Path + ", which has not been carried over yet",
				Detail: "Run " + hint.Command("apply", producer.Path) + " first."}
		}
		e.consumed[edge{d.Name, d.Unit}] = cty.ObjectVal(state.Outputs)
		e.awaited = append(e.awaited, "the move of "+producer.Path)
		e.awaitedStates = append(e.awaitedStates, d)
	}
	return nil
}

// withOldState calls work while the unit's plans see the state that has yet to be carried over, if there is one.
func (t *turn) withOldState(ctx context.Context, p *prepared, work func(*prepared) error) error {
	if p.StandIn == nil {
		return work(p)
	}
	if t.pass.applies {
		return errors.New("its state has not been carried over")
	}
	leave, err := p.Borrow(ctx, p.StandIn)
	if err != nil {
		return err
	}
	defer leave()
	err = work(p)
	if t.out.status == Deferred && t.out.reason == t.moveNote() {
		t.out.status = Planned // nothing is unknown; only the plan's file is of no use
	}
	return err
}

// heedHistory keeps a plan that was made against the old state from being applied, and refuses one that overlooks it.
func (t *turn) heedHistory(ctx context.Context, p *prepared, d *draft) error {
	if p.StandIn == nil {
		return t.refuseSecondCopy(ctx, p, d)
	}
	d.deferred = strings.TrimPrefix(d.deferred+"; "+t.moveNote(), "; ")
	return nil
}

func (t *turn) moveNote() string { return "the apply carries its state over from " + t.out.movedFrom }
