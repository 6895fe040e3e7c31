// Package proxy stands between engines and their providers. It answers requests
// for a schema itself, and passes all others to a real provider process.
//
// It lives in one process for the whole run, the host, which is this binary
// started with a marker in its environment. It cannot live in stackrun's own:
// after a kill -9 an engine needs its providers until it has saved its state.
// The host ends when stackrun has gone and so have all engines.
package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"syscall"

	"github.com/stackrun/stackrun/runner/internal/plugincache"
)

// A Launch says how to start a real provider.
type Launch struct {
	Package plugincache.Package
	// Dir and Env are the engine's.
	Dir string
	Env []string
}

// A Description is what a provider answers about itself, as protobuf messages.
type Description struct {
	Protocol int
	Schema   []byte
	// Identities counts only with HasIdentities: older providers lack the call.
	Identities    []byte
	HasIdentities bool
}

// An Offer is one provider as an engine is to see it.
type Offer struct {
	Launch      Launch
	Description Description
	// Stubs are the types whose schemas were left out. A call about one is refused.
	Stubs []string
	// NeedsSchemaCall is set for a provider that only works once it has been asked for its schema.
	NeedsSchemaCall bool
	// Wrapped says that another program starts the engine, so that Launch.Env may not be the engine's.
	Wrapped bool
	// StartNow starts a process before the engine asks for it.
	StartNow bool
	// ApplyFollows starts one for the apply as soon as a change is planned.
	ApplyFollows bool
}

// A Command is what one engine process is served.
type Command struct {
	Offers []Offer
	// Lock is the file that the engine's supervisor holds while the engine lives.
	Lock string
}

// A Ticket names a command that is being served.
type Ticket struct {
	ID int
	// Reattach is the value of [ReattachVariable] for the engine.
	Reattach string
}

// An Ending says that a command's engine has ended.
type Ending struct {
	ID int
	// Interrupted also ends the programs that its providers have started.
	Interrupted bool
}

// A Report is what happened while a command was served.
type Report struct {
	// Connected says whether the engine reached the proxy.
	Connected bool
	// Env is the one that the providers got. Refusal is why a wrapped engine was served nothing.
	Env     []string
	Refusal string
	// Unforeseen lists the stubs that the engine asked about.
	Unforeseen []string
	// Faults says why providers could not be started.
	Faults  []string
	Crashes []Crash
}

// A Crash is a provider process that ended by itself.
type Crash struct {
	Program string
	// Status is how it ended, and Trace what it printed from its panic on, if anything.
	Status string
	Trace  []string
}

// ReattachVariable tells an engine of providers that are running already.
const ReattachVariable = "TF_REATTACH_PROVIDERS"

type reattachment struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	// Test keeps the engine from ending the process, and from closing its connections.
	Test bool
	Addr struct{ Network, String string }
}

func reattachmentTo(socket string, protocol, pid int) reattachment {
	r := reattachment{Protocol: "grpc", ProtocolVersion: protocol, Pid: pid, Test: true}
	r.Addr.Network, r.Addr.String = "unix", socket
	return r
}

// Absent is the value of [ReattachVariable] for a command that calls no provider.
// It keeps the engine from installing and hashing these.
func Absent(addresses []string) string {
	const noProcess = 1<<31 - 1 // an engine that fails to connect kills the process
	all := map[string]reattachment{}
	for _, address := range addresses {
		all[address] = reattachmentTo(os.DevNull, 5, noProcess)
	}
	text, _ := json.Marshal(all) // strings, numbers and booleans cannot fail
	return string(text)
}

// A Client is stackrun's end of a host.
type Client struct {
	host    *exec.Cmd
	control *rpc.Client
}

// pipes joins the two halves of the control connection.
type pipes struct {
	io.Reader
	io.WriteCloser
}

// Start starts a host.
func Start() (*Client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	host := exec.Command(self)
	host.Dir = "/"
	host.Env = append(os.Environ(), hostVariable+"=1")
	// Out of the terminal's reach: Ctrl-C is for the engines to pass on.
	host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	requests, requestsErr := host.StdinPipe()
	answers, answersErr := host.StdoutPipe()
	if err := errors.Join(requestsErr, answersErr); err != nil {
		return nil, err
	}
	if err := host.Start(); err != nil {
		return nil, err
	}
	return &Client{host, rpc.NewClient(pipes{answers, requests})}, nil
}

// Describe starts a provider to ask it for its schema, and ends it.
func (c *Client) Describe(ctx context.Context, launch Launch) (Description, error) {
	var d Description
	select {
	case call := <-c.control.Go("Host.Describe", launch, &d, nil).Done:
		return d, call.Error
	case <-ctx.Done():
		return Description{}, ctx.Err()
	}
}

// Warm starts a provider for a command that is soon to come, if few are waiting.
func (c *Client) Warm(launch Launch) error {
	return c.control.Call("Host.Warm", launch, &struct{}{})
}

// Open begins to serve a command.
func (c *Client) Open(command Command) (Ticket, error) {
	var ticket Ticket
	err := c.control.Call("Host.Open", command, &ticket)
	return ticket, err
}

// End returns when the providers that the command configured have ended.
func (c *Client) End(ending Ending) (Report, error) {
	var report Report
	err := c.control.Call("Host.End", ending, &report)
	return report, err
}

// Close returns when the host and all providers have ended.
func (c *Client) Close() {
	c.control.Close()
	_ = c.host.Wait() // its faults have been seen in the calls
}
