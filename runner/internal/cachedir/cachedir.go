// Package cachedir says where stackrun keeps what it can get or work out again.
package cachedir

import (
	"os"
	"path/filepath"
)

// Join returns a path in the cache. STACKRUN_CACHE_DIR moves that to where a CI system can keep it between jobs.
func Join(name string) (string, error) {
	if dir := os.Getenv("STACKRUN_CACHE_DIR"); dir != "" {
		return filepath.Abs(filepath.Join(dir, name))
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "stackrun", name), err
}
