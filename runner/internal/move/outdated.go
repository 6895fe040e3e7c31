package move

// A unit may have a state, and yet not its own: an edit of its backend has led it to another's, or a revert to the
// copy that `init -migrate-state` has left behind. A migration looks much the same, but its two states have an object in common.
//
// At the edit, and after a revert, any object that stays behind is a reason to stop. Later on the old state may be a copy whose
// objects have all been replaced since, so it takes a plan that would turn the unit's objects into that state's.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// A suspect is an earlier state of a unit, which may be its true one.
type suspect struct {
	history.Stray
	// mustBeRead says that a failure to read it is no sign of a backend that has been given up.
	mustBeRead bool
	// isTaken says that another unit has it now.
	isTaken bool
	// mayBeLater says that objects in common are no sign of a finished migration: the unit's own state may be the copy.
	mayBeLater bool
}

// refuseLeftBehind needs no plan, which may show nothing: a revert takes the code of later resources along, and another
// state of the same module may want no change. A revert takes a search of git for each unit, which a mere plan does without.
func (m *Mover) refuseLeftBehind(ctx context.Context, u *stack.Unit) error {
	h := m.Project.History()
	justLeft := h.JustLeft(ctx, u, m.Refs)
	if len(justLeft) == 0 && (!m.ToBeApplied || !h.MayHaveReturned(ctx, u)) {
		return nil
	}
	own, err := m.Host.State(ctx, u)
	if err != nil || !state.Holds(own.State) {
		return nil // its turn has the checks for these
	}
	m.progress(u).workspace.Store(&own.Identity.Workspace)
	depth := history.Sparse
	if len(justLeft) > 0 {
		depth = history.SinceNew
	}
	var suspects []suspect
	strays, _ := h.Strays(ctx, u, m.Refs, depth)
	for _, stray := range strays {
		if (stray.Returned || len(justLeft) > 0) && !h.HasState(ctx, stray.Location, u) {
			suspects = append(suspects, suspect{Stray: stray, mustBeRead: stray.Returned || slices.Contains(justLeft, stray.Location.State()) && h.UsesStore(ctx, stray.Location)})
		}
	}
	return m.refuseLacking(ctx, u, own.State, suspects, func(engine.Fate) bool { return true })
}

// refuseOutdated refuses a plan that makes an object of an earlier state again, or gives its values to another.
func (m *Mover) refuseOutdated(ctx context.Context, u *stack.Unit, p Plan, plan []engine.Fate) error {
	h := m.Project.History()
	destroyed := slices.DeleteFunc(slices.Clone(p.Changes), func(c engine.Change) bool { return !c.Destroys() })
	keepsNothing := len(destroyed) >= p.Own.Instances
	var suspects []suspect
	strays, _ := h.Strays(ctx, u, m.Refs, history.Sparse)
	if len(strays) == 0 {
		return ctx.Err()
	}
	justLeft := h.JustLeft(ctx, u, m.Refs)
	for _, stray := range strays {
		isJustLeft := slices.Contains(justLeft, stray.Location.State())
		switch {
		case h.HasState(ctx, stray.Location, u): // as after two units have swapped keys. Later on, one may well be given the other's values
			if isJustLeft {
				suspects = append(suspects, suspect{Stray: stray, isTaken: true})
			}
		// A server that no unit uses any more may be gone, or be someone else's by now. Not every plan should ask it.
		case stray.Returned || isJustLeft || keepsNothing || h.UsesStore(ctx, stray.Location):
			suspects = append(suspects, suspect{Stray: stray, mustBeRead: stray.Returned, mayBeLater: isJustLeft})
		}
	}
	return m.refuseLacking(ctx, u, p.Own, suspects, func(held engine.Fate) bool {
		return slices.ContainsFunc(plan, func(f engine.Fate) bool {
			return f.Address == held.Address && (f.Created || f.Changed.Overlap(held.Values))
		})
	})
}

// refuseLacking refuses a unit whose state lacks an object that matters, and that one of the suspects holds.
func (m *Mover) refuseLacking(ctx context.Context, u *stack.Unit, own *engine.State, suspects []suspect, matters func(engine.Fate) bool) error {
	for _, s := range suspects {
		if s.Chosen {
			continue
		}
		old, err := m.readIfAny(ctx, u, s.Unit)
		if err != nil && s.mustBeRead && !reachesNoState(err) && ctx.Err() == nil {
			return refusal(fmt.Sprintf("%s cannot be read to tell whether the unit leaves anything there: %s", m.describe(u, s.Stray), hint.Headline(err)),
				"Give the run access. If nothing there is needed, "+m.newAdvice(u))
		}
		at := slices.IndexFunc(old.held, func(held engine.Fate) bool { return !holds(own, held.ObjectID) && matters(held) })
		if at < 0 || hasGoneOnFrom(own, old.State) {
			continue
		}
		isMigrated := shareObject(own, old.State) && !s.mayBeLater && !hasGoneOnFrom(old.State, own)
		switch {
		case s.isTaken && !isMigrated:
			return refusal(fmt.Sprintf("its plan would make a copy of the %s that %s holds, and that is now another unit's", old.held[at].Address, m.describe(u, s.Stray)),
				"If the two have swapped backends by mistake, undo that. If it is meant, "+m.newAdvice(u))
		case !s.isTaken && (s.Returned || !isMigrated && !m.wasCopied(ctx, u, old.State)):
			return refusal(fmt.Sprintf("its state lacks the %s that %s holds, and that is no unit's", old.held[at].Address, m.describe(u, s.Stray)),
				"Compare the two. If that one is the later, give the unit that backend again.\nIf it is only the copy that a migration has left, "+m.newAdvice(u))
		}
	}
	return ctx.Err()
}

// noID is the id of every password.
const noID = "none"

// shareObject goes by a bare name only where there is nothing better, since two units of one module have some alike.
func shareObject(own, old *engine.State) bool {
	hasRealIDs := slices.ContainsFunc(old.Objects, owner.HasRealID)
	return slices.ContainsFunc(old.Objects, func(o engine.ObjectID) bool {
		return (owner.HasRealID(o) || !hasRealIDs && o.ID != noID) && holds(own, o)
	})
}

func holds(s *engine.State, o engine.ObjectID) bool {
	return slices.ContainsFunc(s.Objects, func(own engine.ObjectID) bool {
		return own.Type == o.Type && own.ID == o.ID && (own.Qualified == o.Qualified || o.Qualified == "") // an older provider may have had none
	})
}
