package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// ownFault is the exit code for the supervisor's own errors. It must never be
// 2, which from a plan means "has changes".
const ownFault = 1

// tick is how often the supervisor checks that stackrun is still there.
// The program's output and end, and signals, are noticed at once.
const tick = 50 * time.Millisecond

// init runs on the main thread, the only one that has the parent-death signal.
// It also makes any program that imports runner its own supervisor.
func init() {
	if encoded, ok := os.LookupEnv(jobVariable); ok {
		code, err := supervise(encoded)
		if err != nil {
			fmt.Fprintln(os.Stderr, "Error:", err)
			code = ownFault
		}
		os.Exit(code)
	}
}

func supervise(encoded string) (int, error) {
	debug.SetTraceback("crash") // or else a crash exits 2
	var job Job
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return 0, err
	}
	args := slices.DeleteFunc(os.Args[1:], func(arg string) bool { return slices.Contains(job.Drop, arg) })
	if job.Version != "" && len(args) > 0 && args[0] == "version" {
		return 0, json.NewEncoder(os.Stdout).Encode(map[string]string{"terraform_version": job.Version})
	}
	if !job.Terminal {
		if err := outliveParent(); err != nil {
			return 0, err
		}
	}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// Caught rather than ignored: the program would inherit "ignored".
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	lock, err := job.takeLock()
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	defer func() {
		if job.orphaned() {
			os.RemoveAll(job.Private)
		}
	}()
	// Checked under the lock: the next run may already own the unit.
	if job.orphaned() {
		return 0, errors.New("stackrun has gone")
	}

	cmd := exec.Command(job.Program, slices.Insert(args, job.FlagsAt, listFromEnviron(flagVariable)...)...)
	cmd.Env = listFromEnviron(envVariable)
	cmd.Stdin = os.Stdin
	if !job.Terminal {
		cmd.SysProcAttr = job.Asking.NewGroup()
	}
	return job.run(cmd, lock, interrupts)
}

// takeLock returns nil for a job without a Lock.
func (j Job) takeLock() (*os.File, error) {
	if j.Lock == "" {
		return nil, nil
	}
	lock, err := os.OpenFile(j.Lock, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return lock, syscall.Flock(int(lock.Fd()), syscall.LOCK_SH)
}

func (j Job) run(cmd *exec.Cmd, lock *os.File, signals <-chan os.Signal) (int, error) {
	output, err := newRelays(j.MergeOutput)
	if err != nil {
		return 0, err
	}
	guard, err := startGuard(j, output, lock)
	if err != nil {
		return 0, err
	}
	defer guard.dismiss(output)
	cmd.Stdout, cmd.Stderr = output.stdout().writer, output.stderr().writer
	err = cmd.Start()
	output.closeWriters()
	code := 0
	if err == nil {
		code = (&program{job: j, cmd: cmd, output: output, guard: guard, lender: j.Asking.Watch(cmd.Process.Pid)}).wait(signals)
	}
	guard.report("ended")
	j.runSequel()
	if lock != nil { // the guard shares it, and may be slow to let go
		_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
	}
	if lost := output.finish(); lost != nil {
		return 0, fmt.Errorf("the output of %s is lost: %w", j.Program, lost)
	}
	return code, err
}

// isEngine is true too of a wrapper that starts one.
func (j Job) isEngine() bool { return !j.SignalGroup && !j.Terminal }

func (j Job) orphaned() bool { return os.Getppid() != j.Parent }
