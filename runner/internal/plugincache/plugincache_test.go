package plugincache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/stack/testenv"
)

const null = "hashicorp/null"

// machine is one engine with a home, a cache and a registry of its own.
type machine struct {
	*testing.T
	*registry
	engine, cache string
	env           map[string]string
}

func newMachine(t *testing.T, engine string, program []byte) *machine {
	home := t.TempDir()
	m := &machine{T: t, registry: startRegistry(t, program), engine: engine, cache: filepath.Join(home, "a [cache]")}
	m.env = map[string]string{"HOME": home, "PATH": os.Getenv("PATH"), "CHECKPOINT_DISABLE": "1", "HTTPS_PROXY": m.url}
	m.configure(m.cliConfig())
	return m
}

func (m *machine) configure(text string) {
	check(os.WriteFile(filepath.Join(m.env["HOME"], ".terraformrc"), []byte(text+`plugin_cache_dir = "$HOME/a [cache]"`+"\n"), 0o600))
	check(os.MkdirAll(m.cache, 0o755))
}

func onBothEngines(t *testing.T, test func(m *machine)) {
	t.Parallel()
	for _, engine := range testenv.Engines() {
		t.Run(engine, func(t *testing.T) { test(newMachine(t, engine, []byte("init does not run it"))) })
	}
}

func (m *machine) unit(constraints, lockFile string) Request {
	r := Request{Env: m.env, Engine: m.engine, WorkDir: m.TempDir(), Providers: map[string]string{null: constraints}}
	check(os.WriteFile(filepath.Join(r.WorkDir, "main.tf"), fmt.Appendf(nil, `
terraform {
  required_providers {
    null = { source = %q, version = %q }
  }
}
resource "null_resource" "this" {}`, null, constraints), 0o644))
	if lockFile != "" {
		check(os.WriteFile(filepath.Join(r.WorkDir, ".terraform.lock.hcl"), []byte(lockFile), 0o644))
	}
	return r
}

func run(r Request, extra map[string]string, args ...string) error {
	cmd := exec.Command(r.Engine, append(args, "-no-color")...)
	cmd.Dir = r.WorkDir
	env := maps.Clone(r.Env)
	maps.Copy(env, extra)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", r.Engine, args[0], err, out)
	}
	return nil
}

func leasedInit(r Request, flags ...string) error {
	lease, err := Acquire(context.Background(), r)
	if err != nil {
		return err
	}
	err = run(r, lease.Env, append([]string{"init"}, flags...)...)
	lease.Release(err == nil)
	return err
}

// init returns the lock file, having checked that the provider is installed and the total of downloads.
func (m *machine) init(r Request, wantDownloads int32, flags ...string) string {
	m.Helper()
	if err := leasedInit(r, flags...); err != nil {
		m.Fatal(err)
	}
	if got := m.downloads.Load(); got != wantDownloads {
		m.Fatalf("%d downloads, want %d", got, wantDownloads)
	}
	if len(glob(r.dataDir(), "providers/*/*/*/*/*/terraform-provider-*")) == 0 {
		m.Fatal("the provider is not installed")
	}
	if _, err := os.Stat(filepath.Join(r.dataDir(), "stackrun-plugins")); err == nil {
		m.Fatal("the private cache is left")
	}
	return lockFileOf(r)
}

func lockFileOf(r Request) string {
	return string(must(os.ReadFile(filepath.Join(r.WorkDir, ".terraform.lock.hcl"))))
}

func (m *machine) cachedProgram() string {
	return filepath.Join(m.cache, glob(m.cache, "*/"+null+"/*/*/terraform-provider-*")[0])
}

func TestColdStartDownloadsOnceWhileOthersRunTheProvider(t *testing.T) {
	for _, engine := range testenv.Engines() {
		t.Run(engine, func(t *testing.T) {
			m := newMachine(t, engine, nullProvider(t))
			var units []Request
			var group errgroup.Group
			for range 6 {
				r := m.unit(">= 1", "")
				units = append(units, r)
				group.Go(func() error { return errors.Join(leasedInit(r), run(r, nil, "plan")) })
			}
			if err := group.Wait(); err != nil {
				t.Fatal(err)
			}
			if got := m.downloads.Load(); got != 1 {
				t.Errorf("%d downloads, want 1", got)
			}
			// Those who commit a lock file need the hashes of the other platforms in it.
			bare := m.unit(">= 1", "")
			if err := run(bare, map[string]string{"TF_PLUGIN_CACHE_DIR": t.TempDir()}, "init"); err != nil {
				t.Fatal(err)
			}
			for _, r := range units {
				if got, want := lockFileOf(r), lockFileOf(bare); got != want || strings.Count(got, "zh:") != 2 {
					t.Errorf("lock file:\n%s\nthe engine alone writes:\n%s", got, want)
				}
			}
		})
	}
}

func TestEngineAloneGoesOnAfterwards(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		m.init(m.unit(">= 1", ""), 1)
		r := m.unit(">= 1", "")
		before := m.init(r, 1)
		check(os.WriteFile(filepath.Join(m.env["HOME"], ".terraformrc"), []byte(m.cliConfig()), 0o600))
		if err := run(r, nil, "init", "-lockfile=readonly"); err != nil || m.downloads.Load() != 1 || lockFileOf(r) != before {
			m.Errorf("%d downloads, error %v", m.downloads.Load(), err)
		}
	})
}

func TestLockFileFromAnotherPlatform(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		native := m.init(m.unit(">= 1", ""), 1)
		foreign := regexp.MustCompile(`h1:[^"]+`).ReplaceAllString(native, "h1:"+strings.Repeat("A", 43)+"=")
		program := must(os.Stat(m.cachedProgram()))
		first := m.init(m.unit(">= 1", foreign), 2)
		if second := m.init(m.unit(">= 1", foreign), 2); second != first || first == foreign {
			m.Errorf("from the cache:\n%s\nfrom a download:\n%s", second, first)
		}
		if now := must(os.Stat(m.cachedProgram())); !now.ModTime().Equal(program.ModTime()) {
			m.Error("the cached provider was written again")
		}
		if got := m.init(m.unit(">= 1", ""), 2); got != native {
			m.Errorf("another unit's hashes reached this lock file:\n%s", got)
		}
	})
}

func TestLockFileStillRefusesAnotherPackage(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		good := m.init(m.unit(">= 1", ""), 1)
		wrong := regexp.MustCompile(`(?s)\[.*\]`).ReplaceAllString(good, `["zh:`+strings.Repeat("0", 64)+`"]`)
		r := m.unit(">= 1", wrong)
		if err := leasedInit(r); err == nil || !strings.Contains(err.Error(), "checksums") || lockFileOf(r) != wrong {
			m.Errorf("error %v, lock file:\n%s", err, lockFileOf(r))
		}
		m.init(m.unit(">= 1", good), m.downloads.Load())
	})
}

func TestEngineChoosesTheVersion(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		old := m.init(m.unit("< 2", ""), 1)
		latest := m.init(m.unit(">= 1", ""), 2)
		if !strings.Contains(old, `"1.0.0"`) || !strings.Contains(latest, `"2.0.0"`) {
			m.Errorf("lock files:\n%s\n%s", old, latest)
		}
		if got := m.init(m.unit(">= 1", old), 2, "-upgrade"); got != latest {
			m.Errorf("after -upgrade:\n%s\nwant:\n%s", got, latest)
		}
	})
}

func TestAnUpgradeDownloadsOnce(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		old := m.init(m.unit("1.0.0", ""), 1)
		before := m.downloads.Load()
		var group errgroup.Group
		for range 3 {
			r := m.unit(">= 1", old)
			r.Upgrade = true
			group.Go(func() error { return leasedInit(r, "-upgrade") })
		}
		if err := group.Wait(); err != nil || m.downloads.Load() != before+1 {
			m.Errorf("%d downloads, want 1: %v", m.downloads.Load()-before, err)
		}
	})
}

func TestDamagedPackageIsReplaced(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		want := m.init(m.unit(">= 1", ""), 1)
		check(os.Truncate(m.cachedProgram(), 3))
		for range 2 {
			if got := m.init(m.unit(">= 1", ""), 2); got != want {
				m.Errorf("lock file:\n%s\nwant:\n%s", got, want)
			}
		}
	})
}

func TestCacheThatTheEngineFilledServes(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		bare := m.unit(">= 1", "")
		check(run(bare, nil, "init"))
		r := m.unit(">= 1", lockFileOf(bare))
		r.Providers = nil // the lock file is enough
		m.init(r, 1)
	})
}

func TestInitAfterAKilledOne(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		m.env["TF_DATA_DIR"] = "data"
		r := m.unit(">= 1", "")
		lease := must(Acquire(m.Context(), r))
		check(run(r, lease.Env, "init"))
		lease.downloadLocks[0].lock.Close() // all that the system does for a killed process
		locked := m.init(r, 2)
		m.init(m.unit(">= 1", locked), 2)
	})
}

func TestUnpackedMirrorIsLinkedNotCopied(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		m.configure(fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", providerMirror(m.T)))
		r := m.unit(">= 1", "")
		m.init(r, 0)
		if err := run(r, nil, "plan"); err != nil {
			m.Error(err)
		}
		if copied := packagesIn(m.cache, "*/*/*"); len(copied) > 0 {
			m.Errorf("the cache has %v", copied)
		}
	})
}

func TestOnlyAColdProviderMakesOthersWait(t *testing.T) {
	m := newMachine(t, "tofu", []byte("init does not run it"))
	waits := func(r Request) bool {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		lease, err := Acquire(ctx, r)
		if err == nil {
			lease.Release(false)
		}
		return errors.Is(err, context.Canceled)
	}
	other := m.unit(">= 1", "")
	other.Providers = map[string]string{"example.com/some/other": ""}
	first := must(Acquire(t.Context(), m.unit(">= 1", "")))
	if !waits(m.unit(">= 1", "")) || waits(other) {
		t.Error("exactly the inits that need the same provider must wait")
	}
	first.Release(false)
	locked := m.init(m.unit(">= 1", ""), 1)

	cold := must(Acquire(t.Context(), m.unit("< 2", "")))
	defer cold.Release(false)
	if waits(m.unit(">= 1", "")) || waits(m.unit(">= 1", locked)) {
		t.Error("an init waits for a version that it does not need")
	}
}

func TestNoLeaseWithoutProvidersOrCache(t *testing.T) {
	dir := t.TempDir()
	for name, r := range map[string]Request{
		"no providers":  {Env: map[string]string{"TF_PLUGIN_CACHE_DIR": filepath.Join(dir, "cache")}},
		"bad addresses": {Env: map[string]string{"TF_PLUGIN_CACHE_DIR": filepath.Join(dir, "cache")}, Providers: map[string]string{"../..": "", "a": ""}},
		"no cache":      {Env: map[string]string{"TF_PLUGIN_CACHE_DIR": os.DevNull}, Providers: map[string]string{null: ""}},
	} {
		r.WorkDir = dir
		lease := must(Acquire(t.Context(), r))
		lease.Release(true)
		if made := glob(dir, "*"); len(lease.Env) > 0 || len(made) > 0 {
			t.Errorf("%s: environment %v, files %v", name, lease.Env, made)
		}
	}
}
