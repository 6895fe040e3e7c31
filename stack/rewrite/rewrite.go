// Package rewrite changes users' files.
package rewrite

import (
	"context"

	"github.com/stackrun/stackrun/stack"
)

// Format formats files.
func Format(ctx context.Context, p *stack.Project, q stack.Query, write bool) ([]string, error) {
	return p.Format(ctx, q, write)
}

// MoveFolder renames a folder.
func MoveFolder(ctx context.Context, p *stack.Project, from, to string) (*stack.FolderMove, error) {
	return p.MoveFolder(ctx, from, to)
}
