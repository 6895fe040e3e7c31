package plugincache

import (
	"os"
	"strings"
	"testing"
)

func TestOutcomeOfADownloadServesOthers(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		first, second := m.unit(">= 1", ""), m.unit(">= 1", "")
		if first.Demands() != second.Demands() || first.Demands() == m.unit("< 2", "").Demands() {
			m.Error("demands must be equal exactly for equal constraints")
		}
		locked := m.init(first, 1)
		check(OutcomeOf(first).Reproduce(second, func() error { return nil }))
		// The engine alone finds nothing left to do.
		if err := run(second, nil, "init", "-lockfile=readonly"); err != nil || m.downloads.Load() != 1 || lockFileOf(second) != locked {
			m.Errorf("%d downloads, error %v, lock file:\n%s", m.downloads.Load(), err, lockFileOf(second))
		}

		third := m.unit(">= 1", locked)
		pinned := Pinned(third, platform)
		if pinned == nil || Pinned(third, "other_platform") != nil {
			m.Fatal("the cached package must serve its own platform, and no other")
		}
		check(os.WriteFile(m.cachedProgram(), []byte("changed"), 0o755))
		if err := pinned.Reproduce(third, func() error { return nil }); err == nil || !strings.Contains(err.Error(), "checksum") {
			m.Errorf("a changed package is linked: error %v", err)
		}
	})
}

func TestConstraintsAreReadAsTheEnginesDo(t *testing.T) {
	for _, c := range []struct {
		version, constraints string
		want                 bool
	}{
		{"3.9.0", "~> 3", true}, {"4.0.0", "~> 3, >= 1", false}, {"3.9.0", "~> 3.1, != 3.2.0", true},
		{"2.0.0-rc1", "= 2.0.0-rc1", true}, {"2.0.0-rc1", ">= 2.0.0-beta", false}, {"1.0.0", "nonsense", false},
	} {
		if got := (selection{version: c.version}).meets(c.constraints); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAllSpellingsOfAnAddressCount(t *testing.T) {
	r := Request{Engine: "tofu", Providers: map[string]string{null: "", "HashiCorp/null": ">= 1", "registry.opentofu.org/" + null: "2.0.0"}}
	if got := r.wanted(nil); len(got) != 1 || got["registry.opentofu.org/"+null] != ">= 1, 2.0.0" {
		t.Errorf("got %q", got)
	}
}
