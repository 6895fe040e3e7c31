package runner_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/testenv"
)

func (tr *tree) read(path string) string {
	tr.t.Helper()
	text, err := os.ReadFile(filepath.Join(tr.dir, path))
	if err != nil {
		tr.t.Fatal(err)
	}
	return string(text)
}

func (tr *tree) remove(paths ...string) {
	for _, path := range paths {
		if err := os.RemoveAll(filepath.Join(tr.dir, path)); err != nil {
			tr.t.Fatal(err)
		}
	}
}

func (tr *tree) hasWarned(text string) bool {
	return slices.ContainsFunc(tr.events, func(e runner.Event) bool { return e.Kind == runner.Warning && strings.Contains(e.Text, text) })
}

func (tr *tree) destroysInOrder() {
	tr.t.Helper()
	report := tr.run(runner.Options{Command: runner.Destroy})
	app, net := tr.expect(report, "app", runner.Destroyed), tr.expect(report, "net", runner.Destroyed)
	if net.Started.Sub(app.Started).Seconds() < app.Seconds-0.01 {
		tr.t.Errorf("net did not wait for app: %+v", report.Units)
	}
}

func only(command runner.Command, path string) runner.Options {
	return runner.Options{Command: command, Query: stack.Query{Selectors: []string{path}}}
}

// withHookedReader makes app read net in code that a hook writes. anew gives a new checkout, and hooks counts the hook's runs since.
func withHookedReader(tr *tree, commands string) (anew func() *tree, hooks func() int) {
	statePath := func(unit string) string { return filepath.Join(tr.dir, unit+".tfstate") }
	for _, unit := range []string{"net", "app"} {
		tr.write(unit+"/backend.tf", fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}", statePath(unit)))
	}
	tr.setNet(1)
	tr.write("net/terragrunt.hcl", "")
	tr.write("reader", strings.Replace(readerOfNet, "../net/terraform.tfstate", statePath("net"), 1))
	tr.write("write", fmt.Sprintf("echo >>%[1]s/hooks; test ! -e %[1]s/broken && cp %[1]s/reader reader.tf", tr.dir))
	tr.write("app/terragrunt.hcl", fmt.Sprintf("terraform {\n  before_hook \"h\" {\n    commands = [%s]\n    execute = [\"sh\", \"%s/write\"]\n  }\n}", commands, tr.dir))
	anew = func() *tree {
		tr.remove("app/.terragrunt-cache", "app/.terraform", "app/reader.tf")
		tr.write("hooks", "")
		return tr
	}
	return anew, func() int { return len(tr.read("hooks")) }
}

func TestAStateShowsTheReadsThatAHookWrites(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		anew, hooks := withHookedReader(tr, `"plan", "apply", "destroy", "output"`)
		// Git shows that no file has a prevent_destroy for the hook to write.
		if out, err := exec.Command("git", "init", tr.dir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		apply := runner.Options{Command: runner.Apply}
		tr.expect(tr.run(only(runner.Apply, "net")), "net", runner.Applied)
		if app := tr.expect(anew().run(apply), "app", runner.Failed); !strings.Contains(app.Error, `unit "app" { after = ["../net"] }`) {
			t.Errorf("got %+v", app)
		}
		tr.expect(anew().run(only(runner.Apply, "app")), "app", runner.Applied)

		tr.setNet(2)
		if app := tr.expect(anew().run(runner.Options{Command: runner.Plan}), "app", runner.Deferred); app.Destroy != 1 || app.Reason != "waits for output id of net" {
			t.Errorf("the plan hides the replacement: %+v", app)
		}
		if app := tr.expect(anew().run(apply), "app", runner.Applied); app.Destroy != 1 || hooks() != 1 {
			t.Errorf("got %+v after %d hooks", app, hooks())
		}

		tr.setNet(3)
		plans := t.TempDir()
		tr.expect(anew().run(runner.Options{Command: runner.Plan, SavePlans: plans}), "app", runner.Deferred)
		if app := tr.expect(anew().run(runner.Options{Command: runner.Apply, UsePlans: plans}), "app", runner.Applied); app.Destroy != 1 {
			t.Errorf("the saved plan has left stale values: %+v", app)
		}

		anew().refusedAtOnce(only(runner.Destroy, "net"), "app stays, and its state shows that it reads what is destroyed: net")
		if hooks() != 0 {
			t.Error("the hook of a unit that is not selected has run")
		}
		if anew().destroysInOrder(); hooks() != 1 {
			t.Errorf("the hook has run %d times", hooks())
		}
	})
}

func TestCodeThatInitBringsGivesOrder(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		anew, hooks := withHookedReader(tr, `"init"`)
		apply := runner.Options{Command: runner.Apply}
		if tr.expect(anew().run(apply), "app", runner.Applied); hooks() != 1 {
			t.Errorf("the hook has run %d times", hooks())
		}

		tr.write("broken", "")
		if tr.expect(anew().run(apply), "app", runner.Failed); hooks() != 1 {
			t.Errorf("the hook has failed %d times", hooks())
		}
		tr.remove("broken")

		tr.setNet(2)
		tr.write("app/broken.tf", `resource "terraform_data" "x" { input = file("absent") }`)
		if net := tr.expect(anew().run(apply), "net", runner.Failed); net.Destroy != 0 {
			t.Errorf("the producer was not held: %+v", net)
		}
		tr.remove("app/broken.tf")
		if anew().destroysInOrder(); hooks() != 1 {
			t.Errorf("the hook has run %d times", hooks())
		}
	})
}

// keepOnServer returns the address of a state on loopback.
func (tr *tree) keepOnServer() string {
	server := httptest.NewServer(&stateServer{})
	tr.t.Cleanup(server.Close)
	return server.URL
}

func TestAStateIsReadWithoutTheHooksThatMustWait(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		anew, hooks := withHookedReader(tr, `"init"`)
		remoteState := func(address string) string {
			return fmt.Sprintf("\nremote_state {\n  backend = \"http\"\n  generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n  config = { address = %q }\n}", address)
		}
		net := tr.keepOnServer()
		tr.write("net/terragrunt.hcl", remoteState(net))
		tr.write("reader", strings.NewReplacer(`"local"`, `"http"`, `path = "../net/terraform.tfstate"`, fmt.Sprintf("address = %q", net)).Replace(readerOfNet))
		tr.write("app/terragrunt.hcl", tr.read("app/terragrunt.hcl")+remoteState(tr.keepOnServer())+"\ndependencies { paths = [\"../base\"] }")
		tr.write("base/terragrunt.hcl", "")
		tr.write("base/main.tf", "")
		tr.expect(tr.run(only(runner.Apply, "net")), "net", runner.Applied)
		tr.expect(anew().run(only(runner.Apply, "app")), "app", runner.Applied)

		tr.setNet(2)
		if app := tr.expect(anew().run(runner.Options{Command: runner.Apply}), "app", runner.Applied); app.Destroy != 1 || hooks() != 1 {
			t.Errorf("got %+v after %d hooks", app, hooks())
		}
		if anew().refusedAtOnce(only(runner.Destroy, "net"), "app stays"); hooks() != 0 {
			t.Error("the hook of a unit that is not selected has run")
		}
	})
}

func TestNothingIsDestroyedWhileAUnitCannotBeReadAtAll(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		tr.write("stackrun.hcl", `unit "*" {}`)
		tr.setNet(1)
		tr.expect(tr.run(runner.Options{Command: runner.Apply}), "net", runner.Applied)
		tr.setNet(2)
		tr.write("app/main.tf", fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}\nmodule \"m\" { source = \"git::file://%s/absent\" }", tr.keepOnServer(), tr.dir))
		if net := tr.expect(tr.run(runner.Options{Command: runner.Apply}), "net", runner.Failed); net.Destroy != 0 {
			t.Errorf("the producer was not held: %+v", net)
		}
	})
}

func TestNothingIsDestroyedUnderAHookedUnitWhoseStateIsElsewhere(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		anew, _ := withHookedReader(tr, `"apply"`)
		server := httptest.NewServer(&stateServer{})
		defer server.Close()
		tr.write("app/backend.tf", fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n    retry_max = 0\n  }\n}", server.URL))
		tr.expect(tr.run(only(runner.Apply, "net")), "net", runner.Applied)
		tr.expect(anew().run(only(runner.Apply, "app")), "app", runner.Applied)
		anew().refusedAtOnce(only(runner.Destroy, "net"), "app stays, and its state shows")
		tr.write("app/backend.tf", "terraform {\n  backend \"local\" { path = \""+tr.dir+"/reader\" }\n}") // which is no state
		anew().refusedAtOnce(only(runner.Destroy, "net"), "neither their files nor their states tell: app")
		spared := only(runner.Destroy, "net")
		spared.Query.Exclude = []string{"app"}
		tr.expect(anew().run(spared), "net", runner.Destroyed)
	})
}

func TestADestroyDoesNotSetUpTheUnitsThatStay(t *testing.T) {
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	anew, hooks := withHookedReader(tr, `"init"`)
	tr.expect(tr.run(only(runner.Apply, "net")), "net", runner.Applied)
	tr.expect(tr.run(only(runner.Apply, "app")), "app", runner.Applied)
	anew().refusedAtOnce(only(runner.Destroy, "net"), "app stays, and its state shows")
	tr.write("app/backend.tf", fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}", tr.keepOnServer()))
	if tr.refusedAtOnce(only(runner.Destroy, "net"), "cannot be reached without running its hooks"); hooks() != 0 {
		t.Error("the hook of a unit that is not selected has run")
	}
	tr.write("app/terragrunt.hcl", tr.read("app/terragrunt.hcl")+
		fmt.Sprintf("\ngenerate \"backend\" {\n  path = \"backend.tf\"\n  if_exists = \"overwrite\"\n  contents = %q\n}", tr.read("app/backend.tf")))
	if tr.expect(tr.run(only(runner.Destroy, "net")), "net", runner.Destroyed); hooks() != 0 {
		t.Error("a generated backend has needed the hook")
	}
}

func TestAUnitWhoseStateOnlyItsDestroyOpensGoesFirst(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		anew, _ := withHookedReader(tr, `"apply", "destroy"`)
		pack := func(unit string) {
			tr.write(unit+".packed", tr.read(unit+".tfstate"))
			tr.remove(unit + ".tfstate")
		}
		apply := func() {
			tr.expect(tr.run(only(runner.Apply, "net")), "net", runner.Applied)
			tr.expect(anew().run(only(runner.Apply, "app")), "app", runner.Applied)
			pack("app")
		}
		tr.write("write", fmt.Sprintf("cd '%s'; test ! -e app.packed || mv app.packed app.tfstate; cd -\n", tr.dir)+tr.read("write"))
		apply()
		anew().destroysInOrder()

		// Of two such units, either may be the reader.
		apply()
		pack("net")
		tr.write("net/terragrunt.hcl", fmt.Sprintf("terraform {\n  before_hook \"h\" {\n    commands = [\"destroy\"]\n    execute = [\"cp\", \"%[1]s/net.packed\", \"%[1]s/net.tfstate\"]\n  }\n}", tr.dir))
		tr.write("reader", `resource "terraform_data" "db" {}`)
		report := anew().run(runner.Options{Command: runner.Destroy})
		if first, second := report.Units[0], report.Units[1]; first.RefusedBy != "order" || second.Status != runner.Blocked {
			t.Errorf("got %+v", report.Units)
		}
	})
}

func TestASecretIsFollowedIntoCodeThatAHookWrites(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		anew, _ := withHookedReader(tr, `"plan", "apply"`)
		tr.write("net/secret.tf", "output \"token\" {\n  value = \"hunter2-hunter2\"\n  sensitive = true\n}")
		tr.write("reader", tr.read("reader")+"\nresource \"terraform_data\" \"use\" { input = upper(data.terraform_remote_state.net.outputs.token) }")
		tr.expect(tr.run(only(runner.Apply, "net")), "net", runner.Applied)
		tr.expect(anew().run(only(runner.Plan, "app")), "app", runner.Planned)
		if i := slices.IndexFunc(tr.events, func(e runner.Event) bool { return strings.Contains(e.Text, "HUNTER2") }); i >= 0 {
			t.Errorf("the secret shows in %s", tr.events[i].Text)
		}
	})
}

// lookedUp reads, under a name, the state whose path only the engine can tell.
func lookedUp(name, unit string) string {
	return fmt.Sprintf(`
data "terraform_remote_state" "paths" {
  backend = "local"
  config  = { path = "../paths.json" }
}
data "terraform_remote_state" %[1]q {
  backend = "local"
  config  = { path = data.terraform_remote_state.paths.outputs.%[2]s }
}
resource "terraform_data" "db" { triggers_replace = data.terraform_remote_state.%[1]s.outputs.id }`, name, unit)
}

func (tr *tree) withPaths() {
	output := func(path string) string { return fmt.Sprintf(`{"value": %q, "type": "string"}`, path) }
	tr.write("paths.json", fmt.Sprintf(`{"version": 4, "serial": 1, "lineage": "x", "outputs": {"id": %s, "net": %s, "outside": %s}}`,
		output("outside"), output("../net/terraform.tfstate"), output("../paths.json")))
	tr.write("stackrun.hcl", `unit "*" {}`)
}

func TestAReaderWaitsForAPossibleOwner(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		tr.withPaths()
		tr.setNet(1)
		tr.write("app/main.tf", lookedUp("net", "net"))
		plan, apply := runner.Options{Command: runner.Plan}, runner.Options{Command: runner.Apply}
		tr.expect(tr.run(plan), "app", runner.Deferred)
		tr.expect(tr.run(apply), "app", runner.Applied)
		tr.setNet(2)
		tr.expect(tr.run(plan), "app", runner.Deferred)
		if app := tr.expect(tr.run(runner.Options{Command: runner.Apply, SkipUnchanged: true}), "app", runner.Applied); app.Destroy != 1 {
			t.Errorf("the reader has stale values: %+v", app)
		}
		tr.refusedAtOnce(only(runner.Destroy, "net"), "app stays")
		tr.destroysInOrder()
	})
}

func TestAStateClearsADoubt(t *testing.T) {
	onBothEngines(t, func(_ *testing.T, tr *tree) {
		tr.withPaths()
		tr.setNet(1)
		tr.write("app/main.tf", lookedUp("net", "outside"))
		tr.expect(tr.run(runner.Options{Command: runner.Apply}), "app", runner.Applied)
		tr.expect(tr.run(only(runner.Destroy, "net")), "net", runner.Destroyed)
	})
}

func TestAReaderBeforeAPossibleOwnerIsNamed(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		tr.withPaths()
		tr.write("stackrun.hcl", "unit \"app\" {}\nunit \"net\" { after = [\"../app\"] }")
		tr.setNet(1)
		tr.write("app/main.tf", lookedUp("net", "net"))
		tr.expect(tr.run(only(runner.Apply, "net")), "net", runner.Applied)
		tr.setNet(2)
		if tr.expect(tr.run(runner.Options{Command: runner.Apply}), "net", runner.Applied); !tr.hasWarned("another apply may be needed for app") {
			t.Error("the stale reader is not named")
		}
	})
}

func TestALinterIsNoCauseToReadAState(t *testing.T) {
	tr := &tree{t: t, dir: t.TempDir()}
	for name, command := range map[string]string{"lint": `"sh", "-c", "tflint --init && tflint"`, "fix": `"tflint", "--fix"`, "script": `"./lint.sh"`} {
		tr.write(name+"/main.tf", "")
		tr.write(name+"/terragrunt.hcl", "terraform {\n  before_hook \"it\" {\n    commands = [\"plan\", \"apply\"]\n    execute = ["+command+"]\n  }\n}")
	}
	project, err := stack.Open(tr.dir, stack.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	units := project.History().AllUnits(t.Context())
	if len(units) != 3 {
		t.Fatalf("got %d units", len(units))
	}
	for i, gap := range project.History().Gaps(t.Context(), units) {
		if gap.Exists() == (units[i].Path == "lint") {
			t.Errorf("%s: got %+v", units[i].Path, gap)
		}
	}
}
