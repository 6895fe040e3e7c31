package changes

import (
	"context"

	"github.com/stackrun/stackrun/stack/internal/git"
)

// Versioned reports whether the file at an absolute path, or one below it, is under version control.
func Versioned(ctx context.Context, path string) bool { return git.Tracks(ctx, path) }

// HooksMayProtect reports whether the checkout that holds dir may have a prevent_destroy for a hook to write.
// For a resource that is declared already, that takes an override file, or a script or template that makes one.
func HooksMayProtect(ctx context.Context, dir string, declared bool) bool {
	words := []string{"lifecycle", "prevent_destroy"}
	if !declared {
		return !git.Lacks(ctx, dir, words, ":/")
	}
	return !git.Lacks(ctx, dir, words, ":/*override*") || !git.Lacks(ctx, dir, words, ":/", ":/!*.tf", ":/!*.tofu", ":/!*.md")
}
