package history

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Gap says why a unit may read a state to whose owner it has no edge.
type Gap = unit.Gap

// SharesStore reports whether a unit keeps its state in the bucket, or its like, of one of the others.
func SharesStore(ctx context.Context, u *unit.Unit, others []*unit.Unit) bool {
	return slices.ContainsFunc(others, func(other *unit.Unit) bool {
		return backend.CompareStores(unit.FactsOf(ctx, u).State.Location, unit.FactsOf(ctx, other).State.Location) == backend.Same
	})
}
