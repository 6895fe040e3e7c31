package hooks

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/supervisor"
	"github.com/stackrun/stackrun/stack"
)

func (r *Runner) runProgram(ctx context.Context, hook stack.Hook, command string) error {
	fault := func(cause error, output string) error {
		return &stack.Problem{Position: hook.At, Summary: fmt.Sprintf("hook %q failed: %v", hook.Name, cause), Detail: output}
	}
	session, err := r.Session(ctx)
	if err != nil {
		return err
	}
	dir := session.Dir
	if hook.WorkingDir != "" || command == FetchSource {
		dir = hint.Below(r.UnitDir, hook.WorkingDir)
	}
	program := hook.Execute[0]
	if strings.Contains(program, "/") {
		program = hint.Below(dir, program)
	}
	if program, err = exec.LookPath(program); err != nil {
		return fault(err, "")
	}
	family, reclaim, err := r.Lend(hook)
	if err != nil {
		return err
	}
	defer reclaim(ctx)
	env := session.Env
	env["TG_CTX_TF_PATH"], env["TG_CTX_COMMAND"], env["TG_CTX_HOOK_NAME"], env["PWD"] = session.Engine.Path, command, hook.Name, dir
	describeCaller(env, family)

	job := supervisor.Job{Program: program, Flags: hook.Execute[1:], Env: engine.Environ(env),
		MergeOutput: !hook.SuppressStdout, SignalGroup: true, Private: session.Private, Lock: session.Lock}
	var shown strings.Builder
	lines := engine.NewLineWriter(func(text string) {
		session.Watch(engine.Line{Text: text})
		shown.WriteString(text + "\n")
	})
	inTerminal := r.LendTerminal != nil
	r.Started(inTerminal)
	if inTerminal {
		err = r.runInTerminal(ctx, job, dir, hook, lines, session.Secrets)
	} else {
		err = newCommand(ctx, job, dir, hook, lines).Run()
	}
	lines.Flush()
	output := strings.TrimSpace(shown.String())
	if err != nil {
		return cmp.Or(ctx.Err(), fault(err, output))
	}
	if output != "" && !inTerminal {
		r.Notice(fmt.Sprintf("hook %s: %s", hook.Name, output))
	}
	return nil
}

func newCommand(ctx context.Context, job supervisor.Job, dir string, hook stack.Hook, output io.Writer) *exec.Cmd {
	cmd := job.Command(ctx, dir)
	cmd.Stderr = output
	if !hook.SuppressStdout {
		cmd.Stdout = output
	}
	return cmd
}

// runInTerminal lets a hook ask questions. Its output shows at once, since a question need not end its line.
func (r *Runner) runInTerminal(ctx context.Context, job supervisor.Job, dir string, hook stack.Hook, log io.Writer, masked *secrets.Set) error {
	terminal, giveBack := r.LendTerminal()
	defer giveBack()
	job.Terminal = true
	cmd := newCommand(ctx, job, dir, hook, io.MultiWriter(log, redacting{terminal.Err, masked}))
	cmd.Stdin = terminal.In
	return cmd.Run()
}

type redacting struct {
	to      io.Writer
	secrets *secrets.Set
}

func (r redacting) Write(p []byte) (int, error) {
	_, err := io.WriteString(r.to, r.secrets.Redact(string(p)))
	return len(p), err
}
