package supervisor

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/stackrun/stackrun/runner/internal/terminal"
)

// CrashExitCode is how an engine exits after a panic.
const CrashExitCode = 11

// A program is a job that has started.
type program struct {
	job         Job
	cmd         *exec.Cmd
	output      relays
	guard       guard
	lender      *terminal.Lender
	interrupted bool
	// interruptedAt is when the job's Patience began.
	interruptedAt time.Time
	// pastWrapper says that the interrupt went to an engine that the program has started.
	pastWrapper bool
}

// group is the target of a signal for the program and its children. One in the
// terminal shares stackrun's process group, so only itself can be reached.
func (p *program) group() int {
	if p.job.Terminal {
		return p.cmd.Process.Pid
	}
	return -p.cmd.Process.Pid
}

func (p *program) interruptTarget() int {
	if p.job.SignalGroup {
		return p.group()
	}
	return p.cmd.Process.Pid
}

// noteInterrupt says whether this interrupt is the first. The guard is told before it is
// sent: if the supervisor is killed in between, the program must get none rather than two.
func (p *program) noteInterrupt() (first bool) {
	if p.interrupted {
		return false
	}
	p.interrupted, p.interruptedAt = true, time.Now()
	p.guard.report("running", p.cmd.Process.Pid, p.group())
	return true
}

func (p *program) interrupt() {
	if !p.noteInterrupt() || p.lender.Interrupted() {
		return
	}
	target := p.interruptTarget()
	if p.job.isEngine() && len(p.cmd.Args) > 1 {
		target = engineBelow(target, p.cmd.Args[1])
	}
	p.pastWrapper = target != p.interruptTarget()
	_ = syscall.Kill(target, syscall.SIGINT) // it may have just ended
}

func (p *program) kill() { _ = syscall.Kill(p.group(), syscall.SIGKILL) }

func (p *program) forced() bool {
	if p.interrupted && p.job.Patience > 0 && time.Since(p.interruptedAt) > p.job.Patience {
		return true
	}
	return p.job.isForced()
}

// wait returns the program's exit code as a shell would.
func (p *program) wait(signals <-chan os.Signal) int {
	p.guard.report("running", p.cmd.Process.Pid, p.group(), p.interruptTarget())
	ended := make(chan error, 1)
	go func() { ended <- p.cmd.Wait() }()
	for ticks := time.Tick(tick); ; {
		select {
		case received := <-signals:
			if p.job.Terminal && received == syscall.SIGINT { // the terminal gave it to the program too
				p.noteInterrupt()
			}
			p.interrupt()
		case <-ticks:
			if p.job.orphaned() {
				_ = syscall.Rmdir(p.job.Obstacle) // there is none, as a rule
				p.interrupt()
			}
			if p.interrupted && p.forced() {
				p.kill()
			}
		case <-ended:
			p.lender.Close()
			p.interrupted = p.interrupted || p.lender.Interrupted()
			return p.end(p.cmd.ProcessState.Sys().(syscall.WaitStatus))
		}
	}
}

func (p *program) end(status syscall.WaitStatus) int {
	if status.Signaled() && p.job.isEngine() {
		p.stopWrappedEngine()
	}
	// After an orderly end, a child that was left in the background (a tunnel,
	// say) was meant to stay.
	if !p.job.Terminal && (p.interrupted || status.Signaled() || status.ExitStatus() == CrashExitCode) {
		p.kill()
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// stopWrappedEngine lets an engine save its state when the program was only a
// wrapper, which died of a signal without passing it on. The engine is known
// to live while its output is open, since it gives that to none of its children.
func (p *program) stopWrappedEngine() {
	if p.output.exhausted() {
		return
	}
	if !p.pastWrapper && !p.lender.Interrupted() {
		_ = syscall.Kill(p.group(), syscall.SIGINT) // all may have just ended
	}
	for !p.output.exhausted() && !p.forced() {
		time.Sleep(tick)
	}
}
