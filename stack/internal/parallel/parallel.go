// Package parallel spreads work that only needs a processor over all of them.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Map maps items on all processors, and keeps their order.
func Map[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var next atomic.Int64
	var workers sync.WaitGroup
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			results[i] = do(items[i])
		}
	}
	for range min(len(items), runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return results
}
