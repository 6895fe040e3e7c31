// Package semaphore has a lock for one or several holders, whose wait ends when a run is cancelled.
// It is a channel, so that a caller can wait for it and for something else in one select.
package semaphore

import "context"

// A Semaphore admits as many holders as its capacity. A send acquires it.
type Semaphore chan struct{}

// New returns one for so many holders.
func New(holders int) Semaphore { return make(Semaphore, holders) }

// Acquire waits for a place, or for the end of ctx.
func (s Semaphore) Acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release gives a place back.
func (s Semaphore) Release() { <-s }
