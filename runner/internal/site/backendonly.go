package site

import (
	"context"
	"errors"

	"github.com/stackrun/stackrun/runner/internal/arguments"
)

// ErrNeedsModule says that remote_state alone does not tell where a unit's state is.
var ErrNeedsModule = errors.New("its state cannot be found without its module")

// OpenBackend opens a unit for its state with nothing but its remote_state: it runs no hook, and fetches no module or provider.
func (v *Services) OpenBackend(ctx context.Context, spec Spec) (*Site, error) {
	spec.Use, spec.Watcher = ForState, withoutNotices{spec.Watcher}
	s := &Site{Spec: spec, services: v, hooked: map[hookGroup]*hookBuild{}}
	s.Args = arguments.New(arguments.Spec{Unit: spec.Unit, Config: spec.Config, Command: spec.Command, Typed: spec.Flags, Selected: spec.Selected,
		ReadsState: true, PrivatePath: v.PrivatePath, Warn: spec.Watcher.Warn})
	if !s.findsStateWithoutModule() {
		return nil, ErrNeedsModule
	}
	config := *spec.Config
	config.Hooks, s.Config = nil, &config
	var err error
	if s.Engine, err = v.FindEngine(ctx, spec.Unit, spec.Config); err != nil {
		return nil, err
	}
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	if err = s.prepareBackendOnly(ErrNeedsModule); err == nil {
		err = s.readModule()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// withoutNotices is for a visit that the user has not asked for, and that leaves nothing behind.
type withoutNotices struct{ Watcher }

func (withoutNotices) Notice(string) {}
