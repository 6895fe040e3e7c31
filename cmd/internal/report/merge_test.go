package report

import (
	"fmt"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// job is a report whose units all ran for a second, so many seconds after noon.
func job(command runner.Command, start int, units ...runner.Result) *runner.Report {
	r := &runner.Report{Command: command, Started: reporttest.Noon.Add(time.Duration(start) * time.Second), Seconds: 1}
	for _, unit := range units {
		if unit.Counted {
			unit.Started, unit.Seconds = r.Started, 1
		}
		unit.Dependencies = list(unit.Dependencies)
		r.Units = append(r.Units, unit)
	}
	return r
}

func stoppedJob(start int, path string) *runner.Report {
	r := job(runner.Apply, start, runner.Result{Path: path, Status: runner.Skipped})
	r.Error = "no credentials"
	return r
}

func failedTry() *runner.Report {
	return job(runner.Apply, 0, runner.Result{
		Path: "db", Status: runner.Failed, Reason: "quota exceeded", Error: "quota exceeded", Diff: reporttest.CreatePlan,
		Counted: true, Destroy: 1, Changes: reporttest.Changes("delete db.old"), NotDone: reporttest.Changes("create db.new"),
	})
}

func retry() *runner.Report {
	return job(runner.Apply, 60, runner.Result{Path: "db", Status: runner.Applied, Counted: true, Add: 1, Changes: reporttest.Changes("create db.new")})
}

func totals(reports ...*runner.Report) string {
	merged := Merge(reports)
	return text.Palette(false).Outcome(merged.Command, merged.Units) + ": " + text.Resources(merged.Command, merged.Units)
}

func TestMergedTotals(t *testing.T) {
	planned := func(start int, path string, status runner.Status) *runner.Report {
		return job(runner.Plan, start, runner.Result{Path: path, Status: status, Counted: true, Add: 5, Changes: reporttest.Changes("create a.b")})
	}
	for _, c := range []struct {
		name, want string
		reports    []*runner.Report
	}{
		{"a retry", "1 applied: 1 added, 0 changed, 1 destroyed", []*runner.Report{retry(), failedTry()}},
		{"a retry with nothing left", "1 applied: 0 added, 0 changed, 1 destroyed", []*runner.Report{failedTry(), job(runner.Apply, 9, runner.Result{Path: "db", Status: runner.Unchanged, Counted: true})}},
		{"a retry that stopped", "1 failed: 0 added, 0 changed, 1 destroyed; 1 change not done", []*runner.Report{failedTry(), stoppedJob(9, "db")}},
		{"a file named twice", "1 applied: 1 added, 0 changed, 0 destroyed", []*runner.Report{retry(), retry()}},
		{"a merged report and its parts", "1 applied: 1 added, 0 changed, 1 destroyed", []*runner.Report{failedTry(), retry(), Merge([]*runner.Report{failedTry(), retry()})}},
		{"a plan made twice", "1 planned: 5 to add, 0 to change, 0 to destroy", []*runner.Report{planned(0, "db", runner.Planned), planned(9, "db", runner.Planned)}},
		{"a plan and its apply", "1 applied: 1 added, 0 changed, 0 destroyed", []*runner.Report{planned(0, "db", runner.Planned), retry()}},
		{"an apply and a later plan", "1 applied: 1 added, 0 changed, 0 destroyed; 1 change not done", []*runner.Report{retry(), planned(99, "db", runner.Planned)}},
		{"a plan of another unit", "1 applied, 1 planned: 1 added, 0 changed, 0 destroyed; only planned: 5 to add, 0 to change, 0 to destroy", []*runner.Report{retry(), planned(99, "app", runner.Planned)}},
		{"a refused plan of another unit", "1 failed, 1 applied: 1 added, 0 changed, 0 destroyed; 1 change not done", []*runner.Report{retry(), planned(99, "app", runner.Failed)}},
	} {
		if got := totals(c.reports...); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAJobThatStoppedCountsUntilItIsRetried(t *testing.T) {
	assert.Equal(t, Merge([]*runner.Report{stoppedJob(0, "db"), retry()}).Error, "")
	merged := Merge([]*runner.Report{stoppedJob(0, "app"), retry()})
	assert.Contains(t, Markdown(merged, 0), "Incomplete: a job stopped", "1 **failed**, 1 applied", "no credentials")
}

func TestDriftIsNotAddedToChanges(t *testing.T) {
	assert.Contains(t, fmt.Sprint(CheckMergeable([]*runner.Report{retry(), job(runner.Drift, 0)})), "Merge the drift reports by themselves")
	assert.OK(t, CheckMergeable([]*runner.Report{job(runner.Drift, 0), job(runner.Drift, 1)}))
}

func TestAMergedPlanAllowsNoMoreThanItsParts(t *testing.T) {
	plan := func(dir string, destroying bool, removed ...string) *runner.Report {
		r := job(runner.Plan, 0, runner.Result{Path: "db", Status: runner.Planned})
		r.Dir, r.Destroying, r.Removed = dir, destroying, removed
		return r
	}
	agreeing := []*runner.Report{plan("", false), plan("env/dev", false, "db"), plan("env/dev", true)}
	assert.OK(t, CheckMergeable(agreeing))
	assert.Contains(t, Merge(agreeing).Dir, "env/dev")
	assert.Contains(t, fmt.Sprint(CheckMergeable([]*runner.Report{plan("env/dev", false), plan("env/prod", false)})), `"env/dev" and "env/prod"`)
	assert.Contains(t, fmt.Sprint(CheckMergeable([]*runner.Report{plan(".", false), plan(".", true)})), "the plan of a destroy")
}

func blockedBy(cause, path string, dependencies ...string) runner.Result {
	return runner.Result{Path: path, Status: runner.Blocked, Reason: waitsFor(cause), Dependencies: dependencies}
}

// halted is a job in which db and dns failed.
func halted() *runner.Report {
	r := failedTry()
	r.Units = append(r.Units, runner.Result{Path: "dns", Status: runner.Failed, Error: "no zone"},
		blockedBy("db", "my app", "db"), blockedBy("db", "web", "my app"), blockedBy("db", "cdn", "web", "dns"), blockedBy("dns", "mail", "unselected"))
	return r
}

func TestARetryOfOneUnitLeavesTheOthersToRun(t *testing.T) {
	merged := Merge([]*runner.Report{halted(), retry()})
	for _, r := range []*runner.Report{merged, Merge([]*runner.Report{merged, retry()})} {
		got := map[string]string{}
		for _, unit := range r.Units[2:] {
			if got[unit.Path] = unit.Reason; unit.StillToRun {
				got[unit.Path] = "to run"
			}
		}
		assert.Equal(t, got, map[string]string{"my app": "to run", "web": "to run", "cdn": waitsFor("dns"), "mail": waitsFor("dns")})
		assert.Equal(t, r.Units[0].EarlierErrors, []string{"quota exceeded"})
		assert.Equal(t, r.Units[0].Seconds, 2.0)
		assert.Contains(t, Markdown(r, 0), "2 still to run", "stackrun apply --exact 'my app' web", "an earlier try failed", "quota exceeded")
	}
	assert.Lacks(t, Markdown(Merge([]*runner.Report{halted(), job(runner.Apply, 9)}), 0), "still to run")
}

func TestWhatATryDidNotReachIsStillNotDone(t *testing.T) {
	early := job(runner.Apply, 9, runner.Result{Path: "db", Status: runner.Failed, Error: "no credentials", Started: reporttest.Noon.Add(9 * time.Second)})
	plan := job(runner.Plan, 0, runner.Result{Path: "db", Status: runner.Planned, Counted: true, Add: 1, Changes: reporttest.Changes("create db.new"), Diff: reporttest.CreatePlan})
	for _, reports := range [][]*runner.Report{{failedTry(), early}, {plan, early}, {plan, job(runner.Apply, 9, blockedBy("net", "db"))}} {
		unit := Merge(reports).Units[0]
		assert.Equal(t, unit.NotDone, reporttest.Changes("create db.new"))
		assert.Equal(t, unit.Diff, reporttest.CreatePlan)
	}
}

func TestAMergedCriticalPathIsAChain(t *testing.T) {
	ran := func(start int, path, layer string, dependencies ...string) *runner.Report {
		r := job(runner.Apply, start, runner.Result{Path: path, Layer: layer, Status: runner.Applied, Counted: true, Dependencies: dependencies})
		r.CriticalPath, r.Layers = []string{path}, []runner.LayerOrder{{Name: "shared"}, {Name: "env", After: []string{"shared"}}}
		return r
	}
	merged := Merge([]*runner.Report{ran(0, "net", "shared"), ran(2, "db", "env"), ran(4, "unrelated", "env"), ran(6, "app", "env", "db")})
	assert.Equal(t, merged.CriticalPath, []string{"net", "db", "app"})
}
