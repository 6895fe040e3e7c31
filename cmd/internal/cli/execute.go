package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ci/review"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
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
	e.runFlags(cmd)
	e.reportFlag(cmd)
	return e
}

func (e *execution) execute(cmd *cobra.Command, args []string) error {
	if err := report.CheckPaths(e.reports); err != nil {
		return err
	}
	var selectors []string
	selectors, e.options.Args = splitAtDash(cmd, args)
	e.options.Query = e.query(selectors)
	_, err := e.run(cmd, e.options, func(r *runner.Report, graph *report.Graph) error {
		r.Next = e.nextStep(cmd, r)
		if os.Getenv("STACKRUN_CI_JOB") != "" { // a generated job keeps its reports as artifacts, which its system does not mask
			review.Mask(r, os.Environ())
		}
		return report.WriteAll(e.reports, r, graph)
	})
	return err
}

// run carries out one run and shows it. It calls keep with the report before it prints the
// summary, which a stalled reader can hold up. A run that cannot start has a report
// too, so that a pipeline is not left with that of an earlier one.
func (e *execution) run(cmd *cobra.Command, options runner.Options, keep func(*runner.Report, *report.Graph) error) (*runner.Report, error) {
	started := time.Now()
	run, err := e.start(cmd, options)
	if err != nil {
		r := notStarted(options, started, err)
		return r, errors.Join(err, keep(r, nil))
	}
	e.attached = e.terminal() != nil && len(run.Selection().Units) == 1
	e.console.SetOrder(run.Order())
	if e.summary {
		e.console.OmitDiffs()
	}

	release := e.interrupts.guard(run.Force)
	r, err := run.Execute(cmd.Context())
	graph := e.graphFor(cmd.Context(), run.Selection())
	if graph != nil {
		r.Layers = graph.LayerOrder()
	}
	err = errors.Join(err, keep(r, graph))
	release()
	e.console.Close()

	if e.attached {
		return r, cmp.Or(err, e.attachedOutcome(r))
	}
	e.console.Summary(r)
	if r.Next != "" && !e.json {
		e.console.Tell("\n%s", r.Next)
	}
	return r, cmp.Or(err, outcome(r, e.detailedExitCode))
}

func notStarted(options runner.Options, started time.Time, err error) *runner.Report {
	r := &runner.Report{Command: options.Command, Started: started, Error: err.Error()}
	if options.Query.Exact { // a merged report can then tell which units are missing
		for _, path := range options.Query.Selectors {
			r.Units = append(r.Units, runner.Result{Path: filepath.Clean(path), Status: runner.Skipped})
		}
	}
	return r
}

// graphFor returns what the reports can show of the order, or nil: they stand without it.
func (e *execution) graphFor(ctx context.Context, selection *stack.Selection) *report.Graph {
	graph, err := report.GraphOf(selection)
	if err == nil && slices.ContainsFunc(e.reports, report.IsPage) {
		graph.Outside = report.DependentsOf(ctx, selection)
	}
	return graph
}

// start checks the options, connects them to the console, and selects the units.
func (e *execution) start(cmd *cobra.Command, o runner.Options) (*runner.Run, error) {
	if err := checkLimits(cmd, o); err != nil {
		return nil, err
	}
	if o.Command == runner.Passthrough && len(o.Args) == 0 {
		return nil, usageError(cmd, "name the engine's command after --, as in: stackrun run --all -- state list")
	}
	if err := e.setApproval(&o); err != nil {
		return nil, err
	}
	for _, path := range e.reports {
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		o.Ignore = append(o.Ignore, path)
	}
	if o.Command != runner.Passthrough && e.console.Interactive() && !e.json {
		o.LendTerminal = e.console.LendTerminal
	}
	o.Terminal, o.Events = e.terminal(), e.show
	return e.newRun(cmd.Context(), &e.selector, o)
}

// terminal is for an engine command that may have it to itself, and otherwise nil.
func (e *execution) terminal() *runner.Terminal {
	if e.options.Command != runner.Passthrough || e.json {
		return nil
	}
	return &runner.Terminal{In: e.stdin, Out: e.stdout, Err: e.stderr}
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

func (e *execution) setApproval(o *runner.Options) error {
	command := o.Command
	switch {
	case e.autoApprove || command != runner.Apply && command != runner.Destroy:
	case e.console.Interactive():
		o.Approve = e.console.Approve
	case o.UsePlans == "": // saved plans are their own approval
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
