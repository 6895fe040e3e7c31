package workdir

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackrun/stackrun/stack"
)

// plans stands for an engine whose plan writes these files, from the working directory.
func (t *tree) plans(d *Dir, files ...string) []Artifact {
	return must(d.Plan(t.Context(), func() (Planned, error) {
		t.writeIn(d, files...)
		return Planned{HasChanges: true}, nil
	}))
}

func (t *tree) writeIn(d *Dir, files ...string) {
	time.Sleep(20 * time.Millisecond) // an engine takes longer than a tick of the file system's clock
	for i := 0; i < len(files); i += 2 {
		t.write(filepath.Join(d.Path, files[i]), files[i+1])
	}
}

// applies stands for an engine whose apply deploys one file and writes others.
func (t *tree) applies(d *Dir, artifacts []Artifact, deployed string, files ...string) (contents string) {
	check(d.Apply(t.Context(), artifacts, func(string) {}, func() error {
		contents = t.read(d.Path, deployed)
		t.writeIn(d, files...)
		return nil
	}))
	return contents
}

func (t *tree) plain(unit string, run *Run) *Dir {
	spec := t.spec(unit, &stack.Config{})
	spec.Unit.Plain, spec.Run = true, run
	return t.prepareSpec(spec)
}

func TestApplyFindsTheFilesOfItsOwnPlan(t *testing.T) {
	for _, name := range []string{"package.zip", ".build/new.zip", ".terraform/modules/fn/package.zip", "../../../in-the-unit.zip"} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "m/package.zip", "committed")
			spec := tr.spec("u", tr.config("m"))
			open := func() *Dir {
				d := tr.prepareSpec(spec)
				d.SetDataDir(filepath.Join(d.Path, ".terraform"))
				return d
			}
			reviewed := tr.plans(open(), name, "reviewed")
			tr.plans(open(), name, "speculative")
			if got := tr.applies(open(), reviewed, name); got != "reviewed" {
				t.Errorf("deployed %q", got)
			}
		})
	}
}

func TestWhatTheEngineWroteStaysUntilTheOriginalChanges(t *testing.T) {
	tr := newTree(t, "m/config.json", "committed", "u/own.json", "committed", "m/edited", "committed")
	d := tr.prepare("u", tr.config("m"))
	tr.applies(d, nil, "", "config.json", "rendered", "own.json", "rendered")
	tr.write(d.Path+"/edited", "by hand", "m/main.tf", "# M")
	for range 2 {
		tr.prepare("u", tr.config("m"))
		tr.expect(d.Path, "config.json", "rendered")
		tr.expect(d.Path, "own.json", "rendered")
		tr.expect(d.Path, "edited", "committed")
	}
	tr.write("m/config.json", "changed")
	tr.remove(d.Path + "/own.json") // as the resource's destruction does
	tr.prepare("u", tr.config("m"))
	tr.expect(d.Path, "config.json", "changed")
	tr.expect(d.Path, "own.json", "committed")
}

func TestWhatAResourceWroteUnderTerragruntStays(t *testing.T) {
	tr := newTree(t, "m/config.json", "committed", "m/pulled.json", "committed")
	time.Sleep(20 * time.Millisecond)
	dir := tr.terragruntRan("u", tr.config("m"), "config.json", "committed", "pulled.json", "committed")
	tr.writeIn(&Dir{Path: dir}, "config.json", "rendered", "pulled.json", "rendered")
	tr.write("m/pulled.json", "pulled")
	tr.prepare("u", tr.config("m"))
	tr.expect(dir, "config.json", "rendered")
	tr.expect(dir, "pulled.json", "pulled")
}

func TestNothingIsRestoredWithinARun(t *testing.T) {
	tr := newTree(t, "u/patched.tfvars", "original", "m/handler.py", "planned", "m/gone", "planned")
	spec := tr.spec("u", tr.config("m"))
	d := tr.prepareSpec(spec)
	tr.write(d.Path+"/patched.tfvars", "by a hook", "u/produced", "by a producer")
	d = tr.prepareSpec(spec)
	tr.expect(d.Path, "patched.tfvars", "by a hook")
	tr.expect(d.Path, "produced", "by a producer")

	planned := d.Digest()
	d.Freeze()
	tr.write("m/handler.py", "edited while the question is open")
	tr.remove("m/gone")
	if tr.prepareSpec(spec).Digest() != planned {
		t.Error("a frozen copy has another digest")
	}
	tr.expect(d.Path, "handler.py", "planned")
	tr.expect(d.Path, "gone", "planned")
	tr.prepare("u", tr.config("m"))
	tr.expect(d.Path, "gone", absent)
}

func TestPackageThatWasBuiltEarlierGoesWithThePlan(t *testing.T) {
	tr := newTree(t, "m/package.zip", "committed", "v/terragrunt.hcl", "")
	tr.plans(tr.prepare("u", tr.config("m")), "package.zip", "built once")
	spec := tr.spec("u", tr.config("m"))
	artifacts := tr.plans(tr.prepareSpec(spec))
	spec.Unit = tr.unit("v") // stands for another checkout
	if got := tr.applies(tr.prepareSpec(spec), artifacts, "package.zip"); got != "built once" {
		t.Errorf("deployed %q", got)
	}
}

func TestUnitsThatBuildInOneModuleEachDeployTheirOwn(t *testing.T) {
	const calls, built = `module "m" { source = "../m" }`, "../m/package.zip"
	tr := newTree(t, "dev/main.tf", calls, "prod/main.tf", calls)
	run := NewRun(t.TempDir())
	dirs := []*Dir{tr.plain("dev", run), tr.plain("prod", run)}
	var planning, done sync.WaitGroup
	planning.Add(len(dirs))
	for _, d := range dirs {
		done.Go(func() {
			meet := sync.OnceFunc(func() { planning.Done(); planning.Wait() })
			artifacts := must(d.Plan(t.Context(), func() (Planned, error) {
				tr.writeIn(d, built, d.Path)
				meet()
				return Planned{HasChanges: true}, nil
			}))
			if got := tr.applies(d, artifacts, built); got != d.Path {
				t.Errorf("%s deployed %q", d.Path, got)
			}
		})
	}
	done.Wait()
}

func TestPackageThatAnotherUnitBuiltIsSavedToo(t *testing.T) {
	const calls = `module "m" { source = "../m" }`
	tr := newTree(t, "dev/main.tf", calls, "prod/main.tf", calls)
	run := NewRun(t.TempDir())
	run.Saving = true
	tr.plans(tr.plain("dev", run), "../m/package.zip", "built once")
	if got := tr.plans(tr.plain("prod", run)); len(got) != 1 || got[0].Name != "../m/package.zip" {
		t.Errorf("saved %v", got)
	}
}

func TestUsersFilesAreNeverLost(t *testing.T) {
	tr := newTree(t, "root/main.tf", "", "root/package.zip", "committed")
	run := NewRun(t.TempDir())
	d := tr.plain("root", run)
	before := d.Contents()
	artifacts := tr.plans(d, "package.zip", "built", "run.log", "planning", "main.tf", "# saved in an editor", "x.json", stateText("a", 1))
	if len(artifacts) != 2 {
		t.Errorf("kept %v", artifacts)
	}
	tr.write("root/main.tf", "")
	if d = tr.plain("root", run); d.Contents().Digest(run.IsByproduct) != before.Digest(run.IsByproduct) {
		t.Error("what the plan wrote makes it stale")
	}

	tr.write("root/package.zip", "the user's")
	time.Sleep(20 * time.Millisecond)
	later := NewRun(run.store)
	d = tr.plain("root", later)
	tr.writeIn(d, "run.log", "applying")
	if got := tr.applies(d, artifacts, "package.zip"); got != "built" {
		t.Errorf("deployed %q", got)
	}
	tr.expect("root", "run.log", "applying")
	if kept := must(filepath.Glob(tr.at("root/.stackrun/displaced/*"))); len(kept) != 1 || tr.read(kept[0]) != "the user's" {
		t.Errorf("kept %v", kept)
	}
	if err := d.CheckArtifacts([]Artifact{{Name: "../m/main.tf"}}, func() []string { return nil }); err == nil || !strings.Contains(err.Error(), "no part of the unit") {
		t.Errorf("got %v", err)
	}
}

func TestUpdateSourceStartsAfreshButForStates(t *testing.T) {
	tr := newTree(t, "m/package.zip", "committed")
	d := tr.prepare("u", tr.config("m"))
	tr.applies(d, nil, "", "package.zip", "built", "made/key", "", ".terraform/modules/lib/main.tf", "", workspaceSelection, "prod",
		defaultState, stateText("a", 1), prodState, stateText("p", 1), "named/by-a-file.json", stateText("n", 1))
	spec := tr.spec("u", tr.config("m"))
	spec.UpdateSource = true
	if !tr.prepareSpec(spec).Afresh {
		t.Error("the caller is not told")
	}
	tr.expectFiles(d.Path, "main.tf named/by-a-file.json package.zip terraform.tfstate "+prodState+" terragrunt.hcl")
	tr.expect(d.Path, "package.zip", "committed")
	tr.expect(d.Path, workspaceSelection, "prod")
	if _, err := os.Stat(d.Path + "/.terraform/modules"); err == nil {
		t.Error("the called modules have stayed")
	}
	tr.write(d.Path+"/package.zip", "built")
	if tr.prepareSpec(spec).Afresh {
		t.Error("it starts afresh twice in a run")
	}
	tr.expect(d.Path, "package.zip", "built")
}

func TestGeneratedConfigInTheCopyGoesToTheUnit(t *testing.T) {
	const generated = "# __generated__ by OpenTofu\n"
	tr := newTree(t)
	dir := tr.prepare("u", tr.config("m")).Path
	tr.write(dir+"/generated.tf", generated)
	tr.prepare("u", tr.config("m"))
	tr.expect("u", "generated.tf", generated)
	tr.remove("u/generated.tf")
	tr.prepare("u", tr.config("m"))
	tr.expect(dir, "generated.tf", absent)
}
