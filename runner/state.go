package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/states"
	"github.com/stackrun/stackrun/runner/internal/supply"
)

// A snapshot is a unit's state, or why it cannot be read, with what else tells
// how far the unit is applied. It is never changed.
type snapshot struct {
	*engine.State
	identity states.Identity
	record   journal.Record
	// declared names the module's outputs, unless moduleUnread.
	declared     []string
	moduleUnread bool
	// unsaved says that an errored.tfstate may know of more.
	unsaved bool
	// ignoresErrors says that the unit has an errors.ignore block.
	ignoresErrors bool
	err           error
}

// publish makes s what the run knows of the unit's state, or with nil forgets that.
func (u *unit) publish(s *snapshot) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.snapshot = s
	close(u.published)
	u.published = make(chan struct{})
}

func (u *unit) lastSnapshot() (s *snapshot, next <-chan struct{}) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.snapshot, u.published
}

// knownState returns the unit's state if it has been read, and otherwise nil.
func (u *unit) knownState() *snapshot {
	if known, _ := u.lastSnapshot(); known != nil && known.err == nil {
		return known
	}
	return nil
}

// observe settles the identity of an open unit's state, and publishes the state.
// Without pull it returns no snapshot where that would take an engine.
func (r *Run) observe(ctx context.Context, u *unit, s *site.Site, pull bool) (states.Identity, *snapshot, error) {
	id, err := s.Identity(ctx)
	if err != nil {
		return id, nil, err
	}
	state, err := s.PeekState(id)
	if state == nil && err == nil && pull {
		state, err = s.State(ctx, id)
	}
	if state == nil {
		u.publish(nil)
		return id, nil, err
	}
	record, err := id.Record()
	if err != nil {
		return id, nil, err
	}
	seen := &snapshot{State: site.Unmarked(state), identity: id, record: record, declared: s.Module.Outputs(), moduleUnread: s.WithoutModule, unsaved: s.HasUnsavedState(),
		ignoresErrors: len(s.Config.Ignores) > 0}
	r.learnOutputSecrets(state.Outputs, record.SecretOutputs)
	u.publish(seen)
	return id, seen, nil
}

// state returns the unit's state, which is read once unless something changes
// it. Never call it with a site open.
func (r *Run) state(ctx context.Context, u *unit) (*snapshot, error) {
	if known, _ := u.lastSnapshot(); known != nil {
		return known, known.err
	}
	if err := u.stateReader.acquire(ctx); err != nil {
		return nil, err
	}
	defer u.stateReader.release()
	if known, _ := u.lastSnapshot(); known != nil {
		return known, known.err
	}
	var seen *snapshot
	err := r.attend(ctx, u.activity, func(ctx context.Context) (err error) {
		seen, err = r.readState(ctx, u, "")
		return err
	})
	// The next to ask would fail in the same way, or wait as long. One who was only cancelled tells nothing.
	if err != nil && (ctx.Err() == nil || errors.Is(err, errTimeout)) {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.snapshot == nil {
			u.snapshot = &snapshot{err: err}
		}
	}
	return seen, err
}

func (r *Run) stateForSupply(ctx context.Context, u *unit) (*supply.State, error) {
	s, err := r.state(ctx, u)
	if err != nil {
		return nil, err
	}
	return &supply.State{Outputs: marked(s.Outputs, s.record.SecretOutputs), Declared: s.declared, ModuleUnread: s.moduleUnread,
		Exists: s.Exists(), Empty: s.Empty(), Tainted: s.Unfinished, Unfinished: s.record.Unfinished, IgnoresErrors: s.ignoresErrors}, nil
}

// identity returns that of the unit's state.
func (r *Run) identity(ctx context.Context, u *unit) (states.Identity, error) {
	s, err := r.state(ctx, u)
	if err != nil {
		return states.Identity{}, err
	}
	return s.identity, nil
}

// readState opens a site for nothing but the state. If the unit has hooks that
// run before ownCommand, it reads within those.
func (r *Run) readState(ctx context.Context, u *unit, ownCommand string) (seen *snapshot, err error) {
	if err := r.surveyMove(ctx, u); err != nil {
		return nil, err
	}
	read := func(s *site.Site) error {
		observe := func() (err error) {
			_, seen, err = r.observe(ctx, u, s, true)
			return err
		}
		if !s.HasBeforeHooks(ownCommand) {
			return s.AtState(ctx, observe)
		}
		return s.WithinHooks(ctx, ownCommand, func() error {
			if err := observe(); err != nil || ownCommand != "plan" {
				return err
			}
			return site.ErrNoResult
		})
	}
	// Whoever has the site open publishes the state, and a reader need not wait for more.
	lockOrSnapshot := func() (locked bool, err error) {
		for {
			known, next := u.lastSnapshot()
			if known != nil && ownCommand == "" {
				seen = known
				return false, known.err
			}
			select {
			case u.siteLock <- struct{}{}:
				return true, nil
			case <-next:
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
	}
	err = r.visitState(ctx, u, false, lockOrSnapshot, read)
	return seen, err
}

var errNeedsInputs = errors.New("the inputs are needed")

// visitState calls work with a site that is opened for the state, once lock has
// taken the siteLock. Unless asked for, the inputs are evaluated only if init may need them.
func (r *Run) visitState(ctx context.Context, u *unit, withInputs bool, lock func() (bool, error), work func(*site.Site) error) error {
	how := r.inspecting("output")
	for _, how.skipInputs = range []bool{!withInputs, false} {
		e, err := r.locate(ctx, u, how)
		if err != nil {
			return err
		}
		if locked, err := lock(); !locked {
			return err
		}
		err = r.visitLocked(ctx, u, e, site.ForState, func(s *site.Site) error {
			if how.skipInputs && s.MayNeedVariablesEarly() {
				return errNeedsInputs
			}
			choosing := s.Module.BackendVariables()
			if len(choosing) > 0 && e.lacks("inputs", "extra_arguments") || slices.ContainsFunc(s.UnknownVariables(), func(name string) bool { return slices.Contains(choosing, name) }) {
				return notLocated(u, choosing)
			}
			return work(s)
		})
		u.siteLock.release()
		if !errors.Is(err, errNeedsInputs) {
			return err
		}
	}
	return nil
}
