package runner_test

import (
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
			tr.run(runner.Options{Command: runner.Apply, Approve: answering(&asked, true)})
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

			tr.write("version", "unreviewed")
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

func TestSavedPlansWhoseProgramsNeverAnswerAlike(t *testing.T) {
	useProviderMirror(t)
	for _, engine := range testenv.Engines() {
		// planned saves the plans of units that build and deploy at one path, and returns what they have built.
		planned := func(t *testing.T, path string, names ...string) (tr *tree, apply func() *runner.Report, built []string) {
			tr = &tree{t: t, dir: t.TempDir(), engine: engine}
			tr.write("stackrun.hcl", "")
			for _, name := range names {
				building(tr, name, name)
				tr.write(name+"/terragrunt.hcl", "")
			}
			tr.write("build.sh", fmt.Sprintf(`cd '%s' && echo "$1 deploys $$" | tee -a builds >'%s'; echo $$`, tr.dir, path))
			tr.write("deploy.sh", fmt.Sprintf(`cd '%s' && cat '%s' >>events`, tr.dir, path))
			tr.write("builds", "\n") // so that it is no copy of a build
			plans := t.TempDir()
			tr.run(runner.Options{Command: runner.Plan, SavePlans: plans, Jobs: 1})
			text, _ := os.ReadFile(filepath.Join(tr.dir, "builds"))
			return tr, func() *runner.Report {
				return tr.run(runner.Options{Command: runner.Apply, UsePlans: plans, Jobs: 2})
			}, slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(text)), "\n"))
		}
		t.Run(engine+"/a build in the checkout is saved", func(t *testing.T) {
			tr, apply, built := planned(t, "dist/app.zip", "dev", "prod")
			apply()
			expectEvents(tr, built...)
		})
		t.Run(engine+"/also for a checkout that lacks it", func(t *testing.T) {
			tr, apply, built := planned(t, "dist/app.zip", "dev")
			os.Remove(filepath.Join(tr.dir, "dist/app.zip"))
			apply()
			expectEvents(tr, built...)
		})
		t.Run(engine+"/a token is no build", func(t *testing.T) {
			tr, apply, _ := planned(t, os.DevNull, "dev", "prod")
			report := apply()
			tr.expect(report, "dev", runner.Applied)
			tr.expect(report, "prod", runner.Applied)
		})
		t.Run(engine+"/a temporary build that is lost is refused", func(t *testing.T) {
			temporary := t.TempDir()
			t.Setenv("TMPDIR", filepath.Dir(temporary))
			path := filepath.Join(temporary, "app.zip")
			tr, apply, _ := planned(t, path, "dev")
			os.Remove(path)
			if refused := tr.expect(apply(), "dev", runner.Failed); !strings.Contains(refused.Error, "run again for "+path) {
				t.Fatal(refused.Error)
			}
			expectEvents(tr, "")
		})
	}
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
					{{Command: runner.Apply, Approve: answering(&asked, true)}},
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

func TestAUnitIsDeferredIfItsProgramsLackAnInput(t *testing.T) {
	useProviderMirror(t)
	for _, engine := range testenv.Engines() {
		for _, script := range []string{`echo "$TF_VAR_undeclared"`, `echo "${TF_VAR_undeclared?}"`} {
			tr := &tree{t: t, dir: t.TempDir(), engine: engine}
			tr.write("net/terragrunt.hcl", "")
			tr.write("net/main.tf", "resource \"terraform_data\" \"it\" { input = \"net-1\" }\noutput \"id\" { value = terraform_data.it.output }")
			building(tr, "app", "app")
			tr.write("app/terragrunt.hcl", "dependency \"net\" { config_path = \"../net\" }\ninputs = { undeclared = dependency.net.outputs.id }")
			tr.write("build.sh", fmt.Sprintf("set -e; %s >'%s/dist/app.zip'", script, tr.dir))
			plans := t.TempDir()
			tr.expect(tr.run(runner.Options{Command: runner.Plan, SavePlans: plans}), "app", runner.Deferred)
			var asked []runner.Approval
			tr.run(runner.Options{Command: runner.Apply, UsePlans: plans, Approve: answering(&asked, true)})
			expectEvents(tr, "app deploys net-1")
		}
	}
}

func TestACredentialProcessSeesTheInputs(t *testing.T) {
	useProviderMirror(t)
	for _, engine := range testenv.Engines() {
		tr := &tree{t: t, dir: t.TempDir(), engine: engine}
		t.Setenv("AWS_CONFIG_FILE", filepath.Join(tr.dir, "config"))
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		tr.write("config", fmt.Sprintf("[profile chosen]\ncredential_process = sh %s/login.sh\n", tr.dir))
		tr.write("login.sh", fmt.Sprintf(`echo "account=$TF_VAR_account" >'%s/events'; echo '{"Version":1,"AccessKeyId":"a","SecretAccessKey":"b"}'`, tr.dir))
		net := func(account string) {
			tr.write("net/main.tf", fmt.Sprintf("resource \"terraform_data\" \"it\" { input = %q }\noutput \"id\" { value = terraform_data.it.output }", account))
		}
		net("one")
		tr.write("net/terragrunt.hcl", "")
		tr.write("app/terragrunt.hcl", "dependency \"net\" { config_path = \"../net\" }\ninputs = { account = dependency.net.outputs.id }")
		tr.write("app/main.tf", `
provider "aws" {
  profile                     = "chosen"
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
data "aws_partition" "this" {}`)
		tr.run(runner.Options{Command: runner.Apply})
		expectEvents(tr, "account=one")

		net("two")
		tr.expect(tr.run(runner.Options{Command: runner.Plan}), "app", runner.Deferred)
		expectEvents(tr, "account=one")
		tr.run(runner.Options{Command: runner.Apply})
		expectEvents(tr, "account=two")
	}
}
