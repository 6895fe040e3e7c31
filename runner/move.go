package runner

// A unit with a moved block is surveyed before its state is first read. Until an
// apply has carried the state over, the old one stands in for the unit's own.

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// A move is what a run knows of a unit's moved block.
type move struct {
	mu       sync.Mutex
	surveyed bool
	// from is the former unit, while its place has anything left.
	from *unit
	// uncopied is its state in the workspace in use, while the unit lacks that.
	uncopied atomic.Pointer[site.Snapshot]
}

// surveyMove finds out, once, whether the unit's state is still at a former place.
func (r *Run) surveyMove(ctx context.Context, u *unit) error {
	if !u.Moved() {
		return nil
	}
	u.move.mu.Lock()
	defer u.move.mu.Unlock()
	if u.move.surveyed {
		return nil
	}
	var hasState bool
	err := r.atState(ctx, u, func(s *site.Site) (err error) {
		hasState, err = s.HasOwnState(ctx)
		return err
	})
	if err != nil {
		return err
	}
	// One that is only read needs no more.
	if !hasState || u.runs {
		err = r.surveyFormers(ctx, u, hasState)
	}
	u.move.surveyed = err == nil
	return err
}

func (r *Run) surveyFormers(ctx context.Context, u *unit, hasState bool) error {
	for former, err := range r.project.History().Formers(ctx, u.Unit, r.options.Query.Refs()) {
		switch {
		case err != nil:
		case former.Reused && hasState:
			return nil // the blocks that lead to that path are its new unit's
		case former.Reused:
			if err := r.refuseReusedPath(ctx, u, former); err != nil {
				return err
			}
		default:
			err = r.surveyFormer(ctx, u, r.unit(former.Unit))
		}
		_, conflict := errors.AsType[*site.ConflictError](err)
		switch {
		case err == nil && u.move.from == nil:
		case err == nil || conflict || ctx.Err() != nil:
			return err
		case hasState:
			r.warn(u.Path, "%s: the unit has a state, and the place that it moved from cannot be read (%s). If the move is done, remove the block", former.At, hint.Headline(err))
		default:
			return &stack.Problem{Unit: u.Path, Position: former.At, Summary: "the unit has no state, and the place that it moved from cannot be read", Detail: err.Error()}
		}
	}
	if !hasState && !r.mode.destroys {
		u.activity.Warn("it has a moved block, but no state was found for it at the old place or the new, so it counts as new")
	}
	return nil
}

func (r *Run) surveyFormer(ctx context.Context, u, former *unit) error {
	return r.atBothStates(ctx, u, former, func(m site.Move) error {
		due, uncopied, err := m.Survey(ctx)
		if due {
			u.move.from = former
			u.move.uncopied.Store(uncopied)
		}
		return err
	})
}

// refuseReusedPath keeps a new unit at the old path from taking the resources for its own.
func (r *Run) refuseReusedPath(ctx context.Context, u *unit, former history.Former) error {
	reused := r.unit(former.Unit)
	var state *snapshot
	err := r.atState(ctx, reused, func(s *site.Site) (err error) {
		_, state, err = r.observe(ctx, reused, s, true)
		return err
	})
	if err != nil || state.Resources == 0 {
		return err
	}
	return &stack.Problem{Unit: u.Path, Position: former.At, Summary: fmt.Sprintf("the block moves the state of %s here, but that is still a unit", reused.Path),
		Detail: "Apply the move before a new unit takes the old path. If nothing is to move, remove the block."}
}

func (u *unit) lockSite(ctx context.Context) func() (bool, error) {
	return func() (bool, error) {
		err := u.siteLock.acquire(ctx)
		return err == nil, err
	}
}

// atState calls work where the unit's state can be found.
func (r *Run) atState(ctx context.Context, u *unit, work func(*site.Site) error) error {
	return r.visitState(ctx, u, false, u.lockSite(ctx), func(s *site.Site) error {
		return s.AtState(ctx, func() error { return work(s) })
	})
}

func (r *Run) atBothStates(ctx context.Context, u, former *unit, work func(site.Move) error) error {
	return r.atState(ctx, former, func(from *site.Site) error {
		return r.atState(ctx, u, func(to *site.Site) error {
			return work(site.Move{From: from, To: to, FromDir: hint.Below(r.project.Dir, former.Path)})
		})
	})
}

// unlockFormer releases the lock at the place that a unit moves from, where a move that was cut short may hold it.
func (r *Run) unlockFormer(ctx context.Context, u *unit, confirm func(Lock) (bool, error)) (found *Lock, err error) {
	u.runs = true // or its own state would end the survey
	if err := r.surveyMove(ctx, u); err != nil || u.move.from == nil {
		return nil, err
	}
	err = r.visitState(ctx, u.move.from, true, u.move.from.lockSite(ctx), func(s *site.Site) error {
		return s.AtState(ctx, func() (err error) {
			found, err = unlock(ctx, s, confirm)
			return err
		})
	})
	return found, err
}
