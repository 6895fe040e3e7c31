package move

// A mark names the other end of its move by a path. That unit may since have been renamed without a block, and another have
// taken the path. So it is known by its state, which has the answering mark.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// statesAt reads that of the unit at the end of a trail, or those of the deleted ones. It does not read u's.
func (m *Mover) statesAt(ctx context.Context, u *stack.Unit, t trail) (states []*engine.State, err error) {
	if m.endsAt(t, u) {
		return nil, nil
	}
	if t.live != nil {
		known, err := m.Host.State(ctx, t.live)
		if err != nil {
			return nil, err
		}
		return []*engine.State{known.State}, nil
	}
	for _, gone := range t.selves {
		old, err := m.readPast(ctx, u, gone.Unit)
		if err != nil {
			return nil, err
		}
		states = append(states, old.State)
	}
	return states, nil
}

func (m *Mover) endsAt(t trail, u *stack.Unit) bool { return t.live == u || t.id == m.idOf(u) }

// suspects lists the units that may once have been at the end of a trail, whose states have no mark of the move. As a rule Terragrunt has only dropped it.
func (m *Mover) suspects(ctx context.Context, u *stack.Unit, t trail, states []*engine.State) []*stack.Unit {
	switch h := m.Project.History(); {
	case t.live != nil && t.live != u && !h.MayHaveHadAnother(ctx, t.live):
		return nil
	case t.live == nil && len(t.selves) > 0 && !slices.ContainsFunc(states, (*engine.State).Exists) && !h.ShowsTwoUnits(ctx, t.id):
		return h.Heirs(ctx, t.selves[0])
	default:
		return h.AllUnits(ctx)
	}
}

// seek lists those of some units whose states answer for the end of a trail. One that cannot be read is nil, and a doubt unless any answers.
func (m *Mover) seek(ctx context.Context, u *stack.Unit, t trail, among []*stack.Unit, answers func(*stack.Unit, *engine.State) bool) (found []*stack.Unit, doubt error) {
	h := m.Project.History()
	among = slices.DeleteFunc(slices.Clone(among), func(other *stack.Unit) bool {
		return other == u || other == t.live || history.InOtherAccounts(ctx, u, other)
	})
	if len(among) > manyStates {
		m.Host.Notice(u, fmt.Sprintf("the states of %d units are read, since one of them may once have been %s. To spare that, drop the record of the move", len(among), m.shown(t.id)))
	}
	type answer struct {
		yes bool
		err error
	}
	for i, a := range readEach(among, func(other *stack.Unit) answer {
		s, err := m.glance(ctx, other)
		return answer{answers(other, s), err}
	}) {
		if a.yes {
			found = append(found, among[i])
		} else if a.err != nil && doubt == nil && !h.AreApart(ctx, u, among[i]) {
			doubt = fmt.Errorf("%s may once have been %s, and its state cannot be read: %s", among[i].Path, m.shown(t.id), hint.Headline(a.err))
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	return nil, doubt
}

// glance runs none of a unit's hooks, unless its state has yet to be carried to it.
func (m *Mover) glance(ctx context.Context, u *stack.Unit) (*engine.State, error) {
	return once(ctx, &m.pasts, u, func() (*engine.State, error) {
		m.Project.History().UnitFor(ctx, u.ID) // its backend may need its edges
		s, err := m.Host.Glance(ctx, u)
		if err == nil && u.Moved() && !state.Holds(s) {
			if known, err := m.Host.State(ctx, u); err == nil { // or else it fails in its own turn
				s = known.State
			}
		}
		return s, err
	})
}
