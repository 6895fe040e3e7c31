package blackbox

import (
	"fmt"
	"testing"
)

func TestAMoveIntoAConfiguredWorkspaceCarriesTheDefaultOne(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		e.shell("rm root.hcl")
		e.plainRoot("app", "")
		e.write("app/backend.tf", fmt.Sprintf("terraform {\nbackend \"local\" {\npath = \"%[1]s/app\"\nworkspace_dir = \"%[1]s/app.d\"\n}\n}\n", e.stateDir))
		e.edit("app/main.tf", "@${terraform.workspace}", "")
		e.run("apply app --auto-approve", 0)
		e = e.cloned()
		e.shell(`printf 'unit "app" {\ninstances = ["dev", "prod"]\nworkspace = instance\n}\n' >>stackrun.hcl`)
		e.run("mv app app@prod", 1, "moved block")
		e.shell(`printf 'moved {\nfrom = "app"\nto = "app@prod"\n}\n' >>stackrun.hcl`)
		e = e.cloned()
		e.run("apply app@prod --auto-approve", 0, "carried the state over")
		e.happened("made app")
		e.shell(`test $(grep -rl '"terraform_data"' ` + e.stateDir + `/app ` + e.stateDir + `/app.d/prod/terraform.tfstate | wc -l) = 1`)
		e.cloned().run("plan app@prod --detailed-exitcode", 0)
	})
}

func TestARenameLeavesTheWorkspaceOfAnotherUnit(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.edit("root.hcl", "path_relative_to_include()", "basename(get_terragrunt_dir())")
	e.shell(`printf 'terraform {\nextra_arguments "w" {\ncommands = ["init", "plan", "apply", "output", "state", "show"]\n` +
		`env_vars = { TF_WORKSPACE = basename(dirname(get_terragrunt_dir())) }\n}\n}\n' >>root.hcl`)
	e.unit("dev/app", "")
	e.unit("prod/app", "")
	e.shell("cd " + e.stateDir + "; mkdir -p app.d/dev app.d/prod api.d/dev") // or the engine would not start in them
	e.run("apply --all --auto-approve", 0)
	e = e.cloned()
	e.run("mv dev/app dev/api", 0)
	e.run("apply dev/api --auto-approve", 0, "carried the state over")
	e.cloned().run("plan --all --detailed-exitcode", 0)
}

func TestAnEditedBackendIsSeenInAWorkspaceThatAHookSelects(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.shell(`printf 'terraform {\nbefore_hook "w" {\ncommands = ["plan", "apply", "output"]\n` +
		`execute = ["tofu", "workspace", "select", "-or-create", "prod"]\n}\n}\n' >>root.hcl`)
	e.unit("db", "")
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.edit("root.hcl", "${path", "v2-${path")
	e.cloned().run("apply db --auto-approve", 1, "holds terraform_data.it")
	e.happened("made db@prod")
}
