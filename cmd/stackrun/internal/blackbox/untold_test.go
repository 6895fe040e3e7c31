package blackbox

// These are moves of resources whose instances depend on a switch, or on the outputs of a third unit.

import (
	"fmt"
	"strings"
	"testing"
)

// withKeysFromNet gives a unit a block whose keys are an output of net.
func (e estate) withKeysFromNet(unit string) {
	e.write(unit+"/terragrunt.hcl", includesRoot+"dependency \"net\" { config_path = \"../net\" }\ninputs = { keys = dependency.net.outputs.keys }")
	e.write(unit+"/q.tf", "variable \"keys\" { type = set(string) }\nresource \"terraform_data\" \"q\" {\nfor_each = var.keys\ninput = each.key\n}")
}

func (e estate) netGives(keys string) {
	e.write("net/terragrunt.hcl", includesRoot)
	e.write("net/main.tf", `output "keys" { value = [`+keys+`] }`)
}

func TestARevertedOutputKeepsADeletedReceiver(t *testing.T) {
	e := localEstate(t)
	e.netGives(`"a", "b"`)
	e.withKeysFromNet("app")
	e.applyAndForget()
	e.netGives(`"a"`)
	e.withObjects("db", "b")
	e.run(`mv app:terraform_data.q["b"] db:terraform_data.b`, 0)
	e.applyAndForget()
	e.shell("git revert --no-commit HEAD")
	const destroy = "destroy --removed --changed-since HEAD --auto-approve"
	e.run(destroy, 1, `create terraform_data.q["b"] again`)
	e.netGives(`"a"`)
	e.run(destroy, 0, "1 destroyed")
}

func TestOldFilesKeepWhatHasFilledABlockOfUntoldKeys(t *testing.T) {
	const mail = `resource "terraform_data" %q { input = %q }` + "\n"
	e := localEstate(t)
	e.netGives("")
	e.withKeysFromNet("db")
	e.withObjects("app")
	e.write("app/main.tf", "resource \"terraform_data\" \"old\" {\nfor_each = { mail = 1 }\ninput = each.key\n}")
	e.applyAndForget()
	before := e.cloned()
	e.run("run app -- state mv terraform_data.old terraform_data.q", 0)
	e.withObjects("app")
	e.netGives(`"mail"`)
	e.run("mv app:terraform_data.q db", 0)
	e.keepsAll()
	e.shell(noBlocks)
	e.write("app/main.tf", fmt.Sprintf(mail, "other", "news"))
	e.run("apply app --auto-approve", 0, "1 added")

	before.write("app/other.tf", fmt.Sprintf(mail, "other", "news"))
	before.run("apply --all --auto-approve", 1, `would create terraform_data.old["mail"], which may be an older address`, `would destroy terraform_data.q["mail"]`)
	before.withObjects("app") // as if it had made a copy that is none by its values
	before.run("apply db --auto-approve", 1, "see that no copy has been made there")
}

func TestOldFilesKeepWhatHasComeToAModuleThatWasSwitchedOff(t *testing.T) {
	e := localEstate(t)
	call := func(name string, create bool) string {
		return fmt.Sprintf("module %q {\nsource = \"../modules/rds\"\ncreate = %t\n}\n", name, create)
	}
	e.write("modules/rds/main.tf", "variable \"create\" {}\nresource \"terraform_data\" \"this\" { count = var.create ? 1 : 0 }")
	e.withObjects("app", "web")
	e.withObjects("db", "cache")
	e.write("app/rds.tf", call("database", true))
	e.write("db/rds.tf", call("rds", false))
	e.applyAndForget()
	stale := e.cloned()
	e.run("run app -- state mv module.database module.rds", 0)
	e.shell("rm app/rds.tf")
	e.write("db/rds.tf", call("rds", true))
	e.run("mv app:module.rds db", 0)
	e.keepsAll()
	stale.run("apply app --auto-approve", 1, "may be an older address of the module.rds")
	stale.run("apply db --auto-approve", 1, "module.database.terraform_data.this[0] is yet to be made")
}

func TestADestroyKeepsWhatARevertHasGivenBackToUntoldKeys(t *testing.T) {
	e := localEstate(t)
	e.netGives(`"a", "b"`)
	e.withKeysFromNet("app")
	e.withKeysFromNet("db")
	e.write("db/q.tf", "variable \"keys\" { type = set(string) }\nresource \"terraform_data\" \"q\" { for_each = setsubtract([\"b\", \"z\"], var.keys) }")
	e.applyAndForget()
	stale := e.cloned()
	e.netGives(`"a"`)
	e.run(`mv app:terraform_data.q["b"] db`, 0)
	e.keepsAll()
	stale.run("destroy db --auto-approve", 1, `would destroy terraform_data.q["b"], which has come from app`)
}

// withDeletedReceiver has split db off an app of untold keys, and has then deleted it and the block.
func withDeletedReceiver(t *testing.T) estate {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.write("app/q.tf", untoldKeys("a"))
	e.applyAndForget()
	e.splitOffDB()
	e.applyAndForget()
	e.shell(noBlocks + "; git rm -rq db; rm -rf db")
	return e
}

func TestAnExcludedGiverIsNotTakenForAPlannedOne(t *testing.T) {
	e := withDeletedReceiver(t)
	e.write("app/terragrunt.hcl", includesRoot+"exclude {\nif = true\nactions = [\"all\"]\n}")
	const destroy = "destroy --removed --changed-since HEAD --auto-approve"
	e.run(destroy, 1, "may have gone to app", "it is skipped")
	e.run(destroy+" --exclude app", 0, "1 destroyed")
}

func TestBothEndsGoOnAfterAMoveToUntoldKeys(t *testing.T) {
	e := localEstate(t)
	e.netGives(`"a"`)
	e.withKeysFromNet("app")
	e.applyAndForget()
	e.withObjects("app")
	e.shell("rm app/q.tf")
	e.write("app/terragrunt.hcl", includesRoot+`dependencies { paths = ["../db"] }`)
	e.withKeysFromNet("db")
	e.write("db/terragrunt.hcl", strings.TrimPrefix(e.read(e.dir+"/db/terragrunt.hcl"), includesRoot)) // a state in its working directory, which takes the module to read
	e.run("mv app:terraform_data.q db", 0)
	e.keepsAll()
	e.shell(noBlocks)
	for _, key := range []string{"b", "c"} {
		e.netGives(`"` + key + `"`)
		e.write("app/"+key+".tf", fmt.Sprintf(`resource "terraform_data" %q { input = "own" }`, key))
		e.run("apply --all --auto-approve", 0, "2 added, 0 changed, 1 destroyed")
	}
}
