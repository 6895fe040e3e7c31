package move

// An entry holds for all workspaces. One that has yet to apply a refactoring has the object under an
// older address, which the entry does not name: it would stay behind, be destroyed, and be made again.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseLagging looks at what the rehearsed steps have left in each workspace of an entry's giver.
func (g *group) refuseLagging(ctx context.Context, sites visitors, move history.ResourceMove) error {
	l := lag{move: move}
	if receiver := g.unitAt(ctx, move.To.Unit); receiver != nil {
		l.receiver = history.CodeOf(ctx, receiver)
	}
	hasArrived, err := g.hasArrived(ctx, sites, g.lastEnd(move), true)
	if err != nil {
		return err
	}
	for s, err := range sites.states(ctx, g.members[move.From.Unit]...) {
		if err != nil {
			return err
		}
		l.giver = history.CodeOf(ctx, s.unit)
		// A mere likeness stops no other workspace, whose keys may follow other variables too.
		left, err := l.suspectsIn(s.Document, s.inUse && !hasArrived)
		if err != nil {
			return err
		}
		if len(left) > 0 && l.hasMoved(s.Document) && l.isRenamedInto(addressOf(left[0])) {
			return &stack.Problem{Position: move.At, Summary: fmt.Sprintf("a moved block in the code would put %s in the place of %s, and the next run would move that too", left[0], move.From.Address),
				Detail: "Give what stays another address, as by for_each. Or rename it in a later change, once this entry is removed."}
		}
		if len(left) > 0 {
			return &stack.Problem{Position: move.At,
				Summary: fmt.Sprintf("in workspace %s, %s may still have %s under an older address, which would stay behind: %s", s.workspace, s.unit.Path, move.From.Address, hint.Some(left, 3)),
				Detail:  "If it has, apply that workspace from the commit before the move first. If those are other objects, keep their code until the move is applied there."}
		}
	}
	return nil
}

// A lag is an entry with the code of its two units.
type lag struct {
	move            history.ResourceMove
	giver, receiver history.Code
}

// suspectsIn lists the instances that the entry may have been meant to take. byLikeness adds those of its kind, if it has taken nothing.
func (l lag) suspectsIn(d *state.Document, byLikeness bool) (suspects []string, err error) {
	hasMoved := l.hasMoved(d)
	instances, err := d.Instances()
	for _, i := range instances {
		if a := i.Address; !a.IsData() && (l.isRenamedInto(a) || byLikeness && !hasMoved && l.isOfKind(a) && l.isDropped(a)) {
			suspects = append(suspects, a.String())
		}
	}
	return suspects, err
}

// hasMoved reports whether the entry has taken anything from a state.
func (l lag) hasMoved(d *state.Document) bool {
	marks, _ := state.MarksOf(d.State) // they have been read before
	_, left := marks.Find(state.Left, l.move.From.Address)
	return left || len(marks.Within(state.Left, l.move.From.Address)) > 0
}

// isRenamedInto reports whether the engine's own moved blocks, in either unit, have yet to take an instance to where the entry applies.
func (l lag) isRenamedInto(a address.Address) bool {
	leads := func(code history.Code, end history.End) bool {
		renamed := code.Renamed(a)
		return !slices.Equal(renamed, a) && end.Address.Covers(renamed)
	}
	return leads(l.giver, l.move.From) || leads(l.receiver, l.move.To) && l.isDropped(a)
}

func (l lag) isOfKind(a address.Address) bool {
	if from := l.move.From.Address; !from.IsModule() {
		return from.Last().Type == a.Last().Type
	}
	return l.receiver.ResourceTypes().MayInclude(a.Last().Type)
}

// isDropped reports whether the giver has no place for an instance. One of the entry's own block has none under another sort of key.
func (l lag) isDropped(a address.Address) bool {
	a = l.giver.Renamed(a)
	from := l.move.From.Address
	if from.WithoutKeys().Covers(a.WithoutKeys()) {
		for i, step := range from {
			if step.Key != "" && (a[i].Key == "" || a[i].KeyValue().Type() != step.KeyValue().Type()) {
				return true
			}
		}
	}
	return l.giver.Lacks(a.String()) || l.giver.RulesOut(a)
}
