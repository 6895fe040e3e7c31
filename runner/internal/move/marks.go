package move

// Resources that change units leave a mark in both states. Files from before the move still give them to
// the old unit and not to the new, so without the marks they would be made again there, and destroyed here.

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

func addressOf(text string) address.Address {
	if a, err := address.Parse(text); err == nil {
		return a
	}
	return address.Address{{Name: text}} // no mark covers it
}

// checkMarks holds a plan to the marks of its unit's state, and to those of a former self that has given all its resources away.
func (m *Mover) checkMarks(ctx context.Context, u *stack.Unit, own state.Marks, p Plan) error {
	changes := p.Changes
	var former state.Marks
	if marks := m.progress(u).left.Load(); marks != nil {
		former = *marks
	}
	if len(own)+len(former) == 0 {
		return nil
	}
	for _, c := range changes {
		a := addressOf(c.Address)
		switch c.Action {
		case engine.Delete:
			if err := m.refuseDestroying(ctx, u, own, a, changes); err != nil {
				return err
			}
		case engine.Create, engine.Import:
			if mark, left := m.hasLeft(ctx, u, own, a); left {
				now, t := m.whereabouts(ctx, u, mark)
				return refuseRemaking(c, m.shownPlace(now), m.backAdvice(ctx, u, mark, now, t))
			}
			if mark, left := m.hasLeft(ctx, u, former, a); left {
				return refuseRemaking(c, m.shownPlace(mark.Others[0]), "If it is another one, remove the moved block that leads to this unit")
			}
		}
	}
	if err := m.refuseOlderAddress(ctx, u, own, p); err != nil {
		return err
	}
	if m.isRemoved(m.idOf(u)) { // CheckRemoved has asked
		return nil
	}
	return m.refuseClaimed(ctx, u, own, p)
}

// hasLeft returns the mark of what has gone to another unit, unless an entry brings it back, or that unit is now this one.
// An entry from any other unit is an older one, by which the object first came.
func (m *Mover) hasLeft(ctx context.Context, u *stack.Unit, marks state.Marks, a address.Address) (state.Mark, bool) {
	mark, left := marks.Find(state.Left, a)
	if !left {
		return mark, false
	}
	id := m.idOf(u)
	g := m.groupOf(ctx, id)
	hasComeHere := g.leadsTo(id, a) && g.presentID(ctx, mark.Others[0]) == id
	return mark, !hasComeHere && !g.bringsBack(ctx, id, mark)
}

func refuseRemaking(c engine.Change, at, otherwise string) error {
	return refusal(fmt.Sprintf("its plan would %s %s again, which has moved to %s", c.Action, c.Address, at),
		"Take its code out of this unit, or update the checkout, as with `git pull`. "+otherwise)
}

// refuseDestroying is for what has come to the unit while the files have it elsewhere.
func (m *Mover) refuseDestroying(ctx context.Context, u *stack.Unit, marks state.Marks, a address.Address, changes []engine.Change) error {
	mark, came := marks.Find(state.Came, a)
	if !came {
		return nil
	}
	if err := m.refuseEdited(ctx, u, mark, a, changes); err != nil {
		return err
	}
	isUnsettled := !mark.Settled && !m.Destroying
	if !isUnsettled && m.groupOf(ctx, m.idOf(u)).leadsTo(m.idOf(u), a) {
		return nil
	}
	ifToGo := "If it is to go"
	if m.isRemoved(m.idOf(u)) {
		ifToGo += ", restore the unit for a moment. Then"
	}
	switch origin, isClaimed, doubt := m.claimant(ctx, u, mark, a); {
	case doubt != nil && !isUnsettled:
		return refusal(fmt.Sprintf("its plan would destroy %s, which has come from %s, and it cannot be told whether that unit wants it back", a, m.shownPlace(origin)),
			"The cause: "+hint.Headline(doubt)+". "+dropAdvice(ifToGo, u, mark))
	case isUnsettled || isClaimed:
		return refusal(fmt.Sprintf("its plan would destroy %s, which has come from %s", a, m.shownPlace(origin)),
			fmt.Sprintf("Give this unit its code, or update the checkout, as with `git pull`. To move it back, run %s. %s",
				hint.Command("mv", u.Path+":"+mark.Address.String(), m.shownPlace(origin)), dropAdvice(ifToGo, u, mark)))
	}
	return nil
}

// claimant returns an earlier place of what has come for which these files may still have code, or else the last.
// With an error it returns the place of which that is not known.
func (m *Mover) claimant(ctx context.Context, u *stack.Unit, mark state.Mark, object address.Address) (origin state.Place, found bool, doubt error) {
	for _, place := range mark.Others {
		now, t, err := m.today(ctx, u, place)
		if t.unknown {
			err = cmp.Or(err, m.Project.History().Incomplete(ctx))
		}
		if err != nil || t.unknown || t.live != nil && t.live != u && m.mayMake(ctx, t.live, place.Address, u, object) {
			return now, true, err
		}
	}
	return mark.Others[0], false, nil
}

// mayMake reports whether a giver may have code for an address. In a destroy, keys that only a plan knows
// do not count if the receiver certainly has code for the object, or is removed: its giver is then planned first.
func (m *Mover) mayMake(ctx context.Context, giver *stack.Unit, a address.Address, u *stack.Unit, object address.Address) bool {
	code := history.CodeOf(ctx, giver)
	if code.RulesOut(a) || m.isTornDown(giver) {
		return false
	}
	return !m.Destroying || code.Keeps(a) != history.Untold || !m.isRemoved(m.idOf(u)) && history.CodeOf(ctx, u).Keeps(object) != history.Kept
}

func (m *Mover) isTornDown(u *stack.Unit) bool { return m.Destroying && m.Host.Runs(u) }

// today follows the place in a mark through the renames of its unit, whose blocks may be gone, or which have kept its state.
func (m *Mover) today(ctx context.Context, u *stack.Unit, place state.Place) (state.Place, trail, error) {
	t, err := m.walk(ctx, u, m.idOf(u), hint.Below(m.Project.Root, place.Unit))
	for _, gone := range t.selves {
		if taker := m.Project.History().TakerOf(ctx, gone.Unit); taker != nil {
			t, err = trail{id: taker.ID, live: taker, before: t.before}, nil
		}
	}
	if t.live != nil {
		place.Unit = m.rootPath(t.live.ID)
	}
	return place, t, err
}

func (m *Mover) shownPlace(p state.Place) string {
	return m.shown(hint.Below(m.Project.Root, p.Unit)) + ":" + p.Address.String()
}

// MarksAfter returns those that a unit's state is to have after an apply. isWhole says that the plan
// covers all of the unit, and renames has the addresses that it changes.
func (m *Mover) MarksAfter(ctx context.Context, u *stack.Unit, own *engine.State, changes []engine.Change, isWhole bool, renames map[string]string) (state.Marks, error) {
	marks, err := state.MarksOf(own)
	if err != nil || m.Destroying {
		return marks, err
	}
	id := m.idOf(u)
	g := m.groupOf(ctx, id)
	marks = withVacated(marks, m.rootPath(id), own).Without(func(mark state.Mark) bool { return mark.Kind == state.Left && g.bringsBack(ctx, id, mark) })
	marks = withSpent(withRenames(marks, renames), own, changes)
	for i := range marks {
		marks[i].Settled = marks[i].Kind == state.Came && (marks[i].Settled || isWhole)
	}
	if g == nil {
		return marks, nil
	}
	return g.withEntries(marks, id, history.CodeOf(ctx, u)), nil
}

// withRenames adds marks at the addresses to which a plan takes what has come.
func withRenames(marks state.Marks, renames map[string]string) state.Marks {
	for _, from := range slices.Sorted(maps.Keys(renames)) {
		old, to := addressOf(from), addressOf(renames[from])
		if mark, came := marks.Find(state.Came, old); came && !mark.Address.Covers(to) {
			if within := old[len(mark.Address):]; len(to) > len(within) && slices.Equal(to[len(to)-len(within):], within) {
				to = to[:len(to)-len(within)] // a module stays one
			}
			mark.Address = to
			marks = marks.With(mark)
		}
	}
	return marks
}

// withSpent notes what has come and is all destroyed or forgotten. The mark stays, since the apply may fail, or a revert make it again.
func withSpent(marks state.Marks, own *engine.State, changes []engine.Change) state.Marks {
	if len(marks.Of(state.Came)) == 0 {
		return marks
	}
	var destroyed, remaining []address.Address
	isGone := map[string]bool{}
	for _, c := range changes {
		if isGone[c.Address] = c.Action == engine.Delete || c.Action == engine.Forget; isGone[c.Address] {
			destroyed = append(destroyed, addressOf(c.Address))
		} else {
			remaining = append(remaining, addressOf(c.Address))
		}
	}
	remaining = append(remaining, slices.DeleteFunc(own.InstanceAddresses(), func(a address.Address) bool { return isGone[a.String()] })...)
	spent, live := originsOf(marks, destroyed), originsOf(marks, remaining)
	for i, mark := range marks {
		marks[i].Spent = mark.Kind == state.Came && (mark.Spent || spent[originOf(mark)]) && !live[originOf(mark)]
	}
	return marks
}

// Restore writes the marks that an engine has dropped, unless they are back.
func Restore(ctx context.Context, s Site, marks state.Marks) error {
	workspace, _ := s.Workspace()
	d, err := s.Pull(ctx, workspace)
	if err != nil || !d.Exists() || maps.Equal(d.Notes, marks.Notes()) {
		return err
	}
	return s.Push(ctx, workspace, d.WithMarks(marks, 1))
}
