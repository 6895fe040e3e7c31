// Package propose suggests unit blocks.
package propose

import (
	"context"

	"github.com/stackrun/stackrun/stack"
)

// A Block is a suggested unit block.
type Block = stack.Proposal

// Blocks lists the suggestions.
func Blocks(ctx context.Context, p *stack.Project) []Block { return p.Proposals(ctx) }
