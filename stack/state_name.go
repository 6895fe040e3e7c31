package stack

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/location"
	"github.com/stackrun/stackrun/stack/module"
)

// The command line's -backend-config holds for every unit, since a producer's bucket is as much
// needed as its consumer's. But in `apply app -backend-config=key=app` the key is app's alone.

// Withheld returns the values of [Options.BackendConfig] that the unit must not get, as they name another's state.
func (u *Unit) Withheld(ctx context.Context) []string {
	if len(u.project.options.BackendConfig) == 0 {
		return nil
	}
	return u.staticFacts(ctx).withheld
}

// withholdNames keeps the pairs that name a state from a unit that the query does not name, if they would
// give it a named unit's state, or replace a name of its own that no named unit has too.
func (in *staticConfig) withholdNames(ctx context.Context, s *staticFacts, written location.Config, given module.Given) {
	p := in.unit.project
	naming := slices.DeleteFunc(slices.Clone(p.options.BackendConfig), func(argument string) bool {
		setting, _, isPair := strings.Cut(argument, "=")
		return !isPair || !location.NamesState(written.Kind, setting)
	})
	named := p.named.Load()
	if len(naming) == 0 || named == nil || in.fetched {
		return
	}
	without := func(withheld []string) location.Config {
		config, trial := written, *in
		config.Settings, trial.withheld = maps.Clone(written.Settings), withheld
		trial.completeBackend(config.Kind, config.Settings, given)
		return config
	}
	if s.ownName = without(naming).Name(); slices.Contains(*named, in.unit) {
		return
	}
	place, collides, isAlike := location.Of(without(nil)), false, s.ownName == ""
	for _, u := range *named {
		other := u.staticFacts(ctx)
		collides = collides || location.Compare(place, other.location) >= location.Likely
		isAlike = isAlike || other.ownName == s.ownName
	}
	if collides || !isAlike {
		in.withheld, s.withheld = naming, naming
	}
}
