package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack/lockfile"
)

func TestAdoptLockFileComparesOnlyVersions(t *testing.T) {
	const committed = `provider "example.com/acme/thing" {
  version = "1.0.0"
  hashes  = ["h1:a"]
}
`
	// As init writes it again when it adds a platform's hash.
	const rewritten = `# A heading.

provider "example.com/acme/thing" {
  version     = "1.0.0"
  constraints = ">= 1.0.0"
  hashes      = ["h1:a", "h1:b"]
}
`
	s := &Site{dir: &workdir.Dir{Path: t.TempDir()}}
	if err := os.WriteFile(filepath.Join(s.dir.Path, lockfile.Name), []byte(committed), 0o644); err != nil {
		t.Fatal(err)
	}
	for saved, want := range map[string]bool{
		rewritten: true,
		strings.Replace(rewritten, `"1.0.0"`, `"1.1.0"`, 1): false,
		strings.Replace(rewritten, "thing", "other", 1):     false,
	} {
		if same, err := s.AdoptLockFile(saved); err != nil || same != want {
			t.Errorf("the same providers: %t (%v), want %t for\n%s", same, err, want, saved)
		}
	}
}
