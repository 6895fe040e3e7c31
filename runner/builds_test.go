package runner_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack/testenv"
)

// building writes a module whose plan builds dist/app.zip and whose apply deploys it. Only scripts name that file.
func building(tr *tree, dir, name string) {
	tr.write("build.sh", fmt.Sprintf(`cd '%s' && echo "$1 $(cat version)" | tee dist/app.zip`, tr.dir))
	tr.write("deploy.sh", fmt.Sprintf(`cd '%s' && echo "$1 deploys $(cat dist/app.zip)" >>events`, tr.dir))
	tr.write("dist/.keep", "")
	tr.write(dir+"/main.tf", fmt.Sprintf(`
terraform {
  backend "local" {}
}
variable "suffix" { default = "" }
data "local_command" "package" {
  command   = "sh"
  arguments = ["%[1]s/build.sh", "%[2]s${var.suffix}"]
}
resource "terraform_data" "function" {
  triggers_replace = data.local_command.package.stdout
  provisioner "local-exec" { command = "sh %[1]s/deploy.sh %[2]s" }
}`, tr.dir, name))
}

// expectEvents compares the lines of the file events, in any order, and empties it.
func expectEvents(tr *tree, want ...string) {
	tr.t.Helper()
	text, _ := os.ReadFile(filepath.Join(tr.dir, "events"))
	if got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(text)), "\n")); !slices.Equal(got, want) {
		tr.t.Fatalf("events: %q, want %q", got, want)
	}
	tr.write("events", "")
}

// expectRefusal is for dev's plan. Nothing may be deployed.
func expectRefusal(tr *tree, report *runner.Report, reasons ...string) {
	tr.t.Helper()
	for _, reason := range reasons {
		if refused := tr.expect(report, "dev", runner.Failed); !strings.Contains(refused.Error, reason) {
			tr.t.Fatal(refused.Error)
		}
	}
	expectEvents(tr, "")
}

// useProviderMirror is for a test that is not parallel.
func useProviderMirror(t *testing.T) {
	testenv.NeedsTools(t)
	config := filepath.Join(t.TempDir(), "cli.tfrc")
	if err := os.WriteFile(config, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror { path = %q }\n}\n", os.Getenv("TEST_PROVIDER_MIRROR")), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TF_CLI_CONFIG_FILE", config)
}

func TestAUnitDeploysWhatItsOwnScriptBuilt(t *testing.T) {
	useProviderMirror(t)
	for _, engine := range testenv.Engines() {
		t.Run(engine+"/asked and held", func(t *testing.T) {
			tr := &tree{t: t, dir: t.TempDir(), engine: engine}
			building(tr, "dev", "dev")
			building(tr, "prod", "prod")
			tr.write("dev/terragrunt.hcl", "")
			tr.write("prod/terragrunt.hcl", `dependencies { paths = ["../dev"] }`)
			tr.write("version", "1")
			var asked []runner.Approval
			tr.run(runner.Options{Command: runner.Apply, Approve: answering(&asked, true, true)})
			expectEvents(tr, "dev deploys dev 1", "prod deploys prod 1")

			// A replacement waits for the plan of its dependent, and its hook is not run again.
			tr.write("dev/terragrunt.hcl", fmt.Sprintf(`
terraform {
  before_hook "note" {
    commands = ["apply"]
    execute  = ["sh", "-c", "echo hook >>'%s/events'"]
  }
}`, tr.dir))
			tr.write("version", "2")
			tr.run(runner.Options{Command: runner.Apply})
			expectEvents(tr, "dev deploys dev 2", "hook", "prod deploys prod 2")
		})

		t.Run(engine+"/saved", func(t *testing.T) {
			tr := &tree{t: t, dir: t.TempDir(), engine: engine}
			for _, name := range []string{"dev", "prod"} {
				building(tr, name, name)
				tr.write(name+"/terragrunt.hcl", `
terraform {
  extra_arguments "suffix" {
    commands  = ["plan"]
    arguments = ["-var=suffix=!"]
  }
}`)
			}
			plans := t.TempDir()
			tr.write("version", "1")
			tr.run(runner.Options{Command: runner.Plan, SavePlans: plans, Jobs: 1})
			apply := func() *runner.Report {
				return tr.run(runner.Options{Command: runner.Apply, UsePlans: plans, Jobs: 2})
			}
			tr.run(runner.Options{Command: runner.Plan, Jobs: 1}) // so that neither build is the last

			tr.write("version", "unreviewed")
			expectRefusal(tr, apply(), "now give other values")

			tr.write("version", "1")
			apply()
			expectEvents(tr, "dev deploys dev! 1", "prod deploys prod! 1")
		})

		t.Run(engine+"/instances", func(t *testing.T) {
			tr := &tree{t: t, dir: t.TempDir(), engine: engine}
			building(tr, "app", "${terraform.workspace}")
			tr.write("stackrun.hcl", "unit \"app\" {\n  instances = [\"dev\", \"prod\"]\n  workspace = instance\n}\n")
			tr.write("version", "1")
			tr.run(runner.Options{Command: runner.Apply, Jobs: 2})
			expectEvents(tr, "dev deploys dev 1", "prod deploys prod 1")
		})
	}
}

// scripted has the units dev and prod, which run one script to build and deploy the file at path.
func scripted(t *testing.T, engine, path, script string) *tree {
	tr := &tree{t: t, dir: t.TempDir(), engine: engine}
	tr.write("stackrun.hcl", "")
	for _, name := range []string{"dev", "prod"} {
		building(tr, name, name)
		tr.write(name+"/terragrunt.hcl", "")
	}
	names := fmt.Sprintf("top='%s'; out=\"%s\"\n", tr.dir, path)
	tr.write("build.sh", names+script)
	tr.write("deploy.sh", names+`echo "$1 deploys $(cat "$out")" >>"$top/events"`)
	tr.write("version", "1")
	return tr
}

func TestAScriptThatSkipsWhatIsUpToDate(t *testing.T) {
	useProviderMirror(t)
	const build = `echo "$1 $(cat version)" >"$out"; cp version "dist/$1.done"`
	const skips = `cd "$top"; cmp -s version "dist/$1.done" || { ` + build + `; }; cat version`
	t.Run("is refused after another unit's provisioner", func(t *testing.T) {
		tr := scripted(t, testenv.Engines()[0], "$top/dist/app.zip", skips)
		tr.write("dev/terragrunt.hcl", `dependencies { paths = ["../prod"] }`)
		tr.write("prod/main.tf", fmt.Sprintf("resource \"terraform_data\" \"it\" {\n  provisioner \"local-exec\" { command = \"sh %s/build.sh prod\" }\n}", tr.dir))
		var asked []runner.Approval
		expectRefusal(tr, tr.run(runner.Options{Command: runner.Apply, Approve: answering(&asked, true)}), "have not built it again")
		tr.write("build.sh", fmt.Sprintf("cd '%s'; out=dist/app.zip; %s", tr.dir, build))
		tr.run(runner.Options{Command: runner.Apply})
		expectEvents(tr, "dev deploys dev 1")
	})
	for order, jobs := range map[string]int{`dependencies { paths = ["../dev"] }`: 2, "": 1} {
		tr := scripted(t, testenv.Engines()[0], "$top/dist/app.zip", skips)
		tr.write("prod/terragrunt.hcl", order)
		var asked []runner.Approval
		tr.run(runner.Options{Command: runner.Apply, Jobs: jobs, Approve: answering(&asked, true, true)})
		expectEvents(tr, "dev deploys dev 1", "prod deploys prod 1")
		tr.write("version", "2")
		tr.run(runner.Options{Command: runner.Apply, Jobs: jobs})
		expectEvents(tr, "dev deploys dev 2", "prod deploys prod 2")
	}
}

func TestAHookRunsOnceUnlessAnotherUnitBuilds(t *testing.T) {
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	tr.write("stackrun.hcl", "")
	builder(tr, "dev", "hook", "")
	builder(tr, "prod", "hook", `dependencies { paths = ["../dev"] }`)
	tr.write("build.sh", fmt.Sprintf(`cd '%s' && echo $1 >dist/app.zip && echo $1 >dist/other && echo "$1 builds" >>events`, tr.dir))
	tr.write("version", "1")
	tr.run(runner.Options{Command: runner.Apply, Jobs: 2, Approve: func(context.Context, runner.Approval) (bool, error) {
		tr.write("dist/other", "by another program")
		return true, nil
	}})
	expectEvents(tr, "dev builds", "dev deploys dev", "prod builds", "prod deploys prod")
}

func TestABuildOfAnEarlierStepIsDeployed(t *testing.T) {
	useProviderMirror(t)
	for _, way := range []string{"script", "init"} {
		t.Run(way, func(t *testing.T) { deploysTheBuildOfAStep(t, way) })
	}
}

// deploysTheBuildOfAStep gives dev a dependent that builds at the same path, in one of the ways.
func deploysTheBuildOfAStep(t *testing.T, way string) {
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	builder(tr, "prod", way, `dependencies { paths = ["../dev"] }`)
	tr.write("stackrun.hcl", "")
	tr.write("dev/terragrunt.hcl", "")
	tr.write("dev/main.tf", fmt.Sprintf(`
resource "terraform_data" "package" {
  count = file("%[1]s/version") == "1" ? 0 : 1
  provisioner "local-exec" { command = "sh %[1]s/build.sh dev" }
}
resource "terraform_data" "function" {
  for_each = toset(length(terraform_data.package) == 0 ? ["old"] : [terraform_data.package[0].id])
  provisioner "local-exec" { command = each.key == "old" ? "true" : "sh %[1]s/deploy.sh dev" }
}`, tr.dir))
	tr.write("version", "1")
	tr.run(runner.Options{Command: runner.Apply, Jobs: 2})
	expectEvents(tr, "prod deploys prod 1")
	tr.write("version", "2")
	tr.write("prod/versions.tf", `module "none" { source = "./none" }`) // so that init runs again
	tr.write("prod/none/main.tf", "")
	tr.run(runner.Options{Command: runner.Apply, Jobs: 2})
	expectEvents(tr, "dev deploys dev 2", "prod deploys prod 2")
}

// builder writes a unit that builds dist/app.zip in one of the ways, and deploys it.
func builder(tr *tree, name, way, config string) {
	building(tr, name, name)
	build, deploy := fmt.Sprintf("sh %s/build.sh %s", tr.dir, name), fmt.Sprintf("sh %s/deploy.sh %s", tr.dir, name)
	var data string
	switch way {
	case "script":
		data = fmt.Sprintf("data \"local_command\" \"it\" {\n  command = \"sh\"\n  arguments = [\"-c\", %q]\n}\n", build)
	case "hook":
		config += fmt.Sprintf("\nterraform {\n  before_hook \"build\" {\n    commands = [\"plan\", \"apply\"]\n    execute = [\"sh\", \"-c\", %q]\n  }\n}", build)
	case "init", "init-from-module", "terragrunt-read-config":
		config += fmt.Sprintf("\nterraform {\n  source = \".\"\n  after_hook \"build\" {\n    commands = [%q]\n    execute = [\"sh\", \"-c\", %q]\n  }\n}", way, build)
	case "provisioner":
		deploy = build + " && " + deploy
	}
	tr.write(name+"/terragrunt.hcl", config)
	tr.write(name+"/main.tf", data+fmt.Sprintf(`resource "terraform_data" "function" {
  triggers_replace = file("%s/version")
  provisioner "local-exec" { command = %q }
}`, tr.dir, deploy))
}

func TestUnitsThatBuildAtOnePathInDifferentWays(t *testing.T) {
	useProviderMirror(t)
	for _, ways := range [][2]string{{"hook", "script"}, {"provisioner", "script"}, {"script", "hook"}} {
		for order, config := range map[string]string{"edge": `dependencies { paths = ["../dev"] }`, "one job": ""} {
			t.Run(ways[0]+", "+ways[1]+", "+order, func(t *testing.T) {
				tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
				tr.write("stackrun.hcl", "")
				builder(tr, "dev", ways[0], "")
				builder(tr, "prod", ways[1], config)
				jobs, plans := 2, t.TempDir()
				if config == "" {
					jobs = 1
				}
				var asked []runner.Approval
				for version, runs := range [][]runner.Options{
					{{Command: runner.Apply, Approve: answering(&asked, true, true)}},
					{{Command: runner.Apply}}, // a replacement waits for its dependent's plan
					{{Command: runner.Plan, SavePlans: plans}, {Command: runner.Apply, UsePlans: plans}},
				} {
					tr.write("version", fmt.Sprint(version))
					for _, options := range runs {
						options.Jobs = jobs
						tr.run(options)
					}
					expectEvents(tr, fmt.Sprint("dev deploys dev ", version), fmt.Sprint("prod deploys prod ", version))
				}
			})
		}
	}
}

func TestBuildsOfHooksThatSetAUnitUp(t *testing.T) {
	useProviderMirror(t)
	for _, ways := range [][2]string{{"init", "init"}, {"init-from-module", "script"}, {"terragrunt-read-config", "init"}, {"hook", "init"}} {
		t.Run(ways[0]+", "+ways[1], func(t *testing.T) {
			tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
			tr.write("stackrun.hcl", "")
			builder(tr, "dev", ways[0], "")
			builder(tr, "prod", ways[1], `dependencies { paths = ["../dev"] }`)
			tr.write("version", "1")
			var asked []runner.Approval
			tr.run(runner.Options{Command: runner.Apply, Approve: answering(&asked, true)})
			expectEvents(tr, "dev deploys dev 1", "prod deploys prod 1")
		})
	}
}

func TestAnInstancesTimeLimitStartsAfterItsWaitForAnother(t *testing.T) {
	useProviderMirror(t)
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	building(tr, "app", "${terraform.workspace}")
	tr.write("stackrun.hcl", "unit \"app\" {\n  instances = [\"dev\", \"prod\"]\n  workspace = instance\n}\n")
	tr.write("version", "1")
	tr.write("deploy.sh", fmt.Sprintf(`echo started >>'%s/events'; exec sleep 600`, tr.dir))
	tr.run(runner.Options{Command: runner.Apply, Jobs: 2, Timeout: 10 * time.Second})
	expectEvents(tr, "started", "started")
}

func TestWhatEditorsAndTeeWriteDefersNoUnit(t *testing.T) {
	useProviderMirror(t)
	// The script stands in for those programs, so that they surely write while a plan runs.
	tr := scripted(t, testenv.Engines()[0], "app.zip",
		`echo "$1" | tee "$out" "$top/apply.txt" "$top/.idea/workspace.xml" "$top/.notes.swp" "$top/web/node_modules/.cache"`)
	tr.write(".idea/workspace.xml", "")
	tr.write("web/node_modules/.cache", "")
	tr.write("prod/terragrunt.hcl", `dependencies { paths = ["../dev"] }`)
	tr.run(runner.Options{Command: runner.Apply, Jobs: 2, Approve: func(_ context.Context, a runner.Approval) (bool, error) {
		if i := slices.IndexFunc(a.Units, func(u runner.Result) bool { return u.Status != runner.Planned }); i >= 0 {
			t.Errorf("got %+v", a.Units[i])
		}
		return true, nil
	}})
	expectEvents(tr, "dev deploys dev", "prod deploys prod")
}

func TestASourceThatCannotBeFetchedFailsADestroyWithInitHooks(t *testing.T) {
	tr := &tree{t: t, dir: t.TempDir(), engine: testenv.Engines()[0]}
	for _, name := range []string{"dev", "prod"} {
		tr.write(name+"/terragrunt.hcl", fmt.Sprintf(`
remote_state {
  backend = "local"
  config  = { path = "%[1]s/%[2]s.tfstate" }
}
terraform {
  source = "git::file://%[1]s/absent"
  before_hook "it" {
    commands = ["init", "terragrunt-read-config"]
    execute  = ["tar", "--version"]
  }
  error_hook "it" {
    commands  = ["init-from-module"]
    execute   = ["true"]
    on_errors = [".*"]
  }
}`, tr.dir, name))
		tr.write(name+".tfstate", `{"version": 4, "serial": 1, "lineage": "`+name+`", "resources": [{"mode": "managed", "type": "terraform_data", "name": "it",
  "provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{"attributes": {"id": "1"}}]}]}`)
	}
	if dev := tr.expect(tr.run(runner.Options{Command: runner.Destroy}), "dev", runner.Failed); !strings.Contains(dev.Error, "absent") {
		t.Error(dev.Error)
	}
}
