package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
)

// changes reads "ACTION ADDRESS" pairs.
func changes(pairs ...string) []runner.Change {
	var list []runner.Change
	for _, pair := range pairs {
		action, address, _ := strings.Cut(pair, " ")
		list = append(list, runner.Change{Address: address, Action: action})
	}
	return list
}

// riskyPlan has one of each thing that a reviewer must not miss.
func riskyPlan() *runner.Report {
	return &runner.Report{Command: runner.Plan, Started: noon, Units: []runner.Result{
		{Path: "net", Status: runner.Planned, Counted: true, Import: 1, Move: 2, Forget: 1, MovedFrom: "vpc", Diff: createPlan, Changes: changes("import a.b", "move a.c", "move a.d", "forget a.e")},
		{Path: "db", Status: runner.Deferred, Counted: true, Add: 2, Destroy: 2, Diff: "- x\n", Changes: changes("create db.new", "replace db.replica", "delete db.main")},
		{Path: "app", Status: runner.Deferred, NotPlanned: true, Counted: true, Destroy: 1, Changes: changes("delete a.certain"), Reason: "needs db.id"},
		{Path: "dns", Status: runner.Failed, Reason: "refused", Error: "refused", Policies: []runner.PolicyResult{
			{Name: "tags", Passed: true, Output: "WARN no owner\n"}, {Name: "zones", Output: "FAIL public zone\n"},
		}},
	}}
}

func TestWhatIsDestroyedStandsDirectlyAboveTheQuestion(t *testing.T) {
	units := riskyPlan().Units[:3]
	for i := range 25 {
		units = append(units, runner.Result{Path: fmt.Sprint("more/", i), Status: runner.Planned, Counted: true, Add: 1})
	}
	c, _, stderr := bufferedConsole(Options{})
	_, err := c.Approve(t.Context(), runner.Approval{Command: runner.Apply, Units: units, Warnings: []string{"careful"}})
	must(t, err)
	c.Close()
	_, end, _ := strings.Cut(stderr.String(), "Resources: ")
	wantEqual(t, end, `27 to add, 0 to change, 3 to destroy, 1 to import, 2 to move, 1 to forget; not final for 1 deferred unit; 1 unit NOT PLANNED.

To destroy or replace: 3 resources in 2 units
  db
    delete  db.main
    replace db.replica
  app
    delete  a.certain

NOT PLANNED: 1 unit, in which an apply may destroy anything
  app  needs db.id

Warning: careful
Apply 28 units? Type "yes" to go on: `+"\n")
}

func TestEveryFormatShowsWhatIsAtRisk(t *testing.T) {
	r := riskyPlan()
	c, stdout, stderr := bufferedConsole(Options{})
	replay(c, r)
	var page strings.Builder
	must(t, FormatReport(&page, "html", r, nil))
	for _, shown := range []string{stdout.String() + stderr.String(), Markdown(r, 0), page.String()} {
		wantParts(t, shown, "NOT PLANNED: 1 unit", "db.main", "1 to import, 2 to move, 1 to forget", "not known for 1 unfinished unit",
			"moved from vpc", "Refused by a policy: 1 unit", "policy zones refused the plan", "FAIL public zone", "WARN no owner")
	}
	wantParts(t, stdout.String(), "DESTROY  IMPORT  MOVE  FORGET", "app   NOT PLANNED")
}

func TestASharedDiffIsShownOnce(t *testing.T) {
	const own = "  # terraform_data.y will be destroyed\n  # (because it is gone)\n  - resource \"terraform_data\" \"y\" {\n      - tags = {\n        }\n\n    }\n\n"
	r := &runner.Report{Command: runner.Plan}
	for i, diff := range []string{createPlan, createPlan, own + createPlan, own} {
		r.Units = append(r.Units, runner.Result{Path: fmt.Sprint("u", i), Status: runner.Planned, Diff: diff})
	}
	c, stdout, _ := bufferedConsole(Options{})
	replay(c, r)
	wantEqual(t, []int{strings.Count(stdout.String(), "known after apply"), strings.Count(stdout.String(), "- tags")}, []int{1, 1})
	wantParts(t, stdout.String(), "Plan for u1: the same as for u0", "x will be created\n    (the same as in u0)\n\nPlan: 1 to add",
		"y will be destroyed\n  # (because it is gone)\n    (the same as in u2)\n")
	wantParts(t, Markdown(r, 0), "<code>u0</code> and 1 more, each: plan", "# The same in:\n#   u1\n")

	c, stdout, _ = bufferedConsole(Options{Verbose: true})
	replay(c, r)
	wantEqual(t, strings.Count(stdout.String(), "known after apply"), 3)
}

func TestSummaryHasAddressesAndNoDiffs(t *testing.T) {
	c, stdout, _ := bufferedConsole(Options{})
	c.OmitDiffs()
	replay(c, riskyPlan())
	wantParts(t, stdout.String(), "── db ──\n  delete  db.main\n  replace db.replica\n  create  db.new\n", "  forget  a.e\n")
	wantNoParts(t, stdout.String(), "known after apply")
}

func TestCodeThatIsNotAppliedIsNoDrift(t *testing.T) {
	for _, status := range []runner.Status{runner.Unchanged, runner.Planned} {
		r := &runner.Report{Command: runner.Drift, Units: []runner.Result{
			{Path: "behind", Status: status, Counted: true, Unapplied: changes("create a.new")},
			{Path: "edited", Status: runner.Planned, Counted: true, Change: 1, Changes: changes("update a.b")},
		}}
		c, stdout, _ := bufferedConsole(Options{})
		replay(c, r)
		for _, shown := range []string{stdout.String(), Markdown(r, 0)} {
			wantParts(t, shown, "1 drifted, 1 not applied", "1 changed and 0 deleted outside; 1 change in the code not applied yet", "not applied yet:\n  create  a.new")
		}
	}
}

func TestACommentLosesItsDeletionsLast(t *testing.T) {
	plan := func(units, deletions int) *runner.Report {
		r := &runner.Report{Command: runner.Plan}
		for i := range units {
			unit := runner.Result{Path: fmt.Sprint("env/", i), Status: runner.Planned, Counted: true, Destroy: deletions, Diff: strings.Repeat(fmt.Sprintln("- line", i), 30000/units)}
			for j := range deletions {
				unit.Changes = append(unit.Changes, changes(fmt.Sprintf("delete aws_db_instance.shard_%d[%d]", i, j))...)
			}
			r.Units = append(r.Units, unit)
		}
		return r
	}
	got := Markdown(plan(300, 5), commentLimit)
	wantEqual(t, strings.Count(got, "-   delete "), 1500)
	wantNoParts(t, got, "NOT SHOWN")
	for _, size := range [][2]int{{3, 3000}, {9000, 1}} {
		got = Markdown(plan(size[0], size[1]), commentLimit)
		wantParts(t, got, "9000 resources", "  env/2\n", fmt.Sprintf("**%d of the deletions and warnings at the top are NOT SHOWN", 9000-strings.Count(got, "-   delete ")))
		if len(got) > commentLimit {
			t.Errorf("the comment has %d bytes", len(got))
		}
	}
}

func TestNoLineOfACommentIsAGitLabCommand(t *testing.T) {
	got := Markdown(&runner.Report{Command: runner.Plan, Error: "/merge", Units: []runner.Result{
		{Path: "a", Status: runner.Failed, Error: "```\n/approve", Policies: []runner.PolicyResult{{Name: "p", Output: "/close"}}},
	}}, 0)
	wantNoParts(t, got, "\n/")
}

func TestARemovedUnitWithAPlanGetsNoAdvice(t *testing.T) {
	r := riskyPlan()
	r.Removed = []string{"db"}
	wantParts(t, Markdown(r, 0), "`db` (removed unit)")
	wantNoParts(t, Markdown(r, 0), "--removed")
}
