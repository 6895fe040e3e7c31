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
	// Glance reads it without running the unit's hooks.
	Glance(ctx context.Context, u *stack.Unit) (*engine.State, error)
	// Peek is Open for work that only reads, while another unit is open. It does without hooks where it can.
	Peek(ctx context.Context, u *stack.Unit, work func(Site) error) error
	// Runs reports whether a unit is selected, and not excluded.
	Runs(u *stack.Unit) bool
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
	pasts      sync.Map // of what [once] has read, by unit and perhaps workspace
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
		return work(transfer{from: old, to: own, former: former, unit: u, changesWorkspace: changes,
			whole:     whole{m.rootPath(m.idOf(former)), m.rootPath(m.idOf(u)), hint.Relative(m.idOf(former), m.idOf(u))},
			notice:    func(text string) { m.Host.Notice(u, text) },
			isTaken:   func(workspace string) bool { return m.Project.History().IsWorkspaceTaken(ctx, former, workspace, u) },
			isReusers: func(l load) (bool, error) { return m.isReusers(ctx, u, former, l) }})
	})
}
