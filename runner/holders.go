package runner

// Before an apply destroys an object, the ledger is told of the states of the units whose turns have yet to come,
// so that it does not depend on the order whether a holder is seen. None of their programs runs for that: one may
// need what the units before it are yet to make, or switch a context under the unit that asks. Nor is a hook or a
// backend waited out, as it may wait for that unit in turn.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

const (
	// earlyPatience is how long an early read may take, and hookPatience how long of that it waits for a unit whose turn has begun.
	earlyPatience = 30 * time.Second
	hookPatience  = 5 * time.Second
)

// checkHolders refuses the unit's last plan if it destroys what another unit keeps.
func (t *turn) checkHolders(ctx context.Context) error {
	r, u := t.run, t.unit
	if t.pass.applies && !r.mode.destroys {
		r.readHolders(ctx, u)
	}
	leaves := func(path string) bool { return r.mode.destroys && r.byPath[path] != nil && r.byPath[path].runs }
	return r.moves.Owners.Check(u.Path, !t.pass.applies, leaves)
}

// unreadHolders lists the units that may hold what one destroys, with those that have just made its like.
func (r *Run) unreadHolders(ctx context.Context, destroyer *unit) []*unit {
	owners := &r.moves.Owners
	types := owners.Deleted(destroyer.Path)
	return slices.DeleteFunc(slices.Clone(r.selected), func(u *unit) bool {
		switch {
		case len(types) == 0 || u == destroyer || !u.runs:
			return true
		case owners.Knows(u.Path):
			return !owners.MayHaveTaken(u.Path, destroyer.Path)
		}
		return u.hasSideEffects && !slices.ContainsFunc(types, history.CodeOf(ctx, u.Unit).ResourceTypes().MayInclude)
	})
}

func (r *Run) readHolders(ctx context.Context, destroyer *unit) {
	owners, units := &r.moves.Owners, r.unreadHolders(ctx, destroyer)
	inParallel(r, units, func(u *unit) {
		if !u.hasSideEffects || owners.MayHaveTaken(u.Path, destroyer.Path) {
			_, _ = r.state(ctx, u) // its turn reports a fault
			return
		}
		note := func(ctx context.Context, s *site.Site) error {
			id, seen, err := s.StateSoFar(ctx)
			if err == nil {
				owners.HoldsSoFar(u.Path, id, seen)
			}
			return err
		}
		if !u.unseenEarly.Load() && r.readEarly(ctx, u, note) != nil && ctx.Err() == nil {
			u.unseenEarly.Store(true)
		}
	})
	var unseen []string
	for _, u := range units {
		if u.unseenEarly.Load() && !owners.Knows(u.Path) {
			unseen = append(unseen, u.Path)
		}
	}
	if len(unseen) > 0 {
		destroyer.activity.Warn(fmt.Sprintf("what it destroys is not looked for in the states of %s, which cannot be read before their turns", hint.Some(unseen, 3)))
	}
}

// beforeHooks limits the read of a state whose unit's hooks have yet to run. One of them may open the way to the backend, which is silent until then.
func beforeHooks(ctx context.Context, read func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, earlyPatience)
	defer cancel()
	err := read(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("without its hooks, its state was not read within %s", earlyPatience)
	}
	return err
}

// readEarly opens a unit without its hooks, for a limited time. It passes over one whose state is published meanwhile.
func (r *Run) readEarly(ctx context.Context, u *unit, read func(context.Context, *site.Site) error) error {
	return beforeHooks(ctx, func(ctx context.Context) error {
		return r.visitEarly(ctx, u, func(s *site.Site) error { return read(ctx, s) })
	})
}

// visitEarly goes by the unit's backend alone where that is enough, and otherwise by its module.
func (r *Run) visitEarly(ctx context.Context, u *unit, work func(*site.Site) error) error {
	visit := stateVisit{run: r, unit: u, early: true}
	e, err := visit.locate(ctx)
	if err != nil {
		return err
	}
	err = r.visitUnlocked(ctx, u, e, work)
	// The init of its module would run those hooks, or lock providers for files that are not yet as they will be.
	if err == nil || len(e.config.Unknown) > 0 || slices.ContainsFunc(e.config.Hooks, stack.Hook.SetsUp) {
		return err
	}
	visit.lock = func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, hookPatience)
		defer cancel()
		seen, err := u.state.AwaitStateOrSite(ctx) // the ledger has been told of one that is published
		return seen == nil && err == nil, err
	}
	return visit.open(ctx, work)
}

func (r *Run) visitUnlocked(ctx context.Context, u *unit, e *evaluation, work func(*site.Site) error) error {
	spec, config := r.specOf(ctx, u, e, site.ForState), *e.config
	config.Hooks = nil
	spec.Config, spec.BackendOnly, spec.Unlocked, spec.Watcher = &config, true, true, unwatched{}
	s, err := r.services.Open(ctx, spec)
	if err != nil {
		return err
	}
	return errors.Join(work(s), s.Close())
}

// unwatched keeps a visit out of the unit's own activity, which may be under way.
type unwatched struct{}

func (unwatched) Enter(site.Phase) {}
func (unwatched) Line(engine.Line) {}
func (unwatched) Notice(string)    {}
func (unwatched) Warn(string)      {}
func (unwatched) LogPath() string  { return "" }
