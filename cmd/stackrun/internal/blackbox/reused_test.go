package blackbox

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// withReusedPath moves db to pg, and commits another unit at db while the block stays. Both have the same address.
func withReusedPath(t *testing.T, backend string) estate {
	e := newEstate(t, "tofu", backend)
	e.unit("db", "")
	e.write("db/dropped.tf", "")
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.shell("git rm -q db/dropped.tf") // which is not the unit's leaving
	e = e.cloned()
	e.run("mv db pg", 0)
	e.run("apply pg --auto-approve", 0, "carried")
	e.forget()
	e = e.cloned()
	e.unit("db", "")
	e.shell(`sed -i.old s/db/second/ db/terragrunt.hcl; rm db/*.old`)
	return e.cloned()
}

func (e estate) mergeAway(from, to string) {
	e.shell("git mv " + from + " " + to)
	e.run("mv "+from+":terraform_data.it "+to, 0)
}

func TestAUnitAtAReusedPathIsMergedAway(t *testing.T) {
	for name, applied := range map[string]bool{"applied": true, "never applied": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stale := withReusedPath(t, "http")
			if applied {
				stale.run("apply db --auto-approve", 0)
			}
			e := stale.cloned()
			e.mergeAway("db", "cache")
			e = e.cloned()
			e.run("apply --all --auto-approve", 0)
			stale.run("apply db --auto-approve", 1, "has moved to cache")
			e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0)
			e.run("plan --all --detailed-exitcode", 0)
			e.happened("made second@default")
		})
	}
}

func TestAUnitAtAReusedPathIsRemoved(t *testing.T) {
	e := withReusedPath(t, "local")
	e.run("apply db --auto-approve", 0)
	e.shell("git rm -rq db")
	e = e.cloned()
	e.run("apply --all --auto-approve", 0)
	e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0)
	e.happened("made second@default, gone second@default")
}

func TestAStateThatIsStillAtAReusedPathIsTheFirstUnits(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.run("apply db --auto-approve", 0)
	e.forget()
	e = e.cloned()
	e.run("mv db pg", 0)
	e = e.cloned()
	e.unit("db", "")
	e = e.cloned()
	merged := e.cloned()
	merged.mergeAway("db", "cache")
	merged.run("apply pg --auto-approve", 1, "the path of two units")
	merged.run("apply cache --auto-approve", 1, "the path of two units")
	e.shell("git rm -rq db")
	e.run("destroy --removed --changed-since HEAD --auto-approve", 1, "has yet to be carried to pg")
	e.run("apply --all --auto-approve", 0, "carried the state over from db")
	e.happened("")
}

func TestAUnitThatIsMergedAwayBeforeItsFirstApplyIsMadeOnce(t *testing.T) {
	onEachEngine(t, "s3", func(stale estate) {
		stale.unit("db", "")
		e := stale.cloned()
		e.mergeAway("db", "pg")
		e.run("plan --all", 0)
		if states := e.states(); len(states) > 0 {
			e.Fatalf("the plan has written a state:\n%s", states)
		}
		e.run("apply --all --auto-approve", 0)
		stale.run("apply db --auto-approve", 1, "has moved to pg")
		e.happened("made db@default")
	})
}

func TestAnOldCheckoutDoesNotTakeALaterUnitsLocalStateForACopy(t *testing.T) {
	e := withReusedPath(t, "local")
	e.shell(`for i in 1 2 3; do echo "output \"o$i\" { value = 1 }" >>pg/main.tf; stackrun apply pg --auto-approve; done`) // which raises its serial
	e.run("apply db --auto-approve", 0)
	before := strings.Join(e.states(), "")
	stale := e.cloned()
	stale.shell("git checkout -q HEAD~2")
	stale.run("apply --all --auto-approve", 1, "Neither was changed")
	if after := strings.Join(e.states(), ""); after != before {
		t.Errorf("a state was written:\n%s", after)
	}
}

func TestAnOldCheckoutDoesNotMakeWhatLeftBeforeARenameWasApplied(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.shell(`sed -i.old /^output/d db/main.tf; rm db/*.old`)
	e.run("apply db --auto-approve", 0)
	e.forget()
	stale := e.cloned()
	stale.run("mv db pg", 0)
	e = stale.cloned()
	e.mergeAway("pg", "data")
	e.run("apply --all --auto-approve", 0, "over from db")
	stale.run("apply --all --auto-approve", 1, "has moved to data")
	e.happened("")
}

func TestAnOlderEntryToARenamedUnitDoesNotLetAnOldCheckoutMakeWhatLeft(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("app", "")
	e.shell(`sed -i.old /^output/d app/main.tf; rm app/*.old`)
	e.run(applyAll, 0)
	e.forget()
	e = e.cloned()
	e.mergeAway("app", "db")
	e.run(applyAll, 0, "over from app")
	stale := e.cloned()
	stale.run("mv db pg", 0)
	e = stale.cloned()
	e.mergeAway("pg", "data")
	e.run(applyAll, 0, "over from db")
	stale.run(applyAll, 1, "has moved to data")
	e.happened("")
}

func TestAnOldCheckoutDoesNotCarryALaterUnitsStateToAnEmptiedOne(t *testing.T) {
	e := withReusedPath(t, "http")
	e.run("apply db --auto-approve", 0)
	e.run("destroy pg --auto-approve", 0)
	e.forget()
	stale := e.cloned()
	stale.shell("git checkout -q HEAD~2")
	stale.run("apply --all --auto-approve", 1, "a later unit's")
	e.shell("git rm -rq pg")
	e = e.cloned()
	e.shell("git mv db pg")
	e.cloned().run("plan pg", 0, "carries its state over from db") // which the same block now says rightly
	e.happened("")
}

func TestARevertOfAMoveAndOfItsPathsReuseDestroysNeitherUnit(t *testing.T) {
	const removal = "destroy --removed --changed-since HEAD --auto-approve"
	e := withReusedPath(t, "http")
	e.run("apply db --auto-approve", 0)
	e.forget()
	reverted := e.cloned()
	reverted.shell("git rm -rq pg; sed -i.old s/second/db/ db/terragrunt.hcl; rm db/*.old; " + noBlocks)
	reverted.run("apply db --auto-approve", 1, "has moved to pg, which was deleted")
	reverted.run(removal, 1, "may be its own again")

	promoted := e.cloned()
	promoted.shell("git rm -rq db; git mv pg db; echo '# edited' >>db/main.tf")
	promoted.run("apply db --auto-approve", 1, "has moved to pg, which was deleted")
	promoted.run(removal, 1, "may be its own again")

	e.shell("git rm -rq pg; " + noBlocks)
	e.run("apply db --auto-approve", 0)
	e.run(removal, 0)
	e.happened("gone db@default")
}

func TestAReturnIsRefusedThoughTheMarksLeadThroughLaterUnits(t *testing.T) {
	move := func(e estate, from, to string) {
		e.run("mv "+from+" "+to, 0)
		e.run(applyAll, 0, "carried")
	}
	reuse := func(e estate, path string) { e.unit(path, ""); e.run(applyAll, 0) }
	for name, history := range map[string]struct {
		steps []func(estate)
		end   string
	}{
		"its path is vacated twice": {end: "pg", steps: []func(estate){
			func(e estate) { move(e, "db", "cache") }, func(e estate) { reuse(e, "db") }}},
		"a unit is moved to it": {end: "pg", steps: []func(estate){
			func(e estate) { move(e, "db", "cache") }, func(e estate) { reuse(e, "third") }, func(e estate) { move(e, "third", "db") }}},
		"a path on the way is reused": {end: "data", steps: []func(estate){
			func(e estate) { move(e, "pg", "data") }, func(e estate) { reuse(e, "pg") }}},
		"and is vacated again": {end: "data", steps: []func(estate){
			func(e estate) { move(e, "pg", "data") }, func(e estate) { reuse(e, "pg") }, func(e estate) { move(e, "pg", "cache") }}},
		"it is merged away": {end: "data", steps: []func(estate){
			func(e estate) { e.mergeAway("pg", "data"); e.run(applyAll, 0) }}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := withReusedPath(t, "http")
			e.run("apply db --auto-approve", 0)
			for _, step := range history.steps {
				e.shell(noBlocks)
				e = e.cloned()
				step(e)
				e = e.cloned()
			}
			e.forget()
			// Only the marks tie it to the one that returns: it has another name, and comes from another layer.
			e.shell(noBlocks + "; echo 'locals { note = 1 }' >" + history.end + "/note.tf")
			e.write("stackrun.hcl", e.read(e.dir+"/stackrun.hcl")+fmt.Sprintf("layer \"old\" { paths = [\"db\"] }\nlayer \"new\" { paths = [%q, \"other\"] }\n", history.end))
			e.write("other/terragrunt.hcl", includesRoot)
			e.write("other/main.tf", "")
			e = e.cloned()
			e.shell("git rm -rq db; git mv " + history.end + " db")
			e.write("db/terragrunt.hcl", includesRoot+`inputs = { name = "edited" }`)
			e = e.cloned()
			e.run(applyAll, 1, "has moved to "+history.end+", which was deleted")
			e.run("destroy --removed --changed-since HEAD^ --auto-approve", 1, "may be its own again")
			e.happened("")
		})
	}
}

// asStack returns a function that commits a stack of units, each given as path=name, with a moved block unless from is "".
func asStack(e *estate) func(from, to string, units ...string) {
	e.write("catalog/unit/main.tf", estateModule)
	e.write("catalog/unit/terragrunt.hcl", includesRoot+"inputs = { name = values.name }")
	settings := e.read(e.dir + "/stackrun.hcl")
	return func(from, to string, units ...string) {
		var stack, block string
		for _, unit := range units {
			path, name, _ := strings.Cut(unit, "=")
			stack += fmt.Sprintf("unit %[1]q {\nsource = \"../catalog/unit\"\npath = %[1]q\nvalues = { name = %[2]q }\n}\n", path, name)
		}
		if from != "" {
			block = fmt.Sprintf("moved {\nfrom = \"live/.terragrunt-stack/%s\"\nto = \"live/.terragrunt-stack/%s\"\n}\n", from, to)
		}
		e.write("live/terragrunt.stack.hcl", stack)
		e.write("stackrun.hcl", settings+block)
		*e = e.cloned()
	}
}

func TestAStacksUnitThatMovesAsItsKeyIsEditedIsNotMadeAgain(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	commit := asStack(&e)
	commit("", "", "db=first")
	e.run("apply live --auto-approve", 0)
	e.edit("root.hcl", "/${path_relative_to_include()}", "/v2/${path_relative_to_include()}")
	commit("db", "pg", "pg=first")
	e.run("apply live --auto-approve", 1, "holds terraform_data.it")
	e.happened("made first@default")
}

func TestAStacksUnitThatReturnsToItsReusedPathIsRefused(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	commit := asStack(&e)
	const apply = "apply live --auto-approve"
	for _, step := range [][]string{{"", "", "db=first"}, {"db", "pg", "pg=first"}, {"", "", "pg=first", "db=second"},
		{"db", "cache", "pg=first", "cache=second"}, {"", "", "pg=first", "cache=second", "db=third"}} {
		commit(step[0], step[1], step[2:]...)
		e.run(apply, 0)
	}
	e.forget()
	commit("", "", "cache=second", "db=edited")
	e.run(apply, 1, "pg, which was deleted")
	e.run("destroy --removed --changed-since HEAD^ --auto-approve", 1, "may be its own again")
	e.happened("")
}

func TestAUnitAtAReusedPathReadsNoStrangersStateInAnotherLayer(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	var reads atomic.Int32
	e.keyedBy(e.guarded(t, func(r *http.Request) bool {
		if r.URL.Path == "/old" {
			reads.Add(1)
		}
		return false
	}) + "/${path_relative_to_include()}")
	for _, path := range []string{"db", "old", "app"} {
		e.unit(path, "")
	}
	e.run(applyAll, 0)
	e = e.cloned()
	e.run("mv db pg", 0)
	e.run(applyAll, 0)
	e = e.cloned()
	e.unit("db", "")
	e.write("stackrun.hcl", e.read(e.dir+"/stackrun.hcl")+"layer \"dev\" { paths = [\"db\", \"pg\"] }\nlayer \"prod\" { paths = [\"old\", \"app\"] }\n")
	e.run(applyAll, 0)
	e = e.cloned()
	e.shell(`git rm -rq old; echo 'resource "terraform_data" "more" {}' >db/more.tf`)
	reads.Store(0)
	e.cloned().run("apply db --auto-approve", 0, "1 added")
	if reads.Load() > 0 {
		t.Error("the state of old was read")
	}
}

func TestAUnitThatHasComeHomeIsNoLaterOne(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.unit("db", "")
	e.run(applyAll, 0)
	for _, move := range []string{"db pg", "pg db"} {
		e = e.cloned()
		e.run("mv "+move, 0)
		e.run(applyAll, 0, "carried")
		e.shell(noBlocks)
	}
	e = e.cloned()
	e.unit("pg", "")
	e.write("pg/terragrunt.hcl", includesRoot+`inputs = { name = "stranger" }`)
	e.run(applyAll, 0)
	e.forget()
	e = e.cloned()
	e.shell(`git rm -rq pg; echo 'resource "terraform_data" "more" {}' >db/more.tf`)
	e = e.cloned()
	e.run(applyAll, 0)
	e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0)
	e.happened("gone stranger@default")
}

func TestAUnitAtAReusedPathChangesAsASiblingGoes(t *testing.T) {
	e := withReusedPath(t, "http")
	e.unit("sibling", "")
	e.run(applyAll, 0)
	e.forget()
	e = e.cloned()
	e.shell(`git rm -rq sibling; echo 'resource "terraform_data" "more" {}' >db/more.tf`)
	e = e.cloned()
	e.run(applyAll, 0)
	e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0)
	e.happened("gone sibling@default")
}

func TestARevertOfAReusedPathIsRefusedWhileEitherStateCannotBeRead(t *testing.T) {
	e := withReusedPath(t, "http")
	e.run("apply db --auto-approve", 0)
	e.forget()
	e = e.cloned()
	e.shell("git rm -rq db; git mv pg db; " + noBlocks)
	garbled := func(path string, run func()) {
		kept, _ := e.served.Swap(path, "garbled")
		run()
		e.served.Store(path, kept)
	}
	garbled("/pg", func() { e.run("apply db --auto-approve", 1, "whose state cannot be read", "state rm") })
	garbled("/db", func() { e.run("destroy --removed --changed-since HEAD --auto-approve", 1, "may have returned to db") })
	e.happened("")
}

func TestAReturnToAReusedPathIsRefusedInAShallowClone(t *testing.T) {
	e := withReusedPath(t, "http")
	e.run("apply db --auto-approve", 0)
	e.forget()
	e.shell("git rm -rq db; rm -rf db; git mv pg db")
	e = e.cloned()
	e.shallow().run(applyAll, 1, "shallow clone")
	e.clonedBy("git clone -q --depth 2 file://$PWD").run("destroy --removed --changed-since HEAD^ --auto-approve", 1, "may be its own again")
	e.happened("")
}

func TestAReturnToAReusedPathIsRefusedThoughTheUnitHasGivenSomethingAway(t *testing.T) {
	e := withReusedPath(t, "http")
	e.write("pg/extra.tf", `resource "terraform_data" "extra" {}`)
	e.run(applyAll, 0)
	e = e.cloned()
	e.write("other/terragrunt.hcl", includesRoot)
	e.shell("git mv pg/extra.tf other")
	e.run("mv pg:terraform_data.extra other", 0)
	e.run(applyAll, 0)
	e.forget()
	e = e.cloned()
	e.shell("git rm -rq db; git mv pg db")
	e.run(applyAll, 1, "may be its own again")
	e.run("destroy --removed --changed-since HEAD --auto-approve", 1, "may be its own again")
	e.happened("")
}

func TestTheLaterUnitOfAReusedPathGoesOnOnceItsRecordIsDropped(t *testing.T) {
	e := withReusedPath(t, "http")
	e.run("apply db --auto-approve", 0)
	e.forget()
	e.shell(`git rm -rq pg; echo 'resource "terraform_data" "more" {}' >db/more.tf`)
	e = e.cloned()
	e.run(applyAll, 1, "If that is to stay for now")
	e.shell(`stackrun run db -- state rm 'data.terraform_remote_state.stackrun_moved["vacated"]'`)
	e.run(applyAll, 0)
	e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0)
	e.happened("gone db@default")
}

func TestAUnitOfOtherCodeAtAReusedPathChangesAsTheFirstGoes(t *testing.T) {
	e := withReusedPath(t, "http")
	e.write("db/main.tf", `resource "terraform_data" "other" {}`)
	e.run("apply db --auto-approve", 0)
	e = e.cloned()
	e.shell(`git rm -rq pg; echo 'resource "terraform_data" "more" {}' >db/more.tf`)
	e = e.cloned()
	e.run(applyAll, 0)
	e.run("destroy --removed --changed-since HEAD^ --auto-approve", 0)
	e.happened("gone db@default")
}

func TestAUnitAtAReusedPathChangesWhileTheFirstKeepsItsKeyThroughARename(t *testing.T) {
	e := withReusedPath(t, "http")
	e.run("apply db --auto-approve", 0)
	e.shell("git mv pg renamed; " + noBlocks)
	e.write("renamed/terragrunt.hcl", strings.ReplaceAll(e.read(e.dir+"/root.hcl"), "${path_relative_to_include()}", "pg")+`inputs = { name = "db" }`)
	e = e.cloned()
	e.write("db/more.tf", `resource "terraform_data" "more" {}`)
	e.cloned().run(applyAll, 0)
	e.happened("made second@default")
}

func TestALaterUnitsMarkHidesNoChainThatHasPassedItsPathOver(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.unit("a", "")
	e.run("apply a --auto-approve", 0)
	for _, move := range []string{"a b", "b c"} {
		e = e.cloned()
		e.run("mv "+move, 0)
	}
	stale, e := e.cloned(), e.cloned()
	e.run("mv c d", 0)
	e = e.cloned()
	e.run(applyAll, 0, "carried")
	e.unit("c", "")
	e.applyKilledAfter(1) // it has marked b, and has no state yet
	stale.run(applyAll, 1, "has moved to d")
	e.happened("made a@default")
}
