package stack_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/propose"
)

// with selects every unit in a project that has these words for the engine.
func (tr tree) with(arguments string) *stack.Selection {
	tr.t.Helper()
	var options stack.Options
	options.AddArguments(strings.Fields(strings.ReplaceAll(arguments, "ROOT", tr.root)))
	p, err := stack.Open(tr.root, options)
	tr.must(err)
	s, err := p.Select(tr.t.Context(), all)
	tr.must(err)
	return s
}

func TestRootModulesAsPeopleKeepThem(t *testing.T) {
	const (
		key      = `key = "net"`
		whole    = "bucket = \"b\"\n" + key
		reads    = `config = { bucket = "b", key = "net" }`
		readsVar = `config = { bucket = "b", key = var.key }`
		inLive   = reads + "\nworkspace = \"live\""
		after    = `unit "app" { after = ["../net"] }`
	)
	twin := "-- other/main.tf --\n" + backend("s3", key)
	for name, c := range map[string]struct {
		owner, reader, files, arguments, variable string
		edge                                      bool
		warning                                   string
	}{
		"only the key is written":   {owner: key, reader: `config = { bucket = var.key, key = "net" }`, edge: true},
		"two have the key":          {owner: key, reader: reads, files: twin, warning: after},
		"one of two is the same":    {owner: whole, reader: reads, files: twin, edge: true},
		"after settles it":          {owner: key, reader: reads, files: twin + "-- stackrun.hcl --\n" + after, edge: true},
		"another bucket is passed":  {owner: key, reader: reads, arguments: "-backend-config=bucket=c"},
		"nothing is written":        {reader: reads, warning: after},
		"it lacks the output":       {reader: reads, files: "-- app/use.tf --\noutput \"o\" { value = data.terraform_remote_state.r.outputs.other }"},
		"a file in stackrun.hcl":    {reader: reads, files: "-- b.hcl --\n" + whole + "\n-- stackrun.hcl --\nunit \"net\" { backend_config = [\"b.hcl\"] }", edge: true},
		"a file in each root":       {reader: reads, files: "-- net/b.hcl --\n" + whole + "\n-- app/b.hcl --\n", arguments: "-backend-config b.hcl", edge: true},
		"TF_CLI_ARGS_init":          {reader: reads, variable: "TF_CLI_ARGS_init=-backend-config='key=net'", edge: true},
		"TF_CLI_ARGS beats a block": {reader: reads, files: "-- stackrun.hcl --\nunit \"net\" { backend_config = [\"key=x\"] }", variable: "TF_CLI_ARGS_init=-backend-config=key=net", edge: true},
		"the last init":             {reader: reads, files: "-- net/.terraform/terraform.tfstate --\n" + `{"backend":{"type":"s3","config":{"bucket":"b","key":"net","endpoint":null}}}`, edge: true},
		"the key has no value":      {owner: whole, reader: readsVar, warning: after},
		"-var-file":                 {owner: whole, reader: readsVar, files: "-- v.tfvars --\n" + key, arguments: "-var key=x -var-file=ROOT/v.tfvars", edge: true},
		"a later -var":              {owner: whole, reader: readsVar, files: "-- v.tfvars --\n" + key, arguments: "-var-file=ROOT/v.tfvars -var key=x"},
		"var_files":                 {owner: whole, reader: readsVar, files: "-- v.tfvars --\n" + key + "\n-- stackrun.hcl --\nunit \"*\" { var_files = [\"v.tfvars\"] }", edge: true},
		"no workspace is chosen":    {owner: whole, reader: inLive, warning: `unit "net" { workspace = "live" }`},
		"workspace select":          {owner: whole, reader: inLive, files: "-- net/.terraform/environment --\nlive", edge: true},
		"TF_DATA_DIR":               {owner: whole, reader: inLive, files: "-- net/data/environment --\nlive", variable: "TF_DATA_DIR=data", edge: true},
		"workspace in a block":      {owner: whole, reader: inLive, files: "-- stackrun.hcl --\nunit \"*\" { workspace = \"live\" }", edge: true},
		"another workspace":         {owner: whole, reader: inLive, variable: "TF_WORKSPACE=dev"},
		"an unknown workspace":      {owner: whole, reader: reads + "\nworkspace = var.key", edge: true},
		"another server":            {owner: whole + "\nendpoint = \"http://a\"", reader: `config = { bucket = "b", key = "net", endpoint = "http://b" }`, warning: after},
	} {
		t.Run(name, func(t *testing.T) {
			if name, value, set := strings.Cut(c.variable, "="); set {
				t.Setenv(name, value)
			}
			tr := newTree(t, c.files)
			tr.write("net/main.tf", backend("s3", c.owner))
			tr.write("app/main.tf", backend("local", "")+"variable \"key\" {}\n"+remoteState("s3", c.reader))
			s := tr.with(c.arguments)
			equal(t, strings.HasSuffix(waves(t, s), "| app"), c.edge)
			problems := s.Preflight(t.Context(), false)
			tr.must(problems.Err())
			if c.warning == "" {
				equal(t, problems.Error(), "")
			} else {
				says(t, problems, "app/main.tf:8: data.terraform_remote_state.r may read the state of", c.warning)
			}
		})
	}
}

func TestAGeneratedFileLocatesAState(t *testing.T) {
	tr := newTree(t, `
-- net/terragrunt.hcl --
generate "settings" {
  path      = "state.tfbackend"
  if_exists = "overwrite"
  contents  = "bucket = \"b\"\nkey = \"net\""
}
terraform {
  extra_arguments "backend" {
    commands  = ["init"]
    arguments = ["-backend-config=./state.tfbackend"]
  }
}
-- net/state.tfbackend --
key = "overwritten"
-- app/terragrunt.hcl --
generate "settings" {
  path      = "key.tfvars"
  if_exists = "overwrite"
  contents  = "key = \"net\""
}
terraform {
  extra_arguments "key" {
    commands           = ["plan", "apply"]
    optional_var_files = ["key.tfvars"]
  }
}
`)
	tr.write("net/main.tf", backend("s3", ""))
	tr.write("app/main.tf", "variable \"key\" {}\n"+remoteState("s3", `config = { bucket = "b", key = var.key }`))
	equal(t, waves(t, tr.with("")), "net | app")
}

func TestAStateIsNotLocatedByAValueThatARunMayOverrule(t *testing.T) {
	const conf = "dependency \"conf\" { config_path = \"../conf\" }\n"
	hook := func(script string) string {
		return fmt.Sprintf("terraform {\n  before_hook \"h\" {\n    commands = [\"plan\"]\n    execute = [\"sh\", \"-c\", %q]\n  }\n}", script)
	}
	// A ? marks an edge that gives order alone.
	for name, c := range map[string]struct{ unit, edge string }{
		"its default":                {"", "net-dev"},
		"an output":                  {conf + "inputs = { stage = dependency.conf.outputs.stage }", ""},
		"a generated file":           {conf + "generate \"v\" {\n  path = \"v.auto.tfvars\"\n  if_exists = \"overwrite\"\n  contents = dependency.conf.outputs.stage\n}", ""},
		"a hook that decrypts":       {hook("sops -d ../secrets >v.auto.tfvars"), "net-dev?"},
		"a hook that copies it":      {hook("cp ../prod.tfvars v.auto.tfvars"), "net-prod?"},
		"a hook that copies another": {hook("cp ../size.tfvars v.auto.tfvars"), "net-dev"},
		"a hook that sets it":        {hook(`echo 'stage = "prod"' >v.auto.tfvars`), "net-prod?"},
		"a hook that sets any other": {hook("echo 'size = 1' >v.auto.tfvars"), "net-dev"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t, "-- prod.tfvars --\nstage = \"prod\"\n-- size.tfvars --\nsize = 2\n-- conf/terragrunt.hcl --\n-- conf/main.tf --\noutput \"stage\" { value = 1 }")
			for _, stage := range []string{"dev", "prod"} {
				tr.write("net-"+stage+"/terragrunt.hcl", "")
				tr.write("net-"+stage+"/main.tf", backend("local", fmt.Sprintf("path = %q", tr.path(stage+".tfstate"))))
			}
			tr.write("app/terragrunt.hcl", c.unit)
			tr.write("app/main.tf", "variable \"stage\" { default = \"dev\" }\nvariable \"size\" { default = 1 }\n"+
				strings.ReplaceAll(remoteState("local", fmt.Sprintf("config = { path = %q }", tr.path("${var.stage}.tfstate"))), `"r"`, `"net"`))
			s := tr.with("")
			edges := ""
			for _, d := range s.Units[slices.IndexFunc(s.Units, func(u *stack.Unit) bool { return u.Path == "app" })].Dependencies {
				if d.Kind == stack.RemoteState {
					if edges += d.Unit.Path; d.Instance == "" {
						edges += "?"
					}
				}
			}
			equal(t, edges, c.edge)
			equal(t, strings.Contains(s.Preflight(t.Context(), false).Error(), "may read the state of"), c.edge == "" || strings.HasSuffix(c.edge, "?"))
		})
	}
}

func TestArgumentsThatGiveUnitsOneState(t *testing.T) {
	tr := newTree(t, "")
	tr.write("a/main.tf", backend("s3", `bucket = "b"`))
	tr.write("b/main.tf", backend("s3", `bucket = "b"`))
	equal(t, len(tr.with("").Preflight(t.Context(), false)), 0)
	says(t, tr.with("-backend-config=key=k").Preflight(t.Context(), false).Err(), "a and b have the same state", "s3://b/k")
	tr.write("stackrun.hcl", `unit "b" { workspace = "w" }`)
	equal(t, len(tr.with("-backend-config=key=k").Preflight(t.Context(), false)), 0)
}

func TestArgumentFilesMustBeThere(t *testing.T) {
	tr := newTree(t, "-- bad.hcl --\npassword = \"secret\n")
	tr.write("a/main.tf", backend("s3", ""))
	says(t, tr.with("-var-file=bad.hcl").Preflight(t.Context(), false).Err(), "a: The file a/bad.hcl of -var-file does not exist", "absolute path")
	tr.write("stackrun.hcl", "unit \"a\" {\n  var_files = [\"gone.tfvars\"]\n  backend_config = [\"bad.hcl\"]\n}")
	err := tr.with("").Preflight(t.Context(), false).Err()
	says(t, err, "stackrun.hcl:2: The file gone.tfvars of var_files does not exist", "bad.hcl:1")
	equal(t, strings.Contains(err.Error(), "secret"), false)
}

func TestProposals(t *testing.T) {
	root := backend("s3", `key = "k"`) + "variable \"size\" {}\n"
	tr := newTree(t, `
-- config/backend.hcl --
bucket = "b"
-- config/dev.tfvars --
size = 1
-- config/prod.tfvars --
size = 2
-- config/unrelated.tfvars --
colour = 2
-- solo/prod.s3.tfbackend --
bucket = "c"
-- solo/terraform.tfvars --
size = 3
-- solo/.terraform/environment --
live
`)
	for _, dir := range []string{"roots/a", "roots/b", "solo"} {
		tr.write(dir+"/main.tf", root)
	}
	tr.must(os.Remove(tr.path("config/dev.tfvars"))) // two would suggest instances
	found, err := propose.Find(t.Context(), tr.with("").Project)
	tr.must(err)
	equal(t, fmt.Sprint(found.Blocks), "[{solo [solo/prod.s3.tfbackend config/backend.hcl] [config/prod.tfvars] [live] false} "+
		"{roots/* [config/backend.hcl] [config/prod.tfvars] [] false}]")
}

func TestRootsBesideUnitFilesArePassedOverAloud(t *testing.T) {
	tr := newTree(t, "app\n-- db/terragrunt.hcl --\nterraform { source = \"../parts//db\" }")
	for _, dir := range []string{"legacy", "parts/db", "modules/unused", "examples/basic"} {
		tr.write(dir+"/main.tf", backend("s3", ""))
	}
	s := tr.pick("", all)
	says(t, s.GraphProblems(t.Context()), "The root module legacy is passed over", `unit "legacy" {}`)
	tr.must(s.Check(t.Context()).Err())
	found, err := propose.Find(t.Context(), s.Project)
	tr.must(err)
	equal(t, fmt.Sprint(found.Blocks), "[{legacy [] [] [] true}]")
	equal(t, len(tr.pick("", named("app")).GraphProblems(t.Context())), 0)
	equal(t, len(tr.pick("", stack.Query{All: true, Exclude: []string{"legacy"}}).GraphProblems(t.Context())), 0)
}
