package ui

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

// patience is how long a run waits for a reader before it goes on without it.
const patience = 200 * time.Millisecond

// A stream writes in order, and keeps in memory what a stalled reader, such as
// a pager, has not yet taken.
type stream struct {
	text.Palette
	file *os.File // nil if the writer is no file
	w    io.Writer

	mu      sync.Mutex
	pending []byte
	drained chan struct{} // nil while nothing is being written
}

func newStream(w io.Writer, colour bool) *stream {
	s := &stream{w: w}
	s.file, _ = w.(*os.File)
	s.Palette = text.Palette(colour && isTerminal(s.file))
	return s
}

func (s *stream) write(chunk string) {
	s.mu.Lock()
	s.pending = append(s.pending, chunk...)
	if s.drained != nil {
		s.mu.Unlock()
		return
	}
	drained := make(chan struct{})
	s.drained = drained
	s.mu.Unlock()

	go s.drain()
	select {
	case <-drained:
	case <-time.After(patience):
	}
}

func (s *stream) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pending) > 0 {
		chunk := s.pending
		s.pending = nil
		s.mu.Unlock()
		_, _ = s.w.Write(chunk) // a reader that has gone must not stop an apply
		s.mu.Lock()
	}
	close(s.drained)
	s.drained = nil
}

// backlog is how many bytes wait for the reader.
func (s *stream) backlog() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pending)
}

// flush waits until all is written.
func (s *stream) flush() {
	s.mu.Lock()
	drained := s.drained
	s.mu.Unlock()
	if drained != nil {
		<-drained
	}
}

// width returns the number of columns, or 0 if lines may be of any length.
func (s *stream) width() int {
	if !isTerminal(s.file) {
		return 0
	}
	width, _, _ := term.GetSize(int(s.file.Fd()))
	return width
}

func isTerminal(f *os.File) bool { return f != nil && term.IsTerminal(int(f.Fd())) }

// sameFile reports whether both streams end in one place, as after 2>&1.
func (s *stream) sameFile(other *stream) bool {
	a, errA := s.file.Stat()
	b, errB := other.file.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}

func (s *stream) isPipe() bool {
	info, err := s.file.Stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}
