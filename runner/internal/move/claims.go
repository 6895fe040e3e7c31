package move

// The files may have code for what has come to a unit under another address than its mark: an older one in
// the unit that it came from, or a newer one here, if its entry was edited after it was applied.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseEdited is for a plan that destroys what has come to an address, and makes it again where its entry now leads.
func (m *Mover) refuseEdited(ctx context.Context, u *stack.Unit, came state.Mark, a address.Address, changes []engine.Change) error {
	g := m.groupOf(ctx, m.idOf(u))
	if g == nil {
		return nil
	}
	for _, origin := range came.Others {
		var isThere bool
		if origin.Address, isThere = a.Moved(came.Address, origin.Address); !isThere {
			continue
		}
		w := g.wayOf(history.End{Unit: g.presentID(ctx, origin), Address: origin.Address})
		if w.ends == nil || w.end().Unit != m.idOf(u) {
			continue
		}
		to := w.end().Address.String()
		if slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action == engine.Create && c.Address == to }) {
			return refusal(fmt.Sprintf("its plan would destroy %s, which has come from %s, and make it again as %s", a, m.shownPlace(origin), to),
				fmt.Sprintf("The move is done, so an edit of its entry renames nothing. Add to this unit's code:\nmoved {\n  from = %s\n  to   = %s\n}", a, to))
		}
	}
	return nil
}

// An arrival is an object with the mark by which it has come.
type arrival struct {
	address address.Address
	came    state.Mark
}

// isGuess says that the object of the mark is not at its address. It may have become this one by `state mv`.
func (o arrival) isGuess() bool { return !o.came.Address.Covers(o.address) }

// whole is the address of all that has come with the object.
func (o arrival) whole() address.Address {
	if o.isGuess() {
		return o.address
	}
	return o.came.Address
}

func hasComeFrom(came state.Mark, a address.Address) bool {
	return slices.ContainsFunc(came.Others, func(p state.Place) bool { return slices.Equal(p.Address, a) })
}

// originOf is the same for the marks that renames have added for one object.
func originOf(came state.Mark) string { return fmt.Sprint(came.Others[0]) }

// originsOf has those of the marks by which some objects have come.
func originsOf(marks state.Marks, objects []address.Address) map[string]bool {
	found := map[string]bool{}
	for _, mark := range marks {
		if mark.Kind == state.Came && slices.ContainsFunc(objects, mark.Address.Covers) {
			found[originOf(mark)] = true
		}
	}
	return found
}

// arrivalsIn picks those of some objects of a state that have come from other units, or may have.
func arrivalsIn(s *engine.State, marks state.Marks, objects []address.Address) (arrivals []arrival) {
	if len(objects) == 0 {
		return nil
	}
	found := originsOf(marks, s.InstanceAddresses())
	for _, a := range objects {
		if came, isMarked := marks.Find(state.Came, a); isMarked {
			arrivals = append(arrivals, arrival{a, came})
			continue
		}
		for _, mark := range marks {
			if mark.Kind == state.Came && !mark.Spent && !found[originOf(mark)] && mayHold(mark.Address, a) {
				arrivals = append(arrivals, arrival{a, mark})
			}
		}
	}
	return arrivals
}

// refuseClaimed is for a plan that destroys all that an entry has brought. With code for the rest of that, the files are from after the move.
func (m *Mover) refuseClaimed(ctx context.Context, u *stack.Unit, marks state.Marks, own *engine.State, destroyed []address.Address) error {
	dropped := slices.DeleteFunc(arrivalsIn(own, marks, destroyed), func(o arrival) bool {
		isAll := !m.Destroying && slices.Equal(o.whole(), o.address)
		return !isAll && history.CodeOf(ctx, u).Allows(o.whole())
	})
	if c := m.claimOn(ctx, u, dropped); c != nil {
		return refusal("its plan would destroy "+c.finding, c.advice+dropAdvice("If it is to go", u, c.came))
	}
	return nil
}

// A claim is the sign that an object which has come to a unit is wanted back in one that it has been in.
type claim struct {
	came            state.Mark
	finding, advice string
}

// claimOn is for objects that the files have no code for, and looks for one of their type which their old unit has yet to make. It may be nil.
func (m *Mover) claimOn(ctx context.Context, u *stack.Unit, objects []arrival) *claim {
	asked := map[[2]string]bool{}
	for _, o := range objects {
		kind := [2]string{o.came.Address.String(), o.address.Last().Type}
		if asked[kind] || m.groupOf(ctx, m.idOf(u)).leadsTo(m.idOf(u), o.came.Address) { // with the entry, the files are from after the move
			continue
		}
		asked[kind] = true
		for _, place := range o.came.Others {
			now, t, _ := m.today(ctx, u, place) // claimant reports a failure
			for _, giver := range m.giversAt(ctx, t) {
				if advice := m.wantsBack(ctx, giver, giver == t.live, u, o); advice != "" {
					return &claim{o.came, fmt.Sprintf("%s, which seems to have come from %s, and may have an older address in %s", o.address, m.shownPlace(now), giver.Path), advice}
				}
			}
		}
	}
	return nil
}

// giversAt returns the unit at the end of a trail. For a deleted one it lists those that may be it.
func (m *Mover) giversAt(ctx context.Context, t trail) []*stack.Unit {
	switch {
	case t.live != nil:
		return []*stack.Unit{t.live}
	case len(t.selves) > 0:
		return m.Project.History().Heirs(ctx, t.selves[0])
	}
	return nil
}

// isHeir is for a unit that a mark does not lead to. Its state, which is nil if it cannot be read, has moved or tells of the move, or it has returned without one.
func (m *Mover) isHeir(ctx context.Context, u *stack.Unit, its *state.Snapshot, came state.Mark) bool {
	tells := func(left state.Mark) bool { return left.Kind == state.Left && hasComeFrom(came, left.Address) }
	if m.progress(u).saysMoved.Load() || its != nil && slices.ContainsFunc(ownMarks(its.State), tells) {
		return true
	}
	return (its == nil || !state.Holds(its.State)) && m.Project.History().HasReturned(ctx, u)
}

// wantsBack words the first advice for a claim, or returns "".
func (m *Mover) wantsBack(ctx context.Context, giver *stack.Unit, isNamed bool, u *stack.Unit, o arrival) string {
	kind := o.address.Last().Type
	if block, _ := history.CodeOf(ctx, giver).WouldAdd(kind, nil); block == nil || giver == u || m.isTornDown(giver) {
		return ""
	}
	theirs, err := m.Host.State(ctx, giver)
	if !isNamed && !m.isHeir(ctx, giver, theirs, o.came) {
		return ""
	}
	if err != nil {
		return "What that unit would make cannot be told: " + hint.Headline(err) + "\n"
	}
	switch older, isCertain := m.presentCode(ctx, giver).WouldAdd(kind, theirs.InstanceAddresses()); {
	case older == nil:
	case isCertain:
		return fmt.Sprintf("There %s is yet to be made. %s", older, sameAdvice(u.Path+":"+o.whole().String(), giver))
	case !o.isGuess():
		return fmt.Sprintf("The files do not tell what %s makes, so see that %s makes no %s.\n", older, hint.Command("plan", giver.Path), kind)
	}
	return ""
}

// sameAdvice leaves the address open, since several of one type may be reverted at once.
func sameAdvice(from string, to *stack.Unit) string {
	return "If the files are old, update the checkout, as with `git pull`. To move it back, run " + hint.Command("mv", from, to.Path+":ADDRESS") + "\n"
}
