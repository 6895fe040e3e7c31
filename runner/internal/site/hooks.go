package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/retry"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/supervisor"
	"github.com/stackrun/stackrun/stack"
)

// hookLines is how much of a hook's output is shown. The unit's log has all of it.
const hookLines = 200

func (s *Site) hooks(command string, kind stack.HookKind) []stack.Hook {
	return slices.DeleteFunc(slices.Clone(s.Config.Hooks), func(hook stack.Hook) bool {
		// Nothing can come before the reading of the file that holds the hook.
		return hook.Kind != kind || !slices.Contains(hook.Commands, command) || kind == stack.BeforeHook && command == "terragrunt-read-config"
	})
}

func (s *Site) hasHooks(command string) bool {
	return s.HasBeforeHooks(command) || len(s.hooks(command, stack.AfterHook)) > 0
}

// HasBeforeHooks says whether a program runs before the command, which may change what it does.
func (s *Site) HasBeforeHooks(command string) bool {
	return len(s.hooks(command, stack.BeforeHook)) > 0
}

// ErrNoResult, from an action, says that it did not fail, but has left nothing
// for hooks to look at. Only those with run_on_error follow it.
var ErrNoResult = errors.New("no result")

// ErrPaused, from an action, says that the command goes on in a later visit, with [Site.Resume].
// No hook follows it, and the errors block does not see it.
var ErrPaused = errors.New("paused")

// withHooks runs action between the hooks of a command. After a failure only
// the hooks that ask for it still run.
func (s *Site) withHooks(ctx context.Context, command string, action func() error) error {
	return s.aroundHooks(ctx, command, false, action)
}

func (s *Site) aroundHooks(ctx context.Context, command string, resumed bool, action func() error) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	runAll := func(kind stack.HookKind, due func(stack.Hook) bool) {
		for _, hook := range s.hooks(command, kind) {
			if ctx.Err() == nil && due(hook) {
				err = errors.Join(err, s.runHook(ctx, hook, command))
			}
		}
	}
	hasResult := true
	inOrder := func(hook stack.Hook) bool { return err == nil && hasResult || hook.RunOnError }
	if !resumed {
		runAll(stack.BeforeHook, inOrder)
	}
	if err == nil {
		err = action()
	}
	if errors.Is(err, ErrPaused) {
		return err
	}
	if errors.Is(err, ErrNoResult) {
		err, hasResult = nil, false
	}
	if ctx.Err() != nil && len(s.hooks(command, stack.AfterHook)) > 0 {
		return errors.Join(cmp.Or(err, ctx.Err()), s.cleanUp(ctx, command))
	}
	runAll(stack.AfterHook, inOrder)
	if failure := err; failure != nil {
		runAll(stack.ErrorHook, func(hook stack.Hook) bool { return retry.Matches(hook.OnErrors, failure) })
	}
	return err
}

// cleanUpTime is how long the hooks that follow an interrupt or a timeout may take.
const cleanUpTime = 30 * time.Second

// cleanUp runs the hooks with run_on_error after an interrupt. One may have to
// pack away the state that the engine has just saved.
func (s *Site) cleanUp(ctx context.Context, command string) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	for _, hook := range s.hooks(command, stack.AfterHook) {
		if hook.RunOnError {
			err = errors.Join(err, s.runHook(ctx, hook, command))
		}
	}
	return err
}

func (s *Site) runHook(ctx context.Context, hook stack.Hook, command string) error {
	if hook.Execute[0] == "tflint" {
		return s.runTflint(ctx, hook, command)
	}
	return s.runHookProgram(ctx, hook, command)
}

// runTflint does what Terragrunt adds to such a hook: it finds the nearest
// configuration, installs its plugins, and passes the variables of extra_arguments.
func (s *Site) runTflint(ctx context.Context, hook stack.Hook, command string) error {
	args := slices.DeleteFunc(slices.Clone(hook.Execute[1:]), func(arg string) bool { return arg == "--terragrunt-external-tflint" })
	var config []string
	if at := slices.Index(args, "--config"); at >= 0 && at+1 < len(args) {
		config = slices.Clone(args[at : at+2])
		args = slices.Delete(args, at, at+2)
	} else if file := nearestFile(s.Unit.Dir, ".tflint.hcl"); file != "" {
		config = []string{"--config", file}
	}
	hook.Execute = slices.Concat([]string{"tflint", "--init"}, config)
	if err := s.runHookProgram(ctx, hook, command); err != nil {
		return err
	}
	hook.Execute = slices.Concat([]string{"tflint"}, config)
	for _, flag := range s.flags.Only("var", "var-file") {
		hook.Execute = append(hook.Execute, "-"+flag.String())
	}
	hook.Execute = append(hook.Execute, args...)
	return s.runHookProgram(ctx, hook, command)
}

// nearestFile looks in dir and above it; "" if no folder has the file.
func nearestFile(dir, name string) string {
	file := filepath.Join(dir, name)
	if exists(file) {
		return file
	}
	if parent := filepath.Dir(dir); parent != dir {
		return nearestFile(parent, name)
	}
	return ""
}

func (s *Site) runHookProgram(ctx context.Context, hook stack.Hook, command string) error {
	fault := func(cause error, output string) error {
		return &stack.Problem{Position: hook.At, Summary: fmt.Sprintf("hook %q failed: %v", hook.Name, cause), Detail: output}
	}
	session, err := s.session(ctx)
	if err != nil {
		return err
	}
	s.addInputEnv(session.Env)
	session.Env["TG_CTX_TF_PATH"], session.Env["TG_CTX_COMMAND"], session.Env["TG_CTX_HOOK_NAME"] = s.Engine.Path, command, hook.Name
	dir := session.Dir
	if hook.WorkingDir != "" || command == "init-from-module" {
		dir = hint.Below(s.Unit.Dir, hook.WorkingDir)
	}
	session.Env["PWD"] = dir
	program := hook.Execute[0]
	if strings.Contains(program, "/") {
		program = hint.Below(dir, program)
	}
	if program, err = exec.LookPath(program); err != nil {
		return fault(err, "")
	}

	job := supervisor.Job{Program: program, Flags: hook.Execute[1:], Env: engine.Environ(session.Env),
		MergeOutput: !hook.SuppressStdout, SignalGroup: true, Private: session.Private, Lock: session.Lock}
	var tail []string
	keep := func(text string) {
		s.Watcher.Line(engine.Line{Text: text})
		tail = append(tail[max(0, len(tail)-hookLines+1):], text)
	}
	lines := engine.NewLineWriter(keep)
	attended := s.services.LendTerminal != nil
	if attended {
		s.Watcher.Enter(Attended)
		err = s.runInTerminal(ctx, job, dir, hook, lines)
	} else {
		s.Watcher.Enter(RunningHook)
		err = hookCommand(ctx, job, dir, hook, lines).Run()
	}
	lines.Flush()
	output := strings.TrimSpace(strings.Join(tail, "\n"))
	if err != nil {
		return cmp.Or(ctx.Err(), fault(err, output))
	}
	if output != "" && !attended {
		s.Watcher.Notice(fmt.Sprintf("hook %s: %s", hook.Name, output))
	}
	return nil
}

func hookCommand(ctx context.Context, job supervisor.Job, dir string, hook stack.Hook, output io.Writer) *exec.Cmd {
	cmd := job.Command(ctx, dir)
	cmd.Stderr = output
	if !hook.SuppressStdout {
		cmd.Stdout = output
	}
	return cmd
}

// runInTerminal lets a hook ask questions. Its output shows at once, since a question need not end its line.
func (s *Site) runInTerminal(ctx context.Context, job supervisor.Job, dir string, hook stack.Hook, log io.Writer) error {
	terminal, giveBack := s.services.LendTerminal()
	defer giveBack()
	job.Terminal = true
	cmd := hookCommand(ctx, job, dir, hook, io.MultiWriter(log, redacting{terminal.Err, s.services.Secrets}))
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
