package proxy

// An engine opens a connection wherever it would have started a provider: for
// each provider configuration, in each phase (validate, plan, apply). It closes
// none before it ends. Most are never configured, and those share one process.
// A connection that is configured takes that process for itself.
//
// Locks are taken in this order: connection.setup, endpoint.mutex, launcher.mutex.

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

type call struct {
	method  string
	request []byte
}

// settings are the provider block's values in a call to configure. The rest of it differs between phases.
func (c call) settings() []byte { return Value(c.request, 2) }

type connection struct {
	net.Conn
	opened  time.Time
	gone    chan struct{}
	closing sync.Once
	// setup is held while a call finds its process.
	setup sync.Mutex

	// The rest is guarded by the endpoint's mutex.

	// own is nil before the connection is configured, and after it is retired.
	own *process
	// validation and configuration are the calls that a new process must be given again.
	// validatedBy is the process that has had the validation.
	validation, configuration *call
	validatedBy               *process
	// calls counts the calls in progress. lastUsed is when a call other than the configuration last ended.
	calls    int
	lastUsed time.Time
	// stateful marks a process that has changed something, or may hold something open.
	stateful bool
}

// An address leads from a call to its connection.
type address struct {
	net.Addr
	connection *connection
}

func (c *connection) RemoteAddr() net.Addr { return address{c.LocalAddr(), c} }

func (c *connection) Close() error {
	c.closing.Do(func() { close(c.gone) })
	return c.Conn.Close()
}

// sharedProcess is called with the mutex held.
func (e *endpoint) sharedProcess() *process {
	if e.shared == nil {
		e.shared = e.launcher.take(e.launch)
		e.processes = append(e.processes, e.shared)
	}
	return e.shared
}

// route returns the process for a call, and what to do when the call has ended.
// There is no process for a request to stop, if the connection has none to stop.
func (e *endpoint) route(ctx context.Context, c *connection, asked call) (p *process, done func(), err error) {
	configures := asked.method == "Configure" || asked.method == "ConfigureProvider"
	stops := asked.method == "Stop" || asked.method == "StopProvider"
	c.setup.Lock()
	defer c.setup.Unlock()

	e.mutex.Lock()
	own, configured := c.own, c.configuration != nil
	if own != nil {
		defer e.mutex.Unlock()
		return own, e.begin(c, asked, configures), nil
	}
	e.mutex.Unlock()
	switch {
	case stops:
		return nil, nil, nil
	case !configured && !configures:
		return e.routeShared(ctx, c, asked)
	case !configured:
		e.retireEarlierPhase(c, asked)
	}
	if p, err = e.claim(ctx, c, configures); err != nil {
		return nil, nil, err
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	c.own = p
	return p, e.begin(c, asked, configures), nil
}

// begin notes a call to a connection's own process. The mutex is held.
func (e *endpoint) begin(c *connection, asked call, configures bool) (done func()) {
	c.calls++
	switch asked.method {
	case "ApplyResourceChange", "OpenEphemeralResource", "InvokeAction":
		c.stateful = true
	}
	if configures {
		c.configuration = &asked
	}
	return func() {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		c.calls--
		if !configures {
			c.lastUsed = time.Now()
		}
	}
}

func (e *endpoint) routeShared(ctx context.Context, c *connection, asked call) (*process, func(), error) {
	e.mutex.Lock()
	p := e.sharedProcess()
	p.sharedCalls.RLock()
	if asked.method == "PrepareProviderConfig" || asked.method == "ValidateProviderConfig" {
		c.validation, c.validatedBy = &asked, p
	}
	e.mutex.Unlock()
	if err := e.awaitUsable(ctx, p); err != nil {
		p.sharedCalls.RUnlock()
		return nil, nil, err
	}
	return p, p.sharedCalls.RUnlock, nil
}

func (e *endpoint) awaitUsable(ctx context.Context, p *process) error {
	if err := p.await(ctx); err != nil {
		return err
	}
	if e.offer.NeedsSchemaCall {
		// If this fails, so does the engine's own call, which reports it.
		p.schemaCall.Do(func() { _, _ = p.ask(p.stopping, schemaMethod(p.protocol), nil) })
	}
	return nil
}

// claim takes the shared process for one connection, and repeats to it what the
// connection has said to others.
func (e *endpoint) claim(ctx context.Context, c *connection, configures bool) (*process, error) {
	e.mutex.Lock()
	p := e.sharedProcess()
	e.shared = nil
	var missed []*call
	if c.validation != nil && c.validatedBy != p {
		missed = append(missed, c.validation)
	}
	if !configures {
		missed = append(missed, c.configuration)
	}
	e.mutex.Unlock()

	p.sharedCalls.Lock() // once the calls of other connections have ended
	defer p.sharedCalls.Unlock()
	if err := e.awaitUsable(ctx, p); err != nil {
		return nil, err
	}
	for _, earlier := range missed {
		if _, err := p.ask(ctx, earlier.method, earlier.request); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// retireEarlierPhase ends the process that had the same configuration in an
// earlier phase, as the engine would have: it may hold a port or a lock that the
// next one needs. The sign is that its work ended before c was opened. If that
// misleads, its connection gets a new process with its next call.
func (e *endpoint) retireEarlierPhase(c *connection, configuration call) {
	var retired []*process
	e.mutex.Lock()
	for _, other := range e.connections {
		idle := other.own != nil && other.calls == 0 && !other.stateful && !other.lastUsed.IsZero()
		if idle && other.lastUsed.Before(c.opened) && bytes.Equal(other.configuration.settings(), configuration.settings()) {
			retired = append(retired, other.own)
			other.own = nil
		}
	}
	e.mutex.Unlock()
	for _, p := range retired {
		p.stop()
	}
}
