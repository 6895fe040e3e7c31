// Package providers spares engines most of what a provider costs them: hashing
// its package, building and decoding its schema, and starting it for each phase.
//
// An engine is told that its providers are running already, and finds the proxy
// in their place. It then neither verifies nor starts them, so this package
// does. It serves all providers of a command or none, since one that the engine
// started would hand the proxy's address to the programs that it runs.
//
// A [Driver] turns each engine command into a step. The [Service] works out which
// types the step needs (step.go), cuts the cached schemas down to those (compiled.go, schemas.go,
// schema.go), and runs the engine against a host (serve.go, hosts.go). Wherever a
// provider could tell the difference, the step is declined, and runs the plain way.
package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/plugincache"
	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
	"github.com/stackrun/stackrun/runner/internal/terminal"
	"github.com/stackrun/stackrun/stack/module"
)

// A Service serves the engines of one run. It starts nothing until a provider is
// needed. A nil one leaves providers to the engines.
type Service struct {
	hosts *hosts

	mutex sync.Mutex
	// schemas is by package hash, and inits by what decides an init's outcome.
	schemas map[string]*variants
	inits   map[string]*firstInit
	// wrappers is by the engine's path.
	wrappers sync.Map
}

// NewService returns the service for a run of so many jobs, whose providers' programs have that access to the terminal.
func NewService(jobs int, asking terminal.Access) *Service {
	return &Service{hosts: newHosts(jobs, asking), schemas: map[string]*variants{}, inits: map[string]*firstInit{}}
}

// Close is called when no step is running. It returns when all providers have ended.
func (s *Service) Close() {
	if s != nil {
		s.hosts.close()
	}
}

func (s *Service) variants(p plugincache.Package) *variants {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.schemas[p.Hash] == nil {
		s.schemas[p.Hash] = newVariants(p.Hash)
	}
	return s.schemas[p.Hash]
}

// run has command run the step's engine, with the session that it is given. If
// the proxy may have been what made a step fail, and the step has changed
// nothing, command is called again; only its last result counts.
func (s *Service) run(ctx context.Context, session engine.Session, step Step, command func(engine.Session) error) error {
	if s == nil {
		return command(session)
	}
	packages, err := plugincache.Installed(request(session, step.Module))
	if err == nil && len(packages) == 0 {
		return command(s.withFewerCollections(session, step))
	}
	if err = cmp.Or(leftToEngine(session, step.Module), s.wrapper(session.Engine).obstacle(), err); err != nil {
		err = declined{err}
	} else if step.Verb == State {
		err = command(withVariables(session, absent(packages)))
	} else {
		err = s.serve(ctx, session, step, packages, command)
	}
	why, isDeclined := errors.AsType[declined](err)
	if !isDeclined {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	step.Explain("the engine starts its providers itself: " + why.Error())
	return command(session)
}

// declined says why a step is to run the plain way.
type declined struct{ error }

func absent(packages []plugincache.Package) map[string]string {
	var addresses []string
	for _, p := range packages {
		addresses = append(addresses, p.Address)
	}
	return map[string]string{proxy.ReattachVariable: proxy.Absent(addresses)}
}

func withVariables(session engine.Session, variables map[string]string) engine.Session {
	session.Env = maps.Clone(session.Env)
	maps.Copy(session.Env, variables)
	return session
}

// Warm gets ready for a plan that will come once other units are done: it verifies the
// packages, has their schemas, and starts the providers if a job is free. Starts take
// turns, and it returns when these have had theirs. They go on if ctx ends before.
func (s *Service) Warm(ctx context.Context, session engine.Session, mod *module.Module) {
	if s == nil || leftToEngine(session, mod) != nil || s.wrapper(session.Engine).exists {
		return
	}
	packages, err := plugincache.Installed(request(session, mod))
	if err != nil || len(packages) == 0 {
		return // the plan itself reports whatever is in the way
	}
	var launches []proxy.Launch
	for _, p := range packages {
		launches = append(launches, launchOf(session, p))
		if _, err := s.schema(ctx, launchOf(session, p)); err != nil {
			return
		}
	}
	select {
	case <-s.hosts.prepare(launches, false):
	case <-ctx.Done():
	}
}

func launchOf(session engine.Session, p plugincache.Package) proxy.Launch {
	return proxy.Launch{Package: p, Dir: session.Dir, Env: session.Environ()}
}

func settingOf(launch proxy.Launch) string {
	prefixes, _ := schemaVariables(launch.Package)
	return proxy.SettingOf(launch.Env, prefixes)
}

// schema tells only the protocol and the capabilities of a provider whose schema is not compiled in.
func (s *Service) schema(ctx context.Context, launch proxy.Launch) (*schema, error) {
	found, err := s.variants(launch.Package).get(ctx, settingOf(launch), func() (proxy.Description, error) {
		return s.hosts.describe(ctx, launch)
	})
	if err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", launch.Package.Address, err)
	}
	return found, nil
}
