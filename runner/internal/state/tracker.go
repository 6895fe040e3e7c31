// Package state holds what a run knows of the units' states, and the locks under which it learns that.
//
// An [Identity] names a state, and keys the record of its last apply. A [Cache] spares the engine
// from pulling one twice. A [Tracker] is one unit's: it has the last [Snapshot] of the unit's state,
// lets one goroutine read it while the others wait for the result, and guards the unit's site.
// A state is present, known to be absent, or an error; one that cannot be read is never empty.
//
// Locks are taken in one order, along the edges. First come a unit's own: probe, read, move, site,
// and the file lock against other runs. Then come those of the units that it reads, which are its
// former selves and its producers. The edges have no cycle, and a former self is not given the
// outputs of a unit that waits for its successor, so no two goroutines or runs wait for each other.
package state

import (
	"context"
	"errors"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/runner/internal/supply"
)

// ErrNotLocated says that the settings which choose a state need outputs that do not exist yet.
var ErrNotLocated = errors.New("its state cannot be located")

// A Snapshot is a unit's state, with what else tells how far the unit is applied. It is never changed.
type Snapshot struct {
	*engine.State
	Identity Identity
	Record   journal.Record
	// Declared names the module's outputs, unless ModuleUnread.
	Declared     []string
	ModuleUnread bool
	// Unsaved says that an errored.tfstate may know of more.
	Unsaved bool
	// IgnoresErrors says that the unit has an errors.ignore block.
	IgnoresErrors bool
}

// A Tracker is what a run knows of one unit's state. It is safe for concurrent use.
type Tracker struct {
	// Site is held while the unit's site is open.
	Site semaphore.Semaphore

	probing, reading semaphore.Semaphore
	probe            *supply.Probe // under probing

	mu sync.Mutex
	// last is the state, or failure why it cannot be read; neither is set while it is not read.
	last    *Snapshot
	failure error
	// published is closed, and replaced, when last changes.
	published  chan struct{}
	generation int
}

// NewTracker returns one that knows nothing yet.
func NewTracker() *Tracker {
	return &Tracker{Site: semaphore.New(1), probing: semaphore.New(1), reading: semaphore.New(1), published: make(chan struct{})}
}

// Known returns the state if it has been read, and otherwise nil.
func (t *Tracker) Known() *Snapshot {
	known, _, _ := t.current()
	return known
}

func (t *Tracker) current() (known *Snapshot, changed <-chan struct{}, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last, t.published, t.failure
}

// Publish makes s what the run knows of the state.
func (t *Tracker) Publish(s *Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last, t.failure = s, nil
	close(t.published)
	t.published = make(chan struct{})
}

// Forget drops what is known, because the state is about to change or may have.
func (t *Tracker) Forget() { t.Publish(nil) }

// NoteOtherRun says that another run has had the unit, and may have changed its state.
func (t *Tracker) NoteOtherRun() {
	t.Forget()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.generation++
}

// Generation grows with each [Tracker.NoteOtherRun]. A plan holds only in the generation that made it.
func (t *Tracker) Generation() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.generation
}

// Read returns the state, and calls load only if nobody has read it yet. A failure is kept too, since
// the next to ask would fail alike or wait as long; but not if ctx has ended, which says nothing of the state.
func (t *Tracker) Read(ctx context.Context, load func() (*Snapshot, error)) (*Snapshot, error) {
	if known, _, err := t.current(); known != nil || err != nil {
		return known, err
	}
	if err := t.reading.Acquire(ctx); err != nil {
		return nil, err
	}
	defer t.reading.Release()
	if known, _, err := t.current(); known != nil || err != nil {
		return known, err
	}
	loaded, err := load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && ctx.Err() == nil && t.last == nil {
		t.failure = err
	}
	return loaded, err
}

// Awaited reports whether someone is waiting to read the state.
func (t *Tracker) Awaited() bool { return len(t.reading) > 0 }

// AwaitStateOrSite returns the state as soon as whoever has the site open publishes it, so that a
// reader need not wait for the end of a plan. If it returns neither a state nor an error, it has acquired Site.
func (t *Tracker) AwaitStateOrSite(ctx context.Context) (*Snapshot, error) {
	for {
		known, changed, err := t.current()
		if known != nil || err != nil {
			return known, err
		}
		select {
		case t.Site <- struct{}{}:
			return nil, nil
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Probe returns what an unseen plan tells of the unit, and calls plan for that at most once in a pass.
func (t *Tracker) Probe(ctx context.Context, plan func() *supply.Probe) (*supply.Probe, error) {
	if err := t.probing.Acquire(ctx); err != nil {
		return nil, err
	}
	defer t.probing.Release()
	if t.probe == nil {
		found := plan()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		t.probe = found
	}
	return t.probe, nil
}

// BeginPass drops the last pass's probe and failure. Nothing else may use the tracker meanwhile.
func (t *Tracker) BeginPass() { t.probe, t.failure = nil, nil }
