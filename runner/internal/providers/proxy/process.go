package proxy

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

const (
	// The engines wait as long for a provider to start, and to end.
	startLimit = time.Minute
	stopLimit  = 2 * time.Second
	traceLines = 100
)

// A process is one real provider, from before its start to after its end.
type process struct {
	launch Launch
	// ready is closed when connection and protocol are set, or else fault.
	ready      chan struct{}
	connection *grpc.ClientConn
	protocol   int
	fault      error

	// stopping is done when the process is to end.
	stopping context.Context
	cancel   context.CancelFunc
	// ended is closed when the process has gone, and crash is final.
	ended chan struct{}
	crash *Crash

	// sharedCalls is read-locked by each call of an unconfigured connection, so that
	// the connection that claims the process can wait for them to end.
	sharedCalls sync.RWMutex
	schemaCall  sync.Once
}

// start returns at once.
func (l *launcher) start(launch Launch) *process {
	p := &process{launch: launch, ready: make(chan struct{}), ended: make(chan struct{})}
	p.stopping, p.cancel = context.WithCancel(l.open)
	l.running.Go(func() {
		defer close(p.ended)
		child, fault := p.spawn(l)
		if fault == nil {
			fault = p.connect(l, child)
		}
		p.fault = fault
		close(p.ready)
		if child != nil {
			p.awaitExit(child)
		}
	})
	return p
}

// A child is the operating system's side of a process.
type child struct {
	cmd      *exec.Cmd
	greeting chan string
	// exited is closed when trace is complete.
	exited chan struct{}
	trace  []string
}

func (p *process) spawn(l *launcher) (*child, error) {
	if err := errors.Join(p.stopping.Err(), p.launch.Package.Verify()); err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(p.launch.Package.Program), greeting: make(chan string, 1), exited: make(chan struct{})}
	c.cmd.Dir, c.cmd.Env = p.launch.Dir, l.environ(p.launch)
	c.cmd.SysProcAttr = childAttributes()
	c.cmd.Stdout = engine.NewLineWriter(func(line string) {
		select {
		case c.greeting <- line:
		default:
		}
	})
	c.cmd.Stderr = engine.NewLineWriter(c.log)
	c.cmd.WaitDelay = 100 * time.Millisecond // a program that it started may hold the pipes
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait() // ProcessState has the outcome
		close(c.exited)
	}()
	return c, nil
}

// log takes a line of the provider's stderr. Like the engines, it keeps only a panic.
func (c *child) log(line string) {
	begins := strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	if (begins || len(c.trace) > 0) && len(c.trace) < traceLines {
		c.trace = append(c.trace, line)
	}
}

func (p *process) connect(l *launcher, c *child) (err error) {
	select {
	case line := <-c.greeting:
		p.protocol, p.connection, err = l.dial(line)
	case <-c.exited:
		err = fmt.Errorf("it ended as it started: %s", c.cmd.ProcessState)
	case <-time.After(startLimit):
		err = fmt.Errorf("it did not start in %s", startLimit)
	case <-p.stopping.Done():
		err = p.stopping.Err()
	}
	if err == nil {
		go p.discardOutput()
	}
	return err
}

// discardOutput reads what the provider prints once it is running. It would block if nobody did.
func (p *process) discardOutput() {
	stream, err := p.connection.NewStream(p.stopping, &grpc.StreamDesc{ServerStreams: true}, "/plugin.GRPCStdio/StreamStdio")
	var message []byte
	if err == nil {
		err = stream.SendMsg(&message)
	}
	for err == nil {
		err = stream.RecvMsg(&message)
	}
}

// awaitExit returns when the process has gone, by itself or on request.
func (p *process) awaitExit(c *child) {
	if p.fault == nil {
		defer p.connection.Close()
		select {
		case <-c.exited:
			p.crash = &Crash{Program: filepath.Base(p.launch.Package.Program), Status: c.cmd.ProcessState.String(), Trace: c.trace}
		case <-p.stopping.Done():
			p.askToEnd(c)
		}
	}
	_ = c.cmd.Process.Kill() // it has usually ended already
	<-c.exited
}

func (p *process) askToEnd(c *child) {
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	var nothing []byte
	_ = p.connection.Invoke(ctx, "/plugin.GRPCController/Shutdown", &nothing, &nothing) // it ends before it answers
	select {
	case <-c.exited:
	case <-ctx.Done():
	}
}

// stop returns when the process has gone.
func (p *process) stop() {
	p.cancel()
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) await(ctx context.Context) error {
	select {
	case <-p.ready:
		return p.fault
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ask makes one call of the provider protocol.
func (p *process) ask(ctx context.Context, method string, request []byte) ([]byte, error) {
	var answer []byte
	err := p.connection.Invoke(ctx, fullMethod(p.protocol, method), &request, &answer)
	return answer, err
}
