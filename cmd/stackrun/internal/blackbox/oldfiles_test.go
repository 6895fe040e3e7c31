package blackbox

// These are reverts and stale checkouts from before both a rename and a move of resources.

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestFilesFromBeforeARenameAndAMoveChangeNothing(t *testing.T) {
	for name, others := range map[string][]string{"to a new unit": nil, "to an applied one": {"cache"}} {
		t.Run(name, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "main")
			if others != nil {
				e.withObjects("db", others...)
			}
			e.applyAndForget()
			stale := e.cloned()
			e.withObjects("app", "web", "db")
			e.write("app/moved.tf", renaming("main", "db"))
			e.applyAndForget()
			e.shell("rm app/moved.tf")
			e.splitOffDB(others...)
			e.keepsAll()
			stale.run("apply app --auto-approve", 1, "may be an older address of the terraform_data.db that has moved to db")
			stale.shallow().run("apply app --auto-approve", 1, "older address")
			if others != nil {
				stale.run("apply db --auto-approve", 1, "come from app")
			}
			e.keepsAll()

			// Once the block is gone, both units are free to change, and need no history for that.
			e.shell(noBlocks)
			e.withObjects("app", "web", "queue")
			e.applyAndForget()
			e.withObjects("db", append(others, "replica")...)
			e.cloned().shallow().run("apply db --auto-approve", 0, "1 destroyed")
			e.withObjects("app", "web", "queue", "topic")
			e.cloned().shallow().run("apply app --auto-approve", 0, "1 added")
		})
	}
}

func TestARevertOfARenameAndAMoveChangesNothing(t *testing.T) {
	for name, others := range map[string][]string{"to a new unit": nil, "to an applied one": {"cache"}} {
		t.Run(name, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "main")
			if others != nil {
				e.withObjects("db", others...)
			}
			e.applyAndForget()
			e.run("run app -- state mv terraform_data.main terraform_data.db", 0) // of which no file tells
			e.withObjects("app", "web", "db")
			e.applyAndForget()
			e.splitOffDB(others...)
			e.keepsAll()
			e.shell("git revert --no-commit HEAD HEAD~1")
			const back = "mv db:terraform_data.db app:"
			e.run("apply app --auto-approve", 1, "may be an older address", back)
			if others == nil {
				e.run("destroy --removed --changed-since HEAD --auto-approve", 1, "terraform_data.main is yet to be made", back)
			} else {
				e.run("apply db --auto-approve", 1, "terraform_data.main is yet to be made", back)
			}
			e.run(back+"terraform_data.main", 0)
			e.keepsAll()
			e.withObjects("app", "web", "main", "queue")
			e.run("apply app --auto-approve", 0, "1 added")
		})
	}
}

// untoldKeys is a block of whose keys only a plan knows.
func untoldKeys(keys string) string {
	return fmt.Sprintf(`resource "terraform_data" "q" { for_each = toset(split(" ", plantimestamp() == "" ? "" : %q)) }`+"\n", keys)
}

func TestOldFilesKeepWhatHasLeftABlockOfUntoldKeys(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app")
	e.withObjects("db", "cache")
	e.write("app/q.tf", untoldKeys("a b"))
	e.applyAndForget()
	stale := e.cloned()
	e.withObjects("app", "web", "db")
	e.write("app/q.tf", untoldKeys("b")+renaming(`q["a"]`, "db"))
	e.applyAndForget()
	e.write("app/q.tf", untoldKeys("b"))
	e.splitOffDB("cache")
	e.keepsAll()
	stale.run("apply db --auto-approve", 1, "do not tell what terraform_data.q makes")
	e.withObjects("db", "cache") // with the entry there is no doubt
	e.run("apply db --auto-approve", 0, "1 destroyed")
}

func TestOldFilesMakeNothingAgainThatHasJoinedUntoldKeys(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "main")
	e.withObjects("db")
	e.write("db/q.tf", untoldKeys("b"))
	e.applyAndForget()
	stale := e.cloned()
	e.withObjects("app")
	e.write("app/q.tf", untoldKeys("a")+renaming("main", `q["a"]`))
	e.applyAndForget()
	e.write("app/q.tf", untoldKeys("c"))
	e.write("db/q.tf", untoldKeys("a b"))
	e.run(`mv app:terraform_data.q["a"] db`, 0)
	e.applyAndForget()
	stale.run("apply app --auto-approve", 1, "only that unit's plan can tell its keys")
	stale.write("app/main.tf", `resource "terraform_data" "main" { input = "an earlier value" }`)
	stale.run("apply app --auto-approve", 1, "only that unit's plan can tell its keys")
	e.shell(noBlocks)
	e.write("app/d.tf", `resource "null_resource" "d" {}`)
	e.run("apply app --auto-approve", 0, "1 added")
}

func TestOldFilesFindWhatWasRenamedOnItsWay(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "main")
	e.withObjects("db")
	e.withObjects("store")
	e.applyAndForget()
	stale := e.cloned()
	e.run("run app -- state mv terraform_data.main terraform_data.db", 0)
	e.splitOffDB()
	e.keepsAll()
	e.shell(noBlocks)
	e.withObjects("db", "this")
	e.write("db/moved.tf", renaming("db", "this"))
	e.keepsAll()
	e.shell("rm db/moved.tf")
	e.withObjects("db")
	e.withObjects("store", "this")
	e.run("mv db:terraform_data.this store", 0)
	e.keepsAll()
	stale.run("apply app --auto-approve", 1, "that has moved to store:terraform_data.this")
	stale.write("app/import.tf", "import {\nto = terraform_data.main\nid = \"it\"\n}")
	stale.run("apply app --auto-approve", 1, "would import terraform_data.main, which may be an older address")
}

func TestAnObjectMayGoAsItsOldUnitGetsAnother(t *testing.T) {
	for _, refused := range []string{"app", "db"} {
		t.Run(refused, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "db", "replica")
			e.applyAndForget()
			e.splitOffDB("cache", "replica")
			e.run("mv app:terraform_data.replica db", 0)
			e.applyAndForget()
			e.shell(noBlocks)
			e.withObjects("db", "cache", "this", "replica")
			e.write("db/moved.tf", renaming("db", "this"))
			e.keepsAll()
			e.withObjects("app", "web", "queue")
			e.withObjects("db", "cache")
			said, _ := e.command("apply --auto-approve " + refused).CombinedOutput()
			blocks := regexp.MustCompile(`(?s)moved \{.*?\}.*?\}`).FindAllString(strings.ReplaceAll(string(said), "│", ""), -1)
			if len(blocks) != 2 {
				t.Fatalf("not both blocks are offered:\n%s", said)
			}
			e.write("stackrun.hcl", e.read(e.dir+"/stackrun.hcl")+strings.Join(blocks, "\n"))
			e.run("apply --all --auto-approve", 0, "1 added, 0 changed, 2 destroyed")
		})
	}
}

func TestAGiverOfUntoldKeysIsPlannedBeforeItsReceiverIsDestroyed(t *testing.T) {
	e := withDeletedReceiver(t)
	const destroy = "destroy --removed --changed-since HEAD --auto-approve"
	e.write("app/q.tf", untoldKeys("a main"))
	e.run(destroy, 1, `would create terraform_data.q["main"], which may be an older address`)
	e.write("app/q.tf", untoldKeys("a"))
	e.run(destroy, 0, "planning app first", "1 destroyed")
}

func TestOldFilesMakeNoInstanceAgainThatHasJoinedABlock(t *testing.T) {
	e := localEstate(t)
	queues := func(unit, keys string) {
		e.write(unit+"/q.tf", `resource "terraform_data" "q" { for_each = `+keys+` }`)
	}
	e.withObjects("app", "web", "mail")
	e.withObjects("db")
	queues("db", "{ orders = 1 }")
	e.applyAndForget()
	stale := e.cloned()
	e.withObjects("app", "web")
	queues("app", "{ mail = 1 }")
	e.write("app/moved.tf", renaming("mail", `q["mail"]`))
	e.applyAndForget()
	e.shell("rm app/q.tf app/moved.tf")
	queues("db", "{ orders = 1, mail = 1 }")
	e.run(`mv app:terraform_data.q["mail"] db`, 0)
	e.keepsAll()
	stale.run("apply app --auto-approve", 1, "may be an older address")
}

func TestARevertOfAUnitsRenameAndASplitDestroysNothing(t *testing.T) {
	for key, path := range map[string]string{"its path": "", "a fixed one": fixedKey, "in its folder": "terraform.tfstate"} {
		t.Run(key, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("old", "web", "db")
			e.withObjects("db", "cache")
			rename := "stackrun mv old app"
			if path != "" {
				e.withState("old", path)
				rename = "git mv old app"
			}
			e.applyAndForget()
			before := e.cloned()
			e.shell(rename)
			e.applyAndForget()
			e.shell(noBlocks)
			unit := e.read(e.dir + "/app/terragrunt.hcl")
			e.splitOffDB("cache")
			e.write("app/terragrunt.hcl", unit)
			e.applyAndForget()
			e.shell("git fetch -q " + before.dir + " main; git read-tree -u --reset FETCH_HEAD")
			e.run("apply db --auto-approve", 1, "would destroy terraform_data.db")
			e.cloned()
			e.run("apply db --auto-approve", 1, "would destroy terraform_data.db")
		})
	}
}

const fixedKey = "fixed.tfstate"

// withState gives a unit a local state in its folder, which git ignores, or with fixedKey one outside the checkout.
func (e estate) withState(unit, path string) {
	if path == fixedKey {
		path = e.stateDir + "/" + path
	}
	e.write(unit+"/terragrunt.hcl", "")
	e.write(unit+"/backend.tf", fmt.Sprintf("terraform {\nbackend \"local\" { path = %q }\n}", path))
	e.shell("echo '*.tfstate*' >>.git/info/exclude")
}

func TestAReceiverThatKeepsItsKeyIsFoundAfterARename(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	e.splitOffDB()
	e.withState("db", fixedKey)
	e.keepsAll()
	e.cloned()
	e.shell(noBlocks)
	e.shell("git mv db data")
	e.withObjects("app", "web", "queue")
	e.applyAndForget()
	e.withObjects("app", "web", "queue", "db")
	e.run("mv db:terraform_data.db app", 0)
	e.run("apply --all --auto-approve", 1, "whose state data has now")
}

func TestOldFilesKeepWhatWasRenamedByHandAfterItsMove(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "main")
	e.withObjects("db")
	e.applyAndForget()
	stale := e.cloned()
	e.run("run app -- state mv terraform_data.main terraform_data.db", 0)
	e.splitOffDB()
	e.keepsAll()
	e.shell(noBlocks)
	e.run("run db -- state mv terraform_data.db terraform_data.this", 0)
	e.withObjects("db", "this")
	e.keepsAll()
	stale.run("apply app --auto-approve", 1, "that has moved to db:terraform_data.this")
	stale.run("apply db --auto-approve", 1, "would destroy terraform_data.this")
}

func TestOldFilesTellTheInstancesOfMergedBlocksApart(t *testing.T) {
	e := localEstate(t)
	block := func(unit, name, keys string) {
		e.write(unit+"/q.tf", fmt.Sprintf(`resource "terraform_data" %q { for_each = { %s } }`, name, keys))
	}
	e.withObjects("app", "web")
	e.withObjects("db")
	block("app", "main", "a = 1")
	block("db", "q", "b = 1")
	e.applyAndForget()
	stale := e.cloned()
	e.run("run app -- state mv terraform_data.main terraform_data.q", 0)
	e.shell("rm app/q.tf")
	block("db", "q", "a = 1, b = 1")
	e.run("mv app:terraform_data.q db", 0)
	e.keepsAll()
	e.keepsAll()
	stale.run("apply app --auto-approve", 1, `that has moved to db:terraform_data.q["a"]`)
	stale.run("apply db --auto-approve", 1, `would destroy terraform_data.q["a"]`)
	e.shell(noBlocks)
	block("app", "q", "a = 1")
	block("db", "q", "b = 1")
	e.run(`mv db:terraform_data.q["a"] app`, 0)
	e.keepsAll()
	e.shell(noBlocks)
	block("app", "q", "a = 1, z = 1")
	e.run("apply app --auto-approve", 0, "1 added")
}

func TestTheMarkOfWhatWasDestroyedGuardsNothingElse(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	e.splitOffDB("cache")
	e.applyAndForget()
	e.withObjects("db", "cache")
	e.applyAndForget()
	e.keepsAll()
	e.shell(noBlocks)
	e.withObjects("db")
	e.withObjects("app", "web", "queue")
	e.run("apply --all --auto-approve", 0, "1 added, 0 changed, 1 destroyed")
}

func TestADeleteThatFailsKeepsTheMark(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.withObjects("db")
	e.applyAndForget()
	stale := e.cloned()
	e.splitOffDB()
	e.applyAndForget()
	e.shell(noBlocks)
	e.write("db/main.tf", "removed {\nfrom = terraform_data.db\nlifecycle { destroy = true }\nprovisioner \"local-exec\" {\nwhen = destroy\ncommand = \"false\"\n}\n}")
	e.run("apply db --auto-approve", 1, "local-exec")
	stale.run("apply db --auto-approve", 1, "which has come from app")
}

func TestAModuleThatHasJoinedOthersIsGuardedAsAWhole(t *testing.T) {
	e := localEstate(t)
	calls := func(unit, keys string) {
		e.withObjects(unit)
		e.write(unit+"/svc.tf", "module \"svc\" {\nsource = \"../modules/svc\"\nfor_each = { "+keys+" }\n}")
	}
	e.write("modules/svc/main.tf", `resource "terraform_data" "a" {}`)
	calls("app", "x = 1")
	calls("db", "z = 1")
	e.applyAndForget()
	e.shell("rm app/svc.tf")
	calls("db", "x = 1, z = 1")
	e.run("mv app:module.svc db", 0)
	e.write("modules/svc/later.tf", `resource "terraform_data" "later" {}`)
	e.applyAndForget()
	e.shell(noBlocks)
	calls("app", "x = 1")
	calls("db", "z = 1")
	e.run("apply --all --auto-approve", 1, `mv 'db:module.svc["x"]' 'app:module.svc["x"]'`)
	e.run(`mv db:module.svc["x"] app`, 0)
	e.keepsAll()
}

func TestANewUnitIsNotTakenForADeletedGiver(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "db")
	e.applyAndForget()
	e.splitOffDB()
	e.shell("rm -r app")
	e.applyAndForget()
	e.shell(noBlocks)
	e.withObjects("dns", "zone")
	e.withObjects("db")
	e.run("apply db --auto-approve", 0, "1 destroyed")
}

func TestARevertFindsAGiverByItsStateWhereGitCannotTell(t *testing.T) {
	t.Parallel()
	e := newEstate(t, "tofu", "http")
	e.withObjects("old", "web", "db")
	e.withObjects("db", "cache")
	e.applyAndForget()
	before := e.cloned()
	e.run("mv old app", 0)
	e.applyAndForget()
	e.shell(noBlocks)
	e.splitOffDB("cache")
	e.keepsAll()
	e.shell("git fetch -q " + before.dir + " main; git read-tree -u --reset FETCH_HEAD")
	reverted := e.cloned()
	reverted.shell("git fetch -q --depth 2")
	reverted.run("apply db --auto-approve", 1, "may have an older address in old")
}

func TestTheAdviceNamesAModuleThatWasRenamedAfterItsMove(t *testing.T) {
	e := localEstate(t)
	call := func(name string) string { return fmt.Sprintf("module %q { source = \"../modules/cache\" }\n", name) }
	e.write("modules/cache/main.tf", `resource "terraform_data" "a" {}`)
	e.withObjects("app")
	e.withObjects("db")
	e.write("app/main.tf", call("cache"))
	e.applyAndForget()
	stale := e.cloned()
	e.withObjects("app")
	e.write("db/main.tf", call("redis")+"moved {\nfrom = module.cache\nto = module.redis\n}")
	e.run("mv app:module.cache db", 0)
	e.keepsAll()
	const back = "mv db:module.redis app:module.cache"
	stale.run("apply db --auto-approve", 1, back)
	stale.run("apply app --auto-approve", 1, back)
	stale.run(back, 0)
	stale.keepsAll()
}

func TestFilesFromBeforeAChangeOfTypeAndAMoveChangeNothing(t *testing.T) {
	for claim, keys := range map[string]string{"null_resource.main[1] is yet to be made": "%d", "do not tell what null_resource.main makes": `plantimestamp() == "" ? 0 : %d`} {
		t.Run(claim, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web")
			e.withObjects("db", "cache")
			block := `resource "null_resource" "main" { count = ` + keys + " }\n"
			e.write("app/old.tf", fmt.Sprintf(block, 2))
			e.applyAndForget()
			stale := e.cloned()
			e.withObjects("app", "web", "db")
			e.write("app/old.tf", fmt.Sprintf(block, 1)+"moved {\nfrom = null_resource.main[1]\nto = terraform_data.db\n}")
			e.keepsAll()
			e.write("app/old.tf", fmt.Sprintf(block, 1))
			e.splitOffDB("cache")
			e.keepsAll()
			stale.run("apply app --auto-approve", 1, "would create null_resource.main[1], which may be an older address")
			stale.run("apply db --auto-approve", 1, claim)
		})
	}
}

func TestResourcesThatMoveOnInAModuleKeepTheirOwnOrigins(t *testing.T) {
	for _, isAppliedBetween := range []bool{false, true} {
		t.Run(fmt.Sprint("applied between: ", isAppliedBetween), func(t *testing.T) {
			const call = `module "svc" { source = "../modules/svc" }`
			e := localEstate(t)
			e.withObjects("modules/svc", "p", "q")
			e.shell("rm modules/svc/terragrunt.hcl")
			e.withObjects("app", "p", "q")
			e.withObjects("mid")
			e.withObjects("db")
			e.applyAndForget()
			e.withObjects("app")
			e.write("mid/main.tf", call)
			e.run("mv app:terraform_data.p mid:module.svc.terraform_data.p", 0)
			e.run("mv app:terraform_data.q mid:module.svc.terraform_data.q", 0)
			if isAppliedBetween {
				e.keepsAll()
			}
			e.withObjects("mid")
			e.write("db/main.tf", call)
			e.run("mv mid:module.svc db", 0)
			e.keepsAll()
			e.shell(noBlocks)
			e.withObjects("app", "p")
			e.withObjects("modules/svc", "q")
			e.shell("rm modules/svc/terragrunt.hcl")
			const back = "mv db:module.svc.terraform_data.p app:terraform_data.p"
			e.run("apply db --auto-approve", 1, back)
			e.run("apply app --auto-approve", 1, back)
			e.run(back, 0)
			e.keepsAll()
		})
	}
}
