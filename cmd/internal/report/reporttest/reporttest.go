// Package reporttest has sample reports, for the tests of all that shows one.
package reporttest

import (
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner"
)

// Noon is when the sample runs start.
var Noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// Markup means something to HTML, Markdown, DOT, Mermaid, a terminal and GitHub Actions.
const Markup = "</script></template><img src=x onerror=\"document.title='run'\">|`*\"&amp;\\ ##[error]\x1b[2J"

// CreatePlan is the text of a plan that adds one resource.
const CreatePlan = `  # terraform_data.x will be created
  + resource "terraform_data" "x" {
      + id = (known after apply)
    }

Plan: 1 to add, 0 to change, 0 to destroy.
`

// MixedReport is an apply with one unit of most kinds.
func MixedReport() *runner.Report {
	return &runner.Report{
		Command: runner.Apply, Started: Noon, Seconds: 75, CriticalPath: []string{"net", "db"},
		Units: []runner.Result{
			{Path: "net", Status: runner.Applied, Add: 1, Counted: true, Diff: CreatePlan, Started: Noon, Seconds: 62},
			{Path: "dns", Status: runner.Applied, Add: 1, Destroy: 1, Counted: true, Changes: Changes("replace a.b"), Diff: "-/+ resource {}\n", Started: Noon, Seconds: 2},
			{
				Path: "db", Status: runner.Failed, Reason: "quota exceeded", Error: "quota exceeded\nAsk for more.",
				File: "db/main.tf", Line: 7, Log: "logs/db.log", Started: Noon.Add(62 * time.Second), Seconds: 13,
			},
			{Path: "app", Status: runner.Blocked, Reason: "db failed"},
		},
	}
}

// Changes reads "ACTION ADDRESS" pairs.
func Changes(pairs ...string) []runner.Change {
	var list []runner.Change
	for _, pair := range pairs {
		action, address, _ := strings.Cut(pair, " ")
		list = append(list, runner.Change{Address: address, Action: action})
	}
	return list
}

// RiskyPlan has one of each thing that a reviewer must not miss.
func RiskyPlan() *runner.Report {
	return &runner.Report{Command: runner.Plan, Started: Noon, Units: []runner.Result{
		{Path: "net", Status: runner.Planned, Counted: true, Import: 1, Move: 2, Forget: 1, MovedFrom: "vpc", Diff: CreatePlan, Changes: Changes("import a.b", "move a.c", "move a.d", "forget a.e")},
		{Path: "db", Status: runner.Deferred, Counted: true, Add: 2, Destroy: 2, Diff: "- x\n", Changes: Changes("create db.new", "replace db.replica", "delete db.main")},
		{Path: "app", Status: runner.Deferred, NotPlanned: true, Counted: true, Destroy: 1, Changes: Changes("delete a.certain"), Reason: "needs db.id"},
		{Path: "dns", Status: runner.Failed, Reason: "refused", Error: "refused", Policies: []runner.PolicyResult{
			{Name: "tags", Passed: true, Output: "WARN no owner\n"}, {Name: "zones", Output: "FAIL public zone\n"},
		}},
	}}
}
