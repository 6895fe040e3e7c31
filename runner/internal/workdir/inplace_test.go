package workdir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhereAUnitWithoutSourceRuns(t *testing.T) {
	for _, c := range []struct {
		name, code, state string
		inPlace           bool
	}{
		{name: "self-contained", code: `module "c" { source = "./child" }`},
		{name: "in a comment", code: `# module "m" { source = "../m" }`},
		{name: "module beside it", code: `module "m" { source = "../m" }`, inPlace: true},
		{name: "as Windows saves it", code: "\ufeffmodule \"m\" {\r\n  source = \"../m\"\r\n}\r\n", inPlace: true},
		{name: "module of a child", code: `module "c" { source = "./reaching" }`, inPlace: true},
		{name: "file beside it", code: `locals { x = file("${path.module}/../policy.json") }`, inPlace: true},
		{name: "computed file", code: `locals { x = file("../m/${var.name}.json") }`, inPlace: true},
		{name: "written for the copy", code: `module "m" { source = "../../../../m" }`},
		{name: "state from before 1.0", state: defaultState, inPlace: true},
		{name: "workspace from before 1.0", state: prodState, inPlace: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			tr := newTree(t, "u/main.tf", c.code, "policy.json", "", "u/child/main.tf", "", "u/reaching/main.tf", `module "m" { source = "../../m" }`)
			if c.state != "" {
				tr.write("u/"+c.state, stateText("a", 1))
			}
			for range 2 {
				if got := tr.prepare("u", tr.config("u")).Path; (got == tr.at("u")) != c.inPlace {
					t.Errorf("runs in %s", got)
				}
			}
		})
	}
}

func TestStateFromBefore1FollowsTerragruntIntoItsCopy(t *testing.T) {
	tr := newTree(t, "u/main.tf", "", "u/"+defaultState, stateText("a", 1))
	copied := tr.terragruntRan("u", tr.config("u"), "main.tf", "", defaultState, stateText("a", 2))
	if got := tr.prepare("u", tr.config("u")).Path; got != copied {
		t.Errorf("runs in %s", got)
	}
	tr.expect(copied, defaultState, stateText("a", 2))
	tr.expect("u", defaultState, absent)
}

func TestStateAboveTheUnitIsOneFileForBothTools(t *testing.T) {
	tr := newTree(t, "u/main.tf", "terraform {\n  backend \"local\" { path = \"../u.tfstate\" }\n}", "u.tfstate", stateText("a", 1))
	tr.expect(tr.prepare("u", tr.config("u")).Path, "../u.tfstate", stateText("a", 1))
	tr.write("u.tfstate", stateText("a", 2))
	tr.expect(tr.terragruntRan("u", tr.config("u")), "../u.tfstate", stateText("a", 2))
	tr.expect(tr.prepare("u", tr.config("u")).Path, "../u.tfstate", stateText("a", 2))
}

func TestRemoteStateReadsAUnitThatRanInItsCopy(t *testing.T) {
	tr := newTree(t, "u/main.tf", "", "v/terragrunt.hcl", "",
		"v/main.tf", `data "terraform_remote_state" "u" { config = { path = "../u/terraform.tfstate" } }`)
	for serial := 1; serial <= 2; serial++ {
		tr.write(tr.at(tr.prepare("u", tr.config("u")).Path, defaultState), stateText("a", serial))
		tr.expect(tr.prepare("v", tr.config("v")).Path, "../u/terraform.tfstate", stateText("a", serial))
	}
}

func TestScratchPlansOtherCodeOnTheSameState(t *testing.T) {
	onBothEngines(t, func(tr *tree, engine func(string, ...string) string) {
		tr.write("m/main.tf", `output "x" { value = "outside" }`, "u/value.tf", `locals { value = "applied" }`, "u/main.tf", `
module "m" { source = "../m" }
resource "terraform_data" "this" { input = "${module.m.x} ${local.value}" }`)
		dir := tr.prepare("u", tr.config("u"))
		engine(dir.Path, "init")
		engine(dir.Path, "apply", "-auto-approve")
		scratch, remove, err := dir.Scratch(map[string][]byte{"value.tf": []byte(`locals { value = "planned" }`)})
		check(err)
		if plan := engine(scratch, "plan"); !strings.Contains(plan, `"outside applied" -> "outside planned"`) {
			tr.Errorf("plan:\n%s", plan)
		}
		remove()
		if exists(scratch) {
			tr.Error("the scratch folder is left")
		}
		engine(dir.Path, "plan", "-detailed-exitcode")
	})
}

func TestScratchGivesTheRootModuleItsUsualPaths(t *testing.T) {
	onBothEngines(t, func(tr *tree, engine func(string, ...string) string) {
		const replaced = `output "replaced" { value = "in ${basename(path.cwd)}" }`
		tr.write("m/a ${é}/main.tf", "output \"native\" {\r\n  value = [abspath(path.root), abspath(\r\n\"${abspath(path.cwd)}/x\")]\r\n}\r\n",
			"m/a ${é}/more.tf.json", `{"output": {"json": {"value": "${basename(abspath(path.module))}"}}}`, "m/a ${é}/replaced.tf", replaced)
		dir := tr.prepare("u", tr.config("m//a ${é}"))
		engine(dir.Path, "apply", "-auto-approve")
		scratch, remove, err := dir.Scratch(map[string][]byte{"replaced.tf": []byte(replaced + "\n")})
		check(err)
		defer remove()
		engine(scratch, "plan", "-detailed-exitcode")
	})
}

func TestScratchIsPrivateAndSweptAfterAKill(t *testing.T) {
	tr := newTree(t)
	dir := tr.prepare("u", tr.config("m"))
	inUse, remove, err := dir.Scratch(map[string][]byte{"main.tf": []byte("secret")})
	check(err)
	defer remove()
	if folder, file := must(stat(inUse)).perm(), must(stat(inUse+"/main.tf")).perm(); folder != 0o700 || file != 0o600 {
		t.Errorf("modes %v and %v", folder, file)
	}
	left := scratchPath(dir.Path, 1)
	check(os.Mkdir(left, 0o700))
	if _, _, err := dir.Scratch(map[string][]byte{"../main.tf": nil}); err == nil {
		t.Error("a file outside the module was replaced")
	}
	tr.prepare("u", tr.config("m"))
	if got := must(filepath.Glob(filepath.Dir(left) + "/.stackrun-scratch-*")); len(got) != 1 || got[0] != inUse {
		t.Errorf("scratch folders: %v", got)
	}
	tr.expect(dir.Path, "main.tf", "# m")
}
