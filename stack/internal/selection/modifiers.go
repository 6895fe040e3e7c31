package selection

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// addAffected selects the named units that the changed files affect, or whose dependencies they do.
func (s *Selection) addAffected(ctx context.Context, named []*unit.Unit, diff *git.Changes) error {
	p := s.Project
	all, err := p.Load(ctx, named)
	if s.tolerated.absorb(err) != nil {
		return err
	}
	c := changes.NewSetSince(ctx, p, diff)
	if c.IsEmpty() {
		return nil
	}
	reasons := map[*unit.Unit]string{}
	var direct []*unit.Unit
	for i, file := range parallel.Map(all, func(u *unit.Unit) string { return c.Affecting(ctx, u) }) {
		if file != "" {
			reasons[all[i]] = p.Show(file) + " changed"
			direct = append(direct, all[i])
		}
	}
	unit.WalkDependents(direct, all, func(dependent, dependency *unit.Unit) { reasons[dependent] = "depends on " + dependency.Path })
	for _, u := range named {
		if why := reasons[u]; why != "" {
			s.add(u, why)
		}
	}
	return nil
}

func (s *Selection) addDependents(ctx context.Context, exclude []glob.Pattern) error {
	p := s.Project
	all, _ := p.Load(ctx, p.AllUnits(ctx))
	var problems diag.Problems
	for _, u := range all {
		// A unit whose edges cannot be read may be a dependent.
		if _, inProject := glob.Within(p.Root, u.Dir); inProject && !unit.CoveredBy(exclude, u) {
			problems = append(problems, p.Problems(u.Path, unit.Declared(ctx, u).Err)...)
		}
	}
	unit.WalkDependents(s.Units, all, func(dependent, dependency *unit.Unit) { s.add(dependent, "depends on "+dependency.Path) })
	return problems.Tidy().Err()
}

func (s *Selection) addPrerequisites(ctx context.Context, exclude []glob.Pattern) error {
	p := s.Project
	added := map[string]bool{} // layers
	for done := 0; done < len(s.Units); {
		round := s.Units[done:]
		done = len(s.Units)
		parallel.Map(round, func(u *unit.Unit) diag.Problems { return unit.Link(ctx, u) }) // the caller reports the faults
		for _, u := range round {
			for _, d := range u.Dependencies {
				s.add(d.Unit, u.Path+" depends on it")
			}
		}
		for _, layer := range p.Layers.Before(layersOf(round)...) {
			if added[layer.Name] {
				continue
			}
			added[layer.Name] = true
			members, err := p.UnitsMatching(ctx, &discover.Search{Tree: p.Tree, Generate: true, ForLayer: true, Exclude: exclude, Absorb: s.tolerated.absorb}, layer.Patterns...)
			if err != nil {
				return err
			}
			for _, u := range members {
				if !p.IsCopied(ctx, u.Dir) {
					s.add(u, fmt.Sprintf("in the earlier layer %q", layer.Name))
				}
			}
		}
	}
	return nil
}

func layersOf(units []*unit.Unit) []string {
	var names []string
	for _, u := range units {
		if !slices.Contains(names, u.Layer) {
			names = append(names, u.Layer)
		}
	}
	return names
}
