package supervisor

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

//go:embed guard.sh
var guardScript string

// A guard is an idle process that takes over if the supervisor is killed. It
// interrupts the program unless that is done, and until the program has ended it
// relays the output and holds the lock. So stackrun, or else the next run, waits.
//
// It is a shell, which costs a millisecond and is spared by a kill of every
// process named stackrun. The zero value guards nothing.
type guard struct {
	cmd     *exec.Cmd
	reports io.WriteCloser
}

func startGuard(job Job, output relays, lock *os.File) (guard, error) {
	cmd := exec.Command("/bin/sh", "-c", `eval "$SCRIPT"`, "guard", forceFile(job.Private), strconv.FormatBool(job.isEngine()))
	cmd.Dir = "/"
	cmd.Env = []string{"SCRIPT=" + guardScript, "PATH=/usr/bin:/bin:/run/current-system/sw/bin"}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stderr := output.stderr().reader
	if len(output) == 1 {
		nothing, err := os.Open(os.DevNull)
		if err != nil {
			return guard{}, err
		}
		defer nothing.Close()
		stderr = nothing
	}
	cmd.ExtraFiles = []*os.File{output.stdout().reader, stderr, lock}
	reports, err := cmd.StdinPipe()
	if err != nil {
		return guard{}, err
	}
	err = cmd.Start()
	if errors.Is(err, fs.ErrNotExist) { // an image without a shell can still run engines
		return guard{}, nil
	}
	return guard{cmd, reports}, err
}

// report sends the guard a line in the format of guard.sh. A guard that has died is no reason to fail the job.
func (g guard) report(words ...any) {
	if g.cmd != nil {
		_, _ = fmt.Fprintln(g.reports, words...)
	}
}

// dismiss ends the guard, unless a child that the program left in the background
// still has its output, and would die of a broken pipe.
func (g guard) dismiss(output relays) {
	if g.cmd != nil && output.exhausted() {
		_ = g.cmd.Process.Kill() // it may have gone
		_ = g.cmd.Wait()
	}
}
