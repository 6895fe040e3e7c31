package cliconfig

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func homeWith(t *testing.T, name, text string) string {
	home := t.TempDir()
	path := filepath.Join(home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return home
}

func read(home string, tofu bool, variable, value string) Config {
	env := map[string]string{"HOME": home, variable: value}
	return Read(func(name string) string { return env[name] }, home, tofu)
}

func TestPluginCacheDir(t *testing.T) {
	for _, c := range []struct {
		tofu                              bool
		variable, value, file, text, want string
	}{
		{true, "TF_PLUGIN_CACHE_DIR", "/env", ".tofurc", `plugin_cache_dir = "/file"`, "/env"},
		{true, "", "", ".tofurc", "disable_checkpoint = true\r\nplugin_cache_dir = \"/file\"\r\n", "/file"},
		{false, "", "", ".tofurc", `plugin_cache_dir = "/file"`, ""},
		{true, "", "", ".terraformrc", `# plugin_cache_dir = "/file"`, ""},
		{true, "", "", ".config/opentofu/x.tfrc.json", `{"plugin_cache_dir": "/xdg"}`, "/xdg"},
		{false, "A", "/a", ".terraform.d/x.tfrc", `plugin_cache_dir = "${A}/b"`, "/a/b"},
		{false, "TF_CLI_CONFIG_FILE", "cli.json", "cli.json", `{"plugin_cache_dir": "/json"}`, "/json"},
		{false, "TF_CLI_CONFIG_FILE", "missing", ".terraformrc", `plugin_cache_dir = "/file"`, ""},
	} {
		if got := read(homeWith(t, c.file, c.text), c.tofu, c.variable, c.value).PluginCacheDir(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestInstallation(t *testing.T) {
	home := homeWith(t, ".terraformrc", "provider_installation {\n  # dev_overrides { }\n  filesystem_mirror { path = \"mirror\" }\n}\n")
	if c := read(home, false, "", ""); c.DevOverrides() || !slices.Equal(c.MirrorDirs(), []string{filepath.Join(home, "mirror")}) {
		t.Errorf("overrides %v, mirrors %v", c.DevOverrides(), c.MirrorDirs())
	}
	home = homeWith(t, ".terraformrc", `provider_installation { dev_overrides { "a/b" = "/build" } }`)
	if !read(home, true, "", "").DevOverrides() {
		t.Error("dev_overrides is not seen")
	}
}

func TestToken(t *testing.T) {
	t.Setenv("TF_CLI_CONFIG_FILE", "")
	t.Setenv("XDG_CONFIG_HOME", "")
	for name, text := range map[string]string{
		".terraformrc":                           `credentials "my-host.example" { token = "t" }`,
		".tofurc":                                "provider_installation {\n  dev_overrides { \"a/b\" = \"/x\" }\n}\n# credentials \"other.example\" { token = \"old\" }\ncredentials \"my-host.example\" {\n  token = \"t\"\n}\n",
		".terraform.d/credentials.tfrc.json":     `{"credentials": {"my-host.example": {"token": "t"}}}`,
		".config/opentofu/credentials.tfrc.json": `{"credentials": {"My-Host.example": {"token": "t"}}}`,
	} {
		t.Setenv("HOME", homeWith(t, name, text))
		if Token("my-host.example", os.Environ()) != "t" || Token("other.example", os.Environ()) != "" {
			t.Errorf("%s: the token is missing, or goes to another host", name)
		}
	}
	t.Setenv("TF_TOKEN_my__host_example", "from the environment")
	if got := Token("my-host.example", os.Environ()); got != "from the environment" {
		t.Errorf("got %q", got)
	}
}

func TestSoleNetworkMirror(t *testing.T) {
	const mirror = "network_mirror { url = \"https://m/\" }\n"
	for methods, want := range map[string]string{mirror: "https://m/", mirror + "# direct {}\n": "https://m/", mirror + "direct {}\n": "", mirror + mirror: "", "": ""} {
		home := homeWith(t, ".terraformrc", "provider_installation {\n"+methods+"}\n")
		if got := read(home, false, "", "").SoleNetworkMirror(); got != want {
			t.Errorf("%s: got %q", methods, got)
		}
	}
}
