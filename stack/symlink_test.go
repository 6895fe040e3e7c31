package stack_test

import (
	"os"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestADependencyThroughALinkIsTheUnitBehindIt(t *testing.T) {
	tr := newTree(t, "live/net\nlive/app: alias/net\nlive/db: live/net")
	tr.must(os.Symlink("live", tr.path("alias")))
	equal(t, waves(t, tr.pick("", all)), "live/net | live/app live/db")
	equal(t, waves(t, tr.pick("", stack.Query{Selectors: []string{"alias/db"}, WithDeps: true})), "alias/net | alias/db")

	// Where the path is in the state's key, the link has a state of its own.
	tr.write("live/net/terragrunt.hcl", `remote_state {
  backend = "s3"
  config  = { bucket = "b", key = basename(dirname(get_terragrunt_dir())) }
}`)
	equal(t, tr.pick("", named("live/app")).Units[0].Dependencies[0].Unit.Path, "alias/net")
}

func TestModuleSourcesMadeFromVariablesAreWatched(t *testing.T) {
	tr := newTree(t, `
-- modules/root/main.tf --
variable "size" {}
variable "extra" { default = "../extra" }
module "m" { source = "../${var.size}" }
module "e" { source = var.extra }
-- modules/small/main.tf --
module "lib" { source = "../lib" }
-- small/terragrunt.hcl --
terraform { source = "../modules//root" }
inputs = { size = "small" }
-- large/terragrunt.hcl --
terraform { source = "../modules//root" }
inputs = { size = "large" }
-- unknown/terragrunt.hcl --
terraform { source = "../modules//root" }
`)
	for module, want := range map[string]string{"small": "small unknown", "lib": "small unknown", "large": "large unknown", "extra": "large small unknown"} {
		tr.commit()
		tr.write("modules/"+module+"/new.tf", "")
		equal(t, paths(tr.pick("", stack.Query{ChangedSince: "HEAD"}).Units), want)
	}
}
