package check

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// stateOfSibling refuses an instance that has the state of another one, selected or not.
func stateOfSibling(ctx context.Context, u *unit.Unit) diag.Problems {
	for _, other := range unit.Siblings(ctx, u) {
		if shareState(ctx, u, other) {
			pair := unit.SortUnits([]*unit.Unit{u, other})
			return diag.Problems{unit.ProjectOf(u).Problem(pair[1].Path, unit.FactsOf(ctx, u).StateAt, fmt.Sprintf("%s and %s have the same state", pair[0].Path, pair[1].Path),
				"Each would destroy what the other creates. In their unit block in stackrun.hcl, use ${instance} in backend_config, or set workspace = instance.")}
		}
	}
	return nil
}

// shareState also holds where the files do not say which state it is, as long as nothing tells the two apart.
func shareState(ctx context.Context, a, b *unit.Unit) bool {
	x, y := unit.FactsOf(ctx, a).State, unit.FactsOf(ctx, b).State
	switch {
	case a.Workspace == b.Workspace && slices.Equal(a.BackendConfig, b.BackendConfig) && slices.Equal(a.VarFiles, b.VarFiles):
		return true
	case x.Partial || y.Partial:
		return false
	case x.State().Name != "" && y.State().Name != "":
		return x.State() == y.State()
	}
	settings := cty.ObjectVal(x.Config.Settings)
	return x.Config.Workspace == y.Config.Workspace && settings.IsWhollyKnown() && settings.RawEquals(cty.ObjectVal(y.Config.Settings))
}

// stateOfNoInstance warns of a local state from before the root had instances, if none of them has taken it over.
func stateOfNoInstance(ctx context.Context, u *unit.Unit) diag.Problems {
	if u.Instance == "" {
		return nil
	}
	p, file := unit.ProjectOf(u), filepath.Join(u.Dir, discover.LocalStateFile)
	var state struct{ Resources []struct{} }
	text, _ := syntax.ReadFile(file) // most roots have none
	if json.Unmarshal(text, &state) != nil || len(state.Resources) == 0 || slices.ContainsFunc(p.InstancesIn(ctx, u.Dir), func(each *unit.Unit) bool {
		at := unit.FactsOf(ctx, each).State
		return each.Moved() || at.Key == file || at.IsLocal() && at.Key == ""
	}) {
		return nil
	}
	return diag.Problems{{Summary: p.Show(file) + " has resources, and is no instance's state", Warning: true,
		Detail: fmt.Sprintf("An instance that is meant to have them would create them again. Give it that state in stackrun.hcl, as in: unit %q { workspace = \"default\" }", p.Label(u.Dir)+"@NAME")}}
}
