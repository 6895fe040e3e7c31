package move

// A unit that has left a path may be moved back over the later one, by a revert or without a block. Git then shows a deletion and an
// edit. The files at that path are the first unit's again, however they have been edited, while the state is still the later one's.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// returners lists the units that have left u's path, and were deleted where they went, with resources for which u may have code.
// last is the trail of the one that has left last.
func (m *Mover) returners(ctx context.Context, u *stack.Unit, marks state.Marks, last trail) []trail {
	all := []trail{last}
	if vacated, isReused := marks.Find(state.Vacated, nil); isReused {
		gone := m.justDeletedLike(ctx, u)
		ends := m.trailsFrom(ctx, u, vacated.Others, len(gone) > 0)
		all = slices.Concat(all, ends, m.fedBy(ctx, u, gone, ends))
	}
	return slices.DeleteFunc(all, func(t trail) bool { return t.unread == nil && !m.mayHaveCodeOf(ctx, u, t) })
}

func (m *Mover) mayHaveCodeOf(ctx context.Context, u *stack.Unit, t trail) bool {
	if t.gone == nil || m.Project.History().IsTaken(ctx, t.gone.Unit, nil) { // a unit has kept its key through a rename
		return false
	}
	code := history.CodeOf(ctx, u)
	return slices.ContainsFunc(t.left, func(a address.Address) bool { return !code.Lacks(code.Renamed(a).String()) })
}

// justDeletedLike lists the units that have just gone, with resources for which u may have code.
func (m *Mover) justDeletedLike(ctx context.Context, u *stack.Unit) (found []trail) {
	for _, gone := range m.Project.History().JustDeleted(ctx, u, m.Refs) {
		held, _ := m.leftovers(ctx, u, gone.Unit) // whoever destroys that one can read it, and looks at this one
		t := trail{id: m.idOf(gone.Unit), gone: &gone.Gone}
		for _, f := range held {
			t.left = append(t.left, addressOf(f.Address))
		}
		if m.mayHaveCodeOf(ctx, u, t) {
			found = append(found, t)
		}
	}
	return found
}

// trailsFrom follows the units that have gone to some places. One that is found on the way may be a later one, whose
// state tells of the first. If it remains, it is read only with pastLive, since that runs its hooks out of turn.
func (m *Mover) trailsFrom(ctx context.Context, u *stack.Unit, places []state.Place, pastLive bool) (trails []trail) {
	h, followed := m.Project.History(), map[string]bool{}
	for places = slices.Clone(places); len(places) > 0; places = places[1:] {
		if followed[places[0].Unit] {
			continue
		}
		followed[places[0].Unit] = true
		_, t, _ := m.today(ctx, u, places[0]) // it ends where a state cannot be read
		if t.id == m.idOf(u) || t.live == u {
			continue
		}
		trails, places = append(trails, t), append(places, t.before...)
		if t.live == nil || !pastLive || !h.HadTwoUnits(ctx, t.id) && h.Incomplete(ctx) == nil {
			continue
		}
		if there, err := m.Host.State(ctx, t.live); err == nil {
			places = append(places, onward(withVacated(vacatedOf(there.State), m.rootPath(t.id), there.State))...)
		}
	}
	return trails
}

// fedBy narrows deleted units to the resources that entries have brought them from the ends of some trails.
func (m *Mover) fedBy(ctx context.Context, u *stack.Unit, deleted, ends []trail) []trail {
	isEnd := func(p state.Place) bool {
		return slices.ContainsFunc(ends, func(end trail) bool { return m.rootPath(end.id) == p.Unit })
	}
	for i, t := range deleted {
		old, _ := m.readIfAny(ctx, u, t.gone.Unit) // it has been read before
		marks, _ := state.MarksOf(old.State)       // its own turn reports one that cannot be read
		deleted[i].left = slices.DeleteFunc(t.left, func(a address.Address) bool {
			came, _ := marks.Find(state.Came, a)
			return !slices.ContainsFunc(came.Others, isEnd)
		})
	}
	return deleted
}

const undoAdvice = "To undo the move, restore both units without its block. Move or delete the later one and apply that, and then move the first one back.\n"

// refuseReturn is for any change at the old path. Either unit may have been edited since, so no value can clear it.
func (m *Mover) refuseReturn(u *stack.Unit, t trail, marks state.Marks) error {
	mark, _ := marks.Find(state.Vacated, nil)
	if t.unread != nil {
		return refusal(fmt.Sprintf("the unit that was here has moved to %s, which was deleted, and whose state cannot be read. These files may be its own again", m.shown(t.id)),
			fmt.Sprintf("%v\n%s", t.unread, dropAdvice("If that unit has been destroyed", u, mark)))
	}
	return refusal(fmt.Sprintf("the unit that was here has moved to %s, which was deleted, and still has its resources. These files may be its own again, but the state is a later unit's", m.shown(t.id)),
		undoAdvice+"If the files are the later one's, destroy the first: "+destroyCommand(*t.gone)+"\n"+dropAdvice("If that is to stay for now", u, mark))
}

// refuseReturned keeps the first unit from being destroyed, if the files at its old path have changed as it went.
func (m *Mover) refuseReturned(ctx context.Context, removed, changed *stack.Unit) error {
	h, ifToGo := m.Project.History(), "If it is to go, add its path to the command: "+removed.Path
	hadTwo := h.HadTwoUnits(ctx, changed.ID)
	if !hadTwo && h.Incomplete(ctx) == nil {
		return nil
	}
	theirs, err := m.Host.State(ctx, changed)
	switch {
	case err != nil && (!m.ToBeApplied || !hadTwo || changed.Instance != removed.Instance || h.AreApart(ctx, changed, removed)):
		return ctx.Err() // nothing ties the two, and it may be of another account
	case err != nil:
		return &stack.Problem{Unit: removed.Path, Summary: fmt.Sprintf("it may have returned to %s, whose state cannot be read", changed.Path), Detail: err.Error() + "\n" + ifToGo}
	}
	marks, err := state.MarksOf(theirs.State)
	last, _ := m.trailOf(ctx, changed, theirs.State, marks) // its own apply reports that
	if !slices.ContainsFunc(m.returners(ctx, changed, marks, last), func(t trail) bool { return t.unread != nil || t.id == m.idOf(removed) }) {
		return err
	}
	return &stack.Problem{Unit: removed.Path, Summary: fmt.Sprintf("it seems to have moved here from %s, whose files have changed as it went, and may be its own again", changed.Path),
		Detail: undoAdvice + ifToGo}
}
