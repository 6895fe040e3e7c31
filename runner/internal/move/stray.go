package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseStray is for an instance without a state. It refuses one whose settings seem to miss the state that it is meant to have.
func (m *Mover) refuseStray(ctx context.Context, u *stack.Unit, own *engine.State) error {
	h := m.Project.History()
	// A state may be tried with several settings, of which one is enough.
	var unread []error
	var unreadAt, read []backend.State
	for stray, err := range h.Strays(ctx, u, m.Refs) {
		at, whose := stray.Location.State(), m.formerOwner(u, stray)
		if slices.Contains(read, at) {
			continue
		}
		var old contents
		if err == nil {
			old, err = m.readIfAny(ctx, u, stray.Unit)
		}
		if err == nil {
			read = append(read, at)
		}
		switch failure, ok := errors.AsType[*engine.Error](err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case ok && failure.UnusableBackend(): // these settings reach no state
		case err == nil && len(old.held) == 0, h.HasState(ctx, stray.Location):
		case err != nil:
			unreadAt = append(unreadAt, at)
			unread = append(unread, m.refuseUnknown(u, fmt.Sprintf("it has no state, and %s, %s, cannot be read to tell whether that has its resources", at.Name, whose), err.Error()))
		case own.Lineage != "" && own.Lineage == old.Lineage && own.Serial > old.Serial: // its own was copied from there, and destroyed since
		case !m.wasCopied(ctx, u, old.State):
			return refusal(fmt.Sprintf("it has no state, while %s, %s, holds %s and is no unit's", at.Name, whose, hint.Some(old.Addresses, 3)),
				"An apply would make them again. In stackrun.hcl, give that state to the instance that is meant to have them, by backend_config or workspace.\n"+
					"If they are separate, add an instance for that state, with which it can also be destroyed.")
		}
	}
	for i, at := range unreadAt {
		if !slices.Contains(read, at) {
			return unread[i]
		}
	}
	return nil
}

func (m *Mover) formerOwner(u *stack.Unit, stray history.Stray) string {
	if stray.Commit == "" {
		return fmt.Sprintf("the state of %s without instances", m.shown(u.Dir))
	}
	return fmt.Sprintf("the state of %s in the commit %.10s", stray.Unit.Path, stray.Commit)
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
