package move

// A mark has an object's addresses at the time of its move. Other files may know it by another: those from
// before the engine's own moved block renamed it, or those in which the entry was edited after it was applied.

import (
	"context"
	"errors"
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

// refuseOlderAddress is for a plan that makes something of the type of what has left, while that lives on where these files have no code for it.
func (m *Mover) refuseOlderAddress(ctx context.Context, u *stack.Unit, left state.Mark, changes []engine.Change) error {
	made := func(kind address.Address) int {
		return slices.IndexFunc(changes, func(c engine.Change) bool {
			return c.Action == engine.Create && (kind.IsModule() || kind.Last().Type == addressOf(c.Address).Last().Type)
		})
	}
	if made(left.Address) < 0 {
		return nil
	}
	orphans, doubt := m.orphansOf(ctx, u, left)
	for _, orphan := range orphans {
		at := made(orphan.Address)
		if at < 0 {
			continue
		}
		advice := sameAdvice(m.shownPlace(orphan), u.Path+":"+changes[at].Address)
		if doubt != nil {
			advice = "It cannot be told what has become of that: " + hint.Headline(doubt) + "\n"
		}
		return refusal(fmt.Sprintf("its plan would create %s, which may be an older address of the %s that has moved to %s", changes[at].Address, left.Address, m.shownPlace(orphan)),
			advice+dropAdvice("If it is another one", u, left))
	}
	return nil
}

var errUnknownUnit = errors.New("no commit here has that unit. Update the checkout, as with `git pull`; a shallow one with `git fetch --unshallow`")

// orphansOf follows what has left a unit, and lists the objects that live on without code. With an error it returns the place of which that is not known.
func (m *Mover) orphansOf(ctx context.Context, u *stack.Unit, left state.Mark) (orphans []state.Place, doubt error) {
	there := left.Others[0]
	for seen := map[string]bool{}; !seen[m.shownPlace(there)]; {
		seen[m.shownPlace(there)] = true
		now, t, err := m.today(ctx, u, there)
		var code history.Code // a deleted unit has none
		var theirs *engine.State
		switch {
		case t.unknown:
			err = errUnknownUnit
		case t.gone != nil:
			old, _ := m.readPast(ctx, u, t.gone.Unit) // it has been read before
			theirs = old.State
		case t.live != nil && t.live != u:
			if code = history.CodeOf(ctx, t.live); code.Allows(code.Renamed(there.Address)) {
				return nil, nil // which spares a read
			}
			theirs, err = m.stateOf(ctx, t.live)
		}
		if err != nil {
			return []state.Place{now}, err
		}
		if theirs == nil {
			break
		}
		marks, _ := state.MarksOf(theirs) // its own turn reports one that cannot be read
		for _, a := range theirs.InstanceAddresses() {
			came, _ := marks.Find(state.Came, a)
			isIt := slices.ContainsFunc(came.Others, func(p state.Place) bool { return slices.Equal(p.Address, left.Address) })
			if isIt && !code.Allows(code.Renamed(came.Address)) && !m.Project.History().Gives(ctx, history.End{Unit: t.id, Address: a}) {
				orphans = append(orphans, state.Place{Unit: m.rootPath(t.id), Address: a})
			}
		}
		if next, hasGoneOn := marks.Find(state.Left, there.Address); hasGoneOn {
			there = next.Others[0]
		}
	}
	return orphans, nil
}

// A claim is the sign that an object which has come to a unit is wanted back, under another address, in one that it has been in.
type claim struct {
	came            state.Mark
	finding, advice string
}

// claimOn is the other side of that. It is for objects that the files have no code for, and looks for one of their type which their old unit has yet to make.
func (m *Mover) claimOn(ctx context.Context, u *stack.Unit, marks state.Marks, objects []address.Address) (claim, bool) {
	asked := map[[2]string]bool{}
	for _, a := range objects {
		came, _ := marks.Find(state.Came, a)
		kind := [2]string{came.Address.String(), a.Last().Type}
		if asked[kind] {
			continue
		}
		asked[kind] = true
		for _, place := range came.Others {
			now, t, _ := m.today(ctx, u, place) // claimant reports a failure
			if t.live == nil || t.live == u {
				continue
			}
			code := history.CodeOf(ctx, t.live)
			if _, hasType := code.WouldAdd(a.Last().Type, nil); !hasType {
				continue
			}
			finding := fmt.Sprintf("%s, which has come from %s, and may have an older address there", a, m.shownPlace(now))
			theirs, err := m.stateOf(ctx, t.live)
			if err != nil {
				return claim{came, finding, "That unit's state cannot be read: " + hint.Headline(err) + "\n"}, true
			}
			if older, adds := code.WouldAdd(a.Last().Type, theirs.InstanceAddresses()); adds {
				return claim{came, fmt.Sprintf("%s: %s is yet to be made", finding, older), sameAdvice(u.Path+":"+a.String(), t.live.Path+":"+older.String())}, true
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

func (m *Mover) stateOf(ctx context.Context, u *stack.Unit) (*engine.State, error) {
	known, err := m.Host.State(ctx, u)
	if err != nil {
		return nil, err
	}
	return known.State, nil
}
