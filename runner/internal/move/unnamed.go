package move

// An entry binds the units that it names. If it misnames them, or one is renamed with no block, they would take no part in
// the move: the one would destroy the object, and the other make it again.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

const nameAdvice = "Name that unit in the block."

// refuseUnnamed is for a plan that destroys what is to leave a unit which the files lack, or makes what is to come to one.
func (m *Mover) refuseUnnamed(ctx context.Context, u *stack.Unit, changes []engine.Change) error {
	if len(changes) == 0 {
		return nil
	}
	for _, move := range m.Project.History().ResourceMoves(ctx) {
		g := m.groupOf(ctx, move.From.Unit)
		for i, end := range []history.End{move.From, g.lastEnd(move)} {
			action := []engine.Action{engine.Delete, engine.Create}[i]
			if g.unitAt(ctx, end.Unit) != nil || end.Unit == m.idOf(u) {
				continue
			}
			renamed := history.CodeOf(ctx, u).Renamed(end.Address)
			at := slices.IndexFunc(changes, func(c engine.Change) bool {
				a := addressOf(c.Address)
				return c.Action == action && (end.Address.Covers(a) || renamed.Covers(a)) && !m.isOwn(ctx, u, a)
			})
			if at >= 0 && m.mayBeAt(ctx, u, end.Unit) {
				return refusal(fmt.Sprintf("its plan would %s %s, and the block at %s has that address in %s, which is no unit", action, changes[at].Address, move.At, m.shown(end.Unit)),
					fmt.Sprintf("If this unit is meant, name it there: %s. If the move is done, remove the block", m.rootPath(m.idOf(u))))
			}
		}
	}
	return nil
}

// isOwn reports whether an entry brings an address to the unit, or a destroy finds code for it in these files.
func (m *Mover) isOwn(ctx context.Context, u *stack.Unit, a address.Address) bool {
	return m.groupOf(ctx, m.idOf(u)).leadsTo(m.idOf(u), a) || m.Destroying && !m.isRemoved(m.idOf(u)) && history.CodeOf(ctx, u).Allows(a)
}

// mayBeAt is false for a unit that a commit has beside the deleted one with an id.
func (m *Mover) mayBeAt(ctx context.Context, u *stack.Unit, id string) bool {
	h := m.Project.History()
	selves, _ := h.GoneAt(ctx, id, m.Refs) // one that cannot be loaded tells nothing
	return len(selves) == 0 || h.IsNewSince(ctx, m.idOf(u), selves[0])
}

// refuseTaken is for a deleted giver with something to carry, whose state a third unit has.
func (g *group) refuseTaken(ctx context.Context, giver, receiver *stack.Unit, first traveller) error {
	if g.unitAt(ctx, g.mover.idOf(giver)) == giver {
		return nil
	}
	if taker := g.mover.Project.History().TakerOf(ctx, giver); taker != nil && taker != receiver {
		return first.fault(fmt.Sprintf("%s is to leave %s, which was deleted, and whose state %s has now", first.Address, giver.Path, taker.Path), nameAdvice)
	}
	return nil
}

// refuseTakenAlong is for a giver without a state. If it was deleted, a local one may have gone along with its folder.
func (g *group) refuseTakenAlong(ctx context.Context, sites visitors, move history.ResourceMove) error {
	m, h := g.mover, g.mover.Project.History()
	if g.unitAt(ctx, move.From.Unit) != nil {
		return nil
	}
	selves, _ := h.GoneAt(ctx, move.From.Unit, m.Refs) // they have been loaded before
	for _, gone := range selves {
		for _, heir := range h.Heirs(ctx, gone) {
			if code := history.CodeOf(ctx, heir); !heir.LocalState(ctx) || code.Allows(code.Renamed(move.From.Address)) {
				continue
			}
			for theirs, err := range sites.states(ctx, heir) {
				if err == nil && slices.ContainsFunc(theirs.InstanceAddresses(), move.From.Address.Covers) { // or else it fails in its own turn
					return &stack.Problem{Position: move.At, Detail: nameAdvice,
						Summary: fmt.Sprintf("%s is to leave %s, which was deleted, and whose state %s seems to have now", move.From.Address, gone.Unit.Path, heir.Path)}
				}
			}
		}
	}
	return nil
}
