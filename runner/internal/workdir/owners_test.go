package workdir

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

// applied gives a unit a state in its working directory, and returns that.
func (t *tree) applied(unit string) string {
	dir := t.prepare(unit, t.config("m")).Path
	t.write(t.at(dir, defaultState), stateText("a", 1))
	return dir
}

// inherited is where the state of the unit "u" lies in a copy of its folder.
func (t *tree) inherited(unit, original string) string {
	return t.at(strings.Replace(original, t.at("u"), t.at(unit), 1), defaultState)
}

func TestCopyAndRenameGiveTheStateToOneUnit(t *testing.T) {
	for name, settle := range map[string]func(tr *tree, ofCopy, ofRenamed, target string){
		"the copy's is renamed":   func(tr *tree, ofCopy, _, _ string) { tr.move(ofCopy, ofCopy+".old") },
		"the right one is moved":  func(tr *tree, _, ofRenamed, target string) { tr.move(ofRenamed, target) },
		"the right one is copied": func(tr *tree, _, ofRenamed, target string) { tr.write(target, tr.read(ofRenamed)) },
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t)
			original := tr.applied("u")
			tr.copy("u", "far/away/eu")
			tr.move("u", "us")
			ofCopy, ofRenamed := tr.inherited("far/away/eu", original), tr.inherited("us", original)
			tr.refuses("us", tr.config("m"), "cannot tell", ofCopy, ofRenamed)
			tr.refuses("far/away/eu", tr.config("m"), "cannot tell", ofCopy, ofRenamed)

			us := must(locate(tr.at("us"), tr.config("m"))).copyPath()
			settle(tr, ofCopy, ofRenamed, tr.at(us, defaultState))
			for range 2 {
				tr.expect(tr.prepare("far/away/eu", tr.config("m")).Path, defaultState, absent)
				tr.expect(tr.prepare("us", tr.config("m")).Path, defaultState, stateText("a", 1))
			}
		})
	}
}

func TestKnownCopyDoesNotHoldUpARename(t *testing.T) {
	tr := newTree(t)
	tr.applied("u")
	tr.copy("u", "eu")
	tr.expect(tr.prepare("eu", tr.config("m")).Path, defaultState, absent)
	tr.move("u", "us")
	tr.expect(tr.prepare("us", tr.config("m")).Path, defaultState, stateText("a", 1))
	tr.expect(tr.prepare("eu", tr.config("m")).Path, defaultState, absent)
}

func TestCopyOfARenamedUnitStartsEmpty(t *testing.T) {
	tr := newTree(t)
	tr.applied("u")
	tr.move("u", "us")
	tr.prepare("us", tr.config("m"))
	tr.copy("us", "eu")
	tr.remove("us/" + defaultDownloadDir + "/" + pathHash(tr.at("u")))
	tr.expect(tr.prepare("eu", tr.config("m")).Path, defaultState, absent)
}

func (t *tree) configWithStateOutside(unit string) *stack.Config {
	g := block("backend.tf", "overwrite")
	g.Contents = fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", t.at("states", unit+".tfstate"))
	return t.config("m", g)
}

// initializedAt leaves the note that init makes of such a state.
func (t *tree) initializedAt(unit string) {
	t.write(t.at(t.prepare(unit, t.configWithStateOutside(unit)).Path, ".terraform", defaultState),
		fmt.Sprintf(`{"backend": {"type": "local", "config": {"path": %q}}}`, t.at("states", unit+".tfstate")))
}

func TestCopyAndRenameWithAStateOutsideTheUnit(t *testing.T) {
	tr := newTree(t, "states/u.tfstate", stateText("a", 1))
	tr.initializedAt("u")
	tr.copy("u", "eu")
	tr.move("u", "us")
	tr.refuses("us", tr.configWithStateOutside("us"), "states/u.tfstate", tr.at("eu"))
	tr.refuses("eu", tr.configWithStateOutside("eu"), "states/u.tfstate", tr.at("us"))
}

func TestCopyOfAUnitWithAnotherFileName(t *testing.T) {
	tr := newTree(t)
	tr.move("u/terragrunt.hcl", "u/prod.hcl")
	tr.applied("u/prod.hcl")
	tr.copy("u", "v")
	tr.expect(tr.prepare("v/prod.hcl", tr.config("m")).Path, defaultState, absent)
	tr.copy("u", "w")
	tr.move("w/prod.hcl", "w/dev.hcl")
	tr.refuses("w/dev.hcl", tr.config("m"), "which has it too")
}

func TestTwoUnitFilesInOneFolder(t *testing.T) {
	tr := newTree(t, "n/main.tf", "", "o/main.tf", "", "u/other.hcl", `terraform { source = "../n" }`)
	tr.write(tr.at(tr.terragruntRan("u", tr.config("m")), defaultState), stateText("a", 1))
	tr.refuses("u/other.hcl", tr.config("n"), "perhaps made for terragrunt.hcl")
	tr.expect(tr.prepare("u", tr.config("m")).Path, defaultState, stateText("a", 1))
	other := tr.prepare("u/other.hcl", tr.config("n")).Path
	tr.expect(other, defaultState, absent)

	tr.write(tr.at(other, defaultState), stateText("b", 1), "u/stackrun.unit.hcl", "")
	tr.expect(tr.prepare("u/stackrun.unit.hcl", tr.config("o")).Path, defaultState, stateText("a", 1))
}

func TestMarkAtAMovedUnitsOldPathIsNotItsState(t *testing.T) {
	const mark = `{"lineage": "a", "serial": 9, "outputs": {"` + MovedOutput + `": {"value": "../v"}}}`
	for name, settings := range map[string]string{"with the block": "moved {\n  from = \"u\"\n  to   = \"v\"\n}\n", "after it is dropped": ""} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "stackrun.hcl", settings, "states/u.tfstate", mark, "states/v.tfstate", stateText("a", 2))
			tr.initializedAt("u")
			tr.move("u", "v")
			tr.prepare("v", tr.configWithStateOutside("v"))
			tr.expect("states", "v.tfstate", stateText("a", 2))
		})
	}
}

func TestALaterStateAtAMovedUnitsOldPathIsAnotherUnits(t *testing.T) {
	tr := newTree(t, "stackrun.hcl", "", "states/u.tfstate", stateText("a", 9), "states/v.tfstate", stateText("a", 2))
	tr.initializedAt("u")
	tr.move("u", "v")
	tr.prepare("v", tr.configWithStateOutside("v"))
	tr.expect("states", "v.tfstate", stateText("a", 2))
}
