package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/cmd/internal/ci"
	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/ci/review"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
)

// The commands in this file are those that the jobs of a generated pipeline call. Those
// that run units have the flags of a run, so that the set-up's variables can set them.

func (a *app) ciPlanCommand(system pipeline.System) *cobra.Command {
	request := ci.Request{System: system}
	cmd := &cobra.Command{
		Use: string(system) + " [SELECTOR...]",
		Long: `Plan the units that a request changes, and the destruction of those that it
removes. The plan becomes one comment on the request, and plan.md, plan.json and
` + review.RecordFile + `. The last, kept as an artifact, binds the merge.`,
		Example: fmt.Sprintf("  stackrun ci plan %s --changed-since origin/main --report-dir reports", system),
		Args:    onlySelectors,
	}
	cmd.Flags().StringVar(&request.Dir, "report-dir", "", "write the reports to `DIR`")
	pipelineNameFlag(cmd, &request.Name)
	e := &execution{app: a, options: runner.Options{Command: runner.Plan}}
	a.selectionFlags(cmd, &e.selector)
	e.runFlags(cmd)
	e.planningFlags(cmd)
	e.minimalRefreshFlag(cmd)
	e.planFileFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, selectors []string) error {
		if e.ChangedSince == "" || request.Dir == "" {
			return usageError(cmd, "%s needs --changed-since and --report-dir", cmd.CommandPath())
		}
		request.Options, request.Run, request.Log = e.options, e.ciRunner(cmd), a.console
		request.Options.Query = e.query(selectors)
		return request.Plan(cmd.Context())
	}
	return cmd
}

func (a *app) ciSelectCommand(system pipeline.System) *cobra.Command {
	push := ci.Push{Committed: pipeline.Committed{System: system}}
	cmd := &cobra.Command{
		Use: string(system) + " [SELECTOR...]",
		Long: `Choose the units that a push applies: those that have changed since the last
run that succeeded, or since any commit that was tried after it. On GitHub they
become the step's outputs; on GitLab a child pipeline is printed. Each job is
told what the plans of the merged requests let it destroy.`,
		Example: fmt.Sprintf("  stackrun ci select %s --pipeline-version %d --changed-since HEAD~", system, pipeline.Version),
		Args:    onlySelectors,
	}
	s := a.ciScopeFlags(cmd, system)
	flags := cmd.Flags()
	flags.BoolVar(&push.All, "all", false, "choose every unit")
	flags.StringVar(&push.ChangedSince, "changed-since", "", "compare with this `REF`, and not with earlier runs")
	flags.StringArrayVar(&push.AllowDestroy, "allow-destroy", nil, "in a run started by hand, treat this `FOLDER` as --unguarded (repeatable)")
	flags.BoolVar(&push.Check, "check", false, "only fail if the pipeline could not apply every unit")
	flags.IntVar(&push.Committed.Version, "pipeline-version", 0, "the pipeline that calls has version `N`")
	if system == pipeline.GitHub {
		flags.StringVar(&push.Committed.Stages, "stages", "", "the `DIGEST` of the workflow's stages")
	} else {
		flags.StringVar(&push.Setup, "setup", "", "the set-up `FILE`, from the root of the repository")
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// An earlier pipeline has other flags, which come before its version.
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown && cmd.Flags().Changed("max-jobs") && push.Committed.Stages == "" {
			return cmp.Or(push.Committed.RequireCurrent(), flagError(cmd, err))
		}
		return flagError(cmd, err)
	})
	cmd.RunE = func(cmd *cobra.Command, selectors []string) error {
		push.Scope, push.Select, push.Log = s.with(selectors), a.ciSelector(&s.selector), a.console
		jobs, err := push.Jobs(cmd.Context())
		if err != nil || push.Check {
			return err
		}
		if system == pipeline.GitHub {
			return appendStepOutputs(jobs)
		}
		_, err = a.stdout.Write(jobs)
		return err
	}
	return cmd
}

func ciGuardCommand(system pipeline.System) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     string(system),
		Long:    "Fail if a newer run of the pipeline has begun to apply, which this one would undo.",
		Example: "  stackrun ci guard " + string(system),
		Args:    noArguments,
		RunE:    func(cmd *cobra.Command, _ []string) error { return ci.RequireNewest(cmd.Context(), system, name) },
	}
	pipelineNameFlag(cmd, &name)
	return cmd
}

func (a *app) ciPreviewCommand(system pipeline.System) *cobra.Command {
	cmd := &cobra.Command{
		Use: string(system),
		Long: `Plan all that ci select gave to the jobs of one layer, for whoever approves them.
The JSON report binds those jobs.`,
		Example: fmt.Sprintf(`  stackrun ci preview %s --work "$WORK" --report plan.json`, system),
	}
	a.ciJob(cmd, &ci.Job{System: system}, ci.Job.Preview)
	return cmd
}

func (a *app) ciApplyCommand(system pipeline.System) *cobra.Command {
	job := ci.Job{System: system}
	cmd := &cobra.Command{
		Use: string(system),
		Long: `Apply the units that ci select gave to this job, and destroy the removed ones,
without asking. A unit that would destroy or replace what no review showed fails,
as does one that would change what the approver's plan did not list.`,
		Example: fmt.Sprintf(`  stackrun ci apply %s --work "$WORK" --job 0`, system),
	}
	e := a.ciJob(cmd, &job, ci.Job.Apply)
	flags := cmd.Flags()
	flags.IntVar(&job.Number, "job", 0, "this is job `N` of the stage, counted from 0")
	flags.BoolVar(&job.Late, "late", false, "this is the job that runs after the later stages")
	flags.StringVar(&e.options.Approved, "approved", "", "change only what this `REPORT` of ci preview lists")
	return cmd
}

// ciJob gives cmd the flags of a job that has work from ci select, and makes it do that.
func (a *app) ciJob(cmd *cobra.Command, job *ci.Job, do func(ci.Job, context.Context) error) *execution {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&job.Work, "work", "", "the `TEXT` that ci select wrote for this stage")
	flags.BoolVar(&job.Held, "held", false, "an earlier stage has failed, so take only the units of a hotfix")
	e := &execution{app: a, options: runner.Options{Command: runner.Apply}, autoApprove: true}
	e.reportFlag(cmd)
	a.scopeFlags(cmd, &e.selector)
	e.runFlags(cmd)
	e.planningFlags(cmd)
	cmd.Args = noArguments
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		job.Reports, job.Options, job.Run, job.Log = e.reports, e.options, e.ciRunner(cmd), a.console
		job.Options.Query = e.Query
		return do(*job, cmd.Context())
	}
	return e
}

func pipelineNameFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "name", ci.DefaultName, "the `NAME` that the pipeline was generated with")
}

// ciRunner prints a run's error in its place in the log, since another run may follow.
// The job masks and writes the reports itself.
func (e *execution) ciRunner(cmd *cobra.Command) ci.Runner {
	return func(ctx context.Context, options runner.Options) (*runner.Report, error) {
		defer e.closeProject() // it remembers outputs and files that the run may have changed
		cmd.SetContext(ctx)
		r, err := e.run(cmd, options, func(*runner.Report, *report.Graph) error { return nil })
		if code := e.conclude(err); code != 0 {
			return r, code
		}
		return r, nil
	}
}
