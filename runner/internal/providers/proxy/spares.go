package proxy

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	mostSpares = 8
	// spareLife is how long a process waits for a command that may never come.
	spareLife = 30 * time.Second
)

// spares are processes that were never configured. Each serves only a command
// with the package, the folder and the environment that it was started with.
type spares struct {
	launcher *launcher
	mutex    sync.Mutex
	waiting  map[string]*process
	closed   bool
}

func newSpares(l *launcher) *spares { return &spares{launcher: l, waiting: map[string]*process{}} }

// key has the folder's inode, since a process stays in a folder that was replaced.
func (l Launch) key() string {
	var inode uint64
	if info, err := os.Stat(l.Dir); err == nil {
		inode = info.Sys().(*syscall.Stat_t).Ino
	}
	return fmt.Sprintf("%d %q", inode, l)
}

// take returns a spare, or else a new process.
func (s *spares) take(launch Launch) *process {
	key := launch.key()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p := s.waiting[key]
	delete(s.waiting, key)
	if p == nil || !p.usable() {
		p = s.launcher.start(launch)
	}
	p.hurry()
	return p
}

// prepare starts a spare, if there is room for one.
func (s *spares) prepare(launch Launch, soon bool) {
	s.add(launch.key(), func() *process {
		p := s.launcher.start(launch)
		if soon {
			p.hurry()
		}
		return p
	})
}

// keep makes a spare of p, or ends it.
func (s *spares) keep(p *process) {
	if !s.add(p.launch.key(), func() *process { return p }) {
		p.stop(false)
	}
}

func (s *spares) add(key string, get func() *process) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closed || s.waiting[key] != nil || len(s.waiting) >= mostSpares {
		return false
	}
	p := get()
	s.waiting[key] = p
	time.AfterFunc(spareLife, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.waiting[key] == p {
			delete(s.waiting, key)
			p.cancel(errDone)
		}
	})
	return true
}

func (s *spares) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	for _, p := range s.waiting {
		p.cancel(errDone)
	}
	clear(s.waiting)
}
