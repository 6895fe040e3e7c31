package proxy

import (
	"context"
	"errors"
	"io"
	"net/rpc"
	"os"
	"os/exec"

	"github.com/stackrun/stackrun/runner/internal/terminal"
)

// A Client is stackrun's end of a host. It serves one command at most, and must be closed.
type Client struct {
	host    *exec.Cmd
	control *rpc.Client
	lender  *terminal.Lender
}

// pipes joins the two halves of the control connection.
type pipes struct {
	io.Reader
	io.WriteCloser
}

// Start starts a host in its engine's folder, by which its memory is counted as that unit's.
// Its providers' programs have that access to the terminal.
func Start(dir string, asking terminal.Access) (*Client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	host := exec.Command(self)
	host.Dir = dir
	host.Env = append(os.Environ(), hostVariable+"=1")
	host.SysProcAttr = asking.NewGroup()
	requests, requestsErr := host.StdinPipe()
	answers, answersErr := host.StdoutPipe()
	if err := errors.Join(requestsErr, answersErr); err != nil {
		return nil, err
	}
	if err := host.Start(); err != nil {
		return nil, err
	}
	return &Client{host, rpc.NewClient(pipes{answers, requests}), asking.Watch(host.Process.Pid)}, nil
}

// Describe starts a provider to ask it for its schema.
func (c *Client) Describe(ctx context.Context, launch Launch) (Description, error) {
	var d Description
	select {
	case call := <-c.control.Go("Host.Describe", launch, &d, nil).Done:
		return d, call.Error
	case <-ctx.Done():
		return Description{}, ctx.Err()
	}
}

// Prestart starts the providers of the command that is to come, and returns when they have started.
func (c *Client) Prestart(launches []Launch) {
	_ = c.control.Call("Host.Prestart", launches, &struct{}{}) // the command meets any fault again, and reports it
}

// Serve begins to serve the command, and returns the value of [ReattachVariable] for its engine.
func (c *Client) Serve(command Command) (reattach string, err error) {
	err = c.control.Call("Host.Serve", command, &reattach)
	return reattach, err
}

// End ends the providers, once the engine has ended. If that was cut short, the
// programs that they have left in the background are killed as the host ends.
func (c *Client) End(cutShort bool) (Report, error) {
	var report Report
	err := c.control.Call("Host.End", cutShort, &report)
	return report, err
}

// Close returns when the host and its providers have ended.
func (c *Client) Close() {
	c.control.Close()
	_ = c.host.Wait() // its faults have been seen in the calls
	c.lender.Close()
}
