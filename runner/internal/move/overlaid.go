package move

// One unit's files may be moved over another's, whose state stays. An apply would then turn that one's objects
// into copies of the first one's, and `destroy --removed` would take those that are in use.

import (
	"context"
	"fmt"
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

// isOverlaid reports whether a unit's files now seem to speak of a deleted one's objects. A sibling that is only brought to the same
// settings differs still: in a name that follows the path, or in files that have a term of their own and lack one of those objects'.
func isOverlaid(l history.Likeness, shared []engine.Fate) bool {
	return l.Overwritten && len(shared) > 0 && !inNames(l.Placed, shared) && !inValues(l.Omitted, shared)
}

func inNames(terms history.Terms, objects []engine.Fate) bool {
	return slices.ContainsFunc(objects, func(f engine.Fate) bool { return terms.OccurIn(owner.Names(f)) })
}

func inValues(terms history.Terms, objects []engine.Fate) bool {
	return slices.ContainsFunc(objects, func(f engine.Fate) bool { return terms.OccurIn(f.Values) })
}

// sharedByRemoved is [sharedWith] for what a removed unit has left.
func (m *Mover) sharedByRemoved(ctx context.Context, u, removed *stack.Unit) []engine.Fate {
	held, _ := m.leftovers(ctx, u, removed) // a state that cannot be read fails in the unit's own turn
	return sharedWith(ctx, u, held)
}

// refuseOverlaid keeps a removed unit whose files have taken the place of another's, whether or not that one has been applied since.
func (m *Mover) refuseOverlaid(ctx context.Context, removed *stack.Unit, gain history.Gain) error {
	if l := m.Project.History().LikenessOf(ctx, gain, removed); !l.Overwritten || !isOverlaid(l, m.sharedByRemoved(ctx, gain.Unit, removed)) {
		return nil
	}
	return &stack.Problem{Unit: removed.Path, Summary: fmt.Sprintf("its files seem to have taken the place of those of %s, whose state is another", gain.Unit.Path),
		Detail: takeoverAdvice + "If it is to go, add its path to the command: " + removed.Path}
}

// Likened lists the units that had code for a removed unit's object already, and have taken over a term of its names, or else of its values while they lack none of those.
// Short of [isOverlaid], only their plans tell siblings that come to share a setting from a unit that takes the removed one's objects for its own.
func (m *Mover) Likened(ctx context.Context, removed *stack.Unit) (units []*stack.Unit) {
	h := m.Project.History()
	for _, gain := range h.Gains(ctx, removed, m.Refs[0]) {
		l := h.LikenessOf(ctx, gain, removed)
		if len(l.Taken) == 0 || l.Strangers {
			continue
		}
		shared := m.sharedByRemoved(ctx, gain.Unit, removed)
		if !isOverlaid(l, shared) && (inNames(l.Taken, shared) || !inNames(l.Lacked, shared) && inValues(l.Taken, shared)) {
			units = append(units, gain.Unit)
		}
	}
	return units
}
