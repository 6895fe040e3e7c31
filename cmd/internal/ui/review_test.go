package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
	"github.com/stackrun/stackrun/runner"
)

func TestWhatIsDestroyedStandsDirectlyAboveTheQuestion(t *testing.T) {
	units := reporttest.RiskyPlan().Units[:3]
	for i := range 25 {
		units = append(units, runner.Result{Path: fmt.Sprint("more/", i), Status: runner.Planned, Counted: true, Add: 1})
	}
	c, _, stderr := bufferedConsole(Options{})
	_, err := c.Approve(t.Context(), runner.Approval{Command: runner.Apply, Units: units, Warnings: []string{"careful"}})
	assert.OK(t, err)
	c.Close()
	_, end, _ := strings.Cut(stderr.String(), "Resources: ")
	assert.Equal(t, end, `27 to add, 0 to change, 3 to destroy, 1 to import, 2 to move, 1 to forget; not final for 1 deferred unit; 1 unit NOT PLANNED.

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
	r := reporttest.RiskyPlan()
	c, stdout, stderr := bufferedConsole(Options{})
	replay(c, r)
	var page strings.Builder
	assert.OK(t, report.Format(&page, "html", r, nil))
	for _, shown := range []string{stdout.String() + stderr.String(), report.Markdown(r, 0), page.String()} {
		assert.Contains(t, shown, "NOT PLANNED: 1 unit", "db.main", "1 to import, 2 to move, 1 to forget", "not known for 1 unfinished unit",
			"moved from vpc", "Refused by a policy: 1 unit", "policy zones refused the plan", "FAIL public zone", "WARN no owner")
	}
	assert.Contains(t, stdout.String(), "DESTROY  IMPORT  MOVE  FORGET", "app   NOT PLANNED")
}

func TestASharedDiffIsShownOnce(t *testing.T) {
	const own = "  # terraform_data.y will be destroyed\n  # (because it is gone)\n  - resource \"terraform_data\" \"y\" {\n      - tags = {\n        }\n\n    }\n\n"
	r := &runner.Report{Command: runner.Plan}
	for i, diff := range []string{reporttest.CreatePlan, reporttest.CreatePlan, own + reporttest.CreatePlan, own} {
		r.Units = append(r.Units, runner.Result{Path: fmt.Sprint("u", i), Status: runner.Planned, Diff: diff})
	}
	c, stdout, _ := bufferedConsole(Options{})
	replay(c, r)
	assert.Equal(t, []int{strings.Count(stdout.String(), "known after apply"), strings.Count(stdout.String(), "- tags")}, []int{1, 1})
	assert.Contains(t, stdout.String(), "Plan for u1: the same as for u0", "x will be created\n    (the same as in u0)\n\nPlan: 1 to add",
		"y will be destroyed\n  # (because it is gone)\n    (the same as in u2)\n")
	assert.Contains(t, report.Markdown(r, 0), "<code>u0</code> and 1 more, each: plan", "# The same in:\n#   u1\n")

	c, stdout, _ = bufferedConsole(Options{Verbose: true})
	replay(c, r)
	assert.Equal(t, strings.Count(stdout.String(), "known after apply"), 3)
}

func TestSummaryHasAddressesAndNoDiffs(t *testing.T) {
	c, stdout, _ := bufferedConsole(Options{})
	c.OmitDiffs()
	replay(c, reporttest.RiskyPlan())
	assert.Contains(t, stdout.String(), "── db ──\n  delete  db.main\n  replace db.replica\n  create  db.new\n", "  forget  a.e\n")
	assert.Lacks(t, stdout.String(), "known after apply")
}

func TestCodeThatIsNotAppliedIsNoDrift(t *testing.T) {
	for _, status := range []runner.Status{runner.Unchanged, runner.Planned} {
		r := &runner.Report{Command: runner.Drift, Units: []runner.Result{
			{Path: "behind", Status: status, Counted: true, Unapplied: reporttest.Changes("create a.new")},
			{Path: "edited", Status: runner.Planned, Counted: true, Change: 1, Changes: reporttest.Changes("update a.b")},
		}}
		c, stdout, _ := bufferedConsole(Options{})
		replay(c, r)
		for _, shown := range []string{stdout.String(), report.Markdown(r, 0)} {
			assert.Contains(t, shown, "1 drifted, 1 not applied", "1 changed and 0 deleted outside; 1 change in the code not applied yet", "not applied yet:\n  create  a.new")
		}
	}
}
