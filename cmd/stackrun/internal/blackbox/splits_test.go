package blackbox

import (
	"fmt"
	"testing"
)

const noBlocks = "sed -i.old '2,$d' stackrun.hcl; rm stackrun.hcl.old"

// withParts applies app, which has a queue and a disk too, and data.
func withParts(t *testing.T) estate {
	e := newEstate(t, "tofu", "http")
	e.unit("app", "")
	e.unit("data", "")
	for _, name := range []string{"queue", "disk"} {
		e.write("app/"+name+".tf", fmt.Sprintf(`resource "terraform_data" %q { input = %[1]q }`, name))
	}
	e.run("apply --all --auto-approve", 0)
	e.forget()
	return e.cloned()
}

// split moves the queue to data, and then removes the block.
func (e estate) split() estate {
	e.shell("git mv app/queue.tf data; stackrun mv app:terraform_data.queue data; stackrun apply --all --auto-approve; " + noBlocks)
	return e.cloned()
}

// renamed does the same for a unit.
func (e estate) renamed(from, to string) estate {
	e.run("mv "+from+" "+to, 0)
	e = e.cloned()
	e.shell("stackrun apply --all --auto-approve; " + noBlocks)
	return e.cloned()
}

func TestWhatAMergeLeavesOutIsNeitherMadeAgainNorDestroyed(t *testing.T) {
	e := withParts(t)
	e.shell("git mv app/queue.tf data; stackrun mv app:terraform_data.queue data; stackrun apply --all --auto-approve")
	e = e.cloned()
	e.shell("git mv app/disk.tf data; git rm -rq app")
	e = e.cloned().cloned().cloned()
	e.run("apply --all --auto-approve", 1, "stackrun mv app:terraform_data.disk data:terraform_data.disk")
	e.run("destroy --removed --changed-since HEAD~3 --auto-approve", 1, "may have gone to data")
	e.run("mv app:terraform_data.disk data", 0)
	e.run("apply --all --auto-approve", 0, "0 added")
	e.run("destroy --removed --changed-since HEAD~3 --auto-approve", 0, "1 destroyed")
}

func TestWhatADeletedGiverKeepsIsNotMadeByAUnitThatNoEntryNames(t *testing.T) {
	e := withParts(t)
	e.unit("jobs", "")
	e.shell("git mv app/queue.tf jobs; git mv app/disk.tf data; git rm -rq app; stackrun mv app:terraform_data.queue jobs")
	e.cloned().run("apply data --auto-approve", 1, "stackrun mv app:terraform_data.disk data:terraform_data.disk")
}

func TestAMergeWithoutABlockLosesNothing(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD~3 --auto-approve"
	const command = "mv app:terraform_data.disk data:module.parts.terraform_data.disk"
	e := withParts(t)
	e.write("data/parts.tf", `module "parts" { source = "./parts" }`)
	e.shell("mkdir data/parts; git mv app/disk.tf data/parts; git rm -rq app")
	e = e.cloned().cloned().cloned()
	e.run("apply data --auto-approve", 1, command)
	e.run(removal, 1, "stackrun apply data")
	e.run(command, 0)
	e.run("apply data --auto-approve", 0, "0 added")
	e.run(removal, 0, "2 destroyed")
}

func TestAMergeUnderAnotherNameIsToldTheCommand(t *testing.T) {
	e := withParts(t)
	e.write("data/volume.tf", `resource "terraform_data" "volume" { input = "disk" }`)
	e.shell("git rm -rq app")
	e.cloned().run("plan data", 0, "stackrun mv app:terraform_data.disk data:terraform_data.volume")
}

func TestANewUnitDoesNotMakeAPartOfADeletedOneAgain(t *testing.T) {
	e := withParts(t)
	e.unit("disks", "")
	e.write("disks/main.tf", "module \"parts\" { source = \"./parts\" }\nresource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}")
	e.shell("mkdir disks/parts; git mv app/disk.tf disks/parts; git rm -rq app")
	e.cloned().run("apply disks --auto-approve", 1, "stackrun mv app:terraform_data.disk disks:module.parts.terraform_data.disk")
}

func TestARemovedUnitKeepsWhatAnotherImportsUnderAnyName(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD --auto-approve"
	e := withParts(t)
	e.shell(`printf 'import {\nto = terraform_data.taken\nid = %s\n}\nresource "terraform_data" "taken" {}' "\"$(stackrun output app --name id | tr -d '"')\"" >data/taken.tf; git rm -rq app`)
	e.run(removal, 1, "stackrun apply data")
	e.run("apply data --auto-approve", 0)
	e.run(removal, 1, "which data holds", "stackrun mv app:terraform_data.it data:terraform_data.taken")
	e.shell("stackrun mv app:terraform_data.it data:terraform_data.taken; stackrun apply data --auto-approve")
	e.run(removal, 0, "2 destroyed")
}

func TestARemovedUnitIsKeptForANewKeyAndNotForOldCode(t *testing.T) {
	const keyed = "resource \"terraform_data\" \"disk\" {\nfor_each = toset([%s])\n}\n"
	const removal = "destroy --removed --changed-since HEAD --auto-approve"
	e := withParts(t)
	e.write("data/disk.tf", fmt.Sprintf(keyed, `"a"`))
	e = e.cloned()
	e.shell("git rm -rq app")
	e.write("data/disk.tf", fmt.Sprintf(keyed, `"a", "b"`))
	e.run(removal, 1, `gained code for terraform_data.disk["b"]`)
	e.run("plan --removed --changed-since HEAD", 0)
	e.shell("git checkout data")
	e.run(removal, 0, "3 destroyed")
}

func TestARemovedUnitWaitsForANewOneThatHasAPartOfItsCode(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD --auto-approve"
	e := withParts(t)
	e.shell(`mkdir disks; cp app/terragrunt.hcl disks; git rm -rq app; sed -i.old /inputs/d disks/terragrunt.hcl`)
	e.write("disks/main.tf", `resource "terraform_data" "disk" { input = "another" }`)
	e.run(removal, 1, "disks")
	e.run("apply disks --auto-approve", 0, "1 added")
	e.run(removal, 0, "3 destroyed")
}

func TestAShallowCloneSaysWhyItKeepsWhatHasCome(t *testing.T) {
	e := withParts(t).split()
	e.shell("git rm -rq app")
	e = e.cloned()
	e.shell("stackrun destroy --removed --changed-since HEAD~1 --auto-approve; git rm -q data/queue.tf")
	e = e.cloned()
	e = e.shallow()
	e.run("apply data --auto-approve", 1, "git fetch --unshallow")
	e.shell("git fetch -q --unshallow")
	e.run("apply data --auto-approve", 0, "1 destroyed")
}

func TestAMarkLeadsToAReceiverThatWasRenamedSince(t *testing.T) {
	e := withParts(t).split().renamed("data", "store")
	e.shell("git mv store/queue.tf app")
	e.run("apply app --auto-approve", 1, "stackrun mv store:terraform_data.queue app:terraform_data.queue")
	e.run("mv data:terraform_data.queue app", 0)
	e.run("apply app --auto-approve", 1, "the state of data has moved to store")
	e.shell(noBlocks + "; stackrun mv store:terraform_data.queue app")
	e.run("apply --all --auto-approve", 0, "0 added")
}

func TestAMarkLeadsToAGiverThatWasRenamedSince(t *testing.T) {
	e := withParts(t).split().renamed("app", "web")
	e.shell("git mv data/queue.tf web")
	e.run("apply data --auto-approve", 1, "which has come from web:terraform_data.queue")
	e.shell("git rm -qf web/queue.tf")
	e.run("apply data --auto-approve", 0, "1 destroyed")
}

func TestACheckoutThatNeverKnewTheGiverDestroysNothing(t *testing.T) {
	stale := withParts(t)
	e := stale.cloned().renamed("app", "web")
	e.shell("git mv web/queue.tf data; stackrun mv web:terraform_data.queue data; stackrun apply --all --auto-approve")
	stale.run("apply data --auto-approve", 1, "which has come from web:terraform_data.queue")
}

func TestARefreshKeepsTheMarks(t *testing.T) {
	e := withParts(t).split()
	e.run("run --all -- refresh", 0)
	e.shell("git mv data/queue.tf app")
	e.run("apply --all --auto-approve", 1, "which has moved to data", "which has come from app")
}

func TestAReceiverIsDestroyedUnlessItsGiversPlanClaimsSomething(t *testing.T) {
	const keyed = "resource \"terraform_data\" \"part\" {\nfor_each = toset([%s])\n}\n"
	e := newEstate(t, "tofu", "http")
	e.unit("net", "")
	e.unit("app", "net")
	e.unit("edge", "")
	e.write("app/part.tf", fmt.Sprintf(keyed, `"c", var.upstream`))
	e.run("apply --all --auto-approve", 0)
	e.write("app/part.tf", fmt.Sprintf(keyed, "var.upstream"))
	e.write("edge/part.tf", fmt.Sprintf(keyed, `"other"`))
	e.shell(`stackrun mv 'app:terraform_data.part["c"]' edge`)
	e.run("apply app --auto-approve", 1, "which does not declare")
	e.write("edge/part.tf", fmt.Sprintf(keyed, `"c"`))
	e.shell("stackrun apply --all --auto-approve; " + noBlocks)
	e = e.cloned()
	e.shell("git rm -rq edge")
	e.write("app/part.tf", fmt.Sprintf(keyed, `"c", var.upstream`)) // as a revert would
	e.run("destroy --removed --changed-since HEAD --auto-approve", 1, `create terraform_data.part["c"] again`)
	e.shell("git checkout app")
	e.run("destroy --removed --changed-since HEAD --auto-approve", 0, "2 destroyed")
}

func TestADeferredReadOfAnOldPlaceIsRefused(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	server := serveStates(t, e.served)
	e.keyedBy(server + "/${path_relative_to_include()}")
	e.unit("db", "")
	e.run("apply db --auto-approve", 0)
	e = e.cloned().renamed("db", "pg")
	e.unit("reader", "")
	e.write("reader/read.tf", fmt.Sprintf("data \"terraform_remote_state\" \"db\" {\nbackend = \"http\"\nconfig = { address = \"%s/db\" }\ndepends_on = [terraform_data.it]\n}\n", server))
	e.run("apply reader --auto-approve", 1, "reads a state that has moved")
	e.happened("made db@default")
}

func TestAMoveOutOfItsBackendSettingsIsRefused(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.shell("rm root.hcl")
	e.plainRoot("env/db", "")
	e.shell(fmt.Sprintf(`echo 'unit "env/*" { backend_config = ["address=%s/${unit.path}"] }' >>stackrun.hcl`, serveStates(t, e.served)))
	e.run("mv env/db env/data/pg", 1, "would lose some of its backend_config")
	e.run("mv env/db env/pg", 0)
}

func TestAReplacementWaitsForTheStatesOfLaterUnits(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.unit("a", "")
	e.unit("b", "")
	e.run("apply --all --auto-approve", 0)
	e.write("b/copy.tf", `resource "terraform_data" "copy" {}`)
	e.shell(`stackrun run b -- import terraform_data.copy "$(stackrun output a --name id | tr -d '"')"`)
	e.write("a/terraform.tfvars", "upstream = 2")
	e.cloned().run("apply --all --auto-approve -j 1", 1, "which b holds")
}

func TestAReceiverWithItsGiversStateIsRefused(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.shell("rm root.hcl")
	e.plainRoot("app", fmt.Sprintf(`address = "%s/app"`, serveStates(t, e.served)))
	e.write("app/queue.tf", `resource "terraform_data" "queue" {}`)
	e.run("apply app --auto-approve", 0)
	e.shell("mkdir jobs; cp app/backend.tf jobs; mv app/queue.tf jobs; stackrun mv app:terraform_data.queue jobs")
	e.cloned().run("apply jobs --auto-approve", 1, "the same state as app")
	e.happened("made app@default")
}

func TestTheCopyOfARevertedHalfMoveIsNotDestroyed(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD --auto-approve"
	e := newEstate(t, "tofu", "http")
	e.unit("db", "")
	e.write("db/main.tf", fmt.Sprintf("resource \"local_file\" \"it\" {\nfilename = \"%s/it\"\ncontent = \"x\"\n}\n", e.stateDir)) // its id is no real one
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.run("mv db pg", 0)
	e = e.cloned()
	e.applyKilledAfter(2)
	e.shell("git revert --no-commit HEAD")
	e.run(removal, 1, "whose state has the same objects", `from = "pg"`)
	e.shell(`printf 'moved {\nfrom = "pg"\nto = "db"\n}\n' >>stackrun.hcl`)
	e.shell("stackrun apply db --auto-approve; stackrun " + removal + "; test -f " + e.stateDir + "/it")
}

func TestASplitByGitAloneIsNotTakenForARename(t *testing.T) {
	e := withParts(t)
	e.shell("git mv app web; mkdir disks; cp web/terragrunt.hcl disks; git mv web/disk.tf disks")
	e.run("plan web", 1, `to   = "web"`, "If the unit was split")
	e.shell(`printf 'moved {\nfrom = "app"\nto = "web"\n}\n' >>stackrun.hcl`)
	e = e.cloned()
	e.run("apply --all --auto-approve", 1, "stackrun mv web:terraform_data.disk disks:terraform_data.disk")
	e.shell(`cp stackrun.hcl kept; echo 'unit "disks" { new = true }' >>stackrun.hcl; stackrun plan web; mv kept stackrun.hcl`)
	e.run("mv web:terraform_data.disk disks:terraform_data.disk", 0)
	e.run("apply --all --auto-approve", 0, "0 added, 0 changed, 0 destroyed")
}

func TestANewUnitIsComparedUnderOtherNamesToo(t *testing.T) {
	for name, code := range map[string]string{
		"the same values": `resource "terraform_data" "this" { input = "disk" }`,
		"a moved block": "resource \"terraform_data\" \"b\" { input = 1 }\n" +
			"moved {\nfrom = terraform_data.disk\nto = terraform_data.b\n}\nresource \"terraform_data\" \"queue\" { input = 2 }",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := withParts(t)
			e.unit("disks", "")
			e.write("disks/main.tf", code+"\nresource \"terraform_data\" \"extra\" { input = \"extra\" }")
			e.shell("git rm -rq app")
			e.cloned().run("apply disks --auto-approve", 1, "app")
		})
	}
}

func TestAMovedStateIsNotListedAsEmpty(t *testing.T) {
	stale := withParts(t)
	stale.cloned().renamed("app", "web")
	stale.run("run app -- state list", 1, "moved to web")
}

func TestAWorkspaceThatHasAnObjectUnderAnOlderAddressIsNotLeftBehind(t *testing.T) {
	resource := func(name, body string) string {
		return fmt.Sprintf("resource \"terraform_data\" %q {\n%s\n}\n", name, body)
	}
	moved := func(from, to string) string {
		return "moved {\nfrom = terraform_data." + from + "\nto = terraform_data." + to + "\n}\n"
	}
	for name, c := range map[string]struct{ before, after, stays, entry string }{
		"a new name":          {resource("a", ""), resource("b", "") + moved("a", "b"), "", "b"},
		"a chain":             {resource("a", ""), resource("c", "") + moved("b", "c") + moved("a", "b"), "", "c"},
		"a count that is new": {resource("a", ""), resource("a", "count = 1"), "", "a[0]"},
		"a fold":              {resource("b", ""), resource("a", `for_each = { k = 1 }`) + moved("b", `a["k"]`), resource("a", "for_each = {}") + moved("b", `a["k"]`), `a["k"]`},
		"a new key":           {resource("a", "count = 1"), resource("a", `for_each = { k = 1 }`) + moved("a[0]", `a["k"]`), resource("a", "for_each = {}"), `a["k"]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const inProd, nothing = "TF_WORKSPACE=prod stackrun apply --all --auto-approve", " | grep '0 added, 0 changed, 0 destroyed'"
			behind := newEstate(t, "tofu", "local")
			behind.unit("app", "")
			behind.unit("data", "")
			behind.write("app/part.tf", c.before)
			behind.shell("stackrun apply --all --auto-approve; " + inProd)
			behind.write("app/part.tf", c.after)
			behind.run("apply app --auto-approve", 0)

			e := behind.cloned()
			e.write("app/part.tf", c.stays)
			e.write("data/part.tf", c.after)
			e.shell("stackrun mv 'app:terraform_data." + c.entry + "' data; " + inProd + " 2>&1 | grep 'in workspace prod, app may still have'")
			behind.shell(inProd + nothing)
			e.shell(inProd + nothing + "; stackrun apply --all --auto-approve" + nothing)
		})
	}
}

func TestAFinishedSplitWhoseMarksAreLostStopsNoDeletion(t *testing.T) {
	e := withParts(t)
	e.shell("git mv app/queue.tf data; stackrun mv app:terraform_data.queue data; stackrun apply --all --auto-approve")
	e.shell("stackrun run app -- state rm data.terraform_remote_state.stackrun_moved; rm app/disk.tf")
	e.run(applyAll, 0, "0 added, 0 changed, 1 destroyed")
}
