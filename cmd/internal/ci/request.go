package ci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/ci/review"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// A Request is the job that plans a pull or merge request.
type Request struct {
	System pipeline.System
	Name   string
	// Dir receives plan.md, plan.json and [review.RecordFile].
	Dir string
	// Options are those of the plan. Their query's ChangedSince is what the request would be merged into.
	Options runner.Options

	Run Runner
	Log Log
}

// Plan plans, writes the reports and comments. It does the last two for a plan that fails too.
func (p Request) Plan(ctx context.Context) error {
	environ := os.Environ() // while it still has the token, which is to be masked too
	host := reviewHost(p.System, takeToken(), p.Name)
	request, err := host.Current()
	if err != nil {
		return fmt.Errorf("%w\nThis command is for the job of a request. Elsewhere, run: stackrun plan --changed-since %s", err, p.Options.Query.ChangedSince)
	}
	// A runner that keeps its files must not hand on the record of another job.
	if err := os.Remove(filepath.Join(p.Dir, review.RecordFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	plan, outcome := p.planWithRemovals(ctx)
	if ctx.Err() != nil {
		return cmp.Or(outcome, ctx.Err())
	}
	review.Mask(plan, environ)
	if err := p.write(plan, review.NewRecord(request, plan)); err != nil {
		return err
	}
	p.comment(ctx, host, request, plan)
	return outcome
}

// planWithRemovals returns one report for the units that stay and those that are removed.
func (p Request) planWithRemovals(ctx context.Context) (*runner.Report, error) {
	options := p.Options
	options.Args = []string{"-lock=false"} // a request must not hold up an apply
	staying, outcome := p.Run(ctx, options)
	if len(staying.Removed) == 0 || ctx.Err() != nil {
		return staying, outcome
	}
	p.Log.Tell("Planning the destruction of the removed units.")
	options.PlanDestroy = true
	options.Query = stack.Query{Removed: true, ChangedSince: options.Query.ChangedSince, Selectors: staying.Removed, Exact: true}
	removed, removal := p.Run(ctx, options)
	return report.Merge([]*runner.Report{staying, removed}), cmp.Or(removal, outcome)
}

func (p Request) write(plan *runner.Report, record review.Record) error {
	if err := report.WriteAll([]string{filepath.Join(p.Dir, "plan.json"), filepath.Join(p.Dir, "plan.md")}, plan, nil); err != nil {
		return err
	}
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.Dir, review.RecordFile), content, 0o644)
}

// comment only warns if it fails: the plan is in the log and the artifacts too.
func (p Request) comment(ctx context.Context, host review.Host, request review.Request, plan *runner.Report) {
	comment := review.Comment{
		Pipeline: p.Name, Markdown: report.Markdown(plan, review.MaxMarkdown),
		OnlyUpdate: len(plan.Units) == 0 && len(plan.Removed) == 0 && plan.Error == "",
	}
	if err := review.Post(ctx, host, request, comment); err != nil {
		p.Log.Warn("The plan was not written as a comment on %s: %v.", request.Name, err)
	}
}
