package move

// This file reads the states that the guards compare a plan with.

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// contents is a state with its objects' values.
type contents struct {
	*engine.State
	held []engine.Fate
}

// read opens a unit for its contents. Unless it configures a workspace, the likely one counts if that has any:
// a past unit runs no hook, and knows of none that was selected by hand.
func (m *Mover) read(ctx context.Context, likely string, open func(work func(Site) error) error) (c contents, err error) {
	err = open(func(s Site) error {
		workspace, configured := s.Workspace()
		d, err := pullIfListed(ctx, s, workspace)
		if err == nil && !configured && likely != "" && likely != workspace {
			var other *state.Document
			if other, err = pullIfListed(ctx, s, likely); err == nil && state.Holds(other.State) {
				d = other
			}
		}
		if err != nil {
			return err
		}
		instances, err := d.Instances()
		for _, i := range instances {
			if !i.Address.IsData() {
				c.held = append(c.held, i.Fate())
			}
		}
		c.State = d.State
		return err
	})
	return c, err
}

// readPast reads a past unit's state once, for the present unit that first asks.
func (m *Mover) readPast(ctx context.Context, u, past *stack.Unit) (contents, error) {
	workspace := m.workspaceOf(u)
	return once(ctx, &m.pasts, [2]any{past, workspace}, func() (contents, error) {
		return m.read(ctx, workspace, func(work func(Site) error) error { return m.Host.ReadFormer(ctx, u, past, work) })
	})
}

// readIfAny is [Mover.readPast] for a place at which no state need ever have been. One whose bucket does not exist has none.
func (m *Mover) readIfAny(ctx context.Context, u, past *stack.Unit) (contents, error) {
	c, err := m.readPast(ctx, u, past)
	if failure, ok := errors.AsType[*engine.Error](err); ok && failure.MissingBucket() {
		return contents{State: &engine.State{}}, nil
	}
	return c, err
}

// manyStates is how many take long enough to be worth a notice.
const manyStates = 20

// readEach reads the states of several units side by side.
func readEach[Unit, T any](units []Unit, read func(Unit) T) []T {
	all := make([]T, len(units))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, u := range units {
		readers.Go(func() error { all[i] = read(u); return nil })
	}
	_ = readers.Wait() // none fails
	return all
}

// once keeps the result of read, unless a later unit may fare better.
func once[T any](ctx context.Context, kept *sync.Map, key any, read func() (T, error)) (T, error) {
	first := sync.OnceValues(read)
	stored, _ := kept.LoadOrStore(key, &first) // functions cannot be compared
	result, err := (*stored.(*func() (T, error)))()
	if err != nil && ctx.Err() != nil || errors.Is(err, state.ErrNotLocated) {
		kept.CompareAndDelete(key, stored)
	}
	return result, err
}
