package move

// A mark has an object's addresses at the time of its move. Other files may know it by another: those from
// before the engine's own moved block renamed it, or those in which the entry was edited after it was applied.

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

// refuseOlderAddress is for a plan that makes something of the kind of what has left, in files from before that move.
func (m *Mover) refuseOlderAddress(ctx context.Context, u *stack.Unit, left state.Mark, changes []engine.Change) error {
	made := slices.IndexFunc(changes, func(c engine.Change) bool {
		return c.Action == engine.Create && (left.Address.IsModule() || left.Address.Last().Type == addressOf(c.Address).Last().Type)
	})
	if made < 0 || left.Unmade {
		return nil
	}
	there := left.Others[0]
	if receiver := m.Project.History().UnitFor(ctx, hint.Below(m.Project.Root, there.Unit)); receiver != nil {
		if code := history.CodeOf(ctx, receiver); code.Makes(code.Renamed(there.Address).String()) {
			return nil // which spares a search of the history. A block with keys may have been there before
		}
	}
	if m.knowsOf(ctx, u, left) {
		return nil
	}
	return refusal(fmt.Sprintf("its plan would create %s, which may be an older address of the %s that has moved to %s", changes[made].Address, left.Address, m.shownPlace(there)),
		m.unknownMoveAdvice(ctx)+dropAdvice("If it is another one", u, left))
}

// knowsAsOwn reports whether the files are from after the move that has brought an object.
func (m *Mover) knowsAsOwn(ctx context.Context, u *stack.Unit, came state.Mark, a address.Address) bool {
	return m.Destroying && history.CodeOf(ctx, u).Allows(a) || m.knowsOf(ctx, u, came) || m.Project.History().HadCodeFor(ctx, u, m.Refs, a)
}

// knowsOf reports whether stackrun.hcl has, or has had, the entry that left a mark.
func (m *Mover) knowsOf(ctx context.Context, u *stack.Unit, mark state.Mark) bool {
	ends := []history.End{{Unit: m.idOf(u), Address: mark.Address}}
	for _, place := range mark.Others {
		ends = append(ends, history.End{Unit: hint.Below(m.Project.Root, place.Unit), Address: place.Address})
	}
	return m.Project.History().EverMoved(ctx, ends)
}

func (m *Mover) unknownMoveAdvice(ctx context.Context) string {
	if cause := m.Project.History().Incomplete(ctx); cause != nil {
		return "These files may be from before that move: " + hint.Headline(cause) + ". "
	}
	return "No commit here has that move. Unless its block was never merged, update the checkout, as with `git pull`. "
}
