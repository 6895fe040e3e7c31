package move

// One unit's files may be moved over another's, whose state stays. An apply would then turn that one's objects
// into copies of the first one's, and `destroy --removed` would take those that are in use.

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

const takeoverAdvice = "If one unit is to take the other's path, restore both. Move or delete the one that is there and apply that, and then move the other with `stackrun mv`.\n"

// sharedWith lists the held objects for which a unit may have code, at the addresses that it gives them.
func sharedWith(ctx context.Context, u *stack.Unit, held []engine.Fate) []engine.Fate {
	if len(held) == 0 {
		return nil
	}
	code := history.CodeOf(ctx, u)
	return slices.DeleteFunc(renamedBy(code, held), func(f engine.Fate) bool { return code.Lacks(f.Address) })
}

func inNames(terms history.Terms, objects []engine.Fate) bool {
	return slices.ContainsFunc(objects, func(f engine.Fate) bool { return terms.OccurIn(owner.Names(f)) })
}

func inValues(terms history.Terms, objects []engine.Fate) bool {
	return slices.ContainsFunc(objects, func(f engine.Fate) bool { return terms.OccurIn(f.Values) })
}

// tellApart reports whether some terms show in a text that may tell one of the objects from its like.
func tellApart(terms, folders history.Terms, objects ...engine.Fate) bool {
	return slices.ContainsFunc(objects, func(f engine.Fate) bool { return terms.OccurIn(owner.Telling(f.Values, folders.OccurIn)) })
}

// keepsIdentity reports whether a plan leaves its unit an object that is evidently none of the held ones. What a provider
// has made up differs between any two, so short of a name it takes a term of the unit's own that the held object lacks.
func keepsIdentity(l history.Likeness, plan, held []engine.Fate) bool {
	theirs := owner.ByAddress(held)
	return owner.KeepsName(plan) || slices.ContainsFunc(plan, func(f engine.Fate) bool {
		kept := l.Own.In(engine.ValuesOf(f.Before)).In(owner.Telling(engine.ValuesOf(f.After), l.Folders.OccurIn))
		return len(kept.In(theirs[f.Address].Values)) < len(kept)
	})
}

// Likened lists the units that had code for a removed unit's object already, and have taken over a term of its names, or its files
// with no sign of being another, or a term of its values while they lack none of its names.
// Only their plans tell siblings that come to share a setting from a unit that takes the removed one's objects for its own.
func (m *Mover) Likened(ctx context.Context, removed *stack.Unit) (units []*stack.Unit) {
	h := m.Project.History()
	for _, gain := range h.Gains(ctx, removed, m.Refs[0]) {
		l := h.LikenessOf(ctx, gain, removed)
		if len(l.Taken) == 0 || l.Strangers {
			continue
		}
		held, _ := m.leftovers(ctx, gain.Unit, removed) // a state that cannot be read fails in the unit's own turn
		shared := sharedWith(ctx, gain.Unit, held)
		if inNames(l.Taken, shared) || l.Overwritten && len(shared) > 0 && !tellApart(l.Distinct, l.Folders, shared...) || !inNames(l.Lacked, shared) && inValues(l.Taken, shared) {
			units = append(units, gain.Unit)
		}
	}
	return units
}
