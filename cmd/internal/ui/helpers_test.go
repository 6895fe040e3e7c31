package ui

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stackrun/stackrun/runner"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// markup means something to HTML, Markdown, DOT, Mermaid, a terminal and GitHub Actions.
const markup = "</script></template><img src=x onerror=\"document.title='run'\">|`*\"&amp;\\ ##[error]\x1b[2J"

const createPlan = `  # terraform_data.x will be created
  + resource "terraform_data" "x" {
      + id = (known after apply)
    }

Plan: 1 to add, 0 to change, 0 to destroy.
`

// A buffer can be read while a console writes to it.
type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}

func bufferedConsole(o Options) (c *Console, stdout, stderr *buffer) {
	stdout, stderr = &buffer{}, &buffer{}
	o.Stdout, o.Stderr = stdout, stderr
	return NewConsole(o), stdout, stderr
}

func environment(variables map[string]string) func(string) string {
	return func(name string) string { return variables[name] }
}

// mixedReport is an apply with one unit of most kinds.
func mixedReport() *runner.Report {
	return &runner.Report{
		Command: runner.Apply, Started: noon, Seconds: 75, CriticalPath: []string{"net", "db"},
		Units: []runner.Result{
			{Path: "net", Status: runner.Applied, Add: 1, Counted: true, Diff: createPlan, Started: noon, Seconds: 62},
			{Path: "dns", Status: runner.Applied, Add: 1, Destroy: 1, Counted: true, Changes: changes("replace a.b"), Diff: "-/+ resource {}\n", Started: noon, Seconds: 2},
			{
				Path: "db", Status: runner.Failed, Reason: "quota exceeded", Error: "quota exceeded\nAsk for more.",
				File: "db/main.tf", Line: 7, Log: "logs/db.log", Started: noon.Add(62 * time.Second), Seconds: 13,
			},
			{Path: "app", Status: runner.Blocked, Reason: "db failed"},
		},
	}
}

// replay sends the events that lead to a report.
func replay(c *Console, r *runner.Report) {
	var paths []string
	for _, unit := range r.Units {
		paths = append(paths, unit.Path)
	}
	c.Event(runner.Event{Kind: runner.PassStarted, Time: time.Now(), Pass: r.Command, Units: paths})
	for _, unit := range r.Units {
		if !unit.Started.IsZero() {
			c.Event(runner.Event{Kind: runner.UnitStarted, Time: time.Now(), Unit: unit.Path})
			c.Event(runner.Event{Kind: runner.UnitLog, Unit: unit.Path, Text: "engine says " + unit.Path})
		}
		if unit.Diff != "" {
			c.Event(runner.Event{Kind: runner.UnitPlanned, Unit: unit.Path, Text: unit.Diff})
		}
		c.Event(runner.Event{Kind: runner.UnitFinished, Unit: unit.Path, Result: &unit})
	}
	c.Close()
	c.Summary(r)
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantNoParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q stands in:\n%s", part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until a condition holds, and describes the state if it never does.
func await(t *testing.T, holds func() bool, state func() string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting, at:\n%s", state())
		}
	}
}
