// Package policy runs the programs of policy blocks on a plan.
package policy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
)

// mostOutput is how much of what a policy prints is kept.
const mostOutput = 32 << 10

func program(root string, policy stack.Policy) (string, error) {
	name := policy.Command[0]
	if strings.Contains(name, "/") {
		name = hint.Below(root, name)
	}
	return exec.LookPath(name)
}

// Check returns a problem if the policy's program is not there.
func Check(root string, policy stack.Policy) error {
	if _, err := program(root, policy); err != nil {
		return &stack.Problem{Position: policy.At, Summary: fmt.Sprintf("policy %q cannot run: %s is not found, or is not a program", policy.Name, policy.Command[0]),
			Detail: "Install it, or mend the policy's command. No plan passes a policy that cannot run."}
	}
	return nil
}

// Run gives the policy the plan of a unit, which is named by its path from root.
// Whatever keeps the policy from passing the plan is a failure.
func Run(ctx context.Context, root string, policy stack.Policy, unit string, writePlan func(io.Writer) error) gate.Verdict {
	verdict := gate.Verdict{Policy: policy.Name}
	path, err := program(root, policy)
	if err == nil {
		cmd := exec.CommandContext(ctx, path, policy.Command[1:]...)
		plan, feed := io.Pipe()
		defer plan.Close() // the program need not read all of it
		go func() { feed.CloseWithError(writePlan(feed)) }()
		cmd.Dir, cmd.Stdin = root, plan
		cmd.Env = append(os.Environ(), "STACKRUN_UNIT="+unit, "PWD="+root, "NO_COLOR=1")
		var output clipped
		cmd.Stdout, cmd.Stderr = &output, &output
		// A script's children end with it, and none can keep the run waiting for its output.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = time.Second
		err = cmd.Run()
		verdict.Output = output.text()
	}
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
	case ran && exit.Exited():
		verdict.Failure = "refuses its plan"
	default:
		verdict.Failure = "cannot run: " + err.Error()
	}
	return verdict
}

// clipped keeps the start of what is written to it.
type clipped struct{ kept []byte }

func (c *clipped) Write(p []byte) (int, error) {
	c.kept = append(c.kept, p[:min(len(p), mostOutput+1-len(c.kept))]...)
	return len(p), nil
}

// text drops a line that was cut, as part of a secret could no longer be masked.
func (c *clipped) text() string {
	text := string(c.kept)
	if len(text) > mostOutput {
		text = text[:strings.LastIndex(text, "\n")+1] + "(cut short here)"
	}
	return strings.TrimSpace(ansi.Strip(text))
}
