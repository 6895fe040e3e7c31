package blackbox

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAnEphemeralVariablesFlagIsNotStored(t *testing.T) {
	onBothEngines(t, func(t *testing.T, engine string) {
		p := newProject(t, engine)
		const module = `
variable "size" {}
variable "token" {
  default   = "default"
  ephemeral = true
}
resource "terraform_data" "this" {
  triggers_replace = var.size
  provisioner "local-exec" { command = "echo ${var.size} ${var.token} >>\"$EVENTS\"" }
}
output "id" { value = terraform_data.this.id }`
		p.write("first/terragrunt.hcl", "")
		// Its backend waits for an output, so its module is not read for the first plans.
		p.write("unread/terragrunt.hcl", `
dependency "p" { config_path = "../first" }
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/../states/${length(dependency.p.outputs.id)}.tfstate" }
}`)
		p.write("first/main.tf", module)
		p.write("unread/main.tf", module)
		plans := t.TempDir()
		p.run("plan --all --out "+plans+" -- -var token=OF-THE-PLAN -var size=large", 0, "needs a value for token again")
		if manifest := p.read(filepath.Join(plans, "stackrun-plans.json")); strings.Contains(manifest, "OF-THE-PLAN") {
			t.Fatalf("it is in\n%s", manifest)
		}
		p.run("apply --plan "+plans, 1, "has none now: token")
		apply := p.command("apply --plan " + plans)
		apply.Env = append(apply.Env, "TF_VAR_token=by-variable")
		if out, err := apply.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}

		p.run("plan --all --out "+plans+" -- -var=token=OF-THE-PLAN -var=size=small", 0)
		p.run("apply --plan "+plans+" -- -lock-timeout=1s", 1, "repeat those too")
		p.run("apply --plan "+plans+" -- -var=token=by-flag", 0)
		if got := p.read(p.events); got != strings.Repeat("large by-variable\n", 2)+strings.Repeat("small by-flag\n", 2) {
			t.Errorf("the applies had %q", got)
		}
	})
}
