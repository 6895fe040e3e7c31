package move

// The files may have code for what has come to a unit under another address than its mark: an older one in
// the unit that it came from, or a newer one here, if its entry was edited after it was applied.

import (
	"cmp"
	"context"
	"fmt"
	"iter"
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
	return slices.ContainsFunc(came.Others, func(p state.Place) bool { return a.Covers(p.Address) })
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
			if mark.Kind == state.Came && !mark.Spent && !found[originOf(mark)] && (mark.Address.IsModule() || mark.Address.Last().Type == a.Last().Type) {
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
	for c := range m.claimsOn(ctx, u, dropped) {
		return refusal("its plan would destroy "+c.finding, c.advice+cmp.Or(c.ifRight, dropAdvice("If it is to go", u, c.came)))
	}
	return nil
}

// A claim is the sign that an object which has come to a unit is wanted back in one that it has been in.
type claim struct {
	came            state.Mark
	finding, advice string
	// ifRight is the way on, if that unit has its mark of the move.
	ifRight string
	// unplanned is set if that unit's plan can tell, which its mark then holds back.
	unplanned *stack.Unit
}

// claimsOn is for objects that the files have no code for, and looks for any which their old units have yet to make.
func (m *Mover) claimsOn(ctx context.Context, u *stack.Unit, objects []arrival) iter.Seq[claim] {
	return func(yield func(claim) bool) {
		asked := map[string]bool{}
		for _, o := range objects {
			if asked[o.whole().String()] || m.groupOf(ctx, m.idOf(u)).leadsTo(m.idOf(u), o.came.Address) { // with the entry, the files are from after the move
				continue
			}
			asked[o.whole().String()] = true
			for i, place := range o.came.Others {
				now, t, _ := m.today(ctx, u, place) // claimant reports a failure
				if hasComeBack := i > 0 && m.endsAt(t, u); hasComeBack || m.Project.History().Gives(ctx, history.End{Unit: t.id, Address: place.Address}) {
					continue
				}
				for giver, doubt := range m.giversAt(ctx, u, t, o.came) {
					c, isClaimed := claim{finding: "it cannot be told whether that unit wants it back", advice: fmt.Sprintf("The cause: %v\n", doubt)}, true
					if doubt == nil {
						c, isClaimed = m.claimOf(ctx, giver, u, o)
					}
					c.came, c.finding = o.came, fmt.Sprintf("%s, which seems to have come from %s, and %s", o.address, m.shownPlace(now), c.finding)
					if isClaimed && !yield(c) {
						return
					}
				}
			}
		}
	}
}

// giversAt yields the unit at the end of a trail, and then any other that may be the one which was there.
func (m *Mover) giversAt(ctx context.Context, u *stack.Unit, t trail, came state.Mark) iter.Seq2[*stack.Unit, error] {
	h := m.Project.History()
	gave := func(s *engine.State) bool {
		return s != nil && slices.ContainsFunc(ownMarks(s).Of(state.Left), came.Answers)
	}
	isHeir := func(other *stack.Unit, s *engine.State) bool {
		// A revert of the giver's rename deletes it, and brings the old one back to a state that has moved, or to none.
		return gave(s) || t.live == nil && (s != nil && state.MovedTo(s) != "" || (s == nil || !state.Holds(s)) && h.HasReturned(ctx, other))
	}
	return func(yield func(*stack.Unit, error) bool) {
		if t.live != nil && t.live != u && (m.isTornDown(t.live) || !yield(t.live, nil)) {
			return
		}
		var heirs []*stack.Unit
		var doubt error
		if states, _ := m.statesAt(ctx, u, t); !slices.ContainsFunc(states, gave) { // one that cannot be read does not answer
			heirs, doubt = m.seek(ctx, u, t, m.suspects(ctx, u, t, states), isHeir)
		} else if t.live == nil { // its state may have been copied
			heirs, _ = m.seek(ctx, u, t, h.Heirs(ctx, t.selves[0]), isHeir)
		}
		if !slices.ContainsFunc(heirs, func(heir *stack.Unit) bool { return !yield(heir, nil) }) && doubt != nil {
			yield(nil, doubt)
		}
	}
}

func (m *Mover) claimOf(ctx context.Context, giver, u *stack.Unit, o arrival) (c claim, isClaimed bool) {
	if !history.CodeOf(ctx, giver).HasResources() || m.isTornDown(giver) {
		return c, false
	}
	c.finding = "may have an older address in " + giver.Path
	theirs, err := m.Host.State(ctx, giver)
	if err != nil {
		c.advice = "What that unit would make cannot be told: " + hint.Headline(err) + "\n"
		return c, true
	}
	older, isCertain := m.presentCode(ctx, giver).WouldAdd(o.address.Last().Type, theirs.InstanceAddresses())
	if older == nil || !isCertain && o.isGuess() {
		return c, false
	}
	c.advice = fmt.Sprintf("There %s is yet to be made. %s", older, sameAdvice(u.Path+":"+o.whole().String(), giver))
	if !isCertain {
		c.advice = fmt.Sprintf("The files do not tell what %s makes, so see that %s makes nothing in its place.\n", older, hint.Command("plan", giver.Path))
	}
	marks := ownMarks(theirs.State).Of(state.Left)
	if at := slices.IndexFunc(marks, o.came.Answers); at >= 0 && (!isCertain || !marks[at].Address.Covers(older)) { // an entry cannot take what the code has
		if c.ifRight = m.restoreAdvice(ctx, giver, marks[at]); !isCertain {
			c.unplanned = giver
		}
	}
	return c, true
}

// restoreAdvice is the way on for both ends of a move, in every account.
func (m *Mover) restoreAdvice(ctx context.Context, giver *stack.Unit, left state.Mark) string {
	there, _, _ := m.today(ctx, giver, left.Others[0]) // the block may name a path that it has had
	return "If what has moved is to go, add to stackrun.hcl until that is applied:\n" + m.Project.History().ResourceBlock(
		history.End{Unit: m.idOf(giver), Address: left.Address}, history.End{Unit: hint.Below(m.Project.Root, there.Unit), Address: there.Address})
}

// sameAdvice leaves the address open, since several of one type may be reverted at once.
func sameAdvice(from string, to *stack.Unit) string {
	return "If the files are old, update the checkout, as with `git pull`. To move it back, run " + hint.Command("mv", from, to.Path+":ADDRESS") + "\n"
}
