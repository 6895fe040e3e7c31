package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"

	"github.com/stackrun/stackrun/runner"
)

// A way is how stackrun is asked for a change. None may alter the result.
type way string

const (
	unattended  way = "unattended"
	skipping    way = "with --skip-unchanged"
	resumed     way = "with --resume, after a failure"
	asked       way = "asked in a terminal"
	savedPlans  way = "from saved plans"
	jobPerUnit  way = "with a job for each unit"
	interrupted way = "interrupted and resumed"
)

// A request is what both sides are to do in one round.
type request struct {
	// command is "apply" or "destroy".
	command string
	// units are in the order of the work, so for a destroy consumers come first.
	units []*unit
	way   way
	// plansFirst adds a plan, which is held to what the command then does.
	plansFirst bool
}

func (r request) String() string { return fmt.Sprint(r.command, " ", names(r.units), " ", r.way) }

// waitsFor reports whether u may start only once other has succeeded.
func (r request) waitsFor(u, other *unit) bool {
	if r.command == "destroy" {
		return other.dependsOn(u)
	}
	return u.dependsOn(other)
}

// An outcome is how one or more runs of stackrun ended.
type outcome struct {
	runner.Report
	exitCode int
	events   []event
}

func (o outcome) succeeded() bool { return o.exitCode == 0 }

func (o outcome) of(u *unit) runner.Result {
	for _, result := range o.Units {
		if result.Path == u.path() {
			return result
		}
	}
	return runner.Result{}
}

// passed reports whether a unit is as its code says.
func (o outcome) passed(u *unit) bool {
	return slices.Contains([]runner.Status{runner.Applied, runner.Destroyed, runner.Unchanged, runner.Skipped}, o.of(u).Status)
}

// A subject is the copy that stackrun runs.
type subject struct{ *treeCopy }

// stackrun takes the words for the engine after a "--".
func (s subject) stackrun(drive driver, args ...string) outcome {
	report := filepath.Join(s.dir, "report.json")
	check(s.t, os.RemoveAll(report))
	if !slices.Contains(args, "--") {
		args = append(args, "--")
	}
	o := outcome{exitCode: s.run(s.command(".", *binary, slices.Concat(args[:1], []string{"--report", report}, args[1:], s.engineArgs())...), drive)}
	text, err := os.ReadFile(report)
	if err != nil || !slices.Contains([]int{0, 1, 130}, o.exitCode) {
		s.t.Fatalf("exit code %d; reading the report: %v\n%s", o.exitCode, err, &s.transcript)
	}
	check(s.t, json.Unmarshal(text, &o.Report))
	o.events = s.takeEvents()
	return o
}

func (s subject) plans() string { return filepath.Join(s.dir, "plans") }

func (s subject) plan(r request) outcome {
	args := append([]string{"plan"}, paths(r.units)...)
	switch {
	case r.command == "destroy":
		args = append(args, "--destroy")
	case r.way == savedPlans:
		check(s.t, os.RemoveAll(s.plans()))
		args = append(args, "--out", s.plans())
	}
	return s.stackrun(withoutTerminal, args...)
}

func (s subject) change(r request) outcome {
	approved := append([]string{r.command, "--auto-approve"}, paths(r.units)...)
	switch r.way {
	case skipping:
		return s.stackrun(withoutTerminal, append(approved, "--skip-unchanged")...)
	case resumed:
		return s.stackrun(withoutTerminal, "apply", "--auto-approve", "--resume")
	case asked:
		return s.stackrun(answeringYes, append([]string{r.command}, paths(r.units)...)...)
	case savedPlans:
		return s.stackrun(withoutTerminal, "apply", "--auto-approve", "--plan", s.plans())
	case jobPerUnit:
		return s.runJobs(r)
	case interrupted:
		return s.interruptAndResume(approved)
	}
	return s.stackrun(withoutTerminal, approved...)
}

// runJobs does what a generated pipeline does: each unit has its own checkout, and a failure stops the jobs that need it.
func (s subject) runJobs(r request) (all outcome) {
	for i, u := range r.units {
		result := runner.Result{Path: u.path(), Status: runner.Blocked}
		if !slices.ContainsFunc(r.units[:i], func(other *unit) bool { return r.waitsFor(u, other) && !all.passed(other) }) {
			s.clean()
			job := s.stackrun(withoutTerminal, r.command, "--auto-approve", "--ordered", "--exact", u.path())
			all.exitCode, all.events = max(all.exitCode, job.exitCode), append(all.events, job.events...)
			if result = job.of(u); job.Error != "" {
				result = runner.Result{Path: u.path(), Status: runner.Failed}
			}
		}
		all.Units = append(all.Units, result)
	}
	return all
}

// interruptAndResume stops an apply in the resource "pause". With one unit and one
// resource at a time nothing else is cut short, so nothing else may be done twice.
func (s subject) interruptAndResume(apply []string) outcome {
	oneAtATime := []string{"-j", "1", "--", "-parallelism=1"}
	check(s.t, os.WriteFile(s.pauseFile(), nil, 0o644))
	first := s.stackrun(interruptingOnceGone(s.pauseFile()), append(apply, oneAtATime...)...)
	if first.exitCode != 130 {
		s.t.Fatalf("the apply was to be interrupted, but its exit code is %d\n%s", first.exitCode, &s.transcript)
	}
	second := s.stackrun(withoutTerminal, append([]string{"apply", "--auto-approve", "--resume"}, oneAtATime...)...)
	for i, result := range second.Units {
		if at := slices.IndexFunc(first.Units, func(r runner.Result) bool { return r.Path == result.Path }); result.Status == runner.Skipped {
			second.Units[i] = first.Units[at]
		}
	}
	// The unit that was cut short is applied twice, so its before hook rightly runs twice.
	second.events = append(first.events, slices.DeleteFunc(second.events, func(e event) bool {
		return e.isHook() && e.object == "before" && slices.Contains(first.events, e) && !slices.Contains(first.events, event{e.unit, "hook", "after", "apply"})
	})...)
	return second
}

// interruptingOnceGone presses Ctrl-C when a file has been removed.
func interruptingOnceGone(file string) driver {
	return func(cmd *exec.Cmd, output io.Writer) error {
		cmd.Stdout, cmd.Stderr = output, output
		if err := cmd.Start(); err != nil {
			return err
		}
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		for {
			select {
			case err := <-ended:
				return err
			case <-time.After(50 * time.Millisecond):
			}
			if _, err := os.Stat(file); err != nil {
				_ = cmd.Process.Signal(os.Interrupt) // if it has ended, its exit code tells
				return <-ended
			}
		}
	}
}

// answeringYes gives the command a terminal, and approves whenever it asks.
func answeringYes(cmd *exec.Cmd, output io.Writer) error {
	terminal, err := pty.Start(cmd)
	if err != nil {
		return err
	}
	defer terminal.Close()
	var screen bytes.Buffer
	chunk := make([]byte, 1<<16)
	for answers := 0; err == nil; { // a terminal that its program has closed gives an error, not the end of a file
		var n int
		n, err = terminal.Read(chunk)
		screen.Write(chunk[:n])
		for ; err == nil && answers < strings.Count(screen.String(), `Type "yes"`); answers++ {
			_, err = io.WriteString(terminal, "yes\n")
		}
	}
	_, _ = screen.WriteTo(output) // it is kept in memory
	return cmd.Wait()
}
