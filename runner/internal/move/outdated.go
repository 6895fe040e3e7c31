package move

// A unit may have a state, and yet not its own: an edit of its backend has led it to another's,
// or a revert to the copy that `init -migrate-state` has left behind.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// refuseOutdated refuses a plan that makes what the state in between still holds.
func (m *Mover) refuseOutdated(ctx context.Context, u *stack.Unit, p Plan, plan []engine.Fate) error {
	destroyed := slices.DeleteFunc(slices.Clone(p.Changes), func(c engine.Change) bool { return !c.Destroys() })
	isForeign := len(destroyed) >= p.Own.Instances // the plan keeps nothing of it
	if !isForeign && !m.Project.History().MayHaveReturned(ctx, u) {
		return nil
	}
	return m.refuseLater(ctx, u, p.Own, isForeign, func(held engine.Fate) bool {
		return slices.ContainsFunc(plan, func(f engine.Fate) bool {
			return f.Address == held.Address && (f.Created || f.Replacement != nil && f.ID != held.ID && f.Replacement.Within(held.Values))
		})
	})
}

// refuseRevert is for a revert that has taken a backend back along with the code of later resources, so that no plan would show them.
// It takes a search of git for each unit, so a mere plan looks only at recent edits.
func (m *Mover) refuseRevert(ctx context.Context, u *stack.Unit) error {
	if h := m.Project.History(); !m.ToBeApplied && !h.BackendJustEdited(ctx, u, m.Refs) || !h.MayHaveReturned(ctx, u) {
		return nil
	}
	own, err := m.Host.State(ctx, u)
	if err != nil || !state.Holds(own.State) {
		return nil // its turn has the checks for these
	}
	m.progress(u).workspace.Store(&own.Identity.Workspace)
	return m.refuseLater(ctx, u, own.State, false, func(held engine.Fate) bool {
		return !slices.ContainsFunc(own.Objects, func(o engine.ObjectID) bool { return o.Type == held.Type && o.ID == held.ID })
	})
}

// refuseLater refuses a unit for an object of a state that it had before its own: of any, or else only of one that it has come back from.
func (m *Mover) refuseLater(ctx context.Context, u *stack.Unit, own *engine.State, ofAny bool, isMissed func(held engine.Fate) bool) error {
	h := m.Project.History()
	strays, _ := h.Strays(ctx, u, m.Refs)
	for _, stray := range strays {
		if stray.Commit == "" || stray.Abandoned || stray.Chosen || !ofAny && !stray.Returned {
			continue
		}
		old, err := m.readIfAny(ctx, u, stray.Unit)
		switch {
		case h.HasState(ctx, stray.Location, u), err == nil && hasGoneOnFrom(own, old.State), reachesNoState(err):
			continue
		case err != nil && stray.Returned && ctx.Err() == nil:
			return refusal(fmt.Sprintf("its backend has gone back from %s and that cannot be read to tell which is the later: %s", m.describe(u, stray), hint.Headline(err)),
				"Give the run access. If nothing was applied there, "+m.newAdvice(u))
		}
		if at := slices.IndexFunc(old.held, isMissed); at >= 0 {
			return refusal(fmt.Sprintf("its state lacks the %s that %s holds, and that is no unit's", old.held[at].Address, m.describe(u, stray)),
				"Compare the two. If that one is the later, give the unit that backend again.\nIf it is only the copy that a migration has left, "+m.newAdvice(u))
		}
	}
	return ctx.Err()
}
