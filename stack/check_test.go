package stack_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

// summaries writes each problem as "place: summary", with a "~" before a warning.
func summaries(problems stack.Problems) string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, fmt.Sprintf("%s%s: %s", map[bool]string{true: "~"}[p.Warning], p.Position, p.Summary))
	}
	return strings.Join(lines, "\n")
}

const (
	consumer = "db\napp\n-- app/terragrunt.hcl --\n"
	readsDB  = "dependency \"db\" { config_path = \"../db\" }\n"
	readsIDD = readsDB + "inputs = { a = dependency.db.outputs.idd }\n"
	noIDD    = `app/terragrunt.hcl:2: db has no output "idd"`
	oneState = "remote_state {\n  backend = \"s3\"\n  config = { bucket = \"b\", key = \"k\" }\n}\n"
)

func TestPreflight(t *testing.T) {
	for name, c := range map[string]struct{ tree, want string }{
		"undeclared output": {consumer + readsIDD, noIDD},
		"guarded reads": {consumer + readsDB + `inputs = {
  a = try(dependency.db.outputs.a, 1)
  b = lookup(dependency.db.outputs, "b", 1)
  c = false ? dependency.db.outputs.c : 1
}`, ""},
		"read in a parent":      {consumer + "include { path = \"../root.hcl\" }\n-- root.hcl --\n" + readsIDD, `root.hcl:2: db has no output "idd"`},
		"generated output":      {consumer + readsIDD + generates(`"output \"idd\" { value = 1 }"`), ""},
		"unknown generated":     {consumer + readsIDD + generates(`run_cmd("false")`), "~" + noIDD},
		"remote producer":       {consumer + readsIDD + "-- db/terragrunt.hcl --\nterraform { source = \"tfr:///a/b/c?version=1.0.0\" }", ""},
		"excludable reader":     {consumer + readsIDD + "skip = true", "~" + noIDD},
		"missing source":        {consumer + `terraform { source = "../modules//app" }`, "app/terragrunt.hcl:1: The source modules/app does not exist"},
		"source with a ref":     {consumer + `terraform { source = "../db?ref=v1" }`, ""},
		"folder in an archive":  {consumer + "terraform { source = \"../all.zip//app\" }\n-- all.zip --\n", ""},
		"no module":             {"-- app/terragrunt.hcl --\n", "app/terragrunt.hcl: The unit has no .tf files"},
		"broken module":         {"app\n-- app/more.tf --\n\n}", "app/more.tf:2: Argument or block definition required"},
		"missing file":          {consumer + `inputs = { a = file("x") }`, "app/terragrunt.hcl:1: Error in function call"},
		"file from a producer":  {consumer + readsDB + `inputs = { a = file("../db/made") }`, ""},
		"no credentials needed": {consumer + `inputs = { a = get_aws_account_id(), b = get_env("STACKRUN_UNSET"), c = run_cmd("false") }`, ""},
		"order after nothing":   {consumer + "dependencies { paths = [\"../docs\"] }\n-- docs/README --\n", "~app/terragrunt.hcl:1: The dependency docs is not a unit"},
		"same state":            {consumer + oneState + "-- db/terragrunt.hcl --\n" + oneState, "db/terragrunt.hcl:1: app and db have the same state"},
		"same local file": {"-- a/main.tf --\n" + backend("local", `path = "../s"`) + "-- b/main.tf --\n" + backend("local", `path = "../s"`),
			"b/main.tf:2: a and b have the same state"},
		"same key, other workspace": {consumer + oneState + "-- db/terragrunt.hcl --\n" + oneState + `terraform {
  extra_arguments "w" {
    commands = ["apply"]
    env_vars = { TF_WORKSPACE = "w" }
  }
}`, ""},
		"meta-target typo": {"app\n-- stackrun.hcl --\nunit \"*\" {\n  meta_targets = [\"module.mtea\"]\n}", "stackrun.hcl:2: The meta-target module.mtea matches nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, summaries(newTree(t, c.tree).pick("", all).Preflight(t.Context(), false)), c.want)
		})
	}
}

func generates(contents string) string {
	return "-- db/terragrunt.hcl --\ngenerate \"g\" {\n  path = \"g.tf\"\n  if_exists = \"overwrite\"\n  contents = " + contents + "\n}\n"
}

func TestAReferenceThatOnlyAMockSatisfies(t *testing.T) {
	const unit = consumer + "inputs = { a = dependency.db.outputs.idd }\ndependency \"db\" {\n  config_path = \"../db\"\n  mock_outputs = { idd = 1 }\n%s\n}\n"
	s := newTree(t, fmt.Sprintf(unit, "")).pick("", all)
	says(t, s.Preflight(t.Context(), false), "Only a mock has that name", `Did you mean "id"?`, "inputs = { a = dependency.db.outputs.idd }")
	equal(t, summaries(s.Preflight(t.Context(), true)), "")
	says(t, s.Check(t.Context()).Err(), "Only a mock")

	for _, consent := range []string{`mock_outputs_allowed_terraform_commands = ["apply"]`, "skip_outputs = true", "enabled = false"} {
		equal(t, summaries(newTree(t, fmt.Sprintf(unit, consent)).pick("", all).Check(t.Context())), "")
	}
}

func TestCheck(t *testing.T) {
	const needsA = "\n-- app/variables.tf --\nvariable \"a\" { type = list(number) }\n"
	arguments := func(line string) string {
		return "terraform {\n  extra_arguments \"e\" {\n    commands = [\"plan\"]\n    " + line + "\n  }\n}"
	}
	for name, c := range map[string]struct{ tree, want string }{
		"required variable":  {consumer + needsA, `~app/variables.tf:1: The required variable "a" has no value`},
		"several required":   {consumer + needsA + `variable "b" {}`, `~app/variables.tf:1: The required variables "a", "b" have no value`},
		"set by an output":   {consumer + readsDB + "inputs = { a = dependency.db.outputs.id }" + needsA, ""},
		"set by all outputs": {consumer + readsDB + "inputs = dependency.db.outputs" + needsA, ""},
		"set by a file":      {consumer + needsA + "-- app/x.auto.tfvars --\na = []", ""},
		"set by -var":        {consumer + arguments(`arguments = ["-var", "a=[]"]`) + needsA, ""},
		"set by -var-file":   {consumer + arguments(`arguments = ["-var-file=x.tfvars"]`) + needsA + "-- app/x.tfvars --\na = []", ""},
		"set by env_vars":    {consumer + arguments(`env_vars = { TF_VAR_a = "[]" }`) + needsA, ""},
		"optional file gone": {consumer + arguments(`optional_var_files = ["x.tfvars"]`) + needsA, `~app/variables.tf:1: The required variable "a" has no value`},
		"wrong type":         {consumer + "inputs = {\n  a = [\"one\"]\n}" + needsA, `app/terragrunt.hcl:2: The input "a" has the wrong type`},
		"collection as text": {consumer + "inputs = { a = [1] }\n-- app/v.tf --\nvariable \"a\" {}", `~app/v.tf:1: The variable "a" has no type, so it gets its input as JSON text`},
		"count of itself": {"app\n-- app/x.tf --\nresource \"terraform_data\" \"x\" {\n  count = can(terraform_data.x[0]) ? 0 : 1\n}",
			"app/x.tf:2: The count of terraform_data.x refers to the block itself"},
		"file from a producer": {consumer + readsDB + `inputs = { a = file("../db/made") }`, "~app/terragrunt.hcl:2: Error in function call"},
		"idle settings": {"app\n-- stackrun.hcl --\nunit \"ap/*\" {}\nlayer \"l\" { paths = [\"ap\"] }",
			"~stackrun.hcl:1: The unit block \"ap/*\" matches no unit\n~stackrun.hcl:2: The layer \"l\" has no units"},
	} {
		t.Run(name, func(t *testing.T) { equal(t, summaries(newTree(t, c.tree).pick("", all).Check(t.Context())), c.want) })
	}
}

func TestCheckPassesOverADanglingVariablesFile(t *testing.T) {
	tr := newTree(t, "-- app/main.tf --\n"+backend("local", ""))
	tr.must(os.Symlink("../absent.tfvars", tr.path("app/terraform.tfvars")))
	equal(t, summaries(tr.pick("", all).Check(t.Context())), "")
}

func TestCheckFollowsSensitiveOutputs(t *testing.T) {
	const (
		modules = `
-- db/secret.tf --
output "password" {
  value     = "x"
  sensitive = true
}
-- app/variables.tf --
variable "password" {
  type    = any
  default = ""
}
variable "marked" {
  default   = ""
  sensitive = true
}`
		warning = `~app/terragrunt.hcl:2: The variable "password" gets the sensitive output "password" of db, but is not marked sensitive`
	)
	for inputs, want := range map[string]string{
		`{ password = dependency.db.outputs.password }`:                                    warning,
		`{ password = "db://${dependency.db.outputs.password}@host" }`:                     warning,
		`{ password = { deep = [base64encode(dependency.db.outputs.password)] } }`:         warning,
		`{ password = jsonencode({ a = dependency.db.outputs.password }) }`:                warning,
		`{ password = try(dependency.db.outputs.password, "") }`:                           warning,
		`{ password = lookup(dependency.db.outputs, "password", "") }`:                     warning,
		`{ password = dependency.db.outputs.password.inner }`:                              warning,
		`{ password = dependency.db.outputs.password, b = get_env("STACKRUN_UNSET") }`:     warning,
		`{ password = dependency.db.outputs.password, b = run_cmd("false") }`:              warning,
		`merge(dependency.db.outputs, { b = 1 })`:                                          warning,
		`{ password = dependency.db.outputs.id, marked = dependency.db.outputs.password }`: "",
		`{ undeclared = dependency.db.outputs.password }`:                                  "",
		`{ password = nonsensitive(dependency.db.outputs.password) }`:                      "",
	} {
		t.Run(inputs, func(t *testing.T) {
			equal(t, summaries(newTree(t, consumer+readsDB+"inputs = "+inputs+modules).pick("", named("app")).Check(t.Context())), want)
		})
	}
}

func TestExclusion(t *testing.T) {
	exclude := func(lines string) string { return "exclude {\n" + lines + "\n}\n" }
	for name, c := range map[string]struct{ block, want, wantAlone string }{
		"listed":       {exclude("if = true\nactions = [\"Apply\"]"), "app", ""},
		"not listed":   {exclude("if = true\nactions = [\"plan\"]"), "", ""},
		"switched off": {exclude("if = false\nactions = [\"all\"]\nexclude_dependencies = true"), "", ""},
		"by command":   {exclude("if = get_terraform_command() == \"apply\"\nactions = [\"all_except_output\"]"), "app", ""},
		"no_run":       {exclude("if = true\nactions = [\"all\"]\nno_run = true"), "app", "."},
		"dependencies": {exclude("if = true\nactions = [\"all\"]\nexclude_dependencies = true"), "db app", ""},
		"skip":         {"skip = true\n", "app", "."},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "net\ndb: net\napp\n-- app/terragrunt.hcl --\n"+readsDB+c.block)
			excluded := func(s *stack.Selection) (units []*stack.Unit) {
				for _, u := range s.Units {
					reason, err := s.Exclusion(t.Context(), u, "apply")
					if tr.must(err); reason != "" {
						units = append(units, u)
						equal(t, strings.HasSuffix(reason, "terragrunt.hcl:2"), true)
					}
				}
				return units
			}
			equal(t, paths(excluded(tr.pick("", all))), c.want)
			equal(t, paths(excluded(tr.pick("app", stack.Query{}))), c.wantAlone)
		})
	}
}

func TestOnlyAHookThatMayWriteCodeExcusesAMissingOutput(t *testing.T) {
	for command, excused := range map[string]bool{
		`"echo", "a > b.tf"`: false,
		`"/bin/sh", "-c", "echo 'a; rm > b.tf' >&2 && date"`: false,
		`"bash", "-ec", "echo $USER >> \"$HOME/run.log\""`:   false,
		`"sh", "-c", "echo 'a = 1' >a.auto.tfvars"`:          false,
		`"sh", "-c", "echo 'output' >more.tf"`:               true,
		`"sh", "-c", "echo x >$FILE"`:                        true,
		`"sh", "-c", "echo $(./generate)"`:                   true,
		`"sh", "-c", "echo x | tee more.tf"`:                 true,
		`"sh", "-c", "echo x\n./generate"`:                   true,
		`"./echo"`:                                           true,
	} {
		tr := newTree(t, "db\napp\n-- app/terragrunt.hcl --\n"+readsIDD)
		tr.write("db/terragrunt.hcl", "terraform {\n before_hook \"h\" {\n commands = [\"init\"]\n execute = ["+command+"]\n }\n}")
		problems := tr.pick("", all).Preflight(t.Context(), false)
		says(t, problems, `has no output "idd"`)
		if (problems.Err() == nil) != excused {
			t.Errorf("with the hook %s, excused should be %t:\n%v", command, excused, problems)
		}
	}
}

func TestAPolicyMustMatchAUnitOfTheProject(t *testing.T) {
	tr := newTree(t, "dev/db\nprod/db\n-- stackrun.hcl --\npolicy \"p\" {\n command = [\"true\"]\n paths = [\"prod/**\"]\n}")
	tr.must(tr.pick("", named("dev")).Preflight(t.Context(), false).Err())
	tr.commit()
	tr.must(os.Rename(tr.path("prod"), tr.path("production")))
	says(t, tr.pick("", named("dev")).Preflight(t.Context(), false).Err(), `stackrun.hcl:1: The policy "p" matches no unit`)

	// It still guards the destruction of the last unit that it held for.
	tr.must(os.RemoveAll(tr.path("production")))
	tr.must(tr.pick("", sinceMain).Preflight(t.Context(), false).Err())
}
