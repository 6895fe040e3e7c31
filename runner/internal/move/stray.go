package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseStray is for a unit without a state. It refuses one whose backend seems to miss the state that it is meant to have.
func (m *Mover) refuseStray(ctx context.Context, u *stack.Unit, own *engine.State, plan []engine.Fate) error {
	h := m.Project.History()
	strays, untold := h.Strays(ctx, u, m.Refs)
	// A state may be tried with several settings, of which one is enough.
	var unread []history.Stray
	var read []backend.State
	for _, stray := range strays {
		at := stray.Location.State()
		if stray.Abandoned || slices.Contains(read, at) {
			continue
		}
		var old contents
		if stray.Err == nil {
			old, stray.Err = m.readIfAny(ctx, u, stray.Unit)
		}
		if stray.Err == nil && at.Name != "" {
			read = append(read, at)
		}
		switch failure, ok := errors.AsType[*engine.Error](stray.Err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case ok && failure.UnusableBackend(): // these settings reach no state
		case stray.Err == nil && len(old.held) == 0, stray.Chosen && len(owner.Copied(plan, old.held)) == 0, h.HasState(ctx, stray.Location, u):
		case stray.Err != nil:
			unread = append(unread, stray)
		case hasGoneOnFrom(own, old.State):
		case !m.wasCopied(ctx, u, old.State):
			return refusal(fmt.Sprintf("it has no state, while %s holds %s and is no unit's", m.describe(u, stray), hint.Some(old.Addresses, 3)),
				"An apply would make them again. "+m.strayAdvice(u, stray))
		}
	}
	for _, stray := range unread {
		if !slices.Contains(read, stray.Location.State()) && !m.isUnused(ctx, u, stray) && (stray.Commit != "" || !h.IsDeclaredNew(u)) {
			return m.unknown(u, fmt.Sprintf("it has no state, and %s cannot be read to tell whether that has its resources", m.describe(u, stray)), stray.Err.Error())
		}
	}
	if untold != nil {
		return m.refuseUnknown(u, "it has no state, and git does not tell whether it had another backend", untold.Error())
	}
	return nil
}

// refuseOutdated is for a unit that has a state. An edit may have led it to another's, or a revert to the copy
// that `init -migrate-state` has left behind. It refuses a plan that makes what the state in between still holds.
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
// A unit with a state of its own is refused only on evidence.
func (m *Mover) refuseLater(ctx context.Context, u *stack.Unit, own *engine.State, ofAny bool, isMissed func(held engine.Fate) bool) error {
	h := m.Project.History()
	strays, _ := h.Strays(ctx, u, m.Refs)
	for _, stray := range strays {
		if stray.Commit == "" || stray.Abandoned || stray.Chosen || !ofAny && !stray.Returned {
			continue
		}
		old, err := m.readIfAny(ctx, u, stray.Unit)
		if err != nil || hasGoneOnFrom(own, old.State) || h.HasState(ctx, stray.Location, u) {
			continue
		}
		if at := slices.IndexFunc(old.held, isMissed); at >= 0 {
			return refusal(fmt.Sprintf("its state lacks the %s that %s holds, and that is no unit's", old.held[at].Address, m.describe(u, stray)),
				"Compare the two. If that one is the later, give the unit that backend again.\nIf it is only the copy that a migration has left, "+m.newAdvice(u))
		}
	}
	return ctx.Err()
}

// hasGoneOnFrom reports whether a state is a later version of another, which `init -migrate-state` leaves as it is.
func hasGoneOnFrom(own, old *engine.State) bool {
	return own.Lineage != "" && own.Lineage == old.Lineage && own.Serial > old.Serial
}

// isUnused is for a state that cannot be read. It reports whether only a root's own backend block names it, and no run has gone by that.
func (m *Mover) isUnused(ctx context.Context, u *stack.Unit, stray history.Stray) bool {
	return u.Instance != "" && (stray.Commit == "" || stray.Unit.Instance == "") && m.Project.History().NeverRanAlone(ctx, u)
}

func (m *Mover) describe(u *stack.Unit, stray history.Stray) string {
	whose := fmt.Sprintf("the state of %s without instances", m.shown(u.Dir))
	if stray.Commit != "" {
		whose = fmt.Sprintf("the state of %s in the commit %.10s", stray.Unit.Path, stray.Commit)
	}
	if name := stray.Location.State().Name; name != "" {
		return name + ", " + whose + ","
	}
	return whose
}

func (m *Mover) strayAdvice(u *stack.Unit, stray history.Stray) string {
	const ofInstance = "In stackrun.hcl, give that state to the instance that is meant to have them, by backend_config or workspace.\n" +
		"If they are separate, add an instance for that state, with which it can also be destroyed."
	afresh := "\nIf that state is only the copy that a migration has left, or its resources are to be left alone, " + m.newAdvice(u)
	switch {
	case stray.Commit == "":
		return ofInstance
	case stray.Unit.Instance != u.Instance:
		return ofInstance + afresh
	case stray.Unit.Path != u.Path:
		return "Give the unit that backend again, or copy that state to its own with `state pull` and `state push`." + afresh
	}
	return fmt.Sprintf("Undo the edit of its backend, or carry the state over in one checkout:\nwith the files of that commit, run %s,\nand then with these %s.",
		hint.Command("run", u.Path, "--", "init", "-reconfigure"), hint.Command("run", u.Path, "--", "init", "-migrate-state", "-force-copy")) + afresh
}

// wasCopied reports whether another instance has taken over from a state, as by `init -migrate-state`, which leaves the old one as it is.
func (m *Mover) wasCopied(ctx context.Context, u *stack.Unit, old *engine.State) bool {
	return slices.ContainsFunc(m.Project.History().InstancesIn(ctx, u.Dir), func(other *stack.Unit) bool {
		if other == u {
			return false
		}
		now, err := m.Host.State(ctx, other)
		return err == nil && (now.Lineage != "" && now.Lineage == old.Lineage ||
			slices.ContainsFunc(now.Objects, func(o engine.ObjectID) bool { return owner.HasRealID(o) && slices.Contains(old.Objects, o) }))
	})
}
