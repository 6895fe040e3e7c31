// Package cliconfig reads the engines' CLI configuration (.tofurc, .terraformrc
// and their kin). Reporting a broken one is left to the engine.
package cliconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
)

// credentialsFile is what `login` writes.
const credentialsFile = "credentials.tfrc.json"

// A Config is the CLI configuration as one engine sees it.
type Config struct {
	getenv func(string) string
	dir    string
	// settings are in the order in which they win.
	settings    []file
	credentials []file
}

type file struct{ text string }

// ReadIn is [Read] for an environment that is given as a map.
func ReadIn(env map[string]string, dir string, tofu bool) Config {
	return Read(func(name string) string { return env[name] }, dir, tofu)
}

// Read finds the configuration of an engine that runs in dir.
func Read(getenv func(string) string, dir string, tofu bool) Config {
	c := Config{getenv: getenv, dir: dir}
	home := getenv("HOME")
	xdg := filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opentofu")
	mains := []string{filepath.Join(home, ".terraformrc")}
	folders := []string{filepath.Join(home, ".terraform.d")}
	if tofu {
		mains = []string{filepath.Join(home, ".tofurc"), mains[0], filepath.Join(xdg, "tofurc")}
		folders = append(folders, xdg)
	}
	for _, folder := range folders {
		c.credentials = append(c.credentials, c.load(filepath.Join(folder, credentialsFile))...)
	}
	if named := cmp.Or(getenv("TF_CLI_CONFIG_FILE"), getenv("TERRAFORM_CONFIG")); named != "" {
		c.settings = c.load(named)
		return c
	}
	c.settings = c.load(mains...)
	c.settings = c.settings[:min(len(c.settings), 1)]
	for _, folder := range folders {
		entries, err := os.ReadDir(disk.Abs(c.dir, folder))
		if err != nil {
			continue
		}
		for _, entry := range entries {
			if name := entry.Name(); name != credentialsFile && strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfrc") {
				c.settings = append(c.settings, c.load(filepath.Join(folder, name))...)
			}
		}
		break // only the first folder that exists counts
	}
	return c
}

// load leaves out the files that cannot be read.
func (c Config) load(paths ...string) (files []file) {
	for _, path := range paths {
		if text, err := os.ReadFile(disk.Abs(c.dir, path)); err == nil {
			files = append(files, file{string(text)})
		}
	}
	return files
}

// Text is all settings, without the tokens that `login` has stored.
func (c Config) Text() string {
	var texts []string
	for _, f := range c.settings {
		texts = append(texts, f.text)
	}
	return strings.Join(texts, "\n")
}

// The engines read these files as HCL 1 or JSON, and HCL 2 refuses much of the
// former, such as the quoted names in dev_overrides. So settings are matched.
const (
	settingName  = `(?m)(?:^|[{,])\s*"?`
	settingValue = `"?\s*[=:]\s*"([^"]+)"`
)

// PluginCacheDir is the absolute path of the user's plugin cache, if there is one.
func (c Config) PluginCacheDir() string {
	if dir := c.getenv("TF_PLUGIN_CACHE_DIR"); dir != "" {
		return disk.Abs(c.dir, dir)
	}
	if match := regexp.MustCompile(settingName + "plugin_cache_dir" + settingValue).FindStringSubmatch(c.Text()); match != nil {
		return disk.Abs(c.dir, os.Expand(match[1], c.getenv))
	}
	return ""
}

// MirrorDirs lists the absolute paths of the filesystem mirrors.
func (c Config) MirrorDirs() (dirs []string) {
	for _, match := range regexp.MustCompile(settingName+"path"+settingValue).FindAllStringSubmatch(c.Text(), -1) {
		dirs = append(dirs, disk.Abs(c.dir, match[1]))
	}
	return dirs
}

// SoleNetworkMirror is the address of the one network mirror, if there is no other and no registry is asked directly.
func (c Config) SoleNetworkMirror() string {
	mirrors := regexp.MustCompile(settingName+"url"+settingValue).FindAllStringSubmatch(withoutComments(c.Text()), -1)
	if len(mirrors) != 1 || regexp.MustCompile(`\bdirect"?\s*[{:]`).MatchString(withoutComments(c.Text())) {
		return ""
	}
	return mirrors[0][1]
}

// ModuleService is the address that a host block gives for a registry's modules, if one does.
func (c Config) ModuleService(host string) string {
	entry := regexp.MustCompile(`"(?i:` + regexp.QuoteMeta(host) + `)"\s*:?\s*\{[^{}]*\{[^{}]*"modules\.v1` + settingValue)
	if match := entry.FindStringSubmatch(withoutComments(c.Text())); match != nil {
		return match[1]
	}
	return ""
}

// DevOverrides says whether a provider may be replaced by a local build.
func (c Config) DevOverrides() bool {
	return strings.Contains(withoutComments(c.Text()), "dev_overrides")
}

func withoutComments(text string) string {
	return regexp.MustCompile(`(?m)^\s*(#|//).*$|^\s*/\*(?s:.*?)\*/`).ReplaceAllString(text, "")
}

// Token returns the token that either engine would send to a host, if any.
func Token(host string, environ []string) string {
	for _, variable := range environ {
		name, token, _ := strings.Cut(variable, "=")
		encoded, isToken := strings.CutPrefix(name, "TF_TOKEN_")
		if isToken && strings.EqualFold(strings.NewReplacer("__", "-", "_", ".").Replace(encoded), host) {
			return token
		}
	}
	tofu, terraform := Read(os.Getenv, ".", true), Read(os.Getenv, ".", false)
	for _, f := range slices.Concat(tofu.settings, terraform.settings, tofu.credentials) {
		if token := f.token(host); token != "" {
			return token
		}
	}
	return ""
}

func (f file) token(host string) string {
	entry := regexp.MustCompile(`"(?i:` + regexp.QuoteMeta(host) + `)"\s*:?\s*\{(?:[^{}]*[\s,])?"?token` + settingValue)
	if match := entry.FindStringSubmatch(withoutComments(f.text)); match != nil {
		return match[1]
	}
	return ""
}
