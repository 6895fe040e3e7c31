// Package hooks runs a unit's before, after and error hooks as Terragrunt does. The
// caller puts [Runner.Before] and [Runner.After] around a command. Hooks run in the order
// of the configuration; after a failure only those with run_on_error still do, and then the
// error hooks whose patterns match. Each is a supervised program with the engine's
// environment and the unit's inputs. While one runs, its unit is lent to any stackrun that
// it calls, which would otherwise wait for its own parent.
package hooks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/retry"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/args"
)

// Commands that are no engine's.
const (
	// ReadConfig follows the reading of the unit's file, so nothing can come before it.
	ReadConfig = "terragrunt-read-config"
	// FetchSource is the fetch or the copy of the unit's module.
	FetchSource = "init-from-module"
)

// Of returns a command's hooks of one kind.
func Of(all []stack.Hook, command string, kind stack.HookKind) []stack.Hook {
	return slices.DeleteFunc(slices.Clone(all), func(hook stack.Hook) bool {
		return hook.Kind != kind || !slices.Contains(hook.Commands, command) || kind == stack.BeforeHook && command == ReadConfig
	})
}

// A Runner runs the hooks of one unit.
type Runner struct {
	Hooks   []stack.Hook
	UnitDir string
	// Variables are the -var and -var-file flags of the unit's plans, which tflint gets.
	Variables args.Flags
	// Session readies one hook's start. Its Watch receives the output.
	Session func(context.Context) (engine.Session, error)
	// Lend lets a stackrun that the hook calls work on the unit, until reclaim returns.
	Lend func(stack.Hook) (family string, reclaim func(context.Context), err error)
	// LendTerminal, if set, gives a hook the user's terminal until it is given back.
	LendTerminal func() (terminal engine.Stdio, giveBack func())
	// Started is told when a hook starts, and Notice what one has printed outside a terminal.
	Started func(inTerminal bool)
	Notice  func(text string)
}

// Before runs the hooks that precede a command.
func (r *Runner) Before(ctx context.Context, command string) error {
	return r.runInOrder(ctx, command, stack.BeforeHook, nil, true)
}

// After runs the hooks that follow a command, and adds their failures to the command's.
// Without a result, as after a failure, only those with run_on_error follow it.
func (r *Runner) After(ctx context.Context, command string, failure error, hasResult bool) error {
	if ctx.Err() != nil && len(Of(r.Hooks, command, stack.AfterHook)) > 0 {
		// A hook may have to pack away the state that the interrupted engine has just saved.
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
		defer cancel()
		return r.runInOrder(limited, command, stack.AfterHook, cmp.Or(failure, ctx.Err()), false)
	}
	failure = r.runInOrder(ctx, command, stack.AfterHook, failure, hasResult)
	err := failure
	for _, hook := range Of(r.Hooks, command, stack.ErrorHook) {
		if failure != nil && ctx.Err() == nil && retry.Matches(hook.OnErrors, failure) {
			err = errors.Join(err, r.Run(ctx, hook, command))
		}
	}
	return err
}

// cleanUpTime is how long the hooks that follow an interrupt or a timeout may take.
const cleanUpTime = 30 * time.Second

func (r *Runner) runInOrder(ctx context.Context, command string, kind stack.HookKind, err error, hasResult bool) error {
	for _, hook := range Of(r.Hooks, command, kind) {
		if ctx.Err() == nil && (err == nil && hasResult || hook.RunOnError) {
			err = errors.Join(err, r.Run(ctx, hook, command))
		}
	}
	return err
}

// Run runs one hook for a command.
func (r *Runner) Run(ctx context.Context, hook stack.Hook, command string) error {
	if hook.Execute[0] == "tflint" {
		return r.runTflint(ctx, hook, command)
	}
	return r.runProgram(ctx, hook, command)
}
