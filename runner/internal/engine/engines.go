package engine

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/semaphore"
)

// Engines remembers which engine each program is. The zero value is ready for
// use, by several goroutines at once.
type Engines struct {
	// probes maps a [probeKey] to a [*probe].
	probes sync.Map
}

// A probeKey has a folder and variables only for a program that may choose an engine by them.
type probeKey struct{ path, dir, env string }

type probe struct {
	// turn is held while asking.
	turn   semaphore.Semaphore
	engine *Engine
	err    error
}

// Find returns the engine that runs in dir under a name, as [Locate] reads it
// from base. It asks an engine's own binary once, and anything else, such as a
// version manager's shim, once in each folder and for each env that is added.
func (e *Engines) Find(ctx context.Context, name, base, dir string, env ...string) (*Engine, error) {
	path, err := Locate(name, base)
	if err != nil {
		return nil, err
	}
	key := probeKey{path, dir, strings.Join(env, "\x00")}
	if isEngineBinary(path) {
		key, env = probeKey{path: path}, nil
	}
	stored, _ := e.probes.LoadOrStore(key, &probe{turn: semaphore.New(1)})
	p := stored.(*probe)
	if err := p.turn.Acquire(ctx); err != nil {
		return nil, err
	}
	defer p.turn.Release()
	if p.engine == nil && p.err == nil {
		engine, err := Probe(ctx, path, dir, env...)
		if ctx.Err() != nil {
			return nil, ctx.Err() // the next caller asks again
		}
		p.engine, p.err = engine, err
	}
	return p.engine, p.err
}

// isEngineBinary errs towards no, which only costs a process. A shim is a script, a
// link to its manager, or a far smaller program than an engine.
func isEngineBinary(path string) bool {
	const smallestEngine = 48 << 20
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	name := filepath.Base(target)
	info, err := os.Stat(target)
	return err == nil && info.Size() > smallestEngine && (strings.HasPrefix(name, "tofu") || strings.HasPrefix(name, "terraform"))
}
