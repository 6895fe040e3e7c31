package blackbox

// These are moves of resources whose addresses differ between commits, accounts or workspaces.

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// withObjects writes a unit that has a resource of each name.
func (e estate) withObjects(path string, names ...string) {
	code := ""
	for _, name := range names {
		code += fmt.Sprintf(`resource "terraform_data" %q {
  provisioner "local-exec" { command = "echo made >>$EVENTS" }
}
`, name)
	}
	e.write(path+"/terragrunt.hcl", includesRoot)
	e.write(path+"/main.tf", code)
}

func renaming(from, to string) string {
	return fmt.Sprintf("moved {\nfrom = terraform_data.%s\nto = terraform_data.%s\n}\n", from, to)
}

// splitOffDB gives app's db to a unit of its own, and commits that.
func (e estate) splitOffDB(others ...string) {
	e.withObjects("app", "web")
	e.withObjects("db", append(others, "db")...)
	e.run("mv app:terraform_data.db db", 0)
	e.cloned()
}

func (e estate) applyAndForget() {
	e.Helper()
	e.cloned()
	e.run("apply --all --auto-approve", 0)
	e.forget()
}

// keepsAll applies everything, which must make and destroy nothing.
func (e estate) keepsAll() {
	e.Helper()
	e.run("apply --all --auto-approve --no-destroy", 0)
	e.happened("")
}

func localEstate(t *testing.T) estate {
	t.Parallel()
	return newEstate(t, "tofu", "local")
}

func TestAnEditOfAnAppliedEntryDestroysNothing(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	e.splitOffDB()
	e.keepsAll()
	e.run("mv app:terraform_data.db db:terraform_data.this", 1, "moved twice", "a moved block in that unit's code")
	for _, c := range [][2]string{{`db["a"]`, `"db" { for_each = { a = 1 } }`}, {"this", `"this" {}`}} {
		e.write("db/main.tf", `resource "terraform_data" `+c[1])
		e.shell("git checkout -q stackrun.hcl")
		e.write("stackrun.hcl", strings.Replace(e.read(e.dir+"/stackrun.hcl"), `= "terraform_data.db"`, fmt.Sprintf("= %q", "terraform_data."+c[0]), 1))
		e.run("apply --all --auto-approve", 1, "make it again as terraform_data."+c[0], "from = terraform_data.db")
	}
	e.write("db/moved.tf", renaming("db", "this"))
	e.keepsAll()
	e.keepsAll()
}

func TestEntriesThatOnlyRenameAnObjectAreRefused(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	e.splitOffDB()
	between := e.cloned()
	e.withObjects("app", "web", "main")
	e.withObjects("db")
	e.run("mv db:terraform_data.db app:terraform_data.main", 0)
	e.run("apply --all --auto-approve", 1, "only rename terraform_data.db to terraform_data.main", "in the other unit first")
	between.keepsAll()
	e.keepsAll()
	e.keepsAll()
}

func TestAnEntryMayNameWhatOnlyAnotherAccountHas(t *testing.T) {
	const replica = "variable \"copies\" {}\nresource \"terraform_data\" \"replica\" { count = var.copies }"
	e := localEstate(t)
	withCopies := func(path string, copies int) {
		e.write(path+"/terragrunt.hcl", includesRoot+fmt.Sprintf("inputs = { copies = %d }", copies))
		e.write(path+"/replica.tf", replica)
	}
	e.withObjects("app", "web")
	withCopies("app", 0)
	e.applyAndForget()
	e.shell("rm app/replica.tf")
	withCopies("db", 1)
	e.run("mv app:terraform_data.replica db", 0)
	e.run("plan --all", 1, "neither the state of app", "apply those first")
	withCopies("db", 0)
	e.keepsAll()
}

func TestAMistypedKeyIsNotTakenForOneThatIsSwitchedOff(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web")
	e.write("app/queue.tf", `resource "terraform_data" "queue" { count = 1 }`)
	e.applyAndForget()
	e.withObjects("db")
	e.shell("git mv app/queue.tf db")
	e.run("mv app:terraform_data.queue[1] db", 0)
	e.run("apply --all --auto-approve", 1, "neither the state of app has terraform_data.queue[1]")
}

func TestAMoveBuildsNothingBesideTheWorkspaceThatWasSelectedByHand(t *testing.T) {
	for receiver, move := range map[string]func(estate){"db": func(e estate) { e.splitOffDB() }, "svc": func(e estate) {
		request := e.cloned()
		request.run("mv app svc", 0)
		e.shell("git pull -q " + request.cloned().dir + " main")
	}} {
		t.Run(receiver, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "db")
			e.run("run app -- workspace new prod", 0)
			e.applyAndForget()
			move(e)
			e.run("plan --all", 1, `"prod"`, "selected")
			e.run("apply --all --auto-approve", 1, "run "+receiver+" -- workspace select -or-create prod")
			e.run("run "+receiver+" -- workspace select -or-create prod", 0)
			e.keepsAll()
			if receiver == "db" { // once the move is done, the two are free
				e.run("run app -- workspace new feature", 0)
				e.run("plan db --detailed-exitcode", 0)
			}
		})
	}
}

func TestWhatOnlyAnotherWorkspaceHasStopsNoFirstApply(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web")
	e.write("app/replica.tf", `resource "terraform_data" "replica" { count = terraform.workspace == "prod" ? 1 : 0 }`)
	e.applyAndForget()
	e.shell("TF_WORKSPACE=prod stackrun apply --all --auto-approve")
	e.forget()
	e.withObjects("db", "db")
	e.shell("git mv app/replica.tf db")
	e.run("mv app:terraform_data.replica db", 0)
	e.run("apply --all --auto-approve --no-destroy", 0, "in the workspace prod")
	e.happened("made")
}

func TestASplitFromAnAbandonedBranchIsTakenBack(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	branch := e.cloned()
	branch.splitOffDB()
	branch.keepsAll()
	e.run("apply app --auto-approve", 1, "restore db with its backend and no resources", "mv db:terraform_data.db app:terraform_data.db")
	e.withObjects("db")
	e.run("mv db:terraform_data.db app:terraform_data.db", 0)
	e.keepsAll()
}

func TestAReceiverMayBeRenamedAndThenDeleted(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	e.splitOffDB()
	e.keepsAll()
	e.run("mv db data", 0)
	e.applyAndForget()
	e.shell("git rm -rq data; rm -rf data")
	e.keepsAll()
	e.run("destroy --removed --changed-since HEAD --auto-approve", 0, "1 destroyed")
}

func TestAModuleMovesWithARenameOfItsOwn(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web")
	e.write("app/store/main.tf", `resource "terraform_data" "old" {}`)
	e.write("app/store.tf", `module "store" { source = "./store" }`)
	e.applyAndForget()
	e.withObjects("db")
	e.shell("git mv app/store app/store.tf db")
	e.write("db/store/main.tf", "resource \"terraform_data\" \"new\" {}\n"+renaming("old", "new"))
	e.run("mv app:module.store db", 0)
	e.run("apply --all --auto-approve", 0, "0 added, 0 changed, 0 destroyed")
	e.run("plan --all --detailed-exitcode", 0)
}

func TestAnInstanceLeavesOnlyIfNoneTakesItsAddress(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app")
	e.write("app/main.tf", `resource "terraform_data" "s" { count = 2 }`)
	e.applyAndForget()
	e.withObjects("db", "s")
	e.run("mv app:terraform_data.s[0] db:terraform_data.s", 0)
	e.write("app/main.tf", "resource \"terraform_data\" \"s\" { count = 1 }\n"+renaming("s[1]", "s[0]"))
	e.run("apply --all --auto-approve", 1, "the next run would move that too", "as by for_each")
	e.write("app/main.tf", "resource \"terraform_data\" \"s\" { for_each = { b = 1 } }\n"+renaming("s[1]", `s["b"]`))
	e.keepsAll()
	e.keepsAll()
}

func TestARemovedUnitKeepsWhatAnotherHasImportedByABareName(t *testing.T) {
	const object = "resource \"random_id\" \"it\" { byte_length = 8 }\n"
	e := localEstate(t)
	e.withObjects("app", "web")
	e.withObjects("db", "db")
	e.write("app/id.tf", object+`resource "local_file" "id" {
  filename = "`+e.events+`.id"
  content  = random_id.it.id
}`)
	e.applyAndForget()
	e.shell("git rm -rqf app; rm -rf app")
	e.write("db/id.tf", strings.Replace(object, "{ byte_length = 8 }", "{\ncount = 1\nbyte_length = 8\n}", 1)+fmt.Sprintf("import {\nto = random_id.it[0]\nid = %q\n}", e.read(e.events+".id")))
	e.keepsAll()
	e.run("destroy --removed --changed-since HEAD --auto-approve", 1, "db seems to have imported random_id.it", "db:random_id.it[0]")
	e.run("mv app:random_id.it db:random_id.it[0]", 0)
	e.keepsAll()
	e.run("destroy --removed --changed-since HEAD --auto-approve", 0, "2 destroyed")
}

func TestAnImportOfSomethingElseMakesNoTwoObjectsOne(t *testing.T) {
	e := localEstate(t)
	shuffle := func(unit, name string) {
		e.write(unit+"/"+name+".tf", fmt.Sprintf(`resource "random_shuffle" %q { input = [%q] }`, name, unit))
	}
	e.withObjects("app", "web")
	e.withObjects("db", "db")
	e.write("db/id.tf", "resource \"random_uuid\" \"it\" {}\nimport {\nto = random_uuid.it\nid = \"aabbccdd-eeff-0011-2233-445566778899\"\n}")
	shuffle("app", "zones")
	e.applyAndForget()
	e.shell("git rm -rqf app; rm -rf app")
	shuffle("db", "ports")
	e.keepsAll()
	e.run("mv app:random_shuffle.zones db:random_shuffle.ports", 0)
	e.run("apply db --auto-approve", 1, "where another object is")
	e.shell("git checkout -q stackrun.hcl")
	e.run("destroy --removed --changed-since HEAD --auto-approve", 0, "2 destroyed")
}

func TestARenameIsPlannedWithAProviderThatOnlyItsStateNeeds(t *testing.T) {
	onEachEngine(t, "http", func(e estate) {
		e.withObjects("app", "web")
		e.write("app/last.tf", `resource "null_resource" "last" {}`)
		e.applyAndForget()
		e.shell("git rm -q app/last.tf")
		e.run("mv app svc", 0)
		e = e.cloned()
		e.run("plan svc --out ../plans", 0, "0 to add, 0 to change, 1 to destroy")
		e.cloned().run("apply --plan "+e.dir+"/../plans", 0, "1 destroyed")
	})
}

func TestTheCopyOfAnObjectThatWasReplacedAfterAKillIsDropped(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	main := e.cloned()
	e.splitOffDB()
	e.applyKilledAfter(2)
	main.run("apply app --auto-approve -- -replace=terraform_data.db", 0)
	e.forget()
	e.run("apply --all --auto-approve", 1, "where another object is", "run db -- state rm terraform_data.db")
	e.run("run db -- state rm terraform_data.db", 0)
	e.keepsAll()
}

func TestAnImportedPasswordIsNotTakenForTheOneThatMoves(t *testing.T) {
	const password = "resource \"random_password\" \"it\" { length = 12 }\n"
	e := localEstate(t)
	e.withObjects("app", "web")
	e.withObjects("db")
	e.write("app/password.tf", password)
	e.write("db/password.tf", password+"import {\nto = random_password.it\nid = \"twelveletter\"\n}")
	e.applyAndForget()
	e.shell("rm app/password.tf")
	e.run("mv app:random_password.it db", 0)
	e.run("apply --all --auto-approve", 1, "where another object is")
}

func TestWhatArrivesIsNotRenamedIntoAKeyThatTheCodeLacks(t *testing.T) {
	for keys, want := range map[string]string{"{ a = 1 }": "does not declare", `plantimestamp() == "" ? {} : { a = 1 }`: "which has come from"} {
		t.Run(want, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web")
			e.write("app/q.tf", `resource "terraform_data" "q" { for_each = { a = 1, b = 1 } }`)
			e.applyAndForget()
			e.shell("rm app/q.tf")
			e.withObjects("db")
			e.write("db/main.tf", "resource \"terraform_data\" \"queue\" { for_each = "+keys+" }\n"+renaming("q", "queue"))
			e.run("mv app:terraform_data.q db", 0)
			e.run("apply --all --auto-approve", 1, want)
			if !regexp.MustCompile(`"index_key": ?"b"`).MatchString(strings.Join(e.states(), "")) {
				t.Error("the instance has gone")
			}
		})
	}
}

func TestASelectionIsFoundInTheCopyOfARenamedGiver(t *testing.T) {
	e := localEstate(t)
	e.withObjects("modules/app", "web", "db")
	e.shell("rm modules/app/terragrunt.hcl")
	e.write("app/terragrunt.hcl", includesRoot+`terraform { source = "../modules//app" }`)
	e.run("run app -- workspace new prod", 0)
	e.applyAndForget()
	request := e.cloned()
	request.run("mv app web", 0)
	request.withObjects("modules/app", "web")
	request.withObjects("db", "db")
	request.shell("rm modules/app/terragrunt.hcl")
	request.run("mv web:terraform_data.db db", 0)
	e.shell("git pull -q " + request.cloned().dir + " main")
	for _, unit := range []string{"db", "web"} {
		e.run("apply --auto-approve "+unit, 1, `"prod" is still selected in what is left of app`)
	}
	e.happened("")
}

func TestABlockThatWasNeverCommittedStopsNoLaterChange(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	e.withObjects("app", "web")
	e.withObjects("db", "db")
	e.run("mv app:terraform_data.db db", 0)
	e.keepsAll()
	e.shell("git checkout -q stackrun.hcl")
	e.withObjects("app", "web", "queue")
	e.applyAndForget()
	e.withObjects("db", "replica")
	e.cloned().run("apply db --auto-approve", 0, "1 destroyed")
}
