// Package supervisor keeps an engine alive and orderly whatever happens to
// stackrun.
//
// Engines and hooks are never started directly. stackrun starts its own binary
// with a [Job] in the environment, and this package's init turns that process
// into a supervisor, which
//
//   - outlives a kill -9 of stackrun, and then interrupts the program, so that
//     it saves its state and releases its lock;
//   - passes on exactly one interrupt, because a second makes an engine quit
//     without saving;
//   - reads the program's output whoever else does, because a broken pipe kills it;
//   - leaves a [guard] to do the same if the supervisor itself is killed;
//   - lends it the terminal if it asks there and may do so;
//   - gives it the environment and flags that terraform-exec would not.
package supervisor

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/stackrun/stackrun/runner/internal/terminal"
)

// A Job is one program to supervise. It travels in the environment, which
// unlike a command line is private to its user.
type Job struct {
	Program string
	// Env is the program's whole environment.
	Env []string `json:"-"`
	// Flags go after the first FlagsAt words of the supervisor's command line.
	Flags   []string `json:"-"`
	FlagsAt int
	// Drop lists words to take out of that command line.
	Drop []string
	// Version, if set, answers a `version` command without starting Program.
	Version string
	// MergeOutput sends the program's stderr to stdout, keeping their order.
	MergeOutput bool
	// SignalGroup interrupts the program's children too, as a terminal would.
	// It is off for an engine, which stops its children itself.
	SignalGroup bool
	// Terminal keeps the program in stackrun's process group, where it can read
	// from the terminal, and gets a Ctrl-C from there.
	Terminal bool
	// Asking is for a program without Terminal: whether it and its children may ask at /dev/tty.
	Asking terminal.Access
	// Patience, if set, is how long the program has after its interrupt before it is killed.
	Patience time.Duration
	// Private is the run's folder of secrets. The supervisor removes it if
	// stackrun is no longer there to do so.
	Private string
	// Lock is held, shared, while the program runs, so that the next run can
	// wait for an engine whose stackrun is gone.
	Lock string
	// Obstacle is an empty folder that keeps the engine from writing a file, since stackrun saves
	// what it prints instead. The supervisor removes it once stackrun is no longer there to do that.
	Obstacle string
	// Sequel, if set, is the whole environment in which this binary is started once more when the program has ended,
	// under the Lock, and whether or not stackrun is still there. A package's init must know from it what to do.
	Sequel []string `json:"-"`

	Parent int // set by Environ
}

const (
	jobVariable    = "STACKRUN_SUPERVISE"
	envVariable    = jobVariable + "_ENV_"
	flagVariable   = jobVariable + "_FLAG_"
	sequelVariable = jobVariable + "_SEQUEL_"
)

// Environ is the environment that makes this binary supervise the job.
func (j Job) Environ() map[string]string {
	j.Parent = os.Getpid()
	encoded, _ := json.Marshal(j) // strings, numbers and booleans cannot fail
	// A supervisor only waits, and starts sooner with one thread.
	env := map[string]string{jobVariable: string(encoded), "GOMAXPROCS": "1"}
	// Each entry has a variable of its own, since a variable may hold only 128 KiB.
	for prefix, list := range map[string][]string{envVariable: j.Env, flagVariable: j.Flags, sequelVariable: j.Sequel} {
		for i, entry := range list {
			env[prefix+strconv.Itoa(i)] = entry
		}
	}
	return env
}

func listFromEnviron(prefix string) []string {
	list := []string{}
	for {
		entry, ok := os.LookupEnv(prefix + strconv.Itoa(len(list)))
		if !ok {
			return list
		}
		list = append(list, entry)
	}
}

// Command returns a command that runs the job in dir. The end of ctx interrupts
// the program once, and waits for it: without limit, unless the job has a Patience.
func (j Job) Command(ctx context.Context, dir string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.CommandContext(ctx, self)
	if err != nil {
		cmd.Err = err
	}
	cmd.Dir = dir
	for name, value := range j.Environ() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !j.Terminal}
	// Not SIGINT: a supervisor in the terminal takes that for a Ctrl-C, which its program has had too.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// Force makes the supervisors of a run stop waiting for interrupted programs.
// It goes through a file because terraform-exec does not reveal its processes.
func Force(private string) error {
	return os.WriteFile(forceFile(private), nil, 0o600)
}

func forceFile(private string) string { return filepath.Join(private, "force") }
