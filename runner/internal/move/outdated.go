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
	"github.com/stackrun/stackrun/stack/history"
)

// refuseOutdated refuses a plan that makes what the state in between still holds.
func (m *Mover) refuseOutdated(ctx context.Context, u *stack.Unit, p Plan, plan []engine.Fate) error {
	destroyed := slices.DeleteFunc(slices.Clone(p.Changes), func(c engine.Change) bool { return !c.Destroys() })
	isForeign := len(destroyed) >= p.Own.Instances // the plan keeps nothing of it
	if !isForeign && !m.Project.History().MayHaveReturned(ctx, u) {
		return nil
	}
	return m.refuseLater(ctx, u, p.Own, isForeign, func(_ history.Stray, _ contents, held engine.Fate) bool {
		return slices.ContainsFunc(plan, func(f engine.Fate) bool {
			return f.Address == held.Address && (f.Created || f.Replacement != nil && f.ID != held.ID && f.Replacement.Within(held.Values))
		})
	})
}

// refuseLeftBehind needs no plan, which may show nothing: a revert takes the code of later resources along, and another
// state of the same module may want no change. It takes a search of git for each unit, so a mere plan looks only at recent edits.
// An older edit counts only if it is a revert, or each run would have to reach every backend that the unit has ever had.
func (m *Mover) refuseLeftBehind(ctx context.Context, u *stack.Unit) error {
	h := m.Project.History()
	isRecent := h.BackendJustEdited(ctx, u, m.Refs)
	if !isRecent && (!m.ToBeApplied || !h.MayHaveReturned(ctx, u)) {
		return nil
	}
	own, err := m.Host.State(ctx, u)
	if err != nil || !state.Holds(own.State) {
		return nil // its turn has the checks for these
	}
	m.progress(u).workspace.Store(&own.Identity.Workspace)
	isOwn := func(held engine.Fate) bool {
		return slices.ContainsFunc(own.Objects, func(o engine.ObjectID) bool { return o.Type == held.Type && o.ID == held.ID })
	}
	return m.refuseLater(ctx, u, own.State, isRecent, func(stray history.Stray, old contents, held engine.Fate) bool {
		return !isOwn(held) && (stray.Returned || !slices.ContainsFunc(old.held, isOwn) && !m.wasCopied(ctx, u, old.State))
	})
}

// refuseLater refuses a unit for an object of a state that it had before its own: of any, or else only of one that it has come back from.
func (m *Mover) refuseLater(ctx context.Context, u *stack.Unit, own *engine.State, ofAny bool, isMissed func(history.Stray, contents, engine.Fate) bool) error {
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
		if at := slices.IndexFunc(old.held, func(held engine.Fate) bool { return isMissed(stray, old, held) }); at >= 0 {
			return refusal(fmt.Sprintf("its state lacks the %s that %s holds, and that is no unit's", old.held[at].Address, m.describe(u, stray)),
				"Compare the two. If that one is the later, give the unit that backend again.\nIf it is only the copy that a migration has left, "+m.newAdvice(u))
		}
	}
	return ctx.Err()
}
