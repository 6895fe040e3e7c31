// Package memory decides whether there is room for one more unit. An engine
// that the kernel kills for lack of memory loses what it has not saved.
//
// A [Budget] samples the free memory of the machine and its cgroups, and the memory
// of the processes that the run has started. Every unit is assumed to grow as large
// as the largest so far. It reads Linux's /proc and /sys; elsewhere there is always room.
package memory

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/stackrun/stackrun/runner/internal/proc"
)

const (
	mebibyte = 1 << 20
	// A unit is taken to need firstGuess until one has ended, and never less than
	// leastNeed: the next may have a larger provider than any before it.
	firstGuess = 512 * mebibyte
	leastNeed  = 256 * mebibyte
	// reserve is kept for the programs' code, which is in the file cache and so counts as free.
	reserve = 256 * mebibyte

	sampleEvery = 250 * time.Millisecond
)

// A Budget follows what a run's units need.
type Budget struct {
	root fs.FS
	pid  int
	// processes is used only by sample, which never runs twice at once.
	processes proc.Tree

	mutex sync.Mutex
	// uses has each unit's memory at the last sample, sorted. available is what was
	// free then, and most is the most that one unit has been seen to use.
	uses             []int64
	available, most  int64
	known, unitEnded bool
}

// Watch samples the processes that this one has started, until ctx ends.
func Watch(ctx context.Context) *Budget {
	b := &Budget{root: proc.Root, pid: os.Getpid()}
	b.sample()
	if !b.known {
		return b
	}
	go func() {
		for ticks := time.Tick(sampleEvery); ; {
			select {
			case <-ticks:
				b.sample()
			case <-ctx.Done():
				return
			}
		}
	}()
	return b
}

func (b *Budget) sample() {
	available, known := available(b.root)
	if !known {
		return
	}
	b.processes = proc.ReadTree(b.root, b.processes)
	byFolder := useByFolder(b.root, b.processes.Descendants(b.pid))
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.available, b.known, b.uses = available, true, slices.Sorted(maps.Values(byFolder))
	for _, use := range b.uses {
		b.most = max(b.most, use)
	}
}

// UnitEnded says that what has been seen includes a whole unit's work.
func (b *Budget) UnitEnded() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.unitEnded = true
}

// Room says whether the running units and one more can all grow to the most that one has needed.
func (b *Budget) Room(running int) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	need := max(b.most, firstGuess)
	if b.unitEnded {
		need = max(b.most, leastNeed)
	}
	// What the running units use is part of their need. The smaller entries are idle providers.
	room := b.available - reserve
	for _, use := range b.uses[max(len(b.uses)-running, 0):] {
		room += use
	}
	return !b.known || int64(running+1)*need <= room
}
