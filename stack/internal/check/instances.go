package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/diag"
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
