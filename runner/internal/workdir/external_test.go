package workdir

import (
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stackrun/stackrun/runner/internal/hint"
)

// builds stands for a plan with a data source that writes the unit's path to the file name.
func (t *tree) builds(d *Dir, name string, during func()) []Artifact {
	return must(d.Plan(t.Context(), func() (Planned, error) {
		time.Sleep(20 * time.Millisecond) // an engine takes longer than a tick of the file system's clock
		t.write(hint.Below(d.Path, name), d.Path)
		during()
		return Planned{HasChanges: true, DataStrings: []string{"zip -r '" + name + "' src", t.at("only read"), "/proc/self/stat"}}, nil
	}))
}

func TestUnitsThatBuildOneExternalFileEachDeployTheirOwn(t *testing.T) {
	tr := newTree(t, "dev/main.tf", "", "prod/main.tf", "", "only read", "")
	for _, name := range []string{"../build/fn.zip", filepath.Join(t.TempDir(), "fn.zip")} {
		run := NewRun(t.TempDir())
		var planning, planned, done sync.WaitGroup
		planning.Add(2)
		planned.Add(2)
		for _, d := range []*Dir{tr.plain("dev", run), tr.plain("prod", run)} {
			done.Go(func() {
				time.Sleep(20 * time.Millisecond)
				artifacts := tr.builds(d, name, sync.OnceFunc(func() { planning.Done(); planning.Wait() }))
				planned.Done()
				planned.Wait()
				if len(artifacts) != 1 || artifacts[0].Name != name {
					t.Errorf("kept %v", artifacts)
				}
				check(d.Apply(t.Context(), artifacts, func(string) {}, func() error {
					if got := tr.read(hint.Below(d.Path, name)); got != d.Path {
						t.Errorf("%s deployed %q", d.Path, got)
					}
					return nil
				}))
			})
		}
		done.Wait()
	}
}

func TestUnitsWithExternalFilesOfTheirOwnPlanOnceAndTogether(t *testing.T) {
	tr := newTree(t, "dev/main.tf", "", "prod/main.tf", "")
	run := NewRun(t.TempDir())
	var planning, done sync.WaitGroup
	planning.Add(2) // a third call of Done would panic
	for _, unit := range []string{"dev", "prod"} {
		d := tr.plain(unit, run)
		done.Go(func() { tr.builds(d, tr.at(unit+".zip"), func() { planning.Done(); planning.Wait() }) })
	}
	done.Wait()
}

func TestSavedPlanWritesOnlyTheExternalFilesThatItNames(t *testing.T) {
	tr := newTree(t, "dev/main.tf", "")
	d := tr.plain("dev", NewRun(t.TempDir()))
	named := func() []string { return []string{tr.at("fn.zip")} }
	for name, allowed := range map[string]bool{tr.at("fn.zip"): true, tr.at("other.zip"): false, d.Path + "/../other.zip": false} {
		if err := d.CheckArtifacts([]Artifact{{Name: name}}, named); (err == nil) != allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
}
