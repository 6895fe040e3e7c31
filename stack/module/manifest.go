package module

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A Manifest is the engine's modules.json, in which init lists the modules that it has installed.
type Manifest struct{ Modules []Installed }

// An Installed is one module in a [Manifest].
type Installed struct {
	// Key is the names of the calls that lead to it, joined by dots; "" for the root module.
	Key     string
	Source  string
	Version string `json:",omitempty"`
	// Dir is absolute, or relative to the folder that the engine runs in.
	Dir string
}

func manifestPath(dataDir string) string { return filepath.Join(dataDir, "modules", "modules.json") }

// ReadManifest reads the manifest in an engine's data folder. There is none if no module is called.
func ReadManifest(dataDir string) (Manifest, error) {
	var manifest Manifest
	raw, err := syntax.ReadFile(manifestPath(dataDir))
	if err == nil {
		err = json.Unmarshal(raw, &manifest)
	}
	if err != nil {
		return Manifest{}, err
	}
	return manifest, nil
}

// Write puts the manifest into a data folder that has a "modules" folder.
func (m Manifest) Write(dataDir string) error {
	text, _ := json.Marshal(m) // strings cannot fail
	return os.WriteFile(manifestPath(dataDir), text, 0o600)
}
