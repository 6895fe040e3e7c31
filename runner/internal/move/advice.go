package move

// This file words the ways on from a refusal by a mark.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// whereabouts is for advice. It follows what has left through later moves and renames, as far as it has stayed together.
func (m *Mover) whereabouts(ctx context.Context, u *stack.Unit, left state.Mark) (now state.Place, t trail) {
	for seen := []*stack.Unit{nil, u}; ; {
		if now, t, _ = m.today(ctx, u, left.Others[0]); slices.Contains(seen, t.live) {
			return now, t
		}
		seen = append(seen, t.live)
		s, err := m.glance(ctx, t.live)
		if err != nil {
			return now, t
		}
		var renamed []address.Address
		for _, o := range arrivalsIn(s, ownMarks(s)) {
			if o.came.Answers(left) && !o.isGuess() {
				renamed = append(renamed, o.whole())
			}
		}
		if len(renamed) == 1 && !now.Address.Covers(renamed[0]) {
			now.Address = renamed[0]
		}
		next, hasGoneOn := ownMarks(s).Find(state.Left, now.Address)
		if !hasGoneOn || len(renamed) > 0 || !slices.Equal(next.Address, now.Address) {
			return now, t
		}
		left = next
	}
}

// backAdvice is for what has left a unit for a place, at the end of a trail.
func (m *Mover) backAdvice(ctx context.Context, u *stack.Unit, left state.Mark, there state.Place, t trail) string {
	first, ifAnother := "", "If it is another one"
	if t.unknown { // as after a branch was applied, and never merged
		first = fmt.Sprintf("restore %s with its backend and no resources, and ", m.shown(t.id))
	}
	if m.Project.History().Gives(ctx, history.End{Unit: m.idOf(u), Address: left.Address}) {
		ifAnother += ", remove the entry once all accounts have applied it. Then"
	}
	return fmt.Sprintf("To move it back, %srun %s. %s", first, hint.Command("mv", m.shownPlace(there), u.Path+":"+left.Address.String()), dropAdvice(ifAnother, u, left))
}

// blockOf writes that of a move again. It names the unit that now holds the object only if the receiver's path has another unit.
func (m *Mover) blockOf(ctx context.Context, giver *stack.Unit, left state.Mark, holder string) string {
	there, t, _ := m.today(ctx, giver, left.Others[0]) // the block may name a path that it has had
	to := history.End{Unit: hint.Below(m.Project.Root, there.Unit), Address: there.Address}
	if t.live != nil && t.live.ID != holder {
		if s, err := m.glance(ctx, t.live); err == nil && !hasTaken(s, left) {
			to.Unit = holder
		}
	}
	return m.Project.History().ResourceBlock(history.End{Unit: m.idOf(giver), Address: left.Address}, to)
}

// restoreAdvice is the way on for both ends of some moves, in every account.
func restoreAdvice[T any](findings []T, blockOf func(T) string) string {
	var blocks []string
	for _, finding := range findings {
		if block := blockOf(finding); !slices.Contains(blocks, block) {
			blocks = append(blocks, block)
		}
	}
	return "If what has moved is to go, add to stackrun.hcl until that is applied:\n" + strings.Join(blocks, "")
}

// sameAdvice leaves the address open, since several of one type may be reverted at once.
func sameAdvice(from string, to *stack.Unit) string {
	return "If the files are old, update the checkout, as with `git pull`. To move it back, run " + hint.Command("mv", from, to.Path+":ADDRESS") + "\n"
}

func dropAdvice(condition string, u *stack.Unit, mark state.Mark) string {
	return condition + ", drop the record of the move: " + hint.Command("run", u.Path, "--", "state", "rm", mark.StateAddress())
}
