package ci

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/ci/checkout"
	"github.com/stackrun/stackrun/cmd/internal/ci/history"
	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/stack"
)

// A Push is the job that chooses what a commit on the main branch applies.
type Push struct {
	Scope
	// Committed is what the calling pipeline says of itself.
	Committed pipeline.Committed
	// Setup is as in [pipeline.Parent].
	Setup string
	// All and ChangedSince choose the units, in place of the earlier runs.
	All          bool
	ChangedSince string
	// AllowDestroy has the folders that count as unguarded, in a run that is started by hand.
	AllowDestroy []string
	// Check only finds out whether the pipeline could apply every unit, and destroy those removed since ChangedSince.
	Check bool

	Select Selector
	Log    Log
}

// push is a [Push] with what it has found out.
type push struct {
	Push
	getenv     func(string) string
	repository checkout.Checkout
	runs       history.History
	// changed remembers the selection since each commit.
	changed map[string]*stack.Selection
}

// Jobs describes the jobs that apply: as a step's outputs for GitHub, and as a child pipeline for GitLab.
func (flags Push) Jobs(ctx context.Context) ([]byte, error) {
	p := &push{Push: flags, getenv: takeToken(), changed: map[string]*stack.Selection{}}
	var err error
	if p.repository, err = checkout.Open(ctx, "."); err != nil {
		return nil, err
	}
	options, err := p.options(p.repository)
	if err = cmp.Or(err, p.Committed.RequireCurrent(), p.requireArtifacts()); err != nil {
		return nil, err
	}
	var start startingPoint
	if p.Check && p.ChangedSince != "" {
		start.removedSince = []string{p.ChangedSince}
	} else if !p.Check {
		if start, err = p.startingPoint(ctx); err != nil {
			return nil, err
		}
	}
	selection, why, err := p.changedSinceAny(ctx, start.compared())
	if err != nil {
		return nil, err
	}
	stages, err := p.Committed.StagesFor(selection.Project.Layers())
	if err != nil {
		return nil, err
	}
	if err := p.refuseCrossings(ctx, selection.Project, start.removedSince); err != nil {
		return nil, err
	}
	rollout := newRollout(ctx, selection, stages)
	if !p.Check {
		p.explain(selection, why)
		err = p.complete(ctx, &rollout, selection, start)
	} else {
		rollout.Removals, err = p.removals(ctx, start.removedSince)
	}
	if err != nil {
		return nil, err
	}
	return describeJobs(ctx, p.System, pipeline.Parent{Options: options, Setup: p.Setup}, selection, rollout)
}

// requireArtifacts fails if the server cannot run the workflow's artifact actions. It reads
// the workflow's file, which may have been edited since it was generated.
func (p *push) requireArtifacts() error {
	name, _, _ := strings.Cut(strings.TrimPrefix(p.getenv("GITHUB_WORKFLOW_REF"), p.getenv("GITHUB_REPOSITORY")), "@refs/")
	workflow, _ := os.ReadFile(p.repository.Join(name)) // outside a workflow there is none
	return pipeline.RequireArtifacts(p.getenv("GITHUB_SERVER_URL"), workflow)
}

// A startingPoint has the commits at which the units may last have been applied.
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

func (p *push) startingPoint(ctx context.Context) (start startingPoint, err error) {
	if p.runs, err = earlierRuns(ctx, p.System, p.getenv, p.Name); err != nil {
		return start, err
	}
	if err := p.runs.RequireNewest(); err != nil {
		return start, err
	}
	chosen, why := p.All || p.ChangedSince != "", p.runs.WhyEverything()
	var lost []string
	if start.tried, lost, err = p.repository.Ancestors(ctx, p.runs.Bases()); err != nil {
		return start, err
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
	if p.runs.Forgotten {
		return start, errors.New("the record of earlier runs has no success, and older runs have expired or are too far back, so it is not known which units are behind\n" +
			"Nothing was applied. " + howToStart(p.System) + " with the input since: the last commit that was applied. Or give it all, to apply every unit")
	}
	if !p.runs.Recorded {
		p.Log.Warn("There is no token for the CI system's API, so the units of an earlier run that failed are not taken over.")
	}
	if why != "" {
		p.Log.Tell("%s, so every unit is applied.", why)
	} else if len(lost) > 0 {
		p.Log.Warn("The commit %.12s of an earlier run is no longer on this branch, so every unit is applied.", lost[0])
	}
	start.everything = why != "" || len(lost) > 0
	return start, nil
}

// since selects the pipeline's units that have changed since a commit, or all for "".
func (p *push) since(ctx context.Context, base string) (*stack.Selection, error) {
	if selection, ok := p.changed[base]; ok {
		return selection, nil
	}
	selection, err := p.Select(ctx, p.query(base))
	if err == nil {
		p.changed[base] = selection
	}
	return selection, err
}

// changedSinceAny selects the units that differ from at least one of the bases, and says why.
func (p *push) changedSinceAny(ctx context.Context, bases []string) (selection *stack.Selection, why map[string]string, err error) {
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
		selection, err = p.Select(ctx, stack.Query{Selectors: slices.Sorted(maps.Keys(why)), Exact: true})
	}
	return selection, why, err
}

func (p *push) explain(selection *stack.Selection, why map[string]string) {
	if len(selection.Units) == 0 {
		p.Log.Tell("Nothing to apply.")
	} else {
		p.Log.Tell("%s to apply:", text.Count(len(selection.Units), "unit"))
	}
	for _, unit := range selection.Units {
		if why[unit.Path] != "" {
			p.Log.Tell("  %s: %s", unit.Path, why[unit.Path])
		} else {
			p.Log.Tell("  %s", unit.Path)
		}
	}
}
