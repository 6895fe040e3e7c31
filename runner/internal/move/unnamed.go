package move

// An entry binds the units that it names. If it misnames them, or one is renamed with no block, they would take no part in
// the move: the one would destroy the object, and the other make it again.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

const nameAdvice = "Name that unit in the block."

// checkUnnamed surveys the groups that may be meant for a unit though they do not name it. A move that is done passes.
func (m *Mover) checkUnnamed(ctx context.Context, u *stack.Unit) error {
	h := m.Project.History()
	for _, move := range h.ResourceMoves(ctx) {
		g := m.groupOf(ctx, move.From.Unit)
		for _, id := range []string{move.From.Unit, move.To.Unit} {
			if g.unitAt(ctx, id) != nil {
				continue
			}
			if instances := h.InstancesIn(ctx, id); len(instances) > 0 {
				return &stack.Problem{Position: move.At, Summary: m.shown(id) + " has instances, each with a state", Detail: "Write a block for each of them, as for " + instances[0].Path + "."}
			}
			selves, _ := h.GoneAt(ctx, id, m.Refs) // a survey reports one that cannot be loaded
			mayBeIt := func(gone history.Gone) bool {
				return gone.Unit.Instance == u.Instance && h.IsNewSince(ctx, u, gone) && (u.LocalState(ctx) || h.TakerOf(ctx, gone.Unit) == u)
			}
			if slices.ContainsFunc(selves, mayBeIt) || len(selves) == 0 && len(g.present(ctx)) == 0 {
				if err := g.survey(ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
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
			if !heir.LocalState(ctx) || history.CodeOf(ctx, heir).Allows(move.From.Address) {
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
