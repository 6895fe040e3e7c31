package providers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/plugincache"
	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/module"
)

// A firstInit is the one of a run that installs a set of providers the ordinary way.
type firstInit struct {
	// ended is closed when outcome is set, which is nil if there is none to share.
	ended   chan struct{}
	outcome *plugincache.Outcome
}

// init has command run `init` with these flags, and with the shared provider cache.
//
// An init hashes each package, even one that it only links. So of the inits that
// make the same demands, one runs as usual; the others are given its lock file
// and links, and the engine is told to leave those providers alone. None has to
// go first if the lock file is complete, and its packages are at hand.
func (s *Service) init(ctx context.Context, session engine.Session, mod *module.Module, flags []string, command func(engine.Session) error) error {
	r := request(session, mod)
	r.Upgrade = args.In(flags).Has("upgrade")
	demands := r.Demands()
	if s == nil || demands == "" || slices.ContainsFunc(flags, affectsProviders) || leftToEngine(session, mod) != nil {
		return leasedInit(ctx, session, r, command)
	}
	outcome := plugincache.Pinned(r, session.Engine.Platform)
	if outcome == nil {
		first, isFirst := s.firstInit(session.Engine.String() + session.Engine.Platform + demands)
		if isFirst {
			return first.run(ctx, session, r, command)
		}
		select {
		case <-first.ended:
			outcome = first.outcome
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if outcome != nil {
		apart := withVariables(session, map[string]string{proxy.ReattachVariable: proxy.Absent(outcome.Addresses())})
		if err := outcome.Reproduce(r, func() error { return command(apart) }); err == nil || ctx.Err() != nil {
			return err
		}
	}
	return leasedInit(ctx, session, r, command)
}

func (f *firstInit) run(ctx context.Context, session engine.Session, r plugincache.Request, command func(engine.Session) error) error {
	defer close(f.ended)
	err := leasedInit(ctx, session, r, command)
	if err == nil {
		f.outcome = plugincache.OutcomeOf(r)
	}
	return err
}

// firstInit returns the init that goes first among those with this key. The caller's
// becomes that one if there is none, or if the last has left no outcome.
func (s *Service) firstInit(key string) (first *firstInit, isNew bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if first = s.inits[key]; first != nil && !first.endedWithoutOutcome() {
		return first, false
	}
	s.inits[key] = &firstInit{ended: make(chan struct{})}
	return s.inits[key], true
}

func (f *firstInit) endedWithoutOutcome() bool {
	select {
	case <-f.ended:
		return f.outcome == nil
	default:
		return false
	}
}

// affectsProviders is false only for the flags of init that are known neither to
// change which providers are installed, nor to do harm if init is run twice.
func affectsProviders(flag string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
	harmless := []string{"backend", "backend-config", "reconfigure", "var", "var-file", "input", "lock", "lock-timeout", "no-color", "compact-warnings"}
	return strings.HasPrefix(flag, "-") && !slices.Contains(harmless, name)
}

func leasedInit(ctx context.Context, session engine.Session, r plugincache.Request, command func(engine.Session) error) error {
	lease, err := plugincache.Acquire(ctx, r)
	if err != nil {
		return fmt.Errorf("provider cache: %w", err)
	}
	err = command(withVariables(session, lease.Env))
	lease.Release(err == nil)
	return err
}
