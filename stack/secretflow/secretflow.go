// Package secretflow follows secrets from unit to unit.
package secretflow

import (
	"context"

	"github.com/stackrun/stackrun/stack"
)

// A Flow is what a unit's outputs pass on.
type Flow = stack.SecretFlow

// A Tracer finds flows.
type Tracer struct{ stack.SecretFlows }

// Dropped returns the edges that a unit has lost.
func (t *Tracer) Dropped(ctx context.Context, _ *stack.Project, u *stack.Unit, q stack.Query) ([]*stack.Dependency, error) {
	return t.SecretFlows.Dropped(ctx, u, q)
}
