package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const hostVariable = "STACKRUN_PROVIDER_HOST"

// init makes any program that imports runner its own host.
func init() {
	if os.Getenv(hostVariable) != "" {
		if err := serve(); err != nil {
			os.Exit(1) // the client finds the connection closed, and lets the engines start their providers
		}
		os.Exit(0)
	}
}

// A Host answers a [Client]. It is exported for net/rpc alone.
type Host struct {
	// wanted ends when stackrun closes the control connection, or dies.
	wanted   context.Context
	launcher *launcher
	spares   *spares

	mutex    sync.Mutex
	lastID   int
	commands map[int]*command
}

type command struct {
	lock      string
	endpoints []*endpoint
}

func serve() error {
	// Caught rather than ignored: the providers would inherit "ignored".
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	l, err := newLauncher()
	if err != nil {
		return err
	}
	defer l.close()
	wanted, unwanted := context.WithCancel(context.Background())
	defer unwanted()
	h := &Host{wanted: wanted, launcher: l, spares: newSpares(l), commands: map[int]*command{}}
	server := rpc.NewServer()
	if err := server.Register(h); err != nil {
		return err
	}
	server.ServeConn(pipes{endingReader{os.Stdin, unwanted}, os.Stdout})

	h.spares.close()
	var orphans sync.WaitGroup
	for _, c := range h.commands {
		orphans.Go(func() {
			c.awaitEngine()
			c.end(true)
		})
	}
	orphans.Wait()
	return nil
}

// An endingReader tells of its end, which net/rpc does only after all calls have returned.
type endingReader struct {
	io.Reader
	ended func()
}

func (r endingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if err != nil {
		r.ended()
	}
	return n, err
}

// awaitEngine is for an engine whose stackrun has gone. Its connections do not
// tell all, since it may have yet to open one; nor does the lock, which may have been deleted.
func (c *command) awaitEngine() {
	lock := flock.New(c.lock, flock.SetFlag(os.O_RDONLY))
	if lock.Lock() == nil {
		lock.Close()
	}
	for _, e := range c.endpoints {
		e.awaitDisconnection()
	}
}

func (c *command) end(interrupted bool) (report Report) {
	for _, e := range c.endpoints {
		e.close(interrupted, &report)
	}
	return report
}

// Describe answers [Client.Describe]. The process is not kept, as building a schema has made it large.
func (h *Host) Describe(launch Launch, d *Description) error {
	p := h.launcher.start(launch)
	p.hurry()
	defer p.stop(true)
	if err := p.await(h.wanted); err != nil {
		return err
	}
	var err error
	d.Protocol = p.protocol
	if d.Schema, err = p.ask(h.wanted, schemaMethod(p.protocol), nil); err != nil {
		return err
	}
	d.Identities, err = p.ask(h.wanted, identitiesMethod, nil)
	d.HasIdentities = err == nil
	if status.Code(err) == codes.Unimplemented {
		return nil
	}
	return err
}

// Warm answers [Client.Warm].
func (h *Host) Warm(launch Launch, _ *struct{}) error {
	h.spares.prepare(launch, false)
	return nil
}

// Open answers [Client.Open].
func (h *Host) Open(asked Command, ticket *Ticket) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.lastID++
	c := &command{lock: asked.Lock}
	all := map[string]reattachment{}
	for i, offer := range asked.Offers {
		socket := fmt.Sprintf("%s/%d-%d", h.launcher.sockets, h.lastID, i)
		e, err := listen(socket, offer, h.spares)
		if err != nil {
			c.end(true)
			return err
		}
		c.endpoints = append(c.endpoints, e)
		all[offer.Launch.Package.Address] = reattachmentTo(socket, offer.Description.Protocol, os.Getpid())
	}
	h.commands[h.lastID] = c
	text, err := json.Marshal(all)
	*ticket = Ticket{ID: h.lastID, Reattach: string(text)}
	return err
}

// End answers [Client.End].
func (h *Host) End(ending Ending, report *Report) error {
	h.mutex.Lock()
	c := h.commands[ending.ID]
	delete(h.commands, ending.ID)
	h.mutex.Unlock()
	if c == nil {
		return errors.New("no such command")
	}
	*report = c.end(ending.Interrupted)
	return nil
}
