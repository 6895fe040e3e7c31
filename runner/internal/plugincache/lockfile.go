package plugincache

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/stackrun/stackrun/stack/lockfile"
)

// selection is one provider's entry in a dependency lock file.
type selection struct {
	version string
	hashes  []string
}

func readLockFile(path string) map[string]selection {
	text, _ := os.ReadFile(path)
	return parseLockFile(text)
}

func parseLockFile(text []byte) map[string]selection {
	entries, _ := lockfile.Parse(text) // the engine reports what is damaged
	selections := map[string]selection{}
	for address, entry := range entries {
		selections[address] = selection{entry.Version, entry.Hashes}
	}
	return selections
}

func addHashes(path, address string, hashes []string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if extended := lockfile.WithHashes(text, address, hashes); !bytes.Equal(extended, text) {
		return renameio.WriteFile(path, extended, 0o644, renameio.WithTempDir(filepath.Dir(path)))
	}
	return nil
}
