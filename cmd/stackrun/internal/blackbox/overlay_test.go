package blackbox

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAUnitThatIsMovedOverAnotherIsNeitherMadeAgainNorDestroyed(t *testing.T) {
	onEachEngine(t, "http", func(e estate) {
		const removal = "destroy --removed --changed-since HEAD^ --auto-approve"
		for _, path := range []string{"db", "pg"} {
			e.unit(path, "")
			e.write(path+"/terraform.tfvars", fmt.Sprintf("upstream = %q", path))
		}
		e.run(applyAll, 0)
		e.forget()
		e = e.cloned()
		over := e.cloned()
		over.shell("git rm -rq db; git mv pg db")
		over = over.cloned()
		over.run(applyAll, 1, "into the like of the one that the deleted unit pg still holds")
		over.run(removal, 1, "may have gone to db", "into the like of")

		over.shell(`echo '# edited' >>db/main.tf`)
		over.run(removal, 1, "may have gone to db", "into the like of")

		// A replacement that only shares a value with the deleted unit is the other's own.
		e.shell("cp pg/terraform.tfvars db; git rm -rq pg")
		e = e.cloned()
		e.run(applyAll, 0)
		e.run(removal, 0)
		e.happened("gone db@default, made db@default, gone pg@default")
	})
}

func TestFilesThatAreMovedOverAnothersAndEdited(t *testing.T) {
	const (
		named    = `resource "terraform_data" "it" { input = { name = var.name, size = var.size } }`
		nameless = `resource "terraform_data" "it" { input = [var.name, var.size] }`
		placed   = `resource "terraform_data" "group" { input = { name = var.path } }`
		taken    = "seem to have taken the place of"
		turned   = "into the like of"
	)
	for name, c := range map[string]struct{ backend, from, code, before, edit, refusal string }{
		"from another layer":              {"http", "stacks/pg", named, "true", "true", turned},
		"without a name":                  {"local", "env/pg", nameless, "true", "true", taken},
		"without a name, and resized":     {"http", "stacks/pg", nameless, "true", "sed -i.old s/large/huge/ env/db/*.hcl", taken},
		"with another name":               {"local", "env/pg", named, "true", "sed -i.old s/orders/sales/ env/db/*.hcl", taken},
		"beside a file that stays":        {"local", "stacks/pg", nameless, "true", "git checkout -q HEAD env/db/own.tf", taken},
		"beside a name that its path has": {"http", "stacks/pg", named + "\n" + placed, "true", "true", turned},
		"beside a number that stays":      {"http", "env/pg", nameless + "\n" + `resource "terraform_data" "kept" { input = var.days }`, "true", "sed -i.old s/30/7/ env/db/*.hcl", taken},
		"beside a tag of its path":        {"local", "env/pg", nameless + "\n" + `resource "terraform_data" "kept" { input = { tags = { Unit = var.path } } }`, "true", "true", taken},
		"beside a text that is made up":   {"local", "env/pg", nameless + "\n" + `resource "terraform_data" "seed" {}` + "\n" + `resource "terraform_data" "kept" { input = sha1(terraform_data.seed.id) }`, "true", "true", taken},
		"a commit after that one went":    {"http", "env/pg", nameless, "git -c user.name=test -c user.email=test@invalid commit -qm gap", "true", taken},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", c.backend)
			e.write("stackrun.hcl", "layer \"stacks\" { paths = [\"stacks\"] }\nlayer \"env\" { paths = [\"env\"] }\n")
			for path, values := range map[string][]any{c.from: {"orders", "large", 30}, "env/db": {"legacy", "small", 7}, "stacks/dns": {"zone", "tiny", 1}} {
				e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf("inputs = { name = %q, size = %q, days = %d, path = basename(get_terragrunt_dir()) }", values...))
				e.write(path+"/main.tf", "variable \"name\" {}\nvariable \"size\" {}\nvariable \"days\" {}\nvariable \"path\" {}\n"+c.code)
			}
			e.write("env/db/own.tf", `locals {}`)
			e.run(applyAll, 0)
			e = e.cloned()
			e.shell(fmt.Sprintf("git rm -rq env/db; %s; mkdir -p env; git mv %s env/db; %s; rm -f env/db/*.old", c.before, c.from, c.edit))
			e = e.cloned()
			e.run(applyAll, 1, "the deleted unit "+c.from)
			e.run("destroy --removed --changed-since HEAD^ --auto-approve", 1, c.refusal)
		})
	}
}

func TestASiblingThatKeepsATextOfItsOwnTakesTheSettingsOfAUnitThatGoes(t *testing.T) {
	for name, c := range map[string]struct{ input, stays, goes string }{
		"a bucket":         {"{ bucket = var.own }", "logs", "assets"},
		"a range":          {"{ cidr = var.own }", "10.0.0.0/16", "10.1.0.0/16"},
		"a tag":            {"{ tags = { Team = var.own } }", "shop", "lab"},
		"a part of a name": {`{ name = "${var.own}-${var.release}" }`, "logs", "assets"},
		"an account":       {"{ account = var.own }", "111122223333", "444455556666"},
		"a shorter name":   {"{ name = var.own }", "orders", "orders-v2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", "http")
			at := func(path, own, release string) {
				e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf("inputs = { own = %q, release = %q }", own, release))
				e.write(path+"/main.tf", `variable "own" {}
variable "release" {}
resource "terraform_data" "service" { input = `+c.input+` }
resource "terraform_data" "setting" { input = var.release }`)
			}
			at("blue", c.stays, "app one on stable with few small hosts")
			at("green", c.goes, "app two on edge with many large machines")
			e.run(applyAll, 0)
			e = e.cloned()
			e.shell("git rm -rq green")
			at("blue", c.stays, "app two on edge with many large machines")
			e = e.cloned()
			e.run(applyAll, 0, " changed, 0 destroyed")
			e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0, "2 destroyed")
		})
	}
}

func TestASiblingIsBumpedToTheFilesOfAUnitThatGoes(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD^ --auto-approve"
	for name, c := range map[string]struct{ name, settings string }{
		"named by its path":  {"basename(get_terragrunt_dir())", ""},
		"named in its files": {`"PATH"`, ""},
		"of another layer":   {"basename(get_terragrunt_dir())", "layer \"dev\" { paths = [\"canary\", \"tools\"] }\nlayer \"prod\" { paths = [\"orders\"] }\n"},
	} {
		for _, appliesFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", applied first: ", appliesFirst), func(t *testing.T) {
				t.Parallel()
				e := newEstate(t, "tofu", "http")
				e.write("stackrun.hcl", c.settings)
				at := func(path, release string) {
					e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf("inputs = { name = %s, release = %q }", strings.Replace(c.name, "PATH", path, 1), release))
					e.write(path+"/main.tf", `variable "name" {}
variable "release" {}
resource "terraform_data" "service" { input = { name = var.name } }
resource "terraform_data" "migration" { triggers_replace = var.release }`)
				}
				at("orders", "app 1.0 on stable")
				at("canary", "app 2.0 on edge")
				at("tools", "none")
				e.run(applyAll, 0)
				applied, _ := e.served.Load("/orders")
				e = e.cloned()
				e.shell("git rm -rq canary")
				at("orders", "app 2.0 on edge")
				e = e.cloned()
				if appliesFirst {
					e.run(applyAll, 0, "1 destroyed")
					e.run(removal, 0, "2 destroyed")
					return
				}
				e.served.Store("/orders", "garbled") // its name tells it apart, so it is not planned
				e.run(removal, 0, "2 destroyed")
				e.served.Store("/orders", applied)
				e.run(applyAll, 0, "1 destroyed")
			})
		}
	}
}

func TestARemovalWaitsForAUnitThatHasTakenItsName(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD^ --auto-approve"
	for name, root := range map[string]struct{ argument, file, text string }{
		"in the code":    {`local.name`, "name.tf", `locals { name = "%s" }`},
		"in a template":  {`local.name`, "name.tf", `locals { name = "${terraform.workspace}-%s" }`},
		"in a data file": {`yamldecode(file("name.yaml")).name`, "name.yaml", "name: %s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", "http")
			for path, name := range map[string]string{"db": "orders-old", "pg": "orders", "queue": "jobs"} {
				e.write(path+"/terragrunt.hcl", includesRoot)
				e.write(path+"/main.tf", `resource "terraform_data" "it" { input = { name = `+root.argument+`, tags = { Service = "orders" } } }`)
				e.write(path+"/"+root.file, fmt.Sprintf(root.text, name))
			}
			e.run(applyAll, 0)
			e = e.cloned()
			over := e.cloned()
			over.shell(`git rm -rq db; git mv pg db; echo '
output "edited" { value = 1 }' >>db/main.tf`)
			over = over.cloned()
			over.run(applyAll, 1, "into the like of")
			over.run(removal, 1, "may have gone to db", "into the like of")

			e.shell(`git rm -rq pg; echo '
# orders is gone' >>db/main.tf; sed -i.old s/jobs/tasks/ queue/name.*; rm queue/*.old`)
			e.cloned().run(removal, 0, "1 destroyed")
		})
	}
}

func TestAValueThatReachesNoStateHoldsUpNoRemoval(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		at := func(path, image string, copies int) {
			e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf("inputs = { name = %q, image = %q, copies = %d }", path, image, copies))
			e.write(path+"/main.tf", `variable "image" {}
variable "copies" {}
variable "token" {}
resource "terraform_data" "service" {
  count = var.copies
  input = var.image
  lifecycle { ignore_changes = [input] }
}`)
		}
		at("orders", "1.0", 1)
		at("standby", "1.0", 0)
		at("canary", "2.0", 1)
		e.run(applyAll+" -- -var token=given", 0)
		e = e.cloned()
		e.shell("git rm -rq canary")
		at("orders", "2.0", 1)
		at("standby", "2.0", 0)
		e = e.cloned()
		e.run("destroy --removed --changed-since HEAD^ --auto-approve -- -var token=given", 0, "planning orders, standby first", "1 destroyed")
	})
}

func TestARemovalWaitsForAUnitWithItsValuesThatCannotBePlanned(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD^ --auto-approve"
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.unit("pg", "")
	e.write("db/own.tf", `output "owner" { value = "the first team" }`)
	e.run(applyAll, 0)
	e.forget()
	e = e.cloned()
	e.shell(`cp pg/terragrunt.hcl db; git rm -rq pg; echo 'output "typo" { value = var.nane }' >>db/main.tf`)
	e = e.cloned()
	e.run(removal, 1, "may have gone to db", "nane")
	e.happened("")
	e.run(removal+" pg", 0)
	e.happened("gone pg@default")
}

func TestARemovedUnitIsDestroyedInItsOwnContextAfterASiblingsPlan(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	at := func(path, release string) {
		e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf(`inputs = { name = %[1]q, release = %[2]q }
terraform {
  after_hook "context" {
    commands = ["init"]
    execute  = ["sh", "-c", "echo %[1]s >$EVENTS.context"]
  }
}`, path, release))
		e.write(path+"/main.tf", `variable "name" {}
variable "release" {}
resource "terraform_data" "service" {
  input = [var.name, var.release]
  provisioner "local-exec" {
    when    = destroy
    command = "echo gone from $(cat $EVENTS.context) >>$EVENTS"
  }
}`)
	}
	at("orders", "1.0")
	at("canary", "2.0")
	e.run(applyAll, 0)
	e = e.cloned()
	e.shell("git rm -rq canary")
	at("orders", "2.0")
	e.cloned().run("destroy --removed --changed-since HEAD^ --auto-approve", 0, "planning orders first")
	e.happened("gone from canary")
}

func TestLikenedUnitsArePlannedWithTheRunsBackendAndLeaveTheirPlanFiles(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	const login = " --backend-config username=ci --backend-config password=a-long-password"
	e.keyedBy(e.guarded(t, func(r *http.Request) bool { _, _, ok := r.BasicAuth(); return !ok }) + "/${path_relative_to_include()}")
	at := func(path, release, more string) {
		e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf(`terraform {
  extra_arguments "save" {
    commands  = ["plan"]
    arguments = ["-out=${get_terragrunt_dir()}/tfplan"]
  }
}
inputs = { name = %q, release = %q, %s`, path, release, cmp.Or(more, "}")))
		e.write(path+"/main.tf", `variable "release" {}
variable "upstream" { default = "" }
resource "terraform_data" "service" { input = [var.release, var.upstream] }
resource "terraform_data" "deploy" { triggers_replace = timestamp() }
output "id" { value = terraform_data.deploy.id }`)
	}
	const readsAPI = "upstream = dependency.api.outputs.id }\ndependency \"api\" { config_path = \"../api\" }"
	at("api", "1.0", "")
	at("web", "1.0", readsAPI)
	at("canary", "2.0", "")
	e.run(applyAll+login, 0)
	e.shell("rm -f */tfplan")
	e = e.cloned()
	e.shell("git rm -rq canary")
	at("api", "2.0", "")
	at("web", "2.0", readsAPI)
	e = e.cloned()
	e.write("api/tfplan", "reviewed")
	e.run("destroy --removed --changed-since HEAD^ --auto-approve"+login, 0, "planning api, web first", "2 destroyed")
	e.shell(`test "$(cat api/tfplan)" = reviewed; test ! -e web/tfplan`)
}

func TestAWordThatFollowsThePathHidesNoTakenName(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.write("module/main.tf", `variable "name" {}
resource "terraform_data" "it" { input = { name = "${var.name}-pg" } }`)
	at := func(path, name string) {
		e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf("terraform { source = \"../module\" }\ninputs = { name = %q, unit = %q }", name, path))
	}
	at("db", "legacy")
	at("pg", "orders")
	e.run(applyAll, 0)
	e = e.cloned()
	e.shell("git rm -rq pg")
	at("db", "orders")
	e.cloned().run("destroy --removed --changed-since HEAD^ --auto-approve", 1, "into the like of")
}

func TestAnEnvironmentIsRetiredWhileAnotherTakesItsRelease(t *testing.T) {
	for name, c := range map[string]struct{ input, dependency string }{
		"told by a part of its name": {`{ name = "${var.env}-${var.release}" }`, "shared"},
		"told by its producer":       {"[var.network, var.release]", "ENV/network"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", "local")
			at := func(env, release string) {
				network := strings.Replace(c.dependency, "ENV", env, 1)
				e.unitOf(network, otherObject+`output "id" { value = terraform_data.queue.id }`, "", "")
				e.write(env+"/app/terragrunt.hcl", includesRoot+fmt.Sprintf(`dependency "network" { config_path = "../../%s" }
inputs = { env = dirname(path_relative_to_include()), release = %q, network = dependency.network.outputs.id }`, network, release))
				e.write(env+"/app/main.tf", `variable "env" {}
variable "release" {}
variable "network" {}
resource "terraform_data" "service" { input = `+c.input+` }`)
				if c.dependency == "shared" {
					e.write(env+"/app/migration.tf", `resource "terraform_data" "migration" { triggers_replace = var.release }`)
				}
			}
			at("prod", "app one on stable with few small hosts")
			at("stage", "app two on edge with many large machines")
			e.run(applyAll, 0)
			e = e.cloned()
			e.shell("git rm -rq stage")
			at("prod", "app two on edge with many large machines")
			e = e.cloned()
			e.run(applyAll, 0, "1 changed")
			e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0, "2 destroyed")
		})
	}
}
