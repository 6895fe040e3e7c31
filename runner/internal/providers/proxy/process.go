package proxy

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

const (
	// The engines wait as long for a provider to start, and to end.
	startLimit = time.Minute
	stopLimit  = 2 * time.Second
	// longestTurn is how long a slow start keeps others from theirs.
	longestTurn = 2 * time.Second
	traceLines  = 100
)

// A process is one real provider, from before its start to after its end.
type process struct {
	launch Launch
	// needed is closed by hurry, when an engine will soon wait for the process.
	needed chan struct{}
	hurry  func()
	// ready is closed when connection and protocol are set, or else fault.
	ready      chan struct{}
	connection *grpc.ClientConn
	protocol   int
	fault      error

	// stopping ends the process; its cause says how.
	stopping context.Context
	cancel   context.CancelCauseFunc
	// ended is closed when the process has gone, and crash is final.
	ended chan struct{}
	crash *Crash

	// unconfigured is held, shared, by each call that any connection may have made.
	unconfigured sync.RWMutex
	schemaCall   sync.Once
}

var (
	errDone        = errors.New("the provider is no longer needed")
	errInterrupted = errors.New("the engine was interrupted")
)

// start returns at once. Until the process is hurried, it lets others go first.
func (l *launcher) start(launch Launch) *process {
	p := &process{launch: launch, needed: make(chan struct{}), ready: make(chan struct{}), ended: make(chan struct{})}
	p.hurry = sync.OnceFunc(func() { close(p.needed) })
	p.stopping, p.cancel = context.WithCancelCause(context.Background())
	l.running.Go(func() {
		defer close(p.ended)
		p.run(l)
	})
	return p
}

func (p *process) awaitTurn(l *launcher) (end func()) {
	select {
	case l.earlyTurns <- struct{}{}:
		return func() { <-l.earlyTurns }
	case <-p.needed:
		l.turns <- struct{}{}
		return func() { <-l.turns }
	case <-p.stopping.Done():
		return func() {}
	}
}

func (p *process) run(l *launcher) {
	endTurn := sync.OnceFunc(p.awaitTurn(l))
	time.AfterFunc(longestTurn, endTurn)
	child, fault := p.spawn(l)
	if fault == nil {
		fault = p.connect(l, child)
	}
	p.fault = fault
	endTurn()
	close(p.ready)
	if child != nil {
		p.attend(child)
	}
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
	if err := errors.Join(context.Cause(p.stopping), p.launch.Package.Verify()); err != nil {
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

// log keeps only a panic, as the engines do.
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
		err = context.Cause(p.stopping)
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

// attend returns when the process has gone, by itself or on request.
func (p *process) attend(c *child) {
	if p.fault == nil {
		defer p.connection.Close()
		select {
		case <-c.exited:
			p.crash = &Crash{Program: filepath.Base(p.launch.Package.Program), Status: c.cmd.ProcessState.String(), Trace: c.trace}
		case <-p.stopping.Done():
			p.askToEnd(c)
		}
	}
	_ = c.cmd.Process.Kill() // it has mostly ended
	// After an orderly end, a program that it left in the background was meant to stay.
	if !errors.Is(context.Cause(p.stopping), errDone) {
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL)
	}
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
func (p *process) stop(interrupted bool) {
	if interrupted {
		p.cancel(errInterrupted)
	}
	p.cancel(errDone)
	<-p.ended
}

// usable says whether the process is running, or on its way.
func (p *process) usable() bool {
	select {
	case <-p.ended:
		return false
	default:
		return p.stopping.Err() == nil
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
