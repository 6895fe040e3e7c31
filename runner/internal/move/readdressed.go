package move

// A mark has an object's addresses at the time of its move. Other files may know it by another: those from
// before the engine's own moved block renamed it, or those in which the entry was edited after it was applied.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseEdited is for a plan that destroys what has come, and makes it again where its entry now leads.
func (m *Mover) refuseEdited(ctx context.Context, u *stack.Unit, came state.Mark, changes []engine.Change) error {
	g := m.groupOf(ctx, m.idOf(u))
	if g == nil {
		return nil
	}
	for _, origin := range came.Others {
		w := g.wayOf(history.End{Unit: g.presentID(ctx, origin), Address: origin.Address})
		if w.ends == nil || w.end().Unit != m.idOf(u) {
			continue
		}
		to := w.end().Address
		isMadeThere := func(c engine.Change) bool { return c.Action == engine.Create && to.Covers(addressOf(c.Address)) }
		if !to.Covers(came.Address) && !came.Address.Covers(to) && slices.ContainsFunc(changes, isMadeThere) {
			return refusal(fmt.Sprintf("its plan would destroy %s, which has come from %s, and make it again as %s", came.Address, m.shownPlace(origin), to),
				fmt.Sprintf("The move is done, so an edit of its entry renames nothing. Add to this unit's code:\nmoved {\n  from = %s\n  to   = %s\n}", came.Address, to))
		}
	}
	return nil
}

// refuseOlderAddress is for a plan that makes something of the kind of what has left, in files that have that neither here nor there.
func (m *Mover) refuseOlderAddress(ctx context.Context, u *stack.Unit, left state.Mark, changes []engine.Change) error {
	isOfKind := func(c engine.Change) bool {
		return c.Action == engine.Create && mayBeOne(left.Address, addressOf(c.Address))
	}
	made := slices.IndexFunc(changes, isOfKind)
	h := m.Project.History()
	if made < 0 || left.Unmade || h.Gives(ctx, history.End{Unit: m.idOf(u), Address: left.Address}) || m.groupOf(ctx, m.idOf(u)).leadsTo(m.idOf(u), left.Address) {
		return nil
	}
	there, t, _ := m.today(ctx, u, left.Others[0]) // a place that cannot be read shows nothing
	isDropped := t.unknown && h.Incomplete(ctx) == nil
	if t.live != nil && t.live != u && !h.Gives(ctx, history.End{Unit: t.live.ID, Address: there.Address}) {
		code := history.CodeOf(ctx, t.live)
		isDropped = code.Lacks(code.Renamed(there.Address).String()) &&
			slices.ContainsFunc(m.glanceAt(ctx, u, t.live).held, func(f engine.Fate) bool { return there.Address.Covers(addressOf(f.Address)) })
	}
	if !isDropped {
		return nil
	}
	return refusal(fmt.Sprintf("its plan would create %s, which may be the %s that has moved to %s, where these files do not have it", changes[made].Address, left.Address, m.shownPlace(there)),
		"Update the checkout, as with `git pull`. "+m.backAdvice(u, left, there, t, changes[made].Address))
}

// mayBeOne goes by the type, which no rename changes. A module may have been any other.
func mayBeOne(moved, a address.Address) bool {
	if moved.IsModule() {
		return a[:1].IsModule()
	}
	return moved.Last().Type == a.Last().Type
}

// awaitsLike reports whether a unit that an object has come from has code for one of its type, which its state lacks.
func (m *Mover) awaitsLike(ctx context.Context, u, origin *stack.Unit, a address.Address) bool {
	code := history.CodeOf(ctx, origin)
	like := slices.DeleteFunc(code.Resources(), func(other address.Address) bool { return other.Last().Type != a.Last().Type })
	if len(like) == 0 {
		return false
	}
	theirs := m.glanceAt(ctx, u, origin)
	held := renamedBy(code, theirs.held)
	return theirs.State != nil && theirs.Exists() && slices.ContainsFunc(like, func(other address.Address) bool {
		return !slices.ContainsFunc(held, func(f engine.Fate) bool { return f.Address == other.String() })
	})
}
