package workdir

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

const prodState = defaultWorkspaces + "/prod/" + defaultState

func TestStateIsCarried(t *testing.T) {
	changes := map[string]func(tr *tree) (unit, source string){
		"unit moved":     func(tr *tree) (string, string) { tr.move("u", "v"); return "v", "m" },
		"checkout moved": func(tr *tree) (string, string) { tr.moveCheckout(); return "u", "m" },
		"checkout copied": func(tr *tree) (string, string) {
			tr.copy(tr.root, tr.root+"2")
			tr.root += "2"
			return "u", "m"
		},
		"source changed": func(tr *tree) (string, string) { tr.move("m", "n"); return "u", "n" },
		"subdir changed": func(tr *tree) (string, string) { tr.write("m/v2/main.tf", ""); return "u", "m//v2" },
		"source dropped": func(tr *tree) (string, string) { tr.write("u/main.tf", ""); return "u", "u" },
		"now runs in place": func(tr *tree) (string, string) {
			tr.write("u/main.tf", `module "m" { source = "../m" }`)
			return "u", "u"
		},
		"all at once": func(tr *tree) (string, string) {
			tr.moveCheckout()
			tr.move("u", "v")
			tr.move("m", "n")
			return "v", "n"
		},
	}
	for name, change := range changes {
		for _, writer := range []string{"stackrun", "Terragrunt"} {
			t.Run(name+" after "+writer, func(t *testing.T) {
				tr := newTree(t)
				old := tr.terragruntRan("u", tr.config("m"), "main.tf", "# m")
				if writer == "stackrun" {
					tr.remove("u/" + defaultDownloadDir)
					tr.prepare("u", tr.config("m"))
				}
				files := map[string]string{defaultState: stateText("a", 2), defaultState + ".backup": stateText("a", 1),
					prodState: stateText("p", 1), backend.ErroredFile: stateText("a", 3), ".terraform/environment": "prod"}
				for name, text := range files {
					tr.write(tr.at(old, name), text)
				}
				unit, source := change(tr)
				dir := tr.prepare(unit, tr.config(source))
				for name, text := range files {
					tr.expect(dir.Path, name, text)
				}
				if len(dir.Notices) == 0 {
					t.Error("the user is not told")
				}
				tr.write(tr.at(dir.Path, defaultState), stateText("a", 4))
				tr.remove(tr.at(dir.Path, backend.ErroredFile))
				if again := tr.prepare(unit, tr.config(source)); len(again.Notices) > 0 || again.Path != dir.Path {
					t.Errorf("the second time: %s, %v", again.Path, again.Notices)
				}
				tr.expect(dir.Path, defaultState, stateText("a", 4))
				tr.expect(dir.Path, backend.ErroredFile, absent)
			})
		}
	}
}

func TestSourceChangedAndChangedBack(t *testing.T) {
	tr := newTree(t, "n/main.tf", "")
	for serial, source := range []string{"m", "n", "m", "n"} {
		dir := tr.prepare("u", tr.config(source)).Path
		if serial > 0 {
			tr.expect(dir, defaultState, stateText("a", serial))
		}
		tr.write(tr.at(dir, defaultState), stateText("a", serial+1))
	}
}

func TestSeveralCandidates(t *testing.T) {
	const destroyed = `{"lineage": "d", "serial": 9, "resources": [], "outputs": {}}`
	forked := strings.Replace(stateText("a", 1), "r1", "other", 1)
	for name, c := range map[string]struct{ first, second, want string }{
		"one is later":       {stateText("a", 2), stateText("a", 1), stateText("a", 2)},
		"they are the same":  {stateText("a", 1), stateText("a", 1), stateText("a", 1)},
		"one was destroyed":  {destroyed, stateText("a", 1), stateText("a", 1)},
		"unrelated":          {stateText("a", 2), stateText("b", 1), ""},
		"forked":             {stateText("a", 1), forked, ""},
		"one has been wiped": {stateText("a", 1), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "one/main.tf", "", "two/main.tf", "")
			first, second := tr.terragruntRan("u", tr.config("one")), tr.terragruntRan("u", tr.config("two"))
			tr.write(tr.at(first, defaultState), c.first, tr.at(second, defaultState), c.second)
			if c.want == "" {
				tr.refuses("u", tr.config("m"), tr.at(first, defaultState), tr.at(second, defaultState), "rename those")
				tr.move(tr.at(second, defaultState), tr.at(second, defaultState+".old"))
				c.want = c.first
			}
			tr.expect(tr.prepare("u", tr.config("m")).Path, defaultState, c.want)
			tr.expect(first, defaultState, c.first)
		})
	}
}

func TestStateInTheUnitsFolder(t *testing.T) {
	for name, c := range map[string]struct {
		cached, want string
		stays        bool
	}{
		"is the only one": {absent, stateText("a", 2), true},
		"is newer":        {stateText("a", 1), stateText("a", 2), true},
		"is stale":        {stateText("a", 3), stateText("a", 3), false},
		"is unrelated":    {stateText("b", 1), "", true},
		"beside a wreck":  {`{"ser`, `{"ser`, true},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "u/"+defaultState, stateText("a", 2))
			dir := tr.terragruntRan("u", tr.config("m"))
			if c.cached != absent {
				tr.write(tr.at(dir, defaultState), c.cached)
			}
			if c.want == "" {
				tr.refuses("u", tr.config("m"), tr.at("u", defaultState), tr.at(dir, defaultState))
				c.want = c.cached
			} else {
				check(tr.prepare("u", tr.config("m")).Close())
			}
			tr.expect(dir, defaultState, c.want)
			kept := must(filepath.Glob(tr.at("u", defaultState+"*")))
			if len(kept) != 1 || tr.read(kept[0]) != stateText("a", 2) || (kept[0] == tr.at("u", defaultState)) != c.stays {
				t.Errorf("the unit has %v", kept)
			}
		})
	}
}

func TestTerragruntFindsNoStaleStateAfterAnApply(t *testing.T) {
	tr := newTree(t, "u/"+defaultState, stateText("a", 1))
	dir := tr.prepare("u", tr.config("m"))
	tr.write(tr.at(dir.Path, defaultState), stateText("a", 2))
	check(dir.Close())
	tr.expect("u", defaultState, absent)
	tr.expect(tr.prepare("u", tr.config("m")).Path, defaultState, stateText("a", 2))
}

func TestStatesAmongTheSourcesFiles(t *testing.T) {
	tr := newTree(t, "m/"+defaultState, stateText("a", 1), "m/read.tfstate", stateText("r", 5), "m/written.tfstate", stateText("w", 1))
	dir := tr.prepare("u", tr.config("m")).Path
	tr.write(tr.at(dir, defaultState), stateText("a", 2), tr.at(dir, "written.tfstate"), stateText("w", 2))
	tr.write("m/"+defaultState, stateText("a", 7), "m/read.tfstate", stateText("rebuilt", 1))
	for range 2 {
		tr.prepare("u", tr.config("m"))
		tr.expect(dir, defaultState, stateText("a", 2))
		tr.expect(dir, "read.tfstate", stateText("rebuilt", 1))
		tr.expect(dir, "written.tfstate", stateText("w", 2))
		tr.remove("m")
		tr.write("m/main.tf", "")
	}
}

func TestCopiedUnitDoesNotTakeTheOriginalsState(t *testing.T) {
	tr := newTree(t)
	original := tr.prepare("u", tr.config("m")).Path
	tr.write(tr.at(original, defaultState), stateText("a", 1))
	tr.copy("u", "v")
	tr.expect(tr.prepare("v", tr.config("m")).Path, defaultState, absent)
	tr.expect(original, defaultState, stateText("a", 1))
	tr.remove("u")
	tr.refuses("v", tr.config("m"), "which has gone since")
}

func TestUnitMovedAndAnotherTookItsName(t *testing.T) {
	tr := newTree(t)
	tr.write(tr.at(tr.prepare("u", tr.config("m")).Path, defaultState), stateText("a", 1))
	tr.move("u", "v")
	tr.write("u/terragrunt.hcl", "")
	tr.refuses("v", tr.config("m"), "no longer has this state")
}

func TestRenameThatLeftTheCacheBehind(t *testing.T) {
	tr := newTree(t, "v/terragrunt.hcl", "# u", "other/terragrunt.hcl", "# other")
	old := tr.at(tr.terragruntRan("u", tr.config("m")), defaultState)
	tr.write(old, stateText("a", 1))
	tr.remove("u/terragrunt.hcl")
	tr.expect(tr.prepare("other", tr.config("m")).Path, defaultState, absent)
	target := tr.at(must(locate(tr.at("v"), tr.config("m"))).copyPath(), defaultState)
	tr.refuses("v", tr.config("m"), old, "under an earlier name", "Put the right one at "+target)
	tr.move(old, target)
	tr.expect(tr.prepare("v", tr.config("m")).Path, defaultState, stateText("a", 1))
}

func TestMovedBlockLeavesACacheThatStayedBehindToTheRunner(t *testing.T) {
	tr := newTree(t, "v/terragrunt.hcl", "# u", "stackrun.hcl", "moved {\n  from = \"u\"\n  to   = \"v\"\n}\n")
	tr.write(tr.at(tr.terragruntRan("u", tr.config("m")), defaultState), stateText("a", 1))
	tr.remove("u/terragrunt.hcl")
	tr.expect(tr.prepare("v", tr.config("m")).Path, defaultState, absent)
}

func TestSharedDownloadFolder(t *testing.T) {
	tr := newTree(t, "other/terragrunt.hcl", "# other")
	config := func() *stack.Config {
		c := tr.config("m")
		c.DownloadDir = tr.at("downloads")
		return c
	}
	tr.write(tr.at(tr.prepare("u", tr.config("m")).Path, defaultState), stateText("a", 1))
	tr.expect(tr.prepare("u", config()).Path, defaultState, stateText("a", 1))
	tr.remove("u/" + defaultDownloadDir)
	tr.moveCheckout()
	tr.expect(tr.prepare("other", config()).Path, defaultState, absent)
	tr.expect(tr.prepare("u", config()).Path, defaultState, stateText("a", 1))
	tr.move("u", "v")
	tr.refuses("v", config(), "under an earlier name")
}

func TestRemoteBackendTakesNoLocalState(t *testing.T) {
	tr := newTree(t, "n/main.tf.json", `{"terraform": {"backend": {"s3": {}}}}`)
	tr.write(tr.at(tr.prepare("u", tr.config("m")).Path, defaultState), stateText("a", 1))
	tr.expect(tr.prepare("u", tr.config("n")).Path, defaultState, absent)
}

func TestEngineFindsItsResourcesAfterAMove(t *testing.T) {
	for name, path := range map[string]func(tr *tree, unit string) string{
		"in the copy":          func(*tree, string) string { return "states/main.json" },
		"in the unit":          func(tr *tree, unit string) string { return tr.at(unit, defaultState) },
		"named after the unit": func(tr *tree, unit string) string { return tr.at(".state", unit, defaultState) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothEngines(t, func(tr *tree, engine func(string, ...string) string) {
				tr.write("m/main.tf", `resource "terraform_data" "this" {}`)
				ready := func(unit string) string {
					g := block("backend.tf", "overwrite")
					g.Contents = fmt.Sprintf("terraform {\n  backend \"local\" {\n    path = %q\n  }\n}\n", path(tr, unit))
					dir := tr.prepare(unit, tr.config("m", g)).Path
					engine(dir, "init")
					return dir
				}
				engine(ready("u"), "apply", "-auto-approve")
				tr.move("u", "v")
				dir := ready("v")
				engine(dir, "plan", "-detailed-exitcode")
				tr.expect(dir, defaultState, absent)
			})
		})
	}
}
