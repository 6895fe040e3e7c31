package cachedir

import (
	"os"
	"path/filepath"
	"testing"
)

func TestJoin(t *testing.T) {
	user, _ := os.UserCacheDir()
	here, _ := os.Getwd()
	// An engine runs in another folder, so the path is absolute.
	for variable, want := range map[string]string{"": filepath.Join(user, "stackrun/schemas"), "kept": filepath.Join(here, "kept/schemas")} {
		t.Setenv("STACKRUN_CACHE_DIR", variable)
		if got, _ := Join("schemas"); got != want {
			t.Errorf("%q: got %s, want %s", variable, got, want)
		}
	}
}
