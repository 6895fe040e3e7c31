// Package move takes a unit's state along when the unit gets another path.
//
// Before the state of a unit with a moved block is first read, [Mover.Survey] loads the unit's former
// selves from git, and looks at their states and at its own. Until an apply has called [Mover.Carry],
// the old state is [Pending]: plans and consumers read it in place of the unit's own, and nothing is written.
// carry.go has the three writes that move it. Where there is no block, guard.go refuses what would make
// resources a second time, or destroy those that a remaining unit has taken over.
//
// The package reaches states only through a [Host] and its [Site]s. It knows nothing of passes, plans or reports.
package move

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// A Site is an open unit, within the hooks that may choose its state.
type Site interface {
	// Workspace returns the one in use, and whether a setting or a hook gives it, as against `workspace select` by hand.
	Workspace() (name string, configured bool)
	// Workspaces lists all that the backend has.
	Workspaces(ctx context.Context) ([]string, error)
	Identity(ctx context.Context, workspace string) (state.Identity, error)
	Pull(ctx context.Context, workspace string) (*state.Document, error)
	// Push writes a state under the backend's lock, and fails if that would overwrite a later or another one.
	Push(ctx context.Context, workspace string, text []byte) error
}

// A Host opens units for a [Mover], and tells the user what it does.
type Host interface {
	Open(ctx context.Context, u *stack.Unit, work func(Site) error) error
	OpenWithFormer(ctx context.Context, u, former *stack.Unit, work func(own, old Site) error) error
	// State returns a unit's state as the run knows it, and FormerState that at a path which the unit had.
	State(ctx context.Context, u *stack.Unit) (*state.Snapshot, error)
	FormerState(ctx context.Context, u, former *stack.Unit) (*state.Snapshot, error)
	Notice(u *stack.Unit, text string)
	Warn(u *stack.Unit, text string)
}

// A Mover handles the moves of one run. It is safe for concurrent use.
type Mover struct {
	Host    Host
	Project *stack.Project
	// Refs are those that the run compares with, where a former self may be found.
	Refs []string
	// Destroying says that the run makes nothing, so a unit without a state is no surprise.
	Destroying bool

	units sync.Map // of *progress, by *stack.Unit
}

// Pending is the state of the workspace in use, while it is only at the unit's former place.
type Pending struct {
	From  *stack.Unit
	State *state.Document
}

// progress is how far a run has got with one unit's move.
type progress struct {
	lock semaphore.Semaphore
	// hasState is nil until the unit's own place has been read.
	hasState *bool
	surveyed bool
	// from is the former self whose place has anything left, in any workspace.
	from    *stack.Unit
	pending atomic.Pointer[Pending]
}

func (m *Mover) progress(u *stack.Unit) *progress {
	p, _ := m.units.LoadOrStore(u, &progress{lock: semaphore.New(1)})
	return p.(*progress)
}

// Pending returns nil unless a survey has found a state that has yet to be carried to the unit.
func (m *Mover) Pending(u *stack.Unit) *Pending { return m.progress(u).pending.Load() }

// Survey finds out, once, whether the unit's state is still at a former place, and returns the former self that has
// it; or nil. A unit that has a state of its own can be read as it is, so it is surveyed only if it is about to run.
func (m *Mover) Survey(ctx context.Context, u *stack.Unit, runs bool) (from *stack.Unit, err error) {
	if !u.Moved() {
		return nil, nil
	}
	p := m.progress(u)
	if err := p.lock.Acquire(ctx); err != nil {
		return nil, err
	}
	defer p.lock.Release()
	if p.hasState == nil {
		var own *state.Document
		err := m.Host.Open(ctx, u, func(s Site) (err error) {
			workspace, _ := s.Workspace()
			own, err = pullIfListed(ctx, s, workspace)
			return err
		})
		if err != nil {
			return nil, err
		}
		p.hasState = new(state.Holds(own.State))
	}
	if !p.surveyed && (runs || !*p.hasState) {
		err = m.surveyFormers(ctx, u, p)
		p.surveyed = err == nil
	}
	return p.from, err
}

// surveyFormers goes back through the unit's former selves, until one has a state left.
func (m *Mover) surveyFormers(ctx context.Context, u *stack.Unit, p *progress) error {
	hasState := *p.hasState
	for former, err := range m.Project.History().Formers(ctx, u, m.Refs) {
		switch {
		case err != nil:
		case former.Reused && hasState:
			return nil // the blocks that lead to that path are its new unit's
		case former.Reused:
			if err := m.refuseReusedPath(ctx, u, former.Unit, former.At); err != nil {
				return err
			}
		default:
			err = m.between(ctx, u, former.Unit, func(t transfer) error {
				anyLeft, uncopied, err := t.survey(ctx)
				if anyLeft {
					p.from = former.Unit
				}
				if uncopied != nil {
					p.pending.Store(&Pending{former.Unit, uncopied})
				}
				return err
			})
		}
		_, conflict := errors.AsType[*conflictError](err)
		switch {
		case err == nil && p.from == nil:
		case err == nil || conflict || ctx.Err() != nil:
			return err
		case hasState:
			m.Host.Warn(u, fmt.Sprintf("%s: the unit has a state, and the place that it moved from cannot be read (%s). If the move is done, remove the block", former.At, hint.Headline(err)))
		default:
			return &stack.Problem{Unit: u.Path, Position: former.At, Summary: "the unit has no state, and the place that it moved from cannot be read", Detail: err.Error()}
		}
	}
	if !hasState && !m.Destroying {
		m.Host.Warn(u, "it has a moved block, but no state was found for it at the old place or the new, so it counts as new")
	}
	return nil
}

// Carry brings the states of all workspaces to the unit, and returns the former self that had any; or nil.
func (m *Mover) Carry(ctx context.Context, u *stack.Unit) (from *stack.Unit, err error) {
	if from, err = m.Survey(ctx, u, true); from == nil || err != nil {
		return nil, err
	}
	p := m.progress(u)
	if err := p.lock.Acquire(ctx); err != nil {
		return nil, err
	}
	defer p.lock.Release()
	carried := false
	err = m.between(ctx, u, from, func(t transfer) (err error) {
		if carried, err = t.carry(ctx); err == nil {
			p.from = nil
			p.pending.Store(nil)
		}
		return err
	})
	if !carried {
		from = nil
	}
	return from, err
}

func (m *Mover) between(ctx context.Context, u, former *stack.Unit, work func(transfer) error) error {
	return m.Host.OpenWithFormer(ctx, u, former, func(own, old Site) error {
		return work(transfer{from: old, to: own, former: former, unit: u,
			mark: hint.Relative(hint.Below(m.Project.Dir, former.Path), u.Dir), notice: func(text string) { m.Host.Notice(u, text) }})
	})
}
