package history

import "github.com/stackrun/stackrun/stack/internal/unit"

// A Gap says why a unit may read a state to whose owner it has no edge.
type Gap = unit.Gap
