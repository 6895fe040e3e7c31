package providers

// A large provider takes a third of a second to start, and in a chain of units each
// start would be on the critical path twice: for the plan and for the apply. So a
// host (the process that runs the proxy and the providers of one engine command) may be
// started early, as a spare for one coming command. Spares count against -j, and give way to commands.

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
	"github.com/stackrun/stackrun/runner/internal/terminal"
)

// spareLife is how long a spare waits. Its unit may fail or be skipped, and it would then keep other spares from starting.
const spareLife = 30 * time.Second

// hosts starts the proxy's hosts, and keeps the number of those with providers within the run's jobs.
type hosts struct {
	jobs   int
	asking terminal.Access
	// earlyStarts limits the spares that start at once, to leave a core to the units that are at work.
	earlyStarts chan struct{}
	background  sync.WaitGroup

	mutex sync.Mutex
	// busy counts the hosts that serve a command.
	busy int
	// spares has those that will be needed soonest first.
	spares []*spare
}

// A spare is a host whose providers have not been configured.
type spare struct {
	key string
	// host is nil while the spare waits for its turn to start.
	host *proxy.Client
	// started is closed when the providers have started, or never will.
	started chan struct{}
}

func newHosts(jobs int, asking terminal.Access) *hosts {
	return &hosts{jobs: jobs, asking: asking, earlyStarts: make(chan struct{}, max(runtime.GOMAXPROCS(0)-1, 1))}
}

// spareKey says which command a spare may serve: one with the same packages, folder and
// environment. It has the folder's inode, since a process stays in a folder that was replaced.
func spareKey(launches []proxy.Launch) string {
	var inode uint64
	if info, err := os.Stat(launches[0].Dir); err == nil {
		inode = info.Sys().(*syscall.Stat_t).Ino
	}
	return fmt.Sprintf("%d %q", inode, launches)
}

// acquire returns the host for a command that calls these providers: a spare, or else a new one.
// release returns when the host has ended.
func (h *hosts) acquire(launches []proxy.Launch) (host *proxy.Client, release func(), err error) {
	key := spareKey(launches)
	h.mutex.Lock()
	if i := h.index(key); i >= 0 {
		host = h.spares[i].host
		h.spares = slices.Delete(h.spares, i, i+1)
	}
	h.busy++
	surplus := h.trim()
	h.mutex.Unlock()
	closeSpares(surplus)

	freeJob := func() {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.busy--
	}
	if host == nil {
		if host, err = proxy.Start(launches[0].Dir, h.asking); err != nil {
			freeJob()
			return nil, nil, err
		}
	}
	return host, func() { host.Close(); freeJob() }, nil
}

// prepare makes a spare if a job is free. An urgent one starts at once, and may take
// another spare's job. The channel is closed when there is nothing more to wait for.
func (h *hosts) prepare(launches []proxy.Launch, urgent bool) (started <-chan struct{}) {
	s := &spare{key: spareKey(launches), started: make(chan struct{})}
	h.mutex.Lock()
	switch i := h.index(s.key); {
	case i >= 0:
		defer h.mutex.Unlock()
		return h.spares[i].started
	case urgent:
		h.spares = slices.Insert(h.spares, 0, s)
	default:
		h.spares = append(h.spares, s)
	}
	surplus := h.trim()
	h.mutex.Unlock()
	closeSpares(surplus)

	h.background.Go(func() {
		defer close(s.started)
		if !urgent {
			h.earlyStarts <- struct{}{}
			defer func() { <-h.earlyStarts }()
		}
		if host := h.startHost(s, launches[0].Dir); host != nil {
			time.AfterFunc(spareLife, func() { h.discard(func(other *spare) bool { return other == s }) })
			host.Prestart(launches)
		}
	})
	return s.started
}

// startHost returns nil for a spare that was taken or discarded while it waited.
func (h *hosts) startHost(s *spare, dir string) *proxy.Client {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if slices.Contains(h.spares, s) {
		s.host, _ = proxy.Start(dir, h.asking) // the command tries again, and reports a fault
	}
	return s.host
}

// index finds the spare with that key, or returns -1. The mutex is held.
func (h *hosts) index(key string) int {
	return slices.IndexFunc(h.spares, func(s *spare) bool { return s.key == key })
}

// trim removes the spares for which there is no job. The mutex is held.
func (h *hosts) trim() (surplus []*spare) {
	kept := min(max(h.jobs-h.busy, 0), len(h.spares))
	h.spares, surplus = slices.Clip(h.spares[:kept]), slices.Clone(h.spares[kept:])
	return surplus
}

func (h *hosts) discard(unwanted func(*spare) bool) {
	h.mutex.Lock()
	discarded := slices.DeleteFunc(slices.Clone(h.spares), func(s *spare) bool { return !unwanted(s) })
	h.spares = slices.DeleteFunc(h.spares, unwanted)
	h.mutex.Unlock()
	closeSpares(discarded)
}

func closeSpares(spares []*spare) {
	for _, s := range spares {
		if s.host != nil {
			s.host.Close()
		}
	}
}

// close ends the spares.
func (h *hosts) close() {
	h.discard(func(*spare) bool { return true })
	h.background.Wait()
}

// describe asks a provider for its schema. It uses a host of its own, since the provider keeps the memory that this takes.
func (h *hosts) describe(ctx context.Context, launch proxy.Launch) (proxy.Description, error) {
	host, err := proxy.Start(launch.Dir, h.asking)
	if err != nil {
		return proxy.Description{}, err
	}
	defer host.Close()
	return host.Describe(ctx, launch)
}
