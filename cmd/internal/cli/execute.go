package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/runner"
)

// An execution is a command that walks the units: its flags, and then its run.
type execution struct {
	*app
	selector
	options          runner.Options
	reports          []string
	summary          bool
	autoApprove      bool
	detailedExitCode bool

	// attached is set when the engine of a single unit has the terminal to itself.
	attached bool
	// resumable is set once an apply is past its preview.
	resumable atomic.Bool
}

// newExecution gives cmd its job, and the flags that all such commands have.
func (a *app) newExecution(cmd *cobra.Command, command runner.Command) *execution {
	e := &execution{app: a, options: runner.Options{Command: command}}
	cmd.RunE = e.execute
	a.selectionFlags(cmd, &e.selector)
	e.engineFlag(cmd)
	flags := cmd.Flags()
	flags.IntVarP(&e.options.Jobs, "jobs", "j", 0, fmt.Sprintf("run at most `N` units at once (default: up to %d)", runner.DefaultJobs()))
	flags.BoolVar(&e.options.FailFast, "fail-fast", false, "start nothing new after a failure")
	flags.BoolVar(&e.options.AllowMocks, "allow-mocks", false, "use mock outputs wherever Terragrunt would")
	flags.BoolVar(&e.options.UpdateSource, "source-update", false, "fetch remote sources again")
	processFlags(cmd, &e.options)
	flags.StringArrayVar(&e.reports, "report", nil, "write the outcome to a `FILE`: .json, .md or .html (repeatable)")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "stream the engines' logs")
	flags.BoolVar(&a.json, "json", false, "stream events to stdout, as lines of JSON")
	if command != runner.Passthrough {
		flags.BoolVar(&e.summary, "summary", false, "print addresses and actions, and no diffs")
	}
	return e
}

// processFlags adds those of every command that starts an engine in each of several units.
func processFlags(cmd *cobra.Command, options *runner.Options) {
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 0, "interrupt a unit after this `DURATION`, such as 30m")
	cmd.Flags().BoolVar(&options.NoProviderProxy, "no-provider-proxy", false, "let the engines start their providers themselves")
}

func (e *execution) detailedExitCodeFlag(cmd *cobra.Command, when string) {
	cmd.Flags().BoolVar(&e.detailedExitCode, "detailed-exitcode", false, "exit 2 if "+when)
}

// planningFlags adds the flags that plan and apply share.
func (e *execution) planningFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&e.options.NoDestroy, "no-destroy", false, "fail a unit whose plan destroys or replaces a resource")
	flags.BoolVar(&e.options.SkipUnchanged, "skip-unchanged", false, "skip units that are as last applied from here (blind to drift)")
	flags.BoolVar(&e.options.NoPlanAhead, "no-plan-ahead", false, "plan no unit before those that it waits for have ended")
}

// changingFlags adds the flags that apply and destroy share.
func (e *execution) changingFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&e.autoApprove, "auto-approve", false, "do not ask")
	flags.StringArrayVar(&e.options.Expect, "expect", nil, "destroy or replace only what this plan's `REPORT` lists (repeatable)")
	flags.BoolVar(&e.options.Ordered, "ordered", false, "trust a pipeline for the order of the units not selected")
}

func (e *execution) execute(cmd *cobra.Command, args []string) error {
	for _, path := range e.reports {
		if err := ui.CheckReportPath(path); err != nil {
			return err
		}
	}
	started := time.Now()
	run, err := e.start(cmd, args)
	if err != nil {
		// A pipeline must not be left with the report of an earlier run.
		report := &runner.Report{Command: e.options.Command, Started: started, Error: err.Error()}
		if query := e.options.Query; query.Exact { // a merged report can then tell which units are missing
			for _, path := range query.Selectors {
				report.Units = append(report.Units, runner.Result{Path: filepath.Clean(path), Status: runner.Skipped})
			}
		}
		return errors.Join(err, writeReports(e.reports, report, nil))
	}
	e.attached = e.options.Terminal != nil && len(run.Selection().Units) == 1
	e.console.SetOrder(run.Order())
	if e.summary {
		e.console.OmitDiffs()
	}

	release := e.interrupts.guard(run.Force)
	report, err := run.Execute(cmd.Context())
	report.Next = e.nextStep(cmd, report)
	// The reports come first: a stalled reader can hold up the summary.
	err = errors.Join(err, e.writeReports(cmd.Context(), report, run.Selection()))
	release()
	e.console.Close()

	if e.attached {
		return cmp.Or(err, e.attachedOutcome(report))
	}
	e.console.Summary(report)
	if report.Next != "" && !e.json {
		e.tell("\n%s", report.Next)
	}
	return cmp.Or(err, outcome(report, e.detailedExitCode))
}

// start completes the options from the command line, and selects the units.
func (e *execution) start(cmd *cobra.Command, args []string) (*runner.Run, error) {
	o := &e.options
	var selectors []string
	selectors, o.Args = splitAtDash(cmd, args)
	o.Query = e.query(selectors)
	switch {
	case o.Jobs < 0 || o.Jobs == 0 && cmd.Flags().Changed("jobs"):
		return nil, usageError(cmd, "-j is %d: it must be at least 1", o.Jobs)
	case o.Timeout < 0:
		return nil, usageError(cmd, "--timeout is %s: it cannot be negative", o.Timeout)
	case o.Command == runner.Passthrough && len(o.Args) == 0:
		return nil, usageError(cmd, "name the engine's command after --, as in: stackrun run --all -- state list")
	}
	if err := e.setApproval(); err != nil {
		return nil, err
	}
	for _, path := range e.reports {
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		o.Ignore = append(o.Ignore, path)
	}
	if o.Command == runner.Passthrough && !e.json {
		o.Terminal = &runner.Terminal{In: e.stdin, Out: e.stdout, Err: e.stderr}
	}
	if o.Command != runner.Passthrough && e.console.Interactive() && !e.json {
		o.LendTerminal = e.console.LendTerminal
	}
	o.Events = e.show
	return e.newRun(cmd.Context(), &e.selector, *o)
}

func (e *execution) show(event runner.Event) {
	if event.Kind == runner.PassStarted && event.Pass == runner.Apply {
		e.resumable.Store(true)
	}
	if e.attached {
		e.messages(event)
	} else {
		e.console.Event(event)
	}
}

func (e *execution) setApproval() error {
	command := e.options.Command
	switch {
	case e.autoApprove || command != runner.Apply && command != runner.Destroy:
	case e.console.Interactive():
		e.options.Approve = e.console.Approve
	case e.options.UsePlans == "": // saved plans are their own approval
		return fmt.Errorf("%s needs approval, and there is no terminal to ask in\nRun it in a terminal, or add --auto-approve", command)
	}
	return nil
}

// outcome is the exit code that a report calls for, or nil for 0.
func outcome(report *runner.Report, detailed bool) error {
	switch {
	case report.Error != "" || report.Count(runner.Failed, runner.Blocked, runner.Interrupted) > 0:
		return exitFailed
	case detailed && report.Count(runner.Planned, runner.Deferred, runner.Applied, runner.Destroyed) > 0:
		return exitChanges
	default:
		return nil
	}
}
