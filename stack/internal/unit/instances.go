package unit

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/glob"
)

// InstancesIn returns the instances of the root module in a folder, sorted; none if it has none.
func (p *Project) InstancesIn(ctx context.Context, dir string) []*Unit {
	return p.unitsOf(p.InstanceEntriesIn(ctx, dir))
}

// Siblings returns the other instances of the unit's root module.
func Siblings(ctx context.Context, u *Unit) []*Unit {
	if u.Instance == "" {
		return nil
	}
	return slices.DeleteFunc(u.project.InstancesIn(ctx, u.Dir), func(other *Unit) bool { return other == u })
}

// CoveredBy reports whether any of the patterns covers the unit.
func CoveredBy(patterns []glob.Pattern, u *Unit) bool {
	return glob.UnitCoveredBy(patterns, u.Dir, u.Instance)
}

// namesakes narrows the units that u is to wait for: of a root module that has an instance of u's name, it keeps only that.
func (u *Unit) namesakes(units []*Unit) []*Unit {
	hasNamesake := map[string]bool{}
	for _, other := range units {
		hasNamesake[other.Dir] = hasNamesake[other.Dir] || u.Instance != "" && other.Instance == u.Instance
	}
	return slices.DeleteFunc(slices.Clone(units), func(other *Unit) bool { return hasNamesake[other.Dir] && other.Instance != u.Instance })
}

// StateOfNoInstance returns the state that an instance's root module was last run with by itself, if that is certainly none of its instances', nor moved to one.
func (u *Unit) StateOfNoInstance(ctx context.Context) (backend.Former, bool) {
	former := backend.FormerIn(u.Dir)
	return former, u.project.Present == nil && former.Name != "" && u.project.MovedTo(ctx, u.Dir) == nil && !u.MayBeOfInstance(ctx, former.Location)
}

// MayBeOfInstance is false if a state is certainly none of those that the instances of the unit's root module have.
func (u *Unit) MayBeOfInstance(ctx context.Context, state backend.Location) bool {
	return slices.ContainsFunc(u.project.InstancesIn(ctx, u.Dir), func(each *Unit) bool {
		at := FactsOf(ctx, each).State.Location
		return at.Kind == "" || backend.Compare(state, at) != backend.Different
	})
}
