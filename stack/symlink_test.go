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

func TestALocalStateThroughALinkIsThatOfTheUnitBehindIt(t *testing.T) {
	tr := newTree(t, "")
	tr.write("live/net/main.tf", backend("local", ""))
	tr.write("app/main.tf", backend("local", "")+remoteState("local", `config = { path = "../alias/net/terraform.tfstate" }`))
	tr.must(os.Symlink("live", tr.path("alias")))
	equal(t, waves(t, tr.pick("", all)), "live/net | app")
}
