package blackbox

// Histories in which the last commit that had a unit does not tell what it holds.

import (
	"fmt"
	"testing"
)

const committing = `export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@invalid GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@invalid
commit() { git add -A; git commit -q --allow-empty -m change; }
`

func TestADeletedUnitIsFoundInAnyHistory(t *testing.T) {
	for name, history := range map[string]string{
		"beside a merge": `git branch old; commit; git rm -rq db; commit; git checkout -q old; touch note; commit; git checkout -q -; git merge -q --no-edit old`,
		"in a merge":     `commit; git checkout -qb side; touch note; commit; git checkout -q -; commit; git merge -q --no-commit side; git rm -rq db; commit`,
		"in two steps":   `commit; git rm -q db/*.tf; commit; git rm -rq db; commit`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, "tofu", "http").cloned()
			e.unit("db", "")
			e.run("apply db --auto-approve", 0)
			e.shell(committing + history + "; commit; commit; commit")
			e.revive().run("plan data/pg", 1, "seems renamed from db", `unit "data/pg" { new = true }`)
		})
	}
}

func TestAPartialCloneThatCannotFetchIsNoEmptyHistory(t *testing.T) {
	e := withLongGoneUnit(t).revive()
	e.shell("git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD partial; git -C partial remote set-url origin $PWD/absent")
	e.dir += "/partial"
	e.run("plan data/pg", 1, "git does not tell")
}

func TestAKeyThatWasEditedBeforeARenameIsSeen(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.shell("rm root.hcl")
	e.plainRoot("db", fmt.Sprintf(`address = "%s/one"`, serveStates(t, e.served)))
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.edit("db/backend.tf", "/one", "/two")
	e = e.cloned()
	e.shell("git mv db pg")
	e.cloned().run("plan pg", 1, "/one")
}

func TestAStateThatARenamedUnitHasKeptIsNotAnothersToTake(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.shell("rm root.hcl")
	server := serveStates(t, e.served)
	e.plainRoot("db", fmt.Sprintf(`address = "%s/prod"`, server))
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.shell("git mv db prod")
	e = e.cloned()
	e.plainRoot("staging", fmt.Sprintf(`address = "%s/staging"`, server))
	e.run("plan staging", 0)
	e.shell(`printf 'moved {\n from = "db"\n to = "staging"\n}\n' >>stackrun.hcl`)
	e.run("apply staging --auto-approve", 1, "is that of a unit which remains")
	e.run("plan prod --detailed-exitcode", 0)
}

func TestTheCopyThatAMigrationLeftDoesNotDestroyWhatLivesOn(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.shell(fmt.Sprintf("git mv db pg; cp %[1]s/db.tfstate %[1]s/pg.tfstate", e.stateDir))
	e.run("destroy --removed --changed-since HEAD db --auto-approve", 1, "which pg holds")
	e.happened("made db@default")
}

func TestARevertDoesNotMakeAReplacedObjectAgain(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.write("db/size.tf", `resource "terraform_data" "size" { triggers_replace = "small" }`)
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.edit("root.hcl", "${path", "v2-${path")
	e.edit("db/size.tf", "small", "large")
	e.shell(fmt.Sprintf("cp %[1]s/db.tfstate %[1]s/v2-db.tfstate", e.stateDir))
	e = e.cloned()
	e.run("apply db --auto-approve", 0)
	e.edit("root.hcl", "v2-${path", "${path")
	e.cloned().cloned().cloned().run("plan db", 1, "its state lacks the terraform_data.size")
	e.shell("echo damaged >" + e.stateDir + "/v2-db.tfstate")
	e.cloned().run("apply db --auto-approve", 1, "cannot be read to tell whether")
}

func TestAMigrationAtTheSecondTryIsNoRevert(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.unit("db", "")
	e.write("db/queue.tf", `resource "terraform_data" "queue" {}`)
	e.run("apply db --auto-approve", 0)
	for _, edit := range [][2]string{{"${path", "v2/${path"}, {"v2/${path", "${path"}} {
		e = e.cloned()
		e.edit("root.hcl", edit[0], edit[1])
	}
	e = e.cloned()
	e.run("run db -- init", 0)
	e.edit("root.hcl", "${path", "v2/${path")
	e.run("run db -- init -migrate-state -force-copy", 0)
	e.shell("git rm -q db/queue.tf")
	e = e.cloned()
	e.run("apply db --auto-approve", 0)
	e.cloned().run("apply db --auto-approve", 0)
}

const stateEncryption = `terraform {
  encryption {
    key_provider "pbkdf2" "it" { passphrase = "a passphrase for the test" }
    method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
    state { method = method.aes_gcm.it }
  }
}`

func TestADeletedUnitsStateIsDecryptedByItsModule(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.unit("db", "")
	e.write("db/encryption.tf", stateEncryption)
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.shell("git rm -rq db")
	e.cloned().cloned().revive().run("plan data/pg", 1, "seems renamed from db")
}

func TestANewcomerThatHasGivenAllAwayKeepsNoRemovedUnit(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("old", "")
	e.run("apply old --auto-approve", 0)
	e = e.cloned()
	e.shell("git mv old new; rm new/main.tf; touch new/main.tf; mkdir heir; touch heir/main.tf; head -1 new/terragrunt.hcl >heir/terragrunt.hcl")
	e.write("new/queue.tf", `resource "terraform_data" "queue" { input = "other" }`)
	e.write("new/topic.tf", `resource "terraform_data" "topic" { input = "other" }`)
	e.shell("git checkout -q HEAD old") // both exist while the new one is first applied
	e.run("apply new --auto-approve", 0)
	e.shell("git rm -rq old; mv new/queue.tf new/topic.tf heir; stackrun mv new:terraform_data.queue heir; stackrun mv new:terraform_data.topic heir")
	e.run("apply heir --auto-approve", 0)
	e.run("destroy --removed --changed-since HEAD --auto-approve", 0)
	e.happened("made old@default, gone old@default")
}

func TestAnEditToAnotherStateOfTheSameModuleIsRefused(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.shell("rm root.hcl")
	server := serveStates(t, e.served)
	e.plainRoot("old", fmt.Sprintf(`address = "%s/two"`, server))
	e.shell("stackrun apply old --auto-approve; rm -r old")
	e.plainRoot("db", fmt.Sprintf(`address = "%s/one"`, server))
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.edit("db/backend.tf", "/one", "/two")
	e = e.cloned()
	e.run("plan db", 1, "its state lacks the terraform_data.it")
	e.cloned().run("apply --all --changed-since HEAD~2 --auto-approve", 1, "its state lacks the terraform_data.it")
}
