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

	mutex sync.Mutex
	// engineLock is the command's Lock. endpoints is empty before the command, and after its end.
	engineLock string
	endpoints  []*endpoint
	// cutShort says that the engine or a provider did not end in good order.
	cutShort bool
}

func serve() error {
	// Caught rather than ignored: the providers would inherit "ignored".
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	wanted, unwanted := context.WithCancel(context.Background())
	defer unwanted()
	h, server := &Host{wanted: wanted}, rpc.NewServer()
	err := server.Register(h)
	if err == nil {
		h.launcher, err = newLauncher()
	}
	if err != nil {
		return err
	}
	server.ServeConn(pipes{endingReader{os.Stdin, unwanted}, os.Stdout})

	if len(h.endpoints) > 0 { // stackrun has died
		h.awaitEngine()
		h.end(true)
	}
	h.launcher.close()
	// After an orderly end, a program that a provider left in the background was meant to stay.
	if h.cutShort {
		return syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	}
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

// awaitEngine waits for an engine whose stackrun has gone. It takes both signs: the
// engine may have yet to open a connection, and its lock file may have been deleted.
func (h *Host) awaitEngine() {
	lock := flock.New(h.engineLock, flock.SetFlag(os.O_RDONLY))
	if lock.Lock() == nil {
		lock.Close()
	}
	for _, e := range h.endpoints {
		e.awaitDisconnection()
	}
}

func (h *Host) end(cutShort bool) (report Report) {
	for _, e := range h.endpoints {
		e.close(&report)
	}
	h.endpoints, h.cutShort = nil, cutShort || len(report.Crashes) > 0
	return report
}

// Describe answers [Client.Describe].
func (h *Host) Describe(launch Launch, d *Description) error {
	p := h.launcher.take(launch)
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

// Prestart answers [Client.Prestart].
func (h *Host) Prestart(launches []Launch, _ *struct{}) error {
	var faults error
	for _, p := range h.launcher.prestart(launches) {
		faults = errors.Join(faults, p.await(h.wanted))
	}
	return faults
}

// Serve answers [Client.Serve].
func (h *Host) Serve(command Command, reattach *string) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.engineLock = command.Lock
	all := map[string]reattachment{}
	for i, offer := range command.Offers {
		socket := fmt.Sprintf("%s/%d", h.launcher.sockets, i)
		e, err := listen(socket, offer, h.launcher)
		if err != nil {
			h.end(true)
			return err
		}
		h.endpoints = append(h.endpoints, e)
		all[offer.Launch.Package.Address] = reattachmentTo(socket, offer.Description.Protocol, os.Getpid())
	}
	text, err := json.Marshal(all)
	*reattach = string(text)
	return err
}

// End answers [Client.End].
func (h *Host) End(cutShort bool, report *Report) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	*report = h.end(cutShort)
	return nil
}
