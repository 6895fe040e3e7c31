// Package move keeps each object in one state while units are renamed, split and merged.
//
// Before the state of a unit with a moved block is first read, [Mover.Survey] loads the unit's former
// selves from git, and looks at their states and at its own. [Mover.SurveyResources] does the same for the
// units that blocks with resources join. Until an apply carries them, plans are made against the states as
// they will be, which are [Mover.Borrowed], and nothing is written. carry.go has the three writes of every move.
//
// Each move leaves marks in the states. By those, and never by git alone, trail.go, guard.go and removed.go refuse
// what would make resources a second time or destroy those that live on: a revert, an old checkout, a missing block.
//
// The package reaches states only through a [Host] and its [Site]s. It knows nothing of passes, plans or reports.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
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
	// OpenFormer opens a unit as it was at a path that u has had, or may have.
	OpenFormer(ctx context.Context, u, former *stack.Unit, work func(Site) error) error
	// ReadFormer is OpenFormer for work that only reads, and so may do without the unit's module.
	ReadFormer(ctx context.Context, u, former *stack.Unit, work func(Site) error) error
	OpenWithFormer(ctx context.Context, u, former *stack.Unit, work func(own, old Site) error) error
	// State returns a unit's state as the run knows it.
	State(ctx context.Context, u *stack.Unit) (*state.Snapshot, error)
	// Forget drops what the run knows of a unit's state.
	Forget(u *stack.Unit)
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
	// ToBeApplied says that the run applies its plans, or saves them for that.
	ToBeApplied bool

	// Removed has the units of a run of removed ones.
	Removed []*stack.Unit
	// Owners is told of each state and plan that the run reads.
	Owners owner.Ledger

	units      sync.Map // of *progress, by *stack.Unit
	contents   sync.Map // of *func() (contents, error), by past unit and workspace
	remains    sync.Map // of *remains, by deleted unit and workspace
	lookedBack sync.Once
	grouping   sync.Once
	groups     map[string]*group // by the id of each member
}

// idOf is where a unit is or really was, which a past one's own ID is not.
func (m *Mover) idOf(u *stack.Unit) string { return hint.Below(m.Project.Dir, u.Path) }

// rootPath names an id as stackrun.hcl and marks do, and shown as the user types it.
func (m *Mover) rootPath(id string) string { return hint.Relative(m.Project.Root, id) }

func (m *Mover) shown(id string) string { return hint.Relative(m.Project.Dir, id) }

// Pending is the state of the workspace in use, while it is only at the unit's former place.
type Pending struct {
	From  *stack.Unit
	State *state.Document
}

// progress is how far a run has got with one unit's move.
type progress struct {
	lock semaphore.Semaphore
	// own is nil until the unit's own place has been read.
	own      *engine.State
	surveyed bool
	// from has the former selves whose places have anything left, in any workspace. A move that was cut short leaves two.
	from    []*stack.Unit
	carried *stack.Unit
	// empty has those whose places have no state and no word of the move, while the unit has no state either.
	empty []*stack.Unit
	// vacated is the new unit at such a place, while that has no state either.
	vacated atomic.Pointer[stack.Unit]
	// unseen is the refusal of a unit without a state, whose old place only a missing commit can tell.
	unseen  error
	pending atomic.Pointer[Pending]
	// wentOn is where a former self's state has gone, if that is not here.
	wentOn atomic.Pointer[trail]
	// left has the marks of former selves that have given all their resources away, and so have no state to carry.
	left atomic.Pointer[state.Marks]
	// workspace is the one that the unit uses, once a guard has seen its state.
	workspace atomic.Pointer[string]
	// rehearsed is the state as the moves of resources will leave it.
	rehearsed atomic.Pointer[state.Document]
}

func (m *Mover) progress(u *stack.Unit) *progress {
	p, _ := m.units.LoadOrStore(u, &progress{lock: semaphore.New(1)})
	return p.(*progress)
}

func (m *Mover) workspaceOf(u *stack.Unit) string {
	if name := m.progress(u).workspace.Load(); name != nil {
		return *name
	}
	return ""
}

// Pending returns nil unless a survey has found a state that has yet to be carried to the unit.
func (m *Mover) Pending(u *stack.Unit) *Pending { return m.progress(u).pending.Load() }

// Borrowed returns the state that the unit will have once all is carried, or nil if that is the one which it has.
func (m *Mover) Borrowed(u *stack.Unit) *state.Document {
	if pending := m.Pending(u); pending != nil {
		return cmp.Or(m.progress(u).rehearsed.Load(), pending.State)
	}
	return m.progress(u).rehearsed.Load()
}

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
	if p.own == nil {
		var own *state.Document
		err := m.Host.Open(ctx, u, func(s Site) (err error) {
			workspace, _ := s.Workspace()
			own, err = pullIfListed(ctx, s, workspace)
			return err
		})
		if err != nil {
			return nil, err
		}
		p.own = own.State
	}
	if !p.surveyed && (runs || !state.Holds(p.own)) {
		err = m.surveyFormers(ctx, u, p)
		for _, former := range p.from {
			err = cmp.Or(err, m.refuseUnclearEntry(ctx, u, former))
		}
		p.surveyed = err == nil
	}
	return cmp.Or(p.from...), err
}

// surveyFormers goes back through the unit's former selves.
func (m *Mover) surveyFormers(ctx context.Context, u *stack.Unit, p *progress) error {
	hasState, traced := state.Holds(p.own), state.MovedTo(p.own) != ""
	p.from, p.empty, p.unseen = nil, nil, nil
	for former, err := range m.Project.History().Formers(ctx, u, m.Refs) {
		found := hasState || len(p.from) > 0
		var movedTo string
		switch {
		case err != nil:
		case former.Reused && (found || len(p.own.Notes) > 0):
			return nil // the blocks that lead to that path are its new unit's
		case former.Reused:
			if err := m.refuseReusedPath(ctx, u, former.Unit, former.At); err != nil {
				return err
			}
		default:
			movedTo, err = m.surveyFormer(ctx, u, former.Unit, p)
		}
		_, conflict := errors.AsType[*conflictError](err)
		switch {
		case conflict || ctx.Err() != nil:
			return cmp.Or(ctx.Err(), err)
		case err != nil && found:
			m.Host.Warn(u, fmt.Sprintf("%s: the unit has a state, and the place that it moved from cannot be read (%s). If the move is done, remove the block", former.At, hint.Headline(err)))
		case err != nil:
			return &stack.Problem{Unit: u.Path, Position: former.At, Summary: "the unit has no state, and the place that it moved from cannot be read", Detail: err.Error()}
		case movedTo != "" && !found && len(p.from) == 0 && !traced:
			traced = true
			t, err := m.follow(ctx, u, former.Unit, movedTo)
			if err != nil {
				return err
			}
			p.wentOn.Store(&t)
		case movedTo != "" && hasState:
			// A chain is carried in one step, past this path. The state here may be that of a later unit.
			if t, err := m.follow(ctx, u, former.Unit, movedTo); t.unknown {
				return err
			}
		}
	}
	switch {
	case hasState || p.pending.Load() != nil || m.Destroying:
		p.empty, p.unseen = nil, nil
		p.vacated.Store(nil)
	case len(p.from) == 0 && !traced && p.unseen == nil:
		m.Host.Warn(u, "it has a moved block, but no state was found for it at the old place or the new, so it counts as new")
	}
	return nil
}

// surveyFormer notes what one former self has left, and returns its mark if its state has gone.
func (m *Mover) surveyFormer(ctx context.Context, u, former *stack.Unit, p *progress) (movedTo string, err error) {
	err = m.between(ctx, u, former, func(t transfer) error {
		anyLeft, uncopied, err := t.survey(ctx)
		if err != nil {
			return err
		}
		if anyLeft && m.Project.History().IsTaken(ctx, former, u) {
			return fmt.Errorf("the state of %s is that of a unit which remains, so it cannot move here. Remove the moved block", former.Path)
		}
		if anyLeft {
			p.from = append(p.from, former)
		}
		switch earlier := p.pending.Load(); {
		case uncopied != nil && earlier == nil:
			p.pending.Store(&Pending{former, uncopied})
		case uncopied != nil && uncopied.Resources > 0 && uncopied.Content != earlier.State.Content:
			return &conflictError{unit: u.Path, from: former.Path, workspace: t.current().to, old: uncopied.Resources, present: earlier.State.Resources}
		case uncopied == nil:
			old, err := pullIfListed(ctx, t.from, t.current().from)
			if err != nil {
				return err
			}
			movedTo = state.MovedTo(old.State)
			marks, err := state.MarksOf(old.State)
			if len(marks) > 0 && !anyLeft && !m.Project.History().WasReused(ctx, m.idOf(former)) {
				p.left.CompareAndSwap(nil, &marks)
			}
			if err != nil || movedTo != "" || state.Holds(p.own) {
				return err
			}
			return m.noteEmpty(ctx, t, p)
		}
		return nil
	})
	return movedTo, err
}

// Carry brings the states of all workspaces to the unit, and returns the former self that had any; or nil.
func (m *Mover) Carry(ctx context.Context, u *stack.Unit) (from *stack.Unit, err error) {
	if _, err = m.Survey(ctx, u, true); err != nil {
		return nil, err
	}
	p := m.progress(u)
	if err := p.lock.Acquire(ctx); err != nil {
		return nil, err
	}
	defer p.lock.Release()
	if p.unseen != nil {
		return nil, p.unseen
	}
	for ; len(p.empty) > 0; p.empty = p.empty[1:] {
		if m.Project.History().IsTaken(ctx, p.empty[0], nil) {
			continue
		}
		err := m.between(ctx, u, p.empty[0], func(t transfer) error { return t.markEmpty(ctx) })
		if err != nil {
			return nil, unmarked(p.empty[0], err)
		}
	}
	if err := m.markVacated(ctx, u, p); err != nil {
		return nil, err
	}
	for ; len(p.from) > 0; p.from = p.from[1:] {
		err := m.between(ctx, u, p.from[0], func(t transfer) error {
			carried, err := t.carry(ctx)
			if carried {
				p.carried = cmp.Or(p.carried, p.from[0])
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	p.pending.Store(nil)
	return p.carried, nil
}

func (m *Mover) between(ctx context.Context, u, former *stack.Unit, work func(transfer) error) error {
	return m.Host.OpenWithFormer(ctx, u, former, func(own, old Site) error {
		changes, err := changesWorkspace(ctx, old, own)
		if err != nil {
			return err
		}
		return work(transfer{from: old, to: own, former: former, unit: u, mark: hint.Relative(m.idOf(former), m.idOf(u)), changesWorkspace: changes,
			rootPath: m.rootPath(m.idOf(u)), notice: func(text string) { m.Host.Notice(u, text) },
			isTaken:   func(workspace string) bool { return m.Project.History().IsWorkspaceTaken(ctx, former, workspace, u) },
			isReusers: func(l load) (bool, error) { return m.isReusers(ctx, u, former, l) }})
	})
}
