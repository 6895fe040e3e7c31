package plugincache

import (
	"cmp"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/cachedir"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/cliconfig"
	"github.com/stackrun/stackrun/stack/lockfile"
)

func (r Request) lockFile() string { return filepath.Join(r.WorkDir, lockfile.Name) }

func (r Request) dataDir() string {
	return hint.Below(r.WorkDir, filepath.Clean(cmp.Or(r.Env["TF_DATA_DIR"], ".terraform")))
}

// installDir is where init puts the working directory's providers.
func (r Request) installDir() string { return filepath.Join(r.dataDir(), "providers") }

func (r Request) cliConfig() cliconfig.Config {
	return cliconfig.ReadIn(r.Env, r.WorkDir, r.Engine == "tofu")
}

// cacheDir is the user's plugin cache, or else stackrun's own.
func cacheDir(config cliconfig.Config) (string, error) {
	if config.PluginCacheDir() != "" {
		return config.PluginCacheDir(), nil
	}
	return cachedir.Join("providers")
}
