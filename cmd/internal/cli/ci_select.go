package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/pipeline/checkout"
	"github.com/stackrun/stackrun/cmd/internal/pipeline/history"
	"github.com/stackrun/stackrun/cmd/internal/ui/text"
	"github.com/stackrun/stackrun/stack"
)

// A pushSelection is one use of `ci select`.
type pushSelection struct {
	*app
	ciScope
	system       pipeline.System
	capacity     pipeline.Capacity
	setup        string
	check        bool
	allowDestroy []string

	selectors  []string
	getenv     func(string) string
	repository checkout.Checkout
	runs       history.History
	// changed remembers the selection since each commit.
	changed map[string]*stack.Selection
}

func (a *app) ciSelectCommand(system pipeline.System) *cobra.Command {
	p := &pushSelection{app: a, system: system, changed: map[string]*stack.Selection{}}
	cmd := &cobra.Command{
		Use: string(system) + " [SELECTOR...]",
		Long: `Choose the units that a push applies: those that have changed since the last
run that succeeded, or since any commit that was tried after it. On GitHub they
become the step's outputs; on GitLab a child pipeline is printed. Each job is
told what the plans of the merged requests let it destroy.`,
		Example: fmt.Sprintf("  stackrun ci select %s --changed-since HEAD~", system),
		Args:    onlySelectors,
		RunE:    p.run,
	}
	a.ciScopeFlags(cmd, &p.ciScope, system)
	flags := cmd.Flags()
	flags.BoolVar(&p.All, "all", false, "choose every unit")
	flags.StringVar(&p.ChangedSince, "changed-since", "", "compare with this `REF`, and not with earlier runs")
	flags.StringArrayVar(&p.allowDestroy, "allow-destroy", nil, "in a run started by hand, treat this `FOLDER` as --unguarded (repeatable)")
	flags.BoolVar(&p.check, "check", false, "only fail if the pipeline could not apply every unit")
	flags.IntVar(&p.capacity.Version, "pipeline-version", 1, "the pipeline that calls has version `N`")
	if system == pipeline.GitHub {
		flags.IntVar(&p.capacity.MaxWaves, "max-waves", 0, "the workflow has `N` waves")
		flags.BoolVar(&p.capacity.Approvals, "approvals", false, "the workflow can ask for approval before each wave")
	} else {
		flags.StringVar(&p.setup, "setup", "", "the set-up `FILE`, from the root of the repository")
	}
	return cmd
}

func (p *pushSelection) run(cmd *cobra.Command, selectors []string) error {
	ctx := cmd.Context()
	p.selectors, p.getenv, p.capacity.MaxJobs = selectors, takeToken(), p.maxJobs
	var err error
	if p.repository, err = checkout.Open(ctx, "."); err != nil {
		return err
	}
	options, err := p.options(p.repository, selectors)
	if err != nil {
		return err
	}
	if err := p.requireArtifacts(); err != nil {
		return err
	}
	var start startingPoint
	if !p.check {
		if start, err = p.startingPoint(ctx); err != nil {
			return err
		}
	}
	selection, why, err := p.changedSinceAny(ctx, start.compared())
	if err != nil {
		return err
	}
	rollout := newRollout(selection)
	if !p.check {
		p.explain(selection, why)
		if err := p.complete(ctx, &rollout, selection, start); err != nil {
			return err
		}
	}
	jobs, err := p.applyJobs(ctx, p.system, pipeline.Parent{Options: options, Setup: p.setup}, p.capacity, selection, rollout)
	if err != nil || p.check {
		return err
	}
	if p.system == pipeline.GitHub {
		return appendStepOutputs(jobs)
	}
	_, err = p.stdout.Write(jobs)
	return err
}

// requireArtifacts reads the workflow that is running, for it may have been edited.
func (p *pushSelection) requireArtifacts() error {
	name, _, _ := strings.Cut(strings.TrimPrefix(p.getenv("GITHUB_WORKFLOW_REF"), p.getenv("GITHUB_REPOSITORY")), "@refs/")
	workflow, _ := os.ReadFile(p.repository.Join(name)) // outside a workflow there is none
	return pipeline.RequireArtifacts(p.getenv("GITHUB_SERVER_URL"), workflow)
}

// A startingPoint is what the states may stem from.
type startingPoint struct {
	// tried has the commits of earlier runs that are on this branch, oldest first.
	tried []string
	// bases is tried, unless a commit was named in their place.
	bases []string
	// unsettled is tried from the last success on. That run has used up the reviews
	// before it, and has destroyed or kept the units that were removed.
	unsettled []string
	// removedSince is unsettled, unless a commit was named in its place.
	removedSince []string
	// everything says that a unit may be behind though it has changed since no base.
	everything bool
}

// compared returns the commits to select by, or none for every unit.
func (s startingPoint) compared() []string {
	if s.everything {
		return nil
	}
	return s.bases
}

func (p *pushSelection) startingPoint(ctx context.Context) (start startingPoint, err error) {
	if p.runs, err = earlierRuns(ctx, p.system, p.getenv, p.name); err != nil {
		return start, err
	}
	if err := p.runs.RequireNewest(); err != nil {
		return start, err
	}
	chosen, why := p.All || p.ChangedSince != "", p.runs.WhyEverything()
	var lost []string
	if p.capacity.Version >= pipeline.Version || !chosen && why == "" {
		if start.tried, lost, err = p.repository.Ancestors(ctx, p.runs.Bases()); err != nil {
			return start, err
		}
	}
	start.unsettled = start.tried[max(slices.Index(start.tried, p.runs.LastSuccess()), 0):]
	start.bases, start.removedSince, start.everything = start.tried, start.unsettled, p.All
	if p.ChangedSince != "" {
		start.bases = []string{p.ChangedSince}
		start.removedSince = start.bases
	}
	if chosen {
		return start, nil
	}
	if !p.runs.Recorded {
		p.warn("There is no token for the CI system's API, so the units of an earlier run that failed are not taken over.")
	}
	if why != "" {
		p.tell("%s, so every unit is applied.", why)
	} else if len(lost) > 0 {
		p.warn("The commit %.12s of an earlier run is no longer on this branch, so every unit is applied.", lost[0])
	}
	start.everything = why != "" || len(lost) > 0
	return start, nil
}

// since selects the pipeline's units that have changed since a commit, or all for "".
func (p *pushSelection) since(ctx context.Context, base string) (*stack.Selection, error) {
	if selection, ok := p.changed[base]; ok {
		return selection, nil
	}
	query := p.queryOrAll(p.selectors)
	query.ChangedSince = base
	selection, err := p.selectUnits(ctx, &p.selector, query)
	if err == nil {
		p.changed[base] = selection
	}
	return selection, err
}

// changedSinceAny selects the units that differ from at least one of the bases, and says why.
func (p *pushSelection) changedSinceAny(ctx context.Context, bases []string) (selection *stack.Selection, why map[string]string, err error) {
	if len(bases) == 0 {
		bases = []string{""}
	}
	why = map[string]string{}
	for _, base := range bases {
		if selection, err = p.since(ctx, base); err != nil {
			return nil, nil, err
		}
		for _, unit := range selection.Units {
			why[unit.Path] = selection.Why[unit.Path]
		}
	}
	if len(why) > len(selection.Units) {
		selection, err = p.selectUnits(ctx, &p.selector, stack.Query{Selectors: slices.Sorted(maps.Keys(why)), Exact: true})
	}
	return selection, why, err
}

func (p *pushSelection) explain(selection *stack.Selection, why map[string]string) {
	if len(selection.Units) == 0 {
		p.tell("Nothing to apply.")
	} else {
		p.tell("%s to apply:", text.Count(len(selection.Units), "unit"))
	}
	for _, unit := range selection.Units {
		if why[unit.Path] != "" {
			p.tell("  %s: %s", unit.Path, why[unit.Path])
		} else {
			p.tell("  %s", unit.Path)
		}
	}
}

func earlierRuns(ctx context.Context, system pipeline.System, getenv func(string) string, name string) (history.History, error) {
	if system == pipeline.GitHub {
		return history.FromGitHub(ctx, getenv)
	}
	return history.FromGitLab(ctx, getenv, name)
}
