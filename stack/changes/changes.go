// Package changes knows which files bear on a unit.
package changes

import (
	"context"

	"github.com/stackrun/stackrun/stack"
)

// WatchedFiles lists the files whose change affects the unit.
func WatchedFiles(ctx context.Context, u *stack.Unit) ([]string, error) { return u.WatchedFiles(ctx) }
