package blackbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// unapplied returns two checkouts of a unit app that was never applied, and of an applied unit data.
func unapplied(e estate) (stale, fresh estate) {
	e.unit("app", "")
	e.write("app/store/main.tf", storeModule)
	e.write("app/store.tf", `module "store" { source = "./store" }`)
	e.write("app/queue.tf", `resource "terraform_data" "queue" {}`)
	e.unit("data", "")
	e.run("apply data --auto-approve", 0)
	e.forget()
	return e, e.cloned()
}

func TestAnOldCheckoutSparesWhatAGiverNeverMade(t *testing.T) {
	for engine, backend := range map[string]string{"tofu": "s3", "terraform": "http"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			stale, e := unapplied(newEstate(t, engine, backend))
			e.shell("git mv app/store app/store.tf data; stackrun mv app:module.store data")
			e.run("apply data --auto-approve", 0)
			e.happened("made disk, made disk")
			stale.run("apply app --auto-approve", 1, "has moved to data")
			stale.run("apply data --auto-approve", 1, "has come from app")
			e.happened("")

			// Its marks do not make the giver an applied unit, nor a saved plan of it stale.
			e.shell("git mv app/queue.tf data; stackrun mv app:terraform_data.queue data")
			e.run("plan app --out ../giver", 0)
			e.run("apply data --auto-approve", 0)
			e.run("apply --plan ../giver", 0)
			e.run("plan --all --detailed-exitcode", 0)
			e.happened("made app@default")
		})
	}
}

func TestWhatWasNeverMadeMayComeBackAndGoElsewhere(t *testing.T) {
	_, e := unapplied(newEstate(t, "tofu", "http"))
	e.unit("other", "")
	move := func(from, to string) estate {
		e.shell(fmt.Sprintf("git mv %[1]s/queue.tf %[2]s; stackrun mv %[1]s:terraform_data.queue %[2]s", from, to))
		return e.cloned()
	}
	e = move("app", "data")
	e.run("apply app --auto-approve", 0)
	stale := e
	e = e.cloned()
	e = move("data", "app")
	e = move("app", "other")
	e.run("apply --all --auto-approve", 0)
	e.run("plan --all --detailed-exitcode", 0)
	stale.run("apply data --auto-approve", 1, "to other")
}

func TestWhatWasNeverMadeMayComeBackByWayOfAThirdUnit(t *testing.T) {
	_, e := unapplied(newEstate(t, "tofu", "http"))
	e.unit("other", "")
	for _, step := range [][2]string{{"app", "data"}, {"data", "other"}, {"other", "app"}} {
		e.shell(fmt.Sprintf("git mv %[1]s/queue.tf %[2]s; stackrun mv %[1]s:terraform_data.queue %[2]s", step[0], step[1]))
		e.run("apply --auto-approve "+step[0], 0)
		e = e.cloned()
	}
	e.run(applyAll, 0, "terraform_data.queue will be created")
	e.run("plan --all --detailed-exitcode", 0)
}

func TestAnOldCheckoutDoesNotMakeAUnitThatMovedBeforeItsFirstApply(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		stale, e := unapplied(e)
		e.run("mv app web", 0)
		between := e
		e = e.cloned()
		e.run("mv web site", 0)
		e.run("plan site", 0, "counts as new")
		if states := e.states(); len(states) != 1 {
			e.Fatalf("the plan has written a state: %s", states)
		}
		e.run("apply site --auto-approve", 0)
		e.forget()
		stale.run("apply app --auto-approve", 1, "its state has moved to site")
		between.run("apply web --auto-approve", 1, "its state has moved to site")
		e.run("plan --all --detailed-exitcode", 0)
		e.happened("")
	})
}

func TestAnEmptyStateUnderTwoSpellingsIsNotMarked(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.shell("rm root.hcl")
	e.write("db/main.tf", fmt.Sprintf("terraform {\nbackend \"http\" { address = \"%s/state?db\" }\n}\nresource \"terraform_data\" \"x\" {}\n", serveStates(t, e.served)))
	e = e.cloned()
	e.shell("stackrun mv db pg; sed -i.old s,?db,?pg, pg/main.tf; rm pg/*.old")
	e.run("apply pg --auto-approve", 0)
	e.run("plan pg --detailed-exitcode", 0)
}

func TestAnInstanceWhoseRootsStateIsNotKnownMustBeDeclaredNew(t *testing.T) {
	denied := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(denied.Close)
	onEachEngine(t, "http", func(e estate) {
		e.shell("rm root.hcl")
		e.write("app/main.tf", fmt.Sprintf("terraform {\nbackend \"http\" { address = %q }\n}\nresource \"terraform_data\" \"x\" {}\n", denied.URL))
		settings := e.read(e.dir+"/stackrun.hcl") + fmt.Sprintf("unit \"app\" {\ninstances = [\"dev\", \"prod\"]\nbackend_config = [\"address=%s/${instance}\"]\n}\n", serveStates(t, e.served))
		e.write("stackrun.hcl", settings)
		e.run("apply app@dev --auto-approve", 1, "cannot be read to tell", `unit "app@dev" { new = true }`)
		e.write("stackrun.hcl", settings+`unit "app@dev" { new = true }`)
		e.run("apply --all --auto-approve", 1, `unit "app@prod" { new = true }`)
		e.write("stackrun.hcl", settings)
		e.run("plan app@dev --detailed-exitcode", 0)
		if states := e.states(); len(states) != 1 {
			e.Fatalf("want the state of dev alone: %s", states)
		}
	})
}

func TestAPlaceholderInTheRootsBackendIsNoAlarm(t *testing.T) {
	onEachEngine(t, "s3", func(e estate) {
		e.shell("rm root.hcl")
		engine := e.read(e.dir + "/stackrun.hcl")
		root := func(bucket, region string) {
			settings := strings.Replace(box.S3.Settings(bucket), `"us-east-1"`, region, 1)
			e.write("app/main.tf", "terraform {\nbackend \"s3\" {"+settings+"key = \"root\"\n}\n}\nresource \"terraform_data\" \"x\" {}\n")
		}
		root(e.bucket, `"us-east-1"`)
		e.run("apply app --auto-approve", 0)
		e.shell("rm -r app")
		e.write("stackrun.hcl", engine+fmt.Sprintf("unit \"app\" {\ninstances = [\"dev\", \"prod\"]\n}\n"+
			"unit \"app@dev\" {\nbackend_config = [\"bucket=%s\", \"key=dev\", \"region=us-east-1\"]\n}\n"+
			"unit \"app@prod\" {\nbackend_config = [\"bucket=%[1]s-prod\", \"key=prod\", \"region=us-east-2\"]\n}\n", e.bucket))
		for _, c := range [][2]string{{"placeholder", `"us-east-1"`}, {"", `""`}, {"placeholder", "null"}, {"REPLACE_ME", `"REPLACE_ME"`}} {
			root(c[0], c[1])
			e.run("plan app@dev", 0)
			e.shell("rm -r app")
		}
		// Only the region is left to scripts, and to be declared new overrules no state.
		root(e.bucket, "null")
		e.shell(`echo 'unit "app" { new = true }' >>stackrun.hcl`)
		e.run("plan app@dev", 1, "holds terraform_data.x")
	})
}
