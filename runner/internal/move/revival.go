package move

// A unit that was deleted long ago is tied to a new one only by its objects. Most have been destroyed, often with their backends.
// So one whose state cannot be read stands in the way only if it was in the same account, and its code or else its name is like the new one's.

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// remains are what a deleted unit has left, as read once in a run.
type remains struct {
	read sync.Once
	held []engine.Fate
	err  error
	// unit is kept only if its state cannot be read, and is nil if it does not load either.
	unit *stack.Unit
}

// manyStates is how many take long enough to be worth a notice.
const manyStates = 20

// refuseRevival refuses a plan that makes again what one of the wanted units holds.
func (m *Mover) refuseRevival(ctx context.Context, u *stack.Unit, plan []engine.Fate, wanted func(*history.DeletedUnit) bool) error {
	h := m.Project.History()
	if h.IsDeclaredNew(u) {
		return nil
	}
	all, err := h.LongGone(ctx, u)
	if err != nil {
		return m.refuseUnknown(u, "it has no state, and git does not tell which units were deleted", err.Error())
	}
	all = slices.DeleteFunc(slices.Clone(all), func(gone *history.DeletedUnit) bool { return !wanted(gone) })
	if len(all) > manyStates {
		m.Host.Notice(u, fmt.Sprintf("it has no state, so those of %d deleted units are read. `new = true` in its unit block skips that", len(all)))
	}
	for i, left := range m.remainsOf(ctx, u, all) {
		advice := h.BlockAdvice(all[i].ID, u.ID)
		if again := owner.Copied(plan, left.held); len(again) > 0 {
			return seemsRenamed(u, m.shown(all[i].ID), again, advice+"If they are two, "+m.newAdvice(u))
		}
		if left.err != nil && ctx.Err() == nil && m.isLike(ctx, u, plan, all[i].ID, left.unit) {
			return m.refuseUnreadable(u, advice, left.err)
		}
	}
	return ctx.Err()
}

func (m *Mover) isLike(ctx context.Context, u *stack.Unit, plan []engine.Fate, id string, old *stack.Unit) bool {
	if old != nil {
		if m.Project.History().AreApart(ctx, u, old) {
			return false
		}
		if code := history.CodeOf(ctx, old); code.IsRead() {
			return len(repeatedBy(code)(plan)) > 0
		}
	}
	return filepath.Base(id) == filepath.Base(u.ID)
}

func (m *Mover) remainsOf(ctx context.Context, u *stack.Unit, deleted []*history.DeletedUnit) (all []*remains) {
	var readers sync.WaitGroup
	defer readers.Wait()
	slots := semaphore.New(runtime.GOMAXPROCS(0))
	for _, gone := range deleted {
		if slots.Acquire(ctx) != nil {
			break
		}
		key := [2]any{gone, m.workspaceOf(u)}
		stored, _ := m.remains.LoadOrStore(key, &remains{})
		left := stored.(*remains)
		all = append(all, left)
		readers.Go(func() {
			defer slots.Release()
			if left.read.Do(func() { m.readRemains(ctx, u, gone, left) }); left.err != nil && ctx.Err() != nil {
				m.remains.CompareAndDelete(key, left) // a later unit may have more time
			}
		})
	}
	return all
}

func (m *Mover) readRemains(ctx context.Context, u *stack.Unit, gone *history.DeletedUnit, left *remains) {
	h := m.Project.History()
	old, remove, err := h.Revive(ctx, gone)
	if old != nil && err == nil && !h.IsTaken(ctx, old, nil) {
		var c contents
		c, err = m.readIfAny(ctx, u, old)
		left.held = c.held
	}
	if left.err = err; err != nil {
		left.unit = old
		return
	}
	remove()
}
