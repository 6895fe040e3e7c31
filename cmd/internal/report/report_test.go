package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
	"github.com/stackrun/stackrun/runner"
)

func TestMarkdown(t *testing.T) {
	assert.Equal(t, Markdown(reporttest.MixedReport(), 0), strings.ReplaceAll(`## stackrun apply

**4 units** in 1m15s: 1 **failed**, 2 applied, 1 blocked.

Resources: 2 added, 0 changed, 1 destroyed.

> [!CAUTION]
> **Destroyed or replaced: 1 resource in 1 unit**

'''diff
  dns
-   replace a.b
'''

| Unit | Status | Add | Change | Destroy | Time | Note |
|---|---|--:|--:|--:|--:|---|
| 'dns' | applied | 1 | 0 | **1** | 2.0s |  |
| 'db' | **failed** |  |  |  | 13s | 'quota exceeded' |
| 'net' | applied | 1 | 0 | 0 | 1m02s |  |
| 'app' | blocked |  |  |  |  | 'db failed' |

<details><summary><code>dns</code> plan +1 ~0 -1</summary>

'''diff
-/+ resource {}
'''

</details>

<details open><summary><code>db</code> failed</summary>

'''
quota exceeded
Ask for more.
'''

</details>

<details><summary><code>net</code> plan +1 ~0 -0</summary>

'''diff
  # terraform_data.x will be created
+   resource "terraform_data" "x" {
+       id = (known after apply)
    }

Plan: 1 to add, 0 to change, 0 to destroy.
'''

</details>
`, "'", "`"))
}

func TestMarkdownIsCutToFitAndSaysSo(t *testing.T) {
	r := &runner.Report{Command: runner.Plan}
	for i := range 2000 {
		r.Units = append(r.Units, runner.Result{Path: fmt.Sprint("zürich/", i), Status: runner.Planned, Add: 1, Counted: true, Diff: fmt.Sprintln(i) + strings.Repeat("+ é\n", 1+i%300)})
	}
	r.Units[1999].Destroy = 1
	for _, limit := range []int{MinMarkdownLimit, 5000, commentLimit, 1 << 20} {
		got := Markdown(r, limit)
		if len(got) > limit || len(got) < limit/2 || !utf8.ValidString(got) {
			t.Errorf("a limit of %d gives %d bytes, valid: %v", limit, len(got), utf8.ValidString(got))
		}
		assert.Contains(t, got, "cut to fit", "- zürich/1999: 1 resource")
		assert.Equal(t, strings.Count(got, "</details>"), strings.Count(got, "<details"))
		assert.Equal(t, strings.Count(got, "```")%2, 0)
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	got := Markdown(&runner.Report{Command: runner.Plan, Units: []runner.Result{
		{Path: reporttest.Markup, Status: runner.Deferred, Reason: reporttest.Markup + "\n# heading", Diff: "```\n@everyone\n"},
	}}, 0)
	assert.Lacks(t, got, "<img", "</script>", "\n# heading")
	assert.Contains(t, got, "````diff\n```\n@everyone\n````\n")
	for line := range strings.Lines(got) {
		if strings.HasPrefix(line, "|") {
			assert.Equal(t, strings.Count(line, "|"), 8)
		}
	}
}

func TestAReportsFormatFollowsItsName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new folder")
	for name, start := range map[string]string{"r.json": "{\n", "r": "{\n", "r.MD": "## stackrun", "r.html": "<!doctype html>"} {
		path := filepath.Join(dir, name)
		assert.OK(t, checkPath(path))
		assert.OK(t, Write(path, reporttest.MixedReport(), nil))
		content, err := os.ReadFile(path)
		assert.OK(t, err)
		assert.Equal(t, string(content[:len(start)]), start)
	}
	read, err := Read(filepath.Join(dir, "r.json"))
	assert.OK(t, err)
	assert.Equal(t, read, ForJSON(reporttest.MixedReport()))
	assert.Contains(t, fmt.Sprint(checkPath(dir)), "is a folder")
	assert.Contains(t, fmt.Sprint(checkPath(filepath.Join(dir, "r", "r.json"))), "cannot be written")
}

func TestReadReportNamesWhatIsWrong(t *testing.T) {
	for content, want := range map[string]string{
		"":                                 "is not a report",
		"## stackrun":                      "is not a report",
		`{"units": []}`:                    `no "version"`,
		`{"version": 1}`:                   `no "units"`,
		`{"version": 1, "units": [{}]}`:    "unit 1 lacks",
		`{"version": 2, "units": "other"}`: "of version 2",
		"\ufeff{\"version\": 1,\r\n\"units\": []}": "<nil>",
	} {
		path := filepath.Join(t.TempDir(), "r.json")
		assert.OK(t, os.WriteFile(path, []byte(content), 0o644))
		_, err := Read(path)
		assert.Contains(t, fmt.Sprint(err), want)
	}
}

func TestMergeReports(t *testing.T) {
	job := func(start, seconds int, path string, status runner.Status) *runner.Report {
		return &runner.Report{
			Command: runner.Apply, Started: reporttest.Noon.Add(time.Duration(start) * time.Second), Seconds: float64(seconds),
			Units: []runner.Result{{Path: path, Status: status}}, Removed: []string{"gone"},
		}
	}
	merged := Merge([]*runner.Report{
		job(30, 5, "app", runner.Applied), job(11, 2, "app", runner.Failed), job(1, 2, "dns", runner.Unchanged), job(0, 10, "net", runner.Applied),
	})
	assert.Equal(t, merged, &runner.Report{
		Version: 1, Command: runner.Apply, Started: reporttest.Noon, Seconds: 35, Removed: []string{"gone"},
		Units: []runner.Result{{Path: "net", Status: runner.Applied}, {Path: "dns", Status: runner.Unchanged}, {Path: "app", Status: runner.Applied}},
	})
}

func TestACommentLosesItsDeletionsLast(t *testing.T) {
	plan := func(units, deletions int) *runner.Report {
		r := &runner.Report{Command: runner.Plan}
		for i := range units {
			unit := runner.Result{Path: fmt.Sprint("env/", i), Status: runner.Planned, Counted: true, Destroy: deletions, Diff: strings.Repeat(fmt.Sprintln("- line", i), 30000/units)}
			for j := range deletions {
				unit.Changes = append(unit.Changes, reporttest.Changes(fmt.Sprintf("delete aws_db_instance.shard_%d[%d]", i, j))...)
			}
			r.Units = append(r.Units, unit)
		}
		return r
	}
	got := Markdown(plan(300, 5), commentLimit)
	assert.Equal(t, strings.Count(got, "-   delete "), 1500)
	assert.Lacks(t, got, "NOT SHOWN")
	for _, size := range [][2]int{{3, 3000}, {9000, 1}} {
		got = Markdown(plan(size[0], size[1]), commentLimit)
		assert.Contains(t, got, "9000 resources", "  env/2\n", fmt.Sprintf("**%d of the deletions and warnings at the top are NOT SHOWN", 9000-strings.Count(got, "-   delete ")))
		if len(got) > commentLimit {
			t.Errorf("the comment has %d bytes", len(got))
		}
	}
}

func TestNoLineOfACommentIsAGitLabCommand(t *testing.T) {
	got := Markdown(&runner.Report{Command: runner.Plan, Error: "/merge", Units: []runner.Result{
		{Path: "a", Status: runner.Failed, Error: "```\n/approve", Policies: []runner.PolicyResult{{Name: "p", Output: "/close"}}},
	}}, 0)
	assert.Lacks(t, got, "\n/")
}

func TestTheAdviceForRemovedUnitsHasTheRef(t *testing.T) {
	r := &runner.Report{Command: runner.Plan, Removed: []string{"gone"}, ChangedSince: "HEAD~1"}
	assert.Contains(t, Markdown(Merge([]*runner.Report{r}), 0), "`stackrun destroy --removed --changed-since 'HEAD~1'`")
}

func TestADriftsPlanIsNotHeadedWithWhatHappenedOutside(t *testing.T) {
	unit := runner.Result{Path: "app", Status: runner.Planned, Counted: true, Destroy: 1, Changes: reporttest.Changes("delete a.b"), Diff: reporttest.CreatePlan}
	assert.Lacks(t, Markdown(&runner.Report{Command: runner.Drift, Units: []runner.Result{unit}}, 0), "plan +0")
}

func TestARemovedUnitWithAPlanGetsNoAdvice(t *testing.T) {
	r := reporttest.RiskyPlan()
	r.Removed = []string{"db"}
	assert.Contains(t, Markdown(r, 0), "`db` (removed unit)")
	assert.Lacks(t, Markdown(r, 0), "--removed")
}
