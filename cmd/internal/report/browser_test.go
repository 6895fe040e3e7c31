//go:build browser

package report

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// These tests hold that a page says nothing false; picture_test.go, that it can be read.

func applied(path string, dependencies ...string) runner.Result {
	return runner.Result{Path: path, Status: runner.Applied, Counted: true, Add: 1, Changes: reporttest.Changes("create a.b"), Dependencies: dependencies}
}

func merged(reports ...*runner.Report) *runner.Report { return Merge(reports) }

func TestAMergedPageHasTheEdgesOfItsReports(t *testing.T) {
	r := merged(job(runner.Apply, 0, applied("net")), job(runner.Apply, 5, applied("db", "net", "iam")), job(runner.Apply, 9, applied("app", "db")))
	openReport(t, r, nil, laptop).want(`
		click(node("db"));
		return [all(".arrow.shown").length, texts("#chosen .producers li"), texts("#chosen .consumers li"), texts("#chosen .consumers p")];`,
		`[2, ["iam not on this page", "net"], ["app"], ["Whether others need it is not known."]]`)
}

func TestAReportWithoutEdgesSaysThatTheyAreNotKnown(t *testing.T) {
	r := reporttest.MixedReport()
	r.Units[2].Layer = "envs"
	openReport(t, r, nil, laptop).want(`
		const warned = one("#legend").innerText.includes("arrows are missing");
		click(node("db"));
		return [warned, texts("#chosen :is(.producers, .consumers, .layers) p")];`,
		`[true, ["Not known.", "Not known.", "Not known."]]`)
}

func TestThePageOfOneUnitNamesThoseThatNeedIt(t *testing.T) {
	g := &Graph{
		Units:   []GraphUnit{{Path: "db"}},
		Outside: []GraphUnit{{Path: "app", Dependencies: []GraphEdge{{Path: "db", Outputs: []string{"address"}}, {Path: "net"}}}},
	}
	openReport(t, job(runner.Apply, 0, applied("db")), g, laptop).want(`
		click(node("db"));
		return texts("#chosen .consumers :is(li, p)");`, `["app not on this page address"]`)
}

func TestAMergedPageKeepsWhatAFirstTryDestroyed(t *testing.T) {
	openReport(t, merged(failedTry(), retry()), nil, laptop).want(`
		const risks = texts(".risk :is(h3, .resources)");
		click(node("db"));
		return [risks, named(".node.destroys"), texts("#chosen .list")];`,
		`[["Destroyed or replaced: 1 resource in 1 unit", "delete db.old"], ["db"], ["Done delete db.old create db.new"]]`)
}

func TestOneJobThatStoppedEarlyIsRed(t *testing.T) {
	reports := []*runner.Report{stoppedJob(3, "late")}
	for i := range 7 {
		reports = append(reports, job(runner.Apply, i, applied(fmt.Sprint("good", i))))
	}
	openReport(t, merged(reports...), nil, laptop).want(`
		return [texts("#stopped"), isRed(one("#stopped summary")), isRed(one(".mark", node("late"))), texts("#statuses button")];`,
		`[["Incomplete: a job stopped before its first unit no credentials"], true, true, ["1 failed", "7 applied"]]`)
}

func TestTheTotalsOfAPlanAndAnApplyAgreeWithTheRows(t *testing.T) {
	planned := runner.Result{Path: "app", Status: runner.Planned, Counted: true, Add: 4, Destroy: 2}
	openReport(t, merged(job(runner.Apply, 0, applied("net")), job(runner.Plan, 9, planned)), nil, laptop).want(`
		show("changes");
		return [texts("#totals"), texts(".change-row summary")];`,
		`[["1 added, 0 changed, 0 destroyed; only planned: 4 to add, 0 to change, 2 to destroy"], ["planned app +4 ~0 -2", "applied net +1 ~0 -0"]]`)
}

func TestAnApplyThatFailedHalfwayTellsWhatIsLeft(t *testing.T) {
	t.Run("today", func(t *testing.T) {
		r := failedTry()
		r.Next = "After a fix, go on with: stackrun apply --resume"
		openReport(t, r, nil, laptop).want(`
			const next = texts(".next");
			click(node("db"));
			const card = texts("#chosen :is(.next, .list)");
			click(one("#chosen .button"));
			return [next, card, texts(".change-row h3")];`, `[
			["After a fix, go on with: stackrun apply --resume"],
			["After a fix, go on with: stackrun apply --resume", "Done delete db.old", "Not done create db.new"],
			["Done", "Not done", "The plan, which was not completed"]]`)
	})
	t.Run("first release", func(t *testing.T) {
		r := failedTry()
		r.Units[0].Changes, r.Units[0].NotDone = reporttest.Changes("delete db.old", "create db.new"), nil
		openReport(t, r, nil, laptop).want(`click(node("db")); return texts("#chosen .list h3");`, `["Planned, and only partly done"]`)
	})
}

func TestADestroyReadsInItsOwnOrder(t *testing.T) {
	for _, command := range []runner.Command{runner.Destroy, runner.Plan} {
		t.Run(string(command), func(t *testing.T) {
			r := job(command, 0, runner.Result{Path: "app", Layer: "envs", Status: runner.Planned}, runner.Result{Path: "net", Layer: "stacks", Status: runner.Planned})
			r.Destroying = command == runner.Plan
			openReport(t, r, smallGraph(), laptop).want(`
				click(node("net"));
				const arrow = one(".arrow.shown");
				return [rect(node("app")).top < rect(node("net")).top, arrow.getPointAtLength(0).y < arrow.getPointAtLength(999).y,
					texts(".caption"), texts("#chosen :is(.consumers h3, .layers p)")];`,
				`[true, true, ["Layer envs", "Layer stacks, after all of envs"], ["Needed by it is destroyed after these", "It waits for every unit of envs."]]`)
		})
	}
}

func TestAUnitWithoutAPlanIsAsLoudAsADeletion(t *testing.T) {
	openReport(t, reporttest.RiskyPlan(), nil, laptop).want(`
		return [all(".risk h3").filter(isRed).length, isRed(one(".mark", node("app"))), texts("#legend dt").map((s) => s.slice(2)), texts("#legend dd")[3].slice(0, 21)];`,
		`[3, true, ["failed", "NOT PLANNED", "planned", "deferred", "red dot", " ~2 -3"], "Its plan is not final"]`)
}

func TestReportsThatContradictEachOtherStillMakeAPage(t *testing.T) {
	r := job(runner.Apply, 0, applied("a", "b", "a"), applied("b", "c"), applied("c", "a"))
	r.Units[0].Layer, r.Units[1].Layer = "x", "y"
	r.Layers = []runner.LayerOrder{{Name: "x", After: []string{"y"}}, {Name: "y", After: []string{"x"}}}
	openReport(t, r, nil, laptop).want(`click(node("a")); return texts("#chosen .count");`, `["2 units"]`)
}

func TestAPageWithoutUnits(t *testing.T) {
	openReport(t, &runner.Report{Command: runner.Plan, Error: "no engine"}, nil, laptop).want(`return texts("#stopped, .empty");`,
		`["The run stopped before its first unit no engine", "No units ran."]`)
}

func TestMarkupInAPageStaysText(t *testing.T) {
	result := runner.Result{
		Path: reporttest.Markup, Status: runner.Failed, Reason: reporttest.Markup, Error: reporttest.Markup, Diff: reporttest.Markup, File: reporttest.Markup, Log: reporttest.Markup, Started: reporttest.Noon, MovedFrom: reporttest.Markup,
		MetaTargets: []string{reporttest.Markup}, Changes: []runner.Change{{Address: reporttest.Markup, Action: reporttest.Markup}}, Policies: []runner.PolicyResult{{Name: reporttest.Markup, Output: "x" + reporttest.Markup}},
	}
	r := &runner.Report{Command: runner.Plan, Error: reporttest.Markup, Next: reporttest.Markup, Removed: []string{"x" + reporttest.Markup}, Units: []runner.Result{result, {Path: "diff:b ü%", Status: runner.Blocked}}}
	g := &Graph{Units: []GraphUnit{
		{Path: reporttest.Markup, Layer: reporttest.Markup, Why: reporttest.Markup},
		{Path: "diff:b ü%", Wave: 1, Dependencies: []GraphEdge{{Path: reporttest.Markup, Outputs: []string{reporttest.Markup}, At: reporttest.Markup}}},
	}}
	want, err := json.Marshal([]any{0, "stackrun plan", text.Line(reporttest.Markup), text.Line(reporttest.Markup), "diff:b ü%"})
	assert.OK(t, err)
	p := openReport(t, r, g, laptop)
	p.find("img")
	p.want(`
		click(node(paths[0]));
		const seen = [all("img").length, document.title, one("#chosen h2").textContent, one("#chosen .links .output").textContent];
		click(node(paths[1]));
		return [...seen, one("#chosen h2").textContent];`, string(want))
}

func TestAfterARetryTheRestIsStillToRun(t *testing.T) {
	openReport(t, merged(halted(), retry()), nil, laptop).want(`
		const seen = [texts("#statuses button"), texts(".next")];
		click(node("db"));
		return [...seen, texts("#chosen .earlier")];`,
		`[["1 failed", "1 applied", "2 still to run", "2 blocked"], ["To run the rest: stackrun apply --exact 'my app' web"], ["quota exceeded"]]`)
}

func TestBackAndAReloadKeepTheTab(t *testing.T) {
	p := openReport(t, halted(), nil, laptop)
	p.want(`
		const back = () => new Promise((done) => { addEventListener("popstate", () => done(document.body.dataset.showing), { once: true }); history.back(); });
		click(node("db"));
		click(one("#chosen .button"));
		const diff = document.body.dataset.showing;
		return back().then((before) => { click(one("[data-view=timeline]")); return [diff, before]; });`, `["changes", "graph"]`)
	p.send("Page.reload", object{})
	p.receive(func(m message) bool { return m.Method == "Page.loadEventFired" })
	p.want(`return [document.body.dataset.showing, paths[chosen.id]];`, `["timeline", "db"]`)
}

func TestOnAPhoneTheErrorComesFirst(t *testing.T) {
	openReport(t, halted(), nil, phone).want(`
		const first = texts("#overview h3")[0];
		click(node("db"));
		return [first, rect(one("#chosen .error")).bottom <= innerHeight];`, `["Failed or stopped", true]`)
}
