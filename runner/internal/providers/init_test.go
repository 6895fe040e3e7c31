package providers

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"
)

const lockFile = ".terraform.lock.hcl"

// plainLockFile is what the engine alone makes of the unit's code and state.
func (u *unit) plainLockFile() string {
	twin := u.bare("")
	for _, name := range []string{"main.tf", "terraform.tfstate"} {
		if text, err := os.ReadFile(u.path(name)); err == nil {
			check(os.WriteFile(twin.path(name), text, 0o600))
		}
	}
	must(runEngine(u.Context(), twin.session, "init"))
	return twin.read(lockFile)
}

func TestOneInitHashesForAll(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		code := thing + "terraform {\n  required_version = \">= 1\"\n}\nprovider \"random\" { version = \"~> 3.0\" }\n"
		units := []*unit{m.bare(code), m.bare(code), m.bare(code)}
		spared := make(chan bool, len(units))
		var group errgroup.Group
		for _, u := range units {
			group.Go(func() error {
				was, err := u.init()
				if was {
					spared <- true
				}
				return err
			})
		}
		if err := group.Wait(); err != nil || len(spared) != len(units)-1 {
			m.Fatalf("%d inits were spared, error %v", len(spared), err)
		}
		want := units[0].plainLockFile()
		for _, u := range units {
			if got := u.read(lockFile); got != want {
				m.Errorf("lock file:\n%s\nthe engine alone writes:\n%s", got, want)
			}
			if out, err := u.plain(Validate); err != nil {
				m.Errorf("%v\n%s", err, out)
			}
		}
		if was, err := m.bare(code).init("-upgrade"); was || err != nil {
			m.Errorf("-upgrade: spared %v, error %v", was, err)
		}
	})
}

func TestInitWhoseStateNeedsAnotherProvider(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		old := m.unit(thing + `resource "random_pet" "old" {}`)
		old.applied()
		// Its outcome must neither be taken for the others', nor theirs for its.
		for _, hasState := range []bool{true, false, true} {
			u := m.bare(thing)
			if hasState {
				check(os.WriteFile(u.path("terraform.tfstate"), []byte(old.read("terraform.tfstate")), 0o600))
			}
			if spared, err := u.init(); spared || err != nil || u.read(lockFile) != u.plainLockFile() {
				m.Errorf("spared %v, error %v, lock file:\n%s", spared, err, u.read(lockFile))
			}
		}
	})
}

func TestFailedInitLeavesNoLockFile(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		m.unit(thing)
		u := m.bare(thing + "terraform {\n  backend \"unheard\" {}\n}\n")
		if _, err := u.init(); err == nil {
			m.Fatal("no error")
		}
		if _, err := os.Stat(u.path(lockFile)); err == nil {
			m.Error("there is a lock file")
		}
	})
}

func TestInitWithACompleteLockFile(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		code := func(constraint string) string {
			return fmt.Sprintf("provider \"random\" { version = %q }\n", constraint)
		}
		committed := m.unit(code("~> 3.0")).read(lockFile)
		for _, constraint := range []string{"~> 3.0", ">= 3.1", "< 3", "~> 2"} {
			m.nextRun()
			u, twin := m.bare(code(constraint)), m.bare(code(constraint))
			check(os.WriteFile(u.path(lockFile), []byte(committed), 0o644))
			check(os.WriteFile(twin.path(lockFile), []byte(committed), 0o644))
			spared, err := u.init()
			_, plainErr := runEngine(m.Context(), twin.session, "init")
			if (err == nil) != (plainErr == nil) || spared != (err == nil) || u.read(lockFile) != twin.read(lockFile) {
				m.Errorf("%s: spared %v, errors %v and %v, lock files:\n%s\n%s", constraint, spared, err, plainErr, u.read(lockFile), twin.read(lockFile))
			}
		}
	})
}
