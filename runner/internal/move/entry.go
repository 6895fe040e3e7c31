package move

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// checkEntry holds one entry of a block to the code, and to the states as the rehearsed steps have left them.
func (g *group) checkEntry(ctx context.Context, sites visitors, move history.ResourceMove, steps []Step) error {
	m := g.mover
	fault := func(detail, summary string, args ...any) error {
		return &stack.Problem{Position: move.At, Summary: fmt.Sprintf(summary, args...), Detail: detail}
	}
	from, to := m.shown(move.From.Unit), m.shown(move.To.Unit)
	if giver := g.unitAt(ctx, move.From.Unit); giver != nil && history.CodeOf(ctx, giver).Makes(move.From.Address.String()) {
		return fault("Move its code to "+to+", or remove it from the block.", "%s is to leave %s, which still declares it", move.From.Address, from)
	}
	if receiver := g.unitAt(ctx, move.To.Unit); receiver != nil {
		for _, s := range steps {
			if s.To == receiver.Path && move.To.Address.Covers(s.ToAddress) && hasNoPlaceFor(history.CodeOf(ctx, receiver), s) {
				return fault("Move its code there from "+s.From+", or correct the address.", "%s is to move to %s, which does not declare %s", s.FromAddress, to, s.ToAddress)
			}
		}
	}
	applied, found, err := g.find(ctx, sites, move)
	switch {
	case err != nil:
		return err
	case found:
		return g.refuseLagging(ctx, sites, move)
	case !applied:
		return g.refuseTakenAlong(ctx, sites, move)
	case g.isUnmade(ctx, sites, move):
		return nil
	case g.isSwitchedOff(ctx, move):
		if move.From.Address.String() == g.lastEnd(move).Address.String() { // the receiver's code shows that it is no typo
			return nil
		}
		return g.refuseLagging(ctx, sites, move)
	case len(g.members[move.From.Unit]) == 0:
		return fault("Correct the path, or fetch the history. If it was applied from a branch, restore it with its backend and no resources. If the move is done everywhere, remove it from the block.",
			"%s is no unit, no commit has one there, and the state of %s lacks %s", from, to, move.To.Address)
	}
	return fault("Correct the address: "+hint.Command("run", from, "--", "state", "list")+" shows them. If this state is behind, apply the commit before the move first. "+
		"If only other accounts have it, apply those first. Only then, or if it does not exist any more, remove it from the block.",
		"neither the state of %s has %s, nor that of %s %s", from, move.From.Address, to, move.To.Address)
}

// isSwitchedOff reports whether the receiver has the entry's block, and gives it no instance at all in this account. A key that it lacks may be mistyped.
func (g *group) isSwitchedOff(ctx context.Context, move history.ResourceMove) bool {
	end := g.lastEnd(move)
	receiver := g.unitAt(ctx, end.Unit)
	if receiver == nil {
		return false
	}
	code := history.CodeOf(ctx, receiver)
	return code.Has(end.Address.String()) && code.RulesOut(end.Address.WithoutKeys())
}

// hasNoPlaceFor goes by the instance's key too, where only the workspace in use counts.
func hasNoPlaceFor(code history.Code, s Step) bool {
	a := code.Renamed(s.ToAddress)
	return code.Lacks(a.String()) || !s.Elsewhere && code.RulesOut(a)
}

// find says whether the entry's giver was ever applied, and whether any workspace has seen the move.
// It fails if the one in use has seen another, of which these files do not know.
func (g *group) find(ctx context.Context, sites visitors, move history.ResourceMove) (applied, found bool, err error) {
	m, ends := g.mover, g.onward(move)
	var astray error
	givers := g.members[move.From.Unit]
	for s, err := range sites.states(ctx, givers...) {
		if err != nil {
			return false, false, err
		}
		marks, err := state.MarksOf(s.State)
		if err != nil {
			return false, false, err
		}
		applied = applied || state.Holds(s.State) || slices.ContainsFunc(ownMarks(s.State), func(mark state.Mark) bool { return !mark.Unmade })
		mark, left := marks.Find(state.Left, move.From.Address)
		isAtEnd := func(mark state.Mark) bool {
			return slices.ContainsFunc(ends, func(end history.End) bool { return g.isAt(ctx, mark.Others[0], end.Unit) })
		}
		switch movedTo := state.MovedTo(s.State); {
		case movedTo != "" && s.unit == givers[0] && s.inUse && g.hasLeftUntold(ctx, s.unit):
			astray = &stack.Problem{Position: move.At, Summary: fmt.Sprintf("the state of %s has moved to %s", s.unit.Path, m.shown(hint.Below(move.From.Unit, movedTo))),
				Detail: "Name that unit in the block. If the move is done, remove it."}
		case left && isAtEnd(mark), !left && slices.ContainsFunc(marks.Within(state.Left, move.From.Address), isAtEnd):
			found = true
		case left && s.inUse && !g.isOutdated(ctx, mark, move):
			astray = &stack.Problem{Position: move.At, Summary: fmt.Sprintf("%s has moved from %s to %s, and the block says otherwise", move.From.Address, s.unit.Path, m.shownPlace(mark.Others[0])),
				Detail: "Update the checkout, as with `git pull`. If it is up to date, correct the block or remove it."}
		}
	}
	if found && astray == nil {
		return true, true, nil
	}
	if found, err = g.hasArrived(ctx, sites, g.lastEnd(move), astray != nil); found || err != nil {
		return true, found, err
	}
	// A giver that no commit has may be mistyped, or lie beyond a shallow clone.
	return applied || len(givers) == 0, false, astray
}

// hasLeftUntold reports whether a giver is gone with no block to say where, and was the only unit at its path, so that a mark there is its own.
func (g *group) hasLeftUntold(ctx context.Context, giver *stack.Unit) bool {
	h, id := g.mover.Project.History(), g.mover.idOf(giver)
	return g.unitAt(ctx, id) == nil && h.MovedTo(ctx, id) == nil && (giver.Instance != "" || !h.HadTwoUnits(ctx, id))
}

func (g *group) presentID(ctx context.Context, place state.Place) string {
	return g.mover.Project.History().PresentID(ctx, hint.Below(g.mover.Project.Root, place.Unit))
}

// isAt reports whether a place is in a unit, which may have been renamed, and deleted since.
func (g *group) isAt(ctx context.Context, place state.Place, id string) bool {
	at := g.presentID(ctx, place)
	return at == id || g.unitAt(ctx, id) == nil && slices.Contains(g.mover.Project.History().EarlierIDs(id), at)
}

// hasArrived reports whether a state has anything at an end: in any workspace, or only in the one in use.
func (g *group) hasArrived(ctx context.Context, sites visitors, end history.End, onlyInUse bool) (bool, error) {
	receiver := g.unitAt(ctx, end.Unit)
	if receiver == nil {
		return false, nil
	}
	for s, err := range sites.states(ctx, receiver) {
		if err != nil {
			return false, err
		}
		instances, err := s.Instances()
		has := slices.ContainsFunc(instances, func(i state.Instance) bool { return end.Address.Covers(i.Address) })
		if err != nil || has && (!onlyInUse || s.inUse) {
			return has, err
		}
	}
	return false, nil
}
