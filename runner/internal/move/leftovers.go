package move

// A unit that is split or merged away may keep an object that no entry names. Its code has gone to another
// unit all the same, which would make it again, and `destroy --removed` would then take the one that is in use.

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

const keepAdvice = "If they are two, keep that unit's folder until this one is applied"

// checkLeftovers compares what a plan makes with the deleted givers of the unit's group, and with the units that have just gone.
// It refuses a copy with at least the given sign, or any from a unit that a block splits.
func (m *Mover) checkLeftovers(ctx context.Context, u *stack.Unit, plan []engine.Fate, refused owner.Sign) error {
	making := slices.DeleteFunc(slices.Clone(plan), func(f engine.Fate) bool { return !f.Created && !owner.MayTurn(f) })
	own := m.groupOf(ctx, m.idOf(u))
	if len(making) > 0 {
		if err := m.checkGivers(ctx, u, own, plan, refused); err != nil {
			return err
		}
	}
	others := slices.DeleteFunc(m.Project.History().JustDeleted(ctx, u, m.Refs), func(gone history.Lookalike) bool {
		types := history.LocalCodeOf(ctx, gone.Unit).ResourceTypes()
		return own != nil && own == m.groupOf(ctx, m.idOf(gone.Unit)) ||
			!gone.Overwritten && !slices.ContainsFunc(making, func(f engine.Fate) bool { return types.MayInclude(f.Type) })
	})
	if len(others) > manyStates {
		m.Host.Notice(u, fmt.Sprintf("it makes something, so the states of %d units that have just been deleted are read", len(others)))
	}
	held := readEach(others, func(gone history.Lookalike) []engine.Fate {
		objects, _ := m.leftovers(ctx, u, gone.Unit) // whoever destroys that one can read it, and waits for this one
		return objects
	})
	for i, gone := range others {
		ifTwo := keepAdvice + ", or destroy it first: " + destroyCommand(gone.Gone)
		if err := m.refuseCopies(ctx, u, gone.Unit, plan, held[i], refused, ifTwo); err != nil {
			return err
		}
		if shared := sharedWith(ctx, u, held[i]); gone.Overwritten && owner.FindsAny(plan) && len(shared) > 0 && !importsAny(plan, held[i]) && !keepsIdentity(gone.Likeness, plan, shared) {
			return refusal(fmt.Sprintf("the files of the deleted unit %s seem to have taken the place of its own, and that one still holds their objects", gone.Unit.Path), takeoverAdvice+ifTwo)
		}
	}
	return ctx.Err()
}

// importsAny reports whether a plan imports one of some objects, whose code has then come for that.
func importsAny(plan, held []engine.Fate) bool {
	return slices.ContainsFunc(plan, func(f engine.Fate) bool {
		return f.Imported && slices.ContainsFunc(held, func(h engine.Fate) bool { return h.Type == f.Type && h.ID == f.ID })
	})
}

func (m *Mover) checkGivers(ctx context.Context, u *stack.Unit, own *group, plan []engine.Fate, refused owner.Sign) error {
	for _, giver := range own.deleted(ctx) {
		held, err := m.leftovers(ctx, u, giver)
		if err != nil {
			return fmt.Errorf("resources move from %s: %w", giver.Path, err)
		}
		if err := m.refuseCopies(ctx, u, giver, plan, held, refused, keepAdvice); err != nil {
			return err
		}
	}
	return nil
}

// deleted lists the members of a surveyed group that are in no files any more. The group may be nil.
func (g *group) deleted(ctx context.Context) (units []*stack.Unit) {
	if g == nil {
		return nil
	}
	for _, id := range g.moves.Units() {
		if g.unitAt(ctx, id) == nil {
			units = append(units, g.members[id]...)
		}
	}
	return units
}

// leftovers lists the objects of a deleted unit that no entry takes.
func (m *Mover) leftovers(ctx context.Context, u, gone *stack.Unit) ([]engine.Fate, error) {
	if m.Project.History().IsTaken(ctx, gone, nil) {
		return nil, nil
	}
	id := m.idOf(gone)
	g := m.groupOf(ctx, id)
	old, err := m.readIfAny(ctx, u, gone)
	return slices.DeleteFunc(slices.Clone(old.held), func(f engine.Fate) bool {
		return g != nil && g.wayOf(history.End{Unit: id, Address: addressOf(f.Address)}).ends != nil
	}), err
}

// refuseCopies goes by the one with the strongest sign. Short of a refusal it suggests the move, as between two units that remain.
func (m *Mover) refuseCopies(ctx context.Context, u, gone *stack.Unit, plan, held []engine.Fate, refused owner.Sign, ifTwo string) error {
	if turned := owner.Turned(plan, renamedBy(history.CodeOf(ctx, u), held)); turned != "" {
		return refusal(fmt.Sprintf("its plan would turn %s into the like of the one that the deleted unit %s still holds", turned, gone.Path), takeoverAdvice+ifTwo)
	}
	copies := owner.Copies(slices.DeleteFunc(slices.Clone(plan), func(f engine.Fate) bool { return !f.Created }), held)
	if len(copies) == 0 {
		return nil
	}
	c := slices.MaxFunc(copies, func(a, b owner.Copy) int { return cmp.Compare(a.Sign, b.Sign) })
	finding := fmt.Sprintf("its plan would make %s, whose like the deleted unit %s still holds", c.Planned, gone.Path)
	advice := "If it is the same object, move it: " + hint.Command("mv", gone.Path+":"+c.Held, u.Path+":"+c.Planned)
	if c.Sign >= refused || m.groupOf(ctx, m.idOf(gone)) != nil {
		return refusal(finding, advice+"\n"+ifTwo)
	}
	m.Host.Warn(u, finding+". "+advice)
	return nil
}
