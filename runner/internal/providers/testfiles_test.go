package providers

import (
	"os"
	"path/filepath"
	"testing"
)

// withTest gives the unit a test file, and a module "setup" that rules out the probe's version 2.
func (u *unit) withTest(name, text string) *unit {
	check(os.MkdirAll(u.path("setup"), 0o755))
	check(os.MkdirAll(filepath.Dir(u.path(name)), 0o755))
	check(os.WriteFile(u.path(name), []byte(text), 0o644))
	check(os.WriteFile(u.path("setup/main.tf"), []byte(needsProbe+`provider "probe" { version = "< 2" }`), 0o644))
	return u
}

const setupTest = "run \"a\" {\n  module {\n    source = \"./setup\"\n  }\n}\n"

func TestModuleOfATestChoosesForItsUnitAlone(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		versions := filepath.Join(m.program, "../../..")
		check(os.CopyFS(filepath.Join(versions, "2.0.0"), os.DirFS(filepath.Join(versions, "1.0.0"))))
		locks := func(u *unit, version string) {
			m.Helper()
			if _, err := u.init(); err != nil {
				m.Fatal(err)
			}
			m.contains(u.read(lockFile), `= "`+version+`"`)
		}
		locks(m.bare(thing).withTest("tests/a.tftest.hcl", setupTest), "1.0.0")
		newest := m.bare(thing)
		locks(newest, "2.0.0")
		locks(m.bare(thing).withTest("a.tftest.json", `{"run": {"a": {"module": {"source": "./setup"}}}}`), "1.0.0")

		pinned := m.bare(thing).withTest("tests/a.tftest.hcl", setupTest)
		check(os.WriteFile(pinned.path(lockFile), []byte(newest.read(lockFile)), 0o644))
		if _, err := pinned.init(); err == nil {
			m.Error("init accepts a lock file that the test's module rules out")
		}

		if spared, err := m.bare(thing).withTest("tests/a.tftest.hcl", `run "a" {}`).init(); !spared || err != nil {
			m.Errorf("a test without a module: spared %v, error %v", spared, err)
		}
	})
}
