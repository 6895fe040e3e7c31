package stack

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// earlierUnits returns the units outside the selection in the layers that selected units wait for.
func (s *Selection) earlierUnits(ctx context.Context, tolerant bool) ([]*Unit, error) {
	return s.unselectedIn(ctx, s.Project.layers.before(layersOf(s.Units)...), tolerant)
}

func (s *Selection) unselectedIn(ctx context.Context, layers []settings.Layer, tolerant bool) ([]*Unit, error) {
	p := s.Project
	var patterns []glob.Pattern
	for _, layer := range layers {
		patterns = append(patterns, layer.Patterns...)
	}
	units, err := (&search{project: p, generate: true, forLayer: true, tolerant: tolerant}).unitsMatching(ctx, patterns...)
	return slices.DeleteFunc(units, func(u *Unit) bool { return s.selected[u] || p.isCopied(ctx, u.Dir) }), err
}

// loadEarlierLayers keeps the order where a selected unit waits for a layer, and
// a unit of that layer that is not selected waits for one that is. Units that are
// broken stop nothing: they do not run.
func (s *Selection) loadEarlierLayers(ctx context.Context) {
	if len(layersOf(s.Units)) < 2 {
		return
	}
	if earlier, _ := s.earlierUnits(ctx, true); len(earlier) > 0 {
		s.loaded, _ = s.Project.load(ctx, append(earlier, s.loaded...))
	}
}

// Earlier returns the units of earlier layers that are outside the selection, sorted by path.
func (s *Selection) Earlier(ctx context.Context) ([]*Unit, error) {
	s.Project.loading.Lock()
	defer s.Project.loading.Unlock()
	units, err := s.earlierUnits(ctx, false)
	if err != nil {
		return nil, err
	}
	all, err := s.Project.load(ctx, units)
	if err == nil {
		err = (&Selection{Project: s.Project, loaded: all}).order().Err()
	}
	if err != nil {
		return nil, err
	}
	return units, nil
}

// Later returns the units outside the selection whose layer comes after a selected unit's, sorted by path.
func (s *Selection) Later(ctx context.Context) ([]*Unit, error) {
	s.Project.loading.Lock()
	defer s.Project.loading.Unlock()
	units, err := s.unselectedIn(ctx, s.Project.layers.after(layersOf(s.Units)...), false)
	if err != nil {
		return nil, err
	}
	_, _ = s.Project.load(ctx, units) // a unit with a broken edge still has a state to ask about
	return units, ctx.Err()
}

// Dependents returns the units outside the selection that have a direct edge to
// a selected one, sorted by path. It passes over units that cannot be read.
func (s *Selection) Dependents(ctx context.Context) []*Unit {
	p := s.Project
	p.loading.Lock()
	defer p.loading.Unlock()
	all, _ := p.load(ctx, p.allUnits(ctx))
	return slices.DeleteFunc(all, func(u *Unit) bool {
		return s.selected[u] || !slices.ContainsFunc(u.Dependencies, func(d *Dependency) bool { return s.selected[d.Unit] })
	})
}
