package stack

import "github.com/stackrun/stackrun/stack/internal/cliconfig"

// A CLIConfig is what an engine's CLI configuration says about providers.
type CLIConfig struct {
	// Text is all of its settings. It may hold tokens.
	Text string
	// PluginCacheDir, if there is one, and MirrorDirs are absolute.
	PluginCacheDir string
	MirrorDirs     []string
	// DevOverrides says whether a provider may be replaced by a local build.
	DevOverrides bool
}

// ReadCLIConfig reads the CLI configuration of an engine that runs in dir with the environment env.
func ReadCLIConfig(env map[string]string, dir string, tofu bool) CLIConfig {
	c := cliconfig.Read(func(name string) string { return env[name] }, dir, tofu)
	return CLIConfig{Text: c.Text(), PluginCacheDir: c.PluginCacheDir(), MirrorDirs: c.MirrorDirs(), DevOverrides: c.DevOverrides()}
}
