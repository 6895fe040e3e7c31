package changes

import (
	"context"

	"github.com/stackrun/stackrun/stack/internal/git"
)

// Versioned reports whether the file at an absolute path, or one below it, is under version control.
func Versioned(ctx context.Context, path string) bool { return git.Tracks(ctx, path) }

// Mentions reports whether any file of the checkout that holds dir may have a word.
func Mentions(ctx context.Context, dir, word string) bool { return !git.Lacks(ctx, dir, word) }
