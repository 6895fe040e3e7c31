package blackbox

// These are entries that do not name the units which they are meant for.

import (
	"strings"
	"testing"
)

func TestAPendingMoveOutlastsARenameWithoutABlock(t *testing.T) {
	for name, c := range map[string]struct{ unit, state, want string }{
		"a giver with a fixed key":             {"app", fixedKey, "whose state new has now"},
		"a giver with its state in its folder": {"app", "terraform.tfstate", "whose state new seems to have now"},
		"a receiver with a fixed key":          {"db", fixedKey, "which is no other unit"},
	} {
		t.Run(name, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "db")
			e.withObjects("db", "cache")
			e.withState(c.unit, c.state)
			e.applyAndForget()
			e.splitOffDB("cache")
			e.withState(c.unit, c.state)
			e.cloned()
			e.shell("git mv " + c.unit + " new")
			e.cloned()
			e.run("apply new --auto-approve", 1, "has that address in "+c.unit, "name it there: new")
			e.run("apply --all --auto-approve", 1, c.want)
			e.write("stackrun.hcl", strings.Replace(e.read(e.dir+"/stackrun.hcl"), `"`+c.unit+`"`, `"new"`, 1))
			e.keepsAll()
		})
	}
}

func TestABlockThatNamesNoUnitIsRefused(t *testing.T) {
	e := localEstate(t)
	e.withObjects("env/app", "web", "db")
	e.applyAndForget()
	e.withObjects("env/app", "web")
	e.withObjects("env/db", "db")
	settings := e.read(e.dir+"/stackrun.hcl") + "\nmoved {\nfrom = \"app\"\nto = \"db\"\nresources = { \"terraform_data.db\" = \"terraform_data.db\" }\n}\n"
	e.write("stackrun.hcl", settings)
	e.run("apply --all --auto-approve", 1, "has that address in app", "has that address in db", "name it there: env/app")
	e.withObjects("dns", "zone")
	e.run("apply dns --auto-approve", 0)
	e.shell("rm -r env")
	for _, root := range []string{"app", "db"} {
		e.write(root+"/main.tf", "terraform {\nbackend \"local\" {}\n}\nresource \"terraform_data\" \""+root+"\" {}")
		settings += "unit \"" + root + "\" {\ninstances = [\"dev\", \"prod\"]\nworkspace = instance\n}\n"
	}
	e.write("stackrun.hcl", settings)
	e.run("plan @dev", 1, "name it there: db@dev")
}

func TestAFinishedMergeStopsNoUnitThatWasBesideIt(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "db")
	e.withObjects("other", "db")
	e.applyAndForget()
	e.splitOffDB()
	e.shell("rm -r app")
	e.applyAndForget()
	e.withObjects("other")
	e.withObjects("db")
	e.run("apply --all --auto-approve", 0, "2 destroyed")
}

func TestAChainThroughADeletedUnitIsOneJob(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.cloned()
	e.splitOffDB()
	e.withObjects("data", "db")
	e.run("mv db:terraform_data.db data", 0)
	e.shell("rm -r db")
	e.run("matrix --all", 0, `"units":["app","data"]`)
}

func TestAMisnamedGiverIsNotDestroyed(t *testing.T) {
	e := localEstate(t)
	e.withObjects("cache", "this")
	e.withObjects("app", "web")
	e.applyAndForget()
	e.withObjects("app", "web", "cache")
	e.shell("git rm -rqf cache; rm -rf cache")
	e.run("mv cache:terraform_data.this app:terraform_data.cache", 0)
	e.write("stackrun.hcl", strings.Replace(e.read(e.dir+"/stackrun.hcl"), `"cache"`, `"cahce"`, 1))
	e.run("destroy --removed --changed-since HEAD --auto-approve", 1, "name it there: cache")
}

func TestAMisnamedReceiverMakesNothingUnderANewAddress(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.applyAndForget()
	e.splitOffDB()
	e.shell("git mv db data")
	e.withObjects("data", "this")
	e.write("data/moved.tf", renaming("db", "this"))
	e.run("apply data --auto-approve", 1, "name it there: data")
}
