package site

import (
	"context"
	"errors"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// FindLock returns the backend's lock on the state, or nil if none is held. It
// plans nothing, since engines tell of a lock only when they run into it.
func (s *Site) FindLock(ctx context.Context) (found *engine.Lock, err error) {
	err = s.Initialized(ctx, func() error {
		plan, err := s.planOnce(ctx, PlanRequest{Refresh: new(false)}, []string{"terraform_data.stackrun_looks_for_a_lock"})
		plan.Discard()
		failure, ok := errors.AsType[*engine.Error](err)
		if !ok {
			return err
		}
		if lock, held := failure.Lock(); held {
			found = &lock
			return nil
		}
		// The module is evaluated only under the lock. Any other failure leaves it unknown whether one is held.
		inModule := func(d engine.Diagnostic) bool { return d.File != "" }
		if !failure.AboutState() && !failure.ExpiredCredentials() && (failure.All(inModule) || failure.MovesLeftOut() != nil) {
			return nil
		}
		return err
	})
	return found, err
}

// ForceUnlock releases the backend's lock with that id.
func (s *Site) ForceUnlock(ctx context.Context, id string) error {
	flags := s.Args.EarlyVariableFlags()
	unlock := step{command: "force-unlock", do: func(d engine.Driver) error { return d.ForceUnlock(ctx, id, flags) }}
	if !s.Engine.Can().VariablesEverywhere {
		flags, unlock.adjust = nil, s.Args.PassVariablesByEnv
	}
	return s.drive(ctx, unlock)
}
