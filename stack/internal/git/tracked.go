package git

import (
	"context"
	"path/filepath"
)

// Tracks reports whether the index has the file at an absolute path, or one below it. Outside a checkout it has none.
func Tracks(ctx context.Context, path string) bool {
	names, err := run(ctx, filepath.Dir(path), "--literal-pathspecs", "ls-files", "--", filepath.Base(path))
	return err == nil && names != ""
}
