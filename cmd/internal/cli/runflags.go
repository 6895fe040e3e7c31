package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/stackrun/stackrun/runner"
)

// runFlags adds the flags that say how the units run, and how that is shown.
func (e *execution) runFlags(cmd *cobra.Command) {
	e.engineFlag(cmd)
	flags := cmd.Flags()
	jobsFlag(cmd, &e.options)
	flags.BoolVar(&e.options.FailFast, "fail-fast", false, "start nothing new after a failure")
	flags.BoolVar(&e.options.AllowMocks, "allow-mocks", false, "use mock outputs wherever Terragrunt would")
	sourceUpdateFlag(cmd, &e.options)
	processFlags(cmd, &e.options)
	flags.BoolVarP(&e.verbose, "verbose", "v", false, "stream the engines' logs")
	flags.BoolVar(&e.json, "json", false, "stream events to stdout, as lines of JSON")
	if e.options.Command != runner.Passthrough {
		flags.BoolVar(&e.summary, "summary", false, "print addresses and actions, and no diffs")
	}
}

func jobsFlag(cmd *cobra.Command, options *runner.Options) {
	cmd.Flags().IntVarP(&options.Jobs, "jobs", "j", 0, fmt.Sprintf("run at most `N` units at once (default: up to %d)", runner.DefaultJobs()))
}

func sourceUpdateFlag(cmd *cobra.Command, options *runner.Options) {
	cmd.Flags().BoolVar(&options.UpdateSource, "source-update", false, "fetch remote sources again")
}

// checkLimits refuses a -j or a --timeout under which nothing could run.
func checkLimits(cmd *cobra.Command, o runner.Options) error {
	switch {
	case o.Jobs < 0 || o.Jobs == 0 && cmd.Flags().Changed("jobs"):
		return usageError(cmd, "-j is %d: it must be at least 1", o.Jobs)
	case o.Timeout < 0:
		return usageError(cmd, "--timeout is %s: it cannot be negative", o.Timeout)
	}
	return nil
}

func (e *execution) reportFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&e.reports, "report", nil, "write the outcome to a `FILE`: .json, .md or .html (repeatable)")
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
	e.expectFlag(cmd)
	flags.BoolVar(&e.options.Ordered, "ordered", false, "trust a pipeline for the order of the units not selected")
}

func (e *execution) expectFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&e.options.Expect, "expect", nil, "destroy or replace only what this plan's `REPORT` lists (repeatable)")
}

// removedFlag adds --removed, with which a plan is that of a destroy.
func (e *execution) removedFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&e.Removed, "removed", false, usage)
	cmd.PreRun = func(*cobra.Command, []string) {
		if e.Removed && e.options.Command == runner.Plan {
			e.options.PlanDestroy = true
		}
	}
}

func (e *execution) renamedSinceFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&e.RenamedSince, "renamed-since", nil, "refuse units renamed since a git `REF` without a moved block (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("renamed-since", cobra.NoFileCompletions)
}

func (e *execution) minimalRefreshFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&e.options.MinimalRefresh, "minimal-refresh", false, "refresh only the resources that the code changes (blind to other drift)")
}

// planFileFlags adds the flags that keep plans as files.
func (e *execution) planFileFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&e.options.SavePlans, "out", "", "save the plans in a private `DIR`, for apply --plan")
	cmd.Flags().StringVar(&e.options.JSONOutDir, "json-out-dir", "", "write each unit's plan as JSON, to `DIR`/UNIT/tfplan.json")
	_ = cmd.MarkFlagDirname("out")
	_ = cmd.MarkFlagDirname("json-out-dir")
}
