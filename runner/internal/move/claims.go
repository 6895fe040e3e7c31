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

// refuseClaimed is for a plan that destroys all that an entry has brought. With any instance in its place, the files are from after the move.
func (m *Mover) refuseClaimed(ctx context.Context, u *stack.Unit, marks state.Marks, p Plan) error {
	if !slices.ContainsFunc(p.Changes, func(c engine.Change) bool { return c.Action == engine.Delete }) {
		return nil
	}
	remaining, renames := map[string]int{}, p.Details.Renames() // an address may have deposed objects too
	planned := func(a address.Address) string { return cmp.Or(renames[a.String()], a.String()) }
	for _, a := range p.Own.InstanceAddresses() {
		remaining[planned(a)]++
	}
	for _, c := range p.Changes {
		if c.Action == engine.Delete {
			remaining[c.Address]--
		}
	}
	var dropped []arrival
	for _, o := range arrivalsIn(p.Own, marks) {
		if slices.ContainsFunc(o.objects, func(a address.Address) bool { return remaining[planned(a)] > 0 }) ||
			slices.ContainsFunc(p.Changes, func(c engine.Change) bool { return c.Action == engine.Create && o.whole().Covers(addressOf(c.Address)) }) {
			continue
		}
		if code := history.CodeOf(ctx, u); !m.Destroying || code.Keeps(o.objects...) == history.Dropped {
			o.hasBlock = code.Keeps(o.whole()) != history.Dropped
			dropped = append(dropped, o)
		}
	}
	claims := slices.Collect(m.claimsOn(ctx, u, dropped))
	if len(claims) == 0 {
		return nil
	}
	first, wayOn := claims[0], dropAdvice("If it is to go", u, claims[0].came)
	if first.block != "" {
		wayOn = restoreAdvice(claims, func(c claim) string { return c.block })
	}
	return refusal("its plan would destroy "+first.finding, first.advice+wayOn)
}

// A claim is the sign that an object which has come to a unit is wanted back in one that it has been in.
type claim struct {
	came            state.Mark
	finding, advice string
	// block is that of the move, if that unit has its mark of it.
	block string
	// unplanned is set if that unit's plan can tell, which its mark then holds back.
	unplanned *stack.Unit
}

// claimsOn is for objects that the files have no code for, and looks for any which their old units have yet to make.
func (m *Mover) claimsOn(ctx context.Context, u *stack.Unit, arrivals []arrival) iter.Seq[claim] {
	return func(yield func(claim) bool) {
		for _, o := range arrivals {
			if m.groupOf(ctx, m.idOf(u)).leadsTo(m.idOf(u), o.came.Address) { // with the entry, the files are from after the move
				continue
			}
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
					c.came, c.finding = o.came, fmt.Sprintf("%s, which seems to have come from %s, and %s", o.objects[0], m.shownPlace(now), c.finding)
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
	code := history.CodeOf(ctx, giver)
	if !code.HasResources() || m.isTornDown(giver) {
		return c, false
	}
	c.finding = "may have an older address in " + giver.Path
	theirs, err := m.Host.State(ctx, giver)
	if err != nil {
		c.advice = "What that unit would make cannot be told: " + hint.Headline(err) + "\n"
		return c, true
	}
	older, isCertain := code.WouldAdd(o.objects[0].Last().Type, theirs.InstanceAddresses())
	switch {
	case isCertain:
		c.advice = fmt.Sprintf("There %s is yet to be made. %s", older, sameAdvice(u.Path+":"+o.whole().String(), giver))
	case o.isGuess() || older == nil && !o.hasBlock:
		return c, false
	case older == nil:
		c.advice = "That unit may not have seen that these files drop it, so see that no copy has been made there.\n"
	default:
		c.advice = fmt.Sprintf("The files do not tell what %s makes, so see that %s makes nothing in its place.\n", older, hint.Command("plan", giver.Path))
	}
	marks := ownMarks(theirs.State).Of(state.Left)
	if at := slices.IndexFunc(marks, o.came.Answers); at >= 0 && (!isCertain || !marks[at].Address.Covers(older)) { // an entry cannot take what the code has
		c.block = m.blockOf(ctx, giver, marks[at], m.idOf(u))
		if !isCertain {
			c.unplanned = giver
		}
	}
	return c, true
}
