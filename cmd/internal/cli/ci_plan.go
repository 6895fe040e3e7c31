package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/pipeline/review"
	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/runner"
)

// A requestPlan is one use of `ci plan`.
type requestPlan struct {
	ciJob
	system    pipeline.System
	name, dir string
}

func (a *app) ciPlanCommand(system pipeline.System) *cobra.Command {
	p := &requestPlan{ciJob: ciJob{app: a}, system: system}
	cmd := &cobra.Command{
		Use: string(system) + " [SELECTOR...]",
		Long: `Plan the units that a request changes, and the destruction of those that it
removes. The plan becomes one comment on the request, and plan.md, plan.json and
` + review.RecordFile + `. The last, kept as an artifact, binds the merge.`,
		Example: fmt.Sprintf("  stackrun ci plan %s --changed-since origin/main --report-dir reports", system),
		Args:    onlySelectors,
		RunE:    p.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&p.ChangedSince, "changed-since", "", "the `REF` that the request would be merged into")
	flags.StringVar(&p.dir, "report-dir", "", "write the reports to `DIR`")
	flags.StringVar(&p.name, "name", defaultPipelineName, "the `NAME` that the pipeline was generated with")
	a.scopeFlags(cmd, &p.selector)
	return cmd
}

func (p *requestPlan) run(cmd *cobra.Command, selectors []string) error {
	if p.ChangedSince == "" || p.dir == "" {
		return usageError(cmd, "%s needs --changed-since and --report-dir", cmd.CommandPath())
	}
	environ := os.Environ() // with the token
	host := reviewHost(p.system, takeToken(), p.name)
	request, err := host.Current()
	if err != nil {
		return fmt.Errorf("%w\nThis command is for the job of a request. Elsewhere, run: stackrun plan --changed-since %s", err, p.ChangedSince)
	}
	// A runner that keeps its files must not hand on the record of another job.
	if err := os.Remove(filepath.Join(p.dir, review.RecordFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	report, outcome := p.plan(selectors)
	if report == nil || errors.Is(outcome, exitInterrupted) {
		return outcome
	}
	report.Next = ""                            // the merge applies it
	record := review.NewRecord(request, report) // a masked address would match nothing at the merge
	review.Mask(report, environ)
	if err := p.write(report, record); err != nil {
		return err
	}
	p.comment(cmd.Context(), host, request, report)
	return outcome
}

// plan returns one report for the units that stay and those that are removed.
func (p *requestPlan) plan(selectors []string) (*runner.Report, error) {
	flags := []string{"plan", "--changed-since=" + p.ChangedSince}
	report, outcome := p.command(slices.Concat(flags, repeated("--exclude", p.Exclude)), selectors, "-lock=false")
	if report == nil || len(report.Removed) == 0 || errors.Is(outcome, exitInterrupted) {
		return report, outcome
	}
	removed, removal := p.command(append(flags, "--removed", "--exact"), report.Removed, "-lock=false")
	if removed == nil {
		return nil, removal
	}
	return ui.MergeReports([]*runner.Report{report, removed}), cmp.Or(removal, outcome)
}

func (p *requestPlan) write(report *runner.Report, record review.Record) error {
	if err := writeReports([]string{filepath.Join(p.dir, "plan.json"), filepath.Join(p.dir, "plan.md")}, report, nil); err != nil {
		return err
	}
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.dir, review.RecordFile), content, 0o644)
}

// comment fails no job: the plan is in the log and the artifacts too.
func (p *requestPlan) comment(ctx context.Context, host review.Host, request review.Request, report *runner.Report) {
	comment := review.Comment{
		Pipeline: p.name, Markdown: ui.Markdown(report, review.MaxMarkdown),
		OnlyUpdate: len(report.Units) == 0 && len(report.Removed) == 0 && report.Error == "",
	}
	if err := review.Post(ctx, host, request, comment); err != nil {
		p.warn("The plan was not written as a comment on %s: %v.", request.Name, err)
	}
}
