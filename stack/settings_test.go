package stack_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/changes"
)

func TestPoliciesAndMoves(t *testing.T) {
	tr := newTree(t, `
env/dev/app
env/prod/app
-- stackrun.hcl --
policy "all" { command = ["./check", "-"] }
policy "prod" {
  command = ["conftest"]
  paths   = ["env/prod"]
}
moved {
  from = "./a/"
  to   = "b"
}
moved {
  from = "b"
  to   = "b/c"
}
`)
	s := tr.pick("", all)
	p := s.Project
	equal(t, fmt.Sprint(p.Policies(s.Units[0])), "[{all ["+tr.path("check")+" -] stackrun.hcl:1}]")
	equal(t, len(p.Policies(s.Units[1])), 2)
	equal(t, fmt.Sprint(p.Moves), "[{a b stackrun.hcl:6} {b b/c stackrun.hcl:10}]")

	earlier := newTree(t, "env/prod/old\n-- stackrun.hcl --\n")
	equal(t, len(p.Policies(earlier.only("env/prod/old"))), 2)
}

func TestBadPoliciesMovesAndArguments(t *testing.T) {
	moved := func(from, to string) string { return fmt.Sprintf("moved {\n  from = %q\n  to = %q\n}\n", from, to) }
	const policy = "policy \"p\" { command = [\"x\"] }\n"
	for text, want := range map[string]string{
		policy + policy:                                         `stackrun.hcl:2: Duplicate policy "p"`,
		`policy "p" { command = [] }`:                           "stackrun.hcl:1: The policy has no command",
		"policy \"p\" {\ncommand = [\"x\"]\npaths = []\n}":      "stackrun.hcl:3: The policy has no paths",
		"policy \"p\" {\ncommand = [\"x\"]\npaths = [\"[\"]\n}": "stackrun.hcl:3: Invalid pattern",
		moved("a", "a/"):                                        "a moves to a",
		moved("a", "b") + moved("b", "a"):                       "a moves to b moves to a",
		moved("a", "b") + moved("a", "c"):                       "stackrun.hcl:6: a is moved twice",
		moved("a", "c") + moved("b", "c"):                       "stackrun.hcl:7: Two paths are moved to c",
		moved("a/../../b", "c"):                                 `stackrun.hcl:2: The path "a/../../b" is not inside`,
		moved("a", "/b"):                                        `stackrun.hcl:3: The path "/b" is not inside`,
		moved("", "b"):                                          `The path "" is not inside`,
		moved("a/*", "b"):                                       "is a pattern",
		`unit "a" { workspace = "a/b" }`:                        `stackrun.hcl:1: Invalid workspace "a/b"`,
		`unit "a" { var_files = [""] }`:                         "Empty entry in var_files",
		`unit "a" { backend_config = ["key = x"] }`:             "Invalid entry in backend_config",
		"layer \"a\" {\npaths = [\"a\"]\nenvironment = \"\"\n}": "stackrun.hcl:3: Invalid environment",
		"layer \"a\" {\npaths = [\"a\"]\nfollows = [\"b\"]\n}":  `stackrun.hcl:3: There is no layer "b"`,
		"layer \"a\" {\npaths = [\"a\"]\nfollows = [\"b\"]\n}\nlayer \"b\" {\npaths = [\"b\"]\nafter = [\"a\"]\n}": "a follows b is after a",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := newTree(t, "a\n-- stackrun.hcl --\n"+text).try("", all)
			says(t, err, want)
		})
	}
}

func TestAPolicyForNoUnitIsAWarning(t *testing.T) {
	tr := newTree(t, "prod\n-- stackrun.hcl --\npolicy \"p\" {\n  command = [\"x\"]\n  paths = [\"prd\"]\n}")
	says(t, tr.pick("", all).Check(t.Context()), `stackrun.hcl:1: The policy "p" matches no unit`)
}

func TestAMoveToNoUnitIsAWarning(t *testing.T) {
	tr := newTree(t, "env/prod/app")
	var blocks string
	for _, ends := range [][2]string{{"first", "second"}, {"second", "env/prod"}, {"db", "env/prod/bd"}} {
		blocks += fmt.Sprintf("moved {\n  from = %q\n  to = %q\n}\n", ends[0], ends[1])
	}
	tr.write("stackrun.hcl", blocks)
	equal(t, summaries(tr.pick("", all).Check(t.Context())), `~stackrun.hcl:9: The moved block to "env/prod/bd" leads to no unit`)
}

func TestUnitBlocksPassArguments(t *testing.T) {
	tr := newTree(t, `
-- roots/a/main.tf --
-- roots/b/main.tf --
-- stackrun.hcl --
unit "roots/*" {
  backend_config = ["config/backend.hcl", "key=a/b"]
  var_files      = ["all.tfvars"]
  workspace      = "dev"
}
unit "roots/b" {
  var_files = ["b.tfvars"]
  workspace = "prod"
}
`)
	var got []string
	for _, u := range tr.pick("", all).Units {
		got = append(got, strings.ReplaceAll(fmt.Sprintln(u.BackendConfig, u.VarFiles, u.Workspace), tr.root, ""))
	}
	equal(t, strings.Join(got, ""), "[/config/backend.hcl key=a/b] [/all.tfvars] dev\n[/config/backend.hcl key=a/b] [/all.tfvars /b.tfvars] prod\n")
}

func TestFollowsOrdersOnlyWhatIsSelected(t *testing.T) {
	tr := newTree(t, `
shared/dns
dev/app
staging/app
prod/app
-- stackrun.hcl --
layer "prod" {
  paths       = ["prod"]
  after       = ["shared"]
  follows     = ["staging"]
  environment = "production"
}
layer "staging" {
  paths   = ["staging"]
  follows = ["dev"]
}
layer "dev" { paths = ["dev"] }
layer "shared" { paths = ["shared"] }
`)
	s := tr.pick("", all)
	equal(t, waves(t, s), "dev/app shared/dns | staging/app | prod/app")
	equal(t, fmt.Sprint(s.Project.Layers()[3]), "{prod [prod] [shared] [staging] production false}")
	equal(t, waves(t, tr.pick("", named("prod", "dev"))), "dev/app | prod/app")
	equal(t, waves(t, tr.pick("", stack.Query{Selectors: []string{"prod"}, WithDeps: true})), "shared/dns | prod/app")

	earlier, err := tr.pick("", named("prod")).Earlier(t.Context())
	tr.must(err)
	equal(t, paths(earlier), "shared/dns")
	later, err := tr.pick("", named("shared", "dev")).Later(t.Context())
	tr.must(err)
	equal(t, paths(later), "prod/app")

	tr.unit("dev/app", "prod/app")
	equal(t, waves(t, tr.pick("", named("dev"))), "dev/app")
	_, err = tr.try("", named("dev", "prod"))
	says(t, err, "Dependency cycle", `layer "prod" follows layer "dev"`)
}

func TestWatchedFiles(t *testing.T) {
	tr := newTree(t, `
app/inner
other
-- app/terragrunt.hcl --
terraform { source = "../modules//app" }
inputs = { text = file("../note.txt"), names = fileset("../data", "*.json") }
-- app/files/deep/a.txt --
-- app/terraform.tfstate --
-- app/.terragrunt-cache/x/main.tf --
-- modules/app/main.tf --
module "lib" { source = "../lib" }
-- modules/lib/main.tf --
-- modules/unused/main.tf --
-- note.txt --
-- data/a.json --
-- data/b.txt --
-- prod.tfvars --
-- stackrun.hcl --
unit "app" { var_files = ["prod.tfvars"] }
`)
	tr.must(os.Symlink("..", tr.path("app/files/loop")))
	files, err := changes.WatchedFiles(t.Context(), tr.only("app"))
	tr.must(err)
	equal(t, strings.ReplaceAll(strings.Join(files, " "), tr.root+"/", ""),
		"app/files/deep/a.txt app/terragrunt.hcl data/a.json modules/app/main.tf modules/lib/main.tf note.txt prod.tfvars stackrun.hcl")
}

func TestTheChosenEngineDecidesWhichFilesCount(t *testing.T) {
	tr := newTree(t, `
-- net/terragrunt.hcl --
-- net/main.tf --
output "a" { value = 1 }
-- net/main.tofu --
output "b" { value = 1 }
-- app/main.tf --
-- app/terragrunt.hcl --
dependency "net" { config_path = "../net" }
inputs = { a = dependency.net.outputs.a }
`)
	for _, c := range []struct {
		settings, flag string
		problems       int
	}{{"", "", 1}, {"", "/opt/terraform", 0}, {`engine = "terraform"`, "", 0}, {`engine = "terraform"`, "tofu", 1}, {"", "terraform_1.9.8", 0}} {
		tr.write("stackrun.hcl", c.settings)
		p, err := stack.Open(tr.root, stack.Options{Engine: c.flag})
		tr.must(err)
		s, err := p.Select(t.Context(), all)
		tr.must(err)
		equal(t, len(s.Preflight(t.Context(), false)), c.problems)
	}
}

func TestTerragruntsVariableChoosesWhichFilesMakeEdges(t *testing.T) {
	tr := newTree(t, `
-- stackrun.hcl --
engine = "terraform"
-- net/main.tf --
terraform {
  backend "local" {}
}
-- app/main.tf --
terraform {
  backend "local" {}
}
-- app/net.tofu --
data "terraform_remote_state" "net" {
  backend = "local"
  config  = { path = "../net/terraform.tfstate" }
}
`)
	equal(t, waves(t, tr.pick(".", all)), "app net")
	t.Setenv("TG_TF_PATH", "tofu")
	equal(t, waves(t, tr.pick(".", all)), "net | app")
}

func TestAUnitsOwnEngineChoosesWhichFilesMakeEdges(t *testing.T) {
	tr := newTree(t, `
-- stackrun.hcl --
engine = "terraform"
-- net/terragrunt.hcl --
-- net/main.tf --
terraform {
  backend "http" { address = "http://127.0.0.1/net" }
}
-- app/terragrunt.hcl --
terraform_binary = "tofu"
-- app/net.tofu --
data "terraform_remote_state" "net" {
  backend = "http"
  config  = { address = "http://127.0.0.1/net" }
}
`)
	equal(t, waves(t, tr.pick(".", all)), "net | app")
}
