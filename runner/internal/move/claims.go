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

// A claim is the sign that an object which has come to a unit is wanted back, under another address, in one that it has been in.
type claim struct {
	came            state.Mark
	finding, advice string
}

// claimOn is for objects that the files have no code for, and looks for one of their type which their old unit has yet to make.
func (m *Mover) claimOn(ctx context.Context, u *stack.Unit, marks state.Marks, objects []address.Address) (claim, bool) {
	asked := map[[2]string]bool{}
	for _, a := range objects {
		came, _ := marks.Find(state.Came, a)
		kind := [2]string{came.Address.String(), a.Last().Type}
		if asked[kind] || m.groupOf(ctx, m.idOf(u)).leadsTo(m.idOf(u), a) { // with the entry, the files are from after the move
			continue
		}
		asked[kind] = true
		for _, place := range came.Others {
			now, t, _ := m.today(ctx, u, place) // claimant reports a failure
			if t.live == nil || t.live == u {
				continue
			}
			code := history.CodeOf(ctx, t.live)
			if block, _ := code.WouldAdd(a.Last().Type, nil); block == nil {
				continue
			}
			finding := fmt.Sprintf("%s, which has come from %s, and may have an older address there", a, m.shownPlace(now))
			theirs, err := m.Host.State(ctx, t.live)
			if err != nil {
				return claim{came, finding, "That unit's state cannot be read: " + hint.Headline(err) + "\n"}, true
			}
			if older, isCertain := code.WouldAdd(a.Last().Type, theirs.InstanceAddresses()); isCertain {
				return claim{came, fmt.Sprintf("%s: %s is yet to be made", finding, older), sameAdvice(u.Path+":"+a.String(), t.live.Path+":"+older.String())}, true
			} else if older != nil {
				return claim{came, finding, fmt.Sprintf("The files do not tell what %s makes, so see that %s makes no %s.\n", older, hint.Command("plan", t.live.Path), a.Last().Type)}, true
			}
		}
	}
	return claim{}, false
}

// refuseClaimed is for a plan that destroys all that an entry has brought. With code for the rest of that, the files are from after the move.
func (m *Mover) refuseClaimed(ctx context.Context, u *stack.Unit, marks state.Marks, destroyed []address.Address) error {
	destroyed = slices.DeleteFunc(destroyed, func(a address.Address) bool {
		came, found := marks.Find(state.Came, a)
		isAll := found && !m.Destroying && slices.Equal(came.Address, a)
		return !found || !isAll && history.CodeOf(ctx, u).Allows(came.Address)
	})
	if c, found := m.claimOn(ctx, u, marks, destroyed); found {
		return refusal("its plan would destroy "+c.finding, c.advice+dropAdvice("If it is to go", u, c.came))
	}
	return nil
}

func sameAdvice(from, to string) string {
	return "If it is the same object, update the checkout, as with `git pull`, or move it back: " + hint.Command("mv", from, to) + "\n"
}
