package selection

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// earlierUnits returns the units outside the selection in the layers that selected units wait for.
func (s *Selection) earlierUnits(ctx context.Context, tolerant bool) ([]*unit.Unit, error) {
	return s.unselectedIn(ctx, s.Project.Layers.Before(layersOf(s.Units)...), tolerant)
}

func (s *Selection) unselectedIn(ctx context.Context, layers []settings.Layer, tolerant bool) ([]*unit.Unit, error) {
	p := s.Project
	var patterns []glob.Pattern
	for _, layer := range layers {
		patterns = append(patterns, layer.Patterns...)
	}
	units, err := p.UnitsMatching(ctx, &discover.Search{Tree: p.Tree, Generate: true, ForLayer: true, Tolerant: tolerant}, patterns...)
	return slices.DeleteFunc(units, func(u *unit.Unit) bool { return s.Selected[u] || p.IsCopied(ctx, u.Dir) }), err
}

// loadEarlierLayers keeps the order where a selected unit waits for a layer, and
// a unit of that layer that is not selected waits for one that is. Units that are
// broken stop nothing: they do not run.
func (s *Selection) loadEarlierLayers(ctx context.Context) {
	if len(layersOf(s.Units)) < 2 {
		return
	}
	if earlier, _ := s.earlierUnits(ctx, true); len(earlier) > 0 {
		s.Loaded, _ = s.Project.Load(ctx, append(earlier, s.Loaded...))
	}
}

// Earlier returns the units of earlier layers that are outside the selection, sorted by path.
func (s *Selection) Earlier(ctx context.Context) ([]*unit.Unit, error) {
	s.Project.Loading.Lock()
	defer s.Project.Loading.Unlock()
	units, err := s.earlierUnits(ctx, false)
	if err != nil {
		return nil, err
	}
	all, err := s.Project.Load(ctx, units)
	if err == nil {
		err = (&Selection{Project: s.Project, Loaded: all}).order().Err()
	}
	if err != nil {
		return nil, err
	}
	return units, nil
}

// Later returns the units outside the selection whose layer comes after a selected unit's, sorted by path.
func (s *Selection) Later(ctx context.Context) ([]*unit.Unit, error) {
	s.Project.Loading.Lock()
	defer s.Project.Loading.Unlock()
	units, err := s.unselectedIn(ctx, s.Project.Layers.After(layersOf(s.Units)...), false)
	if err != nil {
		return nil, err
	}
	_, _ = s.Project.Load(ctx, units) // a unit with a broken edge still has a state to ask about
	return units, ctx.Err()
}

// Dependents returns the units outside the selection that have a direct edge to
// a selected one, sorted by path. It passes over units that cannot be read.
func (s *Selection) Dependents(ctx context.Context) []*unit.Unit {
	return s.dependentsAmong(ctx, s.Project.AllUnits(ctx))
}

// EvidentDependents is [Selection.Dependents] for a mere hint, which is not worth a download of every
// source in the project. It leaves out a unit whose only edge is a remote state within its remote source.
func (s *Selection) EvidentDependents(ctx context.Context) []*unit.Unit {
	selected := map[string]bool{}
	for u := range s.Selected {
		selected[u.Dir] = true
	}
	return s.dependentsAmong(ctx, slices.DeleteFunc(s.Project.AllUnits(ctx), func(u *unit.Unit) bool {
		declared := unit.Declared(ctx, u)
		if declared.Err != nil || declared.NamesRemoteState || declared.Source == nil || !unit.NeedsNetwork(declared.Source.Remote) {
			return false
		}
		return !slices.ContainsFunc(declared.Dependencies, func(d lang.Dependency) bool { return selected[d.Path] })
	}))
}

func (s *Selection) dependentsAmong(ctx context.Context, units []*unit.Unit) []*unit.Unit {
	p := s.Project
	p.Loading.Lock()
	defer p.Loading.Unlock()
	all, _ := p.Load(ctx, units)
	return slices.DeleteFunc(all, func(u *unit.Unit) bool {
		return s.Selected[u] || !slices.ContainsFunc(slices.Concat(u.Dependencies, u.LateReads), func(d *unit.Dependency) bool { return s.Selected[d.Unit] })
	})
}
