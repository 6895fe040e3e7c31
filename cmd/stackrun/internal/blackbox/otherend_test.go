package blackbox

// These are moves of resources whose other end is no longer at the path that their marks name.

import (
	"fmt"
	"testing"
)

// withKey gives a unit a state outside the checkout, whatever its path.
func (e estate) withKey(unit, key string) {
	e.withState(unit, e.stateDir+"/"+key+".tfstate")
}

// pathTakers each rename a unit to "renamed", and put a unit with another state at its path.
var pathTakers = map[string]struct {
	place  func(e estate, unit, key string)
	change func(e estate, unit string, place func(estate, string, string))
}{
	"a fixed key":           {estate.withKey, reuseAfter("git mv %s renamed")},
	"a state in its folder": {func(e estate, unit, _ string) { e.withState(unit, "terraform.tfstate") }, reuseAfter("git mv %s renamed")},
	"a key by its path":     {func(estate, string, string) {}, reuseAfter("stackrun mv %s renamed")},
	"a swap": {estate.withKey, func(e estate, unit string, place func(estate, string, string)) {
		e.withObjects("renamed", "later")
		place(e, "renamed", "later")
		e.applyAndForget()
		e.shell(fmt.Sprintf("git mv %[1]s aside; git mv renamed %[1]s; git mv aside renamed", unit))
	}},
}

func reuseAfter(rename string) func(estate, string, func(estate, string, string)) {
	return func(e estate, unit string, place func(estate, string, string)) {
		e.shell(fmt.Sprintf(rename, unit))
		e.applyAndForget()
		e.shell(noBlocks)
		e.withObjects(unit, "later")
		place(e, unit, "later")
	}
}

// holding gives a unit an object of each name, and leaves its backend as it is.
func (e estate) holding(unit string, names ...string) {
	config := e.read(e.dir + "/" + unit + "/terragrunt.hcl")
	e.withObjects(unit, names...)
	e.write(unit+"/terragrunt.hcl", config)
}

// afterASplit moves app's db to db, removes the block, and lets another unit take the path of one of the two.
func afterASplit(t *testing.T, unit string, test func(estate)) {
	for name, taker := range pathTakers {
		t.Run(name, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "db")
			e.withObjects("db", "cache")
			taker.place(e, unit, "first")
			e.applyAndForget()
			e.holding("app", "web")
			e.holding("db", "cache", "db")
			e.run("mv app:terraform_data.db db", 0)
			e.applyAndForget()
			e.shell(noBlocks)
			taker.change(e, unit, taker.place)
			e.applyAndForget()
			test(e)
		})
	}
}

func TestAGiverIsFoundThoughAnotherUnitHasItsPath(t *testing.T) {
	afterASplit(t, "app", func(e estate) {
		e.holding("db", "cache")
		for _, name := range []string{"db", "main"} {
			e.holding("renamed", "web", name)
			e.run("apply db --auto-approve", 1, "terraform_data."+name+" is yet to be made", "mv db:terraform_data.db renamed:")
		}
		e.holding("renamed", "web")
		e.run("apply db --auto-approve", 0, "1 destroyed")
	})
}

func TestAReceiverIsFoundThoughAnotherUnitHasItsPath(t *testing.T) {
	afterASplit(t, "db", func(e estate) {
		e.holding("app", "web", "main")
		e.holding("renamed", "cache")
		for _, later := range [][]string{{"later"}, {"later", "db"}} {
			e.holding("db", later...)
			e.run("apply app --auto-approve", 1, "that has moved to renamed:terraform_data.db")
		}
		e.holding("renamed", "cache", "db")
		e.run("apply app --auto-approve", 0, "1 added")
	})
}

func TestAGiverIsFoundWhoseStateWasCarriedByHand(t *testing.T) {
	for _, carry := range []string{"cp", "mv"} {
		t.Run(carry, func(t *testing.T) {
			e := localEstate(t)
			e.withObjects("app", "web", "db")
			e.withKey("app", "app")
			e.applyAndForget()
			e.holding("app", "web")
			e.withObjects("db", "db")
			e.run("mv app:terraform_data.db db", 0)
			e.applyAndForget()
			e.shell(fmt.Sprintf("%s; git mv app web; rm -rf web/.terra*; %s %[3]s/app.tfstate %[3]s/web.tfstate", noBlocks, carry, e.stateDir))
			e.withKey("web", "web")
			e.cloned()
			e.holding("web", "web", "main")
			e.withObjects("db")
			e.run("apply db --auto-approve", 1, "may have an older address in web")
		})
	}
}

func TestTheSearchForAGiverRunsNoHookAndRefusesWhatItCannotRead(t *testing.T) {
	e := localEstate(t)
	e.withObjects("app", "web", "db")
	e.withObjects("other", "it")
	e.applyAndForget()
	e.splitOffDB()
	e.applyAndForget()
	e.shell(noBlocks)
	e.run(`run app -- state rm data.terraform_remote_state.stackrun_moved`, 0) // as an apply by Terragrunt does
	e.write("other/terragrunt.hcl", includesRoot+notingHook(`"init", "output", "state"`))
	e.withObjects("db")
	e.shell(fmt.Sprintf("cd %s; mv other.tfstate good; echo broken >other.tfstate", e.stateDir))
	e.run("plan db", 0, "1 to destroy") // the commits show that app is the giver
	e = e.cloned().shallow()
	e.run("apply db --auto-approve", 1, "other may once have been app, and its state cannot be read")
	e.shell(fmt.Sprintf("cd %s; mv good other.tfstate", e.stateDir))
	e.run("apply db --auto-approve", 0, "1 destroyed")
	e.happened("")
}

func TestAnotherGiverOfTheSameAddressIsNotTakenForIt(t *testing.T) {
	e := localEstate(t)
	for _, giver := range []string{"app", "next"} {
		e.withObjects(giver, "web", "db")
		e.withKey(giver, giver)
	}
	e.applyAndForget()
	e.withObjects("db", "app", "next")
	for _, giver := range []string{"app", "next"} {
		e.holding(giver, "web")
		e.run(fmt.Sprintf("mv %[1]s:terraform_data.db db:terraform_data.%[1]s", giver), 0)
	}
	e.applyAndForget()
	e.shell(noBlocks + "; git mv app legacy")
	e.applyAndForget()
	e.shell("git mv next app")
	e.applyAndForget()
	e.withObjects("db", "next")
	e.holding("legacy", "web", "db")
	e.run("apply db --auto-approve", 1, "may have an older address in legacy")
}
