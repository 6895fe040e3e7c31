package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

func TestPlainLines(t *testing.T) {
	c, stdout, stderr := bufferedConsole(Options{})
	replay(c, reporttest.MixedReport())
	assert.Equal(t, stdout.String(), "\n── Plan for net ──\n"+reporttest.CreatePlan+`

── Plan for dns ──
-/+ resource {}


UNIT  STATUS   ADD  CHANGE  DESTROY   TIME
net   applied    1       0        0  1m02s
dns   applied    1       0        1   2.0s
db    failed                           13s
app   blocked                               db failed

4 units in 1m15s: 1 failed, 2 applied, 1 blocked.
Resources: 2 added, 0 changed, 1 destroyed.
Critical path (1m15s): net → db

Destroyed or replaced: 1 resource in 1 unit
  dns
    replace a.b
`)
	assert.Equal(t, stderr.String(), `Applying 4 units
started     net
applied     net  +1 ~0 -0  1m02s  [1/4]
started     dns
applied     dns  +1 ~0 -1  2.0s  [2/4]
started     db
failed      db  13s  [3/4]
  │ quota exceeded
  │ Ask for more.

1 unit failed:
  db: quota exceeded
    at db/main.tf:7
    log: logs/db.log
`)
}

func TestVerboseStreamsLogsWithPrefixes(t *testing.T) {
	c, _, stderr := bufferedConsole(Options{Verbose: true})
	replay(c, reporttest.MixedReport())
	assert.Contains(t, stderr.String(), "\n[net] engine says net\n", "\n[db] engine says db\n")
}

func TestJSONIsOneVersionedObjectALine(t *testing.T) {
	c, stdout, _ := bufferedConsole(Options{JSON: true})
	r := reporttest.MixedReport()
	r.Units = r.Units[:1]
	r.Units[0].Dependencies = []string{}
	replay(c, r)
	c.Error(errors.New("late"))
	var kinds []string
	for line := range strings.Lines(stdout.String()) {
		var event struct {
			Version int
			Kind    string
		}
		assert.OK(t, json.Unmarshal([]byte(line), &event))
		assert.Equal(t, event.Version, 1)
		kinds = append(kinds, event.Kind)
	}
	assert.Equal(t, kinds, []string{"pass_started", "unit_started", "unit_planned", "unit_finished", "run_finished", "error"})
	assert.Lacks(t, stdout.String(), "null")
}

func TestPlansOfParallelUnitsDoNotInterleave(t *testing.T) {
	c, stdout, _ := bufferedConsole(Options{})
	plan := func(i int) string { return strings.Repeat(fmt.Sprintf("line of %d\n", i), 200) }
	var units sync.WaitGroup
	for i := range 20 {
		units.Go(func() { c.Event(runner.Event{Kind: runner.UnitPlanned, Unit: fmt.Sprint(i), Text: plan(i)}) })
	}
	units.Wait()
	c.Close()
	for i := range 20 {
		assert.Contains(t, stdout.String(), fmt.Sprintf("── Plan for %d ──\n%s", i, plan(i)))
	}
}

func TestAnotherCommandsOutputHasStdoutToItself(t *testing.T) {
	c, stdout, stderr := bufferedConsole(Options{})
	replay(c, &runner.Report{Command: runner.Passthrough, Units: []runner.Result{{Path: "a", Status: runner.Ran, Diff: "Success!", Started: reporttest.Noon}}})
	assert.Equal(t, stdout.String(), "\n── a ──\nSuccess!\n\n")
	assert.Contains(t, stderr.String(), "1 unit in 0.0s: 1 ran.")
}

func TestAStalledReaderHoldsUpNoUnitAndMissesNothing(t *testing.T) {
	reader, writer := io.Pipe()
	c := NewConsole(Options{Stdout: writer, Stderr: io.Discard})
	for i := range 100 {
		c.Event(runner.Event{Kind: runner.UnitPlanned, Unit: "a", Text: fmt.Sprint(reporttest.CreatePlan, i)})
	}
	go func() {
		c.Close()
		writer.Close()
	}()
	all, err := io.ReadAll(reader)
	assert.OK(t, err)
	assert.Equal(t, strings.Count(string(all), reporttest.CreatePlan), 100)
}

func TestLogsDoNotPileUpForAStalledReader(t *testing.T) {
	reader, writer := io.Pipe()
	stderr := &buffer{}
	c := NewConsole(Options{Stdout: writer, Stderr: stderr, Verbose: true, JSON: true})
	line := strings.Repeat("x", 1<<20)
	for range 40 {
		c.Event(runner.Event{Kind: runner.UnitLog, Unit: "a", Text: line})
	}
	if backlog := c.stdout.backlog(); backlog > maxLogBacklog+2*len(line) {
		t.Errorf("%d bytes are held", backlog)
	}
	reader.Close()
	c.Close()
	assert.Equal(t, strings.Count(stderr.String(), "only in the units' logs"), 1)
}

func TestAReaderThatHasGoneStopsNothing(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	stderr := &buffer{}
	replay(NewConsole(Options{Stdout: writer, Stderr: stderr}), reporttest.MixedReport())
	assert.Contains(t, stderr.String(), "1 unit failed")
}

func TestALongTableFoldsOnlyIdleUnits(t *testing.T) {
	r := reporttest.MixedReport()
	for i := range 100 {
		r.Units = append(r.Units, runner.Result{Path: fmt.Sprint("idle", i), Status: runner.Unchanged})
	}
	c, stdout, _ := bufferedConsole(Options{})
	c.Summary(r)
	assert.Contains(t, stdout.String(), "(100 units)  unchanged", "\nnet ", "\ndb ", "\napp ")
	assert.Lacks(t, stdout.String(), "idle")

	c, stdout, _ = bufferedConsole(Options{Verbose: true})
	c.Summary(r)
	assert.Equal(t, strings.Count(stdout.String(), "idle"), 100)
}

func TestTextCannotSteerATerminal(t *testing.T) {
	c, stdout, stderr := bufferedConsole(Options{Verbose: true})
	replay(c, &runner.Report{Command: runner.Plan, Removed: []string{reporttest.Markup}, Units: []runner.Result{
		{Path: reporttest.Markup, Status: runner.Failed, Reason: reporttest.Markup, Error: reporttest.Markup, Diff: reporttest.Markup, Log: reporttest.Markup, Started: reporttest.Noon},
	}})
	c.Error(&stack.Problem{Unit: reporttest.Markup, Summary: reporttest.Markup, Detail: reporttest.Markup, Snippet: reporttest.Markup})
	c.Result(reporttest.Markup)
	assert.Lacks(t, stdout.String()+stderr.String(), "\x1b")
	assert.Contains(t, stdout.String(), `\u001b[2J`)
}

func TestErrorsKeepEveryWord(t *testing.T) {
	problem := &stack.Problem{Unit: "app", Position: stack.Position{File: "app/terragrunt.hcl", Line: 3}, Summary: "No such output", Snippet: "x = y", Detail: "Did you mean id?"}
	const shown = "Error: app: app/terragrunt.hcl:3: No such output\n  │ x = y\n  Did you mean id?\n"
	for want, err := range map[string]error{
		shown:                           problem,
		shown + "\nWarning: careful\n":  stack.Problems{problem, {Summary: "careful", Warning: true}},
		shown + "\nError: disk full\n":  errors.Join(problem, errors.New("disk full")),
		"Error: failed\n  Try again.\n": errors.New("failed\nTry again."),
		"Error: load: app: app/terragrunt.hcl:3: No such output\n      x = y\n  Did you mean id?\n": fmt.Errorf("load: %w", problem),
	} {
		c, stdout, stderr := bufferedConsole(Options{})
		c.Error(err)
		assert.Equal(t, stdout.String()+"|"+stderr.String(), "|"+want)
	}
}

func TestOnlyYesApproves(t *testing.T) {
	for typed, want := range map[string]bool{"yes\n": true, " yes\r\n": true, "y\n": false, "Y\n": false, "YES\n": false, "no\n": false, "\n": false, "": false, "yes please\n": false} {
		c, _, stderr := bufferedConsole(Options{Stdin: strings.NewReader(typed)})
		got, err := c.Approve(t.Context(), runner.Approval{Command: runner.Destroy, Units: []runner.Result{
			{Path: "a", Status: runner.Planned, Destroy: 2, Counted: true}, {Path: "b", Status: runner.Deferred}, {Path: "c", Status: runner.Unchanged},
		}})
		assert.OK(t, err)
		if got != want {
			t.Errorf("%q approves: %v", typed, got)
		}
		c.Close()
		assert.Contains(t, stderr.String(), "2 to destroy; not final for 1 deferred unit", `Destroy 2 units? There is no undo. Type "yes"`)
	}
}

func TestOutputWaitsForTheAnswerButAnInterruptDoesNot(t *testing.T) {
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	c, _, stderr := bufferedConsole(Options{Stdin: stdin})
	ctx, cancel := context.WithCancel(t.Context())
	answered := make(chan error)
	go func() {
		_, err := c.Confirm(ctx, "Facts.", "Sure?")
		answered <- err
	}()
	await(t, func() bool { return strings.Contains(stderr.String(), "Sure?") }, stderr.String)
	c.Event(runner.Event{Kind: runner.Notice, Unit: "other", Text: "news"})
	c.Event(runner.Event{Kind: runner.Warning, Text: "Interrupted."})
	cancel()
	if err := <-answered; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	c.Close()
	assert.Equal(t, stderr.String(), "Facts.\nSure? Type \"yes\" to go on: \nWarning: Interrupted.\n\nother: news\n")
}

func TestOutputWaitsWhileTheTerminalIsLent(t *testing.T) {
	c, _, stderr := bufferedConsole(Options{})
	terminal, giveBack := c.LendTerminal()
	c.Event(runner.Event{Kind: runner.Notice, Text: "news"})
	fmt.Fprintln(terminal.Err, "Ticket?")
	giveBack()
	c.Close()
	assert.Equal(t, stderr.String(), "Ticket?\nnews\n")
}

func TestGitHubActions(t *testing.T) {
	workspace := t.TempDir()
	assert.OK(t, os.Mkdir(filepath.Join(workspace, "infra"), 0o755))
	t.Chdir(filepath.Join(workspace, "infra"))
	summary := filepath.Join(workspace, "summary.md")
	c, stdout, stderr := bufferedConsole(Options{Getenv: environment(map[string]string{
		"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": workspace, "GITHUB_STEP_SUMMARY": summary,
	})})
	r := reporttest.MixedReport()
	r.Units[1].Diff = "  ::add-mask::x\n##[error]y\n"
	replay(c, r)

	assert.Contains(t, stdout.String(), "::group::Plan for net\n"+reporttest.CreatePlan+"::endgroup::\n")
	assert.Lacks(t, stdout.String(), "::add-mask::", "##[")
	assert.Contains(t, stderr.String(), "\n::error file=infra/db/main.tf,line=7,title=stackrun db::quota exceeded%0AAsk for more.\n")
	written, err := os.ReadFile(summary)
	assert.OK(t, err)
	assert.Equal(t, string(written), "\n"+report.Markdown(r, 0))

	assert.OK(t, os.WriteFile(summary, make([]byte, stepSummaryLimit-10), 0o644))
	c.Summary(r)
	assert.Contains(t, stderr.String(), "the step summary was not written")
}
