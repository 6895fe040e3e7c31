package supervisor

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// mostBacklog is how far a program may get ahead of a slow reader before it has to wait.
	mostBacklog = 256 << 20
	// largestPipe is the most that a program can have written, and not had read, when it ends.
	largestPipe = 1 << 20
)

// A relay passes a program's output on through memory. It uses no disk, which
// may be full, and the program neither waits for the reader nor dies with it.
type relay struct {
	// The program gets writer, and the guard a copy of reader.
	reader, writer *os.File
	programEnded   atomic.Bool
	// exhausted says that no process has the writer any more.
	exhausted atomic.Bool

	mu       sync.Mutex
	changed  *sync.Cond
	backlog  []byte
	complete bool

	written chan error
}

func newRelay(to io.Writer) (*relay, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &relay{reader: reader, writer: writer, written: make(chan error, 1)}
	r.changed = sync.NewCond(&r.mu)
	go r.read(int(reader.Fd()))
	go func() { r.written <- r.write(to) }()
	return r, nil
}

// read cannot wait for the end of the file: a child that the program has left in
// the background may keep the pipe open.
func (r *relay) read(pipe int) {
	defer r.update(func() { r.complete = true })
	buffer := make([]byte, 64<<10)
	for left := largestPipe; left > 0; {
		ended, wait := r.programEnded.Load(), int(tick.Milliseconds())
		if ended {
			wait = 0
		}
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pipe), Events: unix.POLLIN}}, wait)
		if err == nil && ready == 0 && ended {
			return
		}
		if ready <= 0 {
			continue
		}
		n, err := r.reader.Read(buffer)
		if err != nil {
			r.exhausted.Store(true)
			return
		}
		if ended {
			left -= n
		}
		r.update(func() {
			for len(r.backlog) > mostBacklog {
				r.changed.Wait()
			}
			r.backlog = append(r.backlog, buffer[:n]...)
		})
	}
}

// write returns the first failure, after which it drops the output.
func (r *relay) write(to io.Writer) (err error) {
	for complete := false; !complete; {
		var output []byte
		r.update(func() {
			for len(r.backlog) == 0 && !r.complete {
				r.changed.Wait()
			}
			output, complete = r.backlog, r.complete
			r.backlog = nil
		})
		if err == nil && len(output) > 0 {
			_, err = to.Write(output)
		}
	}
	if errors.Is(err, syscall.EPIPE) { // the reader wants no more
		return nil
	}
	return err
}

func (r *relay) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.changed.Broadcast()
}

// finish passes on the rest of an ended program's output.
func (r *relay) finish() error {
	r.programEnded.Store(true)
	return <-r.written
}

// relays are a program's stdout and, unless merged with it, its stderr.
type relays []*relay

func newRelays(merged bool) (relays, error) {
	stdout, err := newRelay(os.Stdout)
	if err != nil || merged {
		return relays{stdout}, err
	}
	stderr, err := newRelay(os.Stderr)
	return relays{stdout, stderr}, err
}

func (r relays) stdout() *relay { return r[0] }
func (r relays) stderr() *relay { return r[len(r)-1] }

func (r relays) exhausted() bool { return r.stdout().exhausted.Load() && r.stderr().exhausted.Load() }

func (r relays) closeWriters() {
	for _, relay := range r {
		relay.writer.Close()
	}
}

func (r relays) finish() (err error) {
	for _, relay := range r {
		err = errors.Join(err, relay.finish())
	}
	return err
}
