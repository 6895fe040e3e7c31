package site

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/retry"
	"github.com/stackrun/stackrun/stack"
)

// An IgnoredError is a failure that the unit's errors block lets pass.
type IgnoredError struct{ Reason string }

func (e *IgnoredError) Error() string { return e.Reason }

// Run runs the action of an engine command: after init, within the command's
// hooks, and under the unit's errors block. That block is for the failures of
// engines and hooks. Any other error of the action, such as a refusal, is final.
// The command "" has no hooks.
func (s *Site) Run(ctx context.Context, command string, action func() error) error {
	return s.run(ctx, command, false, action)
}

// Resume is [Site.Run] for a command that an earlier visit left with [ErrPaused].
// Its before hooks have run then, and run again only for a retry.
func (s *Site) Resume(ctx context.Context, command string, action func() error) error {
	return s.run(ctx, command, true, action)
}

func (s *Site) run(ctx context.Context, command string, resumed bool, action func() error) error {
	for attempt := 1; ; attempt++ {
		final := false
		err := s.withinHooks(ctx, command, resumed && attempt == 1, func() error {
			err := s.Initialized(ctx, func() error { return s.WithOldState(ctx, action) })
			_, fromEngine := errors.AsType[*engine.Error](err)
			final = err != nil && !fromEngine && !errors.Is(err, ErrNoResult)
			return err
		})
		if err == nil || final || ctx.Err() != nil || s.HasUnsavedState() {
			return err
		}
		if rule, ok := retry.Ignoring(s.Config.Ignores, err); ok {
			return s.ignore(rule, err)
		}
		if err := retry.Pause(ctx, s.Config.Retries, attempt, err, hint.Headline(s.Explain(err)), s.Watcher.Notice); err != nil {
			return err
		}
	}
}

// WithinHooks runs action after init, on the working directory as the command's hooks have left it.
func (s *Site) WithinHooks(ctx context.Context, command string, action func() error) error {
	return s.withinHooks(ctx, command, false, action)
}

func (s *Site) withinHooks(ctx context.Context, command string, resumed bool, action func() error) error {
	if err := s.Initialized(ctx, nothing); err != nil {
		return err
	}
	return s.aroundHooks(ctx, command, resumed, func() error {
		if s.HasBeforeHooks(command) {
			s.services.States.Forget(s.home())
			s.init.recheck()
			if err := s.readModule(); err != nil {
				return err
			}
		}
		return action()
	})
}

func (s *Site) ignore(rule stack.Ignore, cause error) error {
	ignored := &IgnoredError{fmt.Sprintf("errors.ignore %q let this pass: %s", rule.Name, hint.Headline(s.Explain(cause)))}
	if rule.Message != "" {
		ignored.Reason += " (" + rule.Message + ")"
	}
	s.Watcher.Warn(ignored.Reason)
	if err := retry.WriteSignals(rule, s.Unit.Dir); err != nil {
		return err
	}
	return ignored
}

// Initialized runs action in an initialized directory, mending what it can.
func (s *Site) Initialized(ctx context.Context, action func() error) error {
	return s.mend(func() error {
		if err := s.initialize(ctx); err != nil {
			return err
		}
		return action()
	})
}

// renewsCredentials says whether the unit's credentials come from stackrun. If not,
// a second attempt would have the same ones, and only run the provisioners again.
func (s *Site) renewsCredentials() bool {
	return !s.services.Anonymous && (len(s.services.Credentials.Command) > 0 || s.Config.Role != nil)
}

// mend tries once more after each kind of failure that stackrun can mend.
func (s *Site) mend(action func() error) error {
	var initAgain, freshCredentials, planAgain bool
	for {
		err := action()
		failure, ok := errors.AsType[*engine.Error](err)
		if !ok || s.HasUnsavedState() {
			return err
		}
		switch {
		case failure.ExpiredCredentials() && !freshCredentials && s.renewsCredentials():
			freshCredentials = true
			s.services.Credentials.Forget()
			s.Watcher.Notice("the credentials have expired; trying once more with fresh ones")
		case failure.NeedsInit() && !initAgain:
			initAgain = true
			s.workspaceExists = s.workspaceExists || failure.MissingProvider() // the engine has got as far as its state
			s.lackedProvider = failure.MissingProvider()
			s.forgetInit()
		case failure.StalePlan() && !planAgain:
			planAgain = true
		default:
			return err
		}
	}
}
