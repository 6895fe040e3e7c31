package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/stackrun/stackrun/cmd/internal/ci/checkout"
	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
	"github.com/stackrun/stackrun/stack"
)

// A Generation writes the pipeline that a team commits, or checks the one that is there.
type Generation struct {
	Scope
	// Workflow has the settings that only GitHub has.
	Workflow pipeline.Workflow
	// Branch is the one to apply, or empty for the default branch.
	Branch string
	// Setup is the path of a YAML file that installs stackrun and the engine.
	Setup string
	// MaxJobsChosen and RunnersChosen say that the user set these, so that local
	// state does not change their defaults.
	MaxJobsChosen, RunnersChosen bool

	Select Selector
	Log    Log
}

// Pipeline returns the text of the file.
func (g Generation) Pipeline(ctx context.Context) ([]byte, error) {
	repository, options, selection, err := g.load(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.checkUnguarded(selection); err != nil {
		return nil, err
	}
	options.Branch = cmp.Or(g.Branch, repository.DefaultBranch(ctx))

	local := withLocalState(ctx, selection)
	if len(local) > 0 && len(local) == len(selection.Units) && !g.MaxJobsChosen {
		options.MaxJobs = 1
	}
	if err := requireSharedState(local, options.MaxJobs); err != nil {
		return nil, err
	}
	if len(local) > 0 {
		g.Log.Warn("With local state, one job applies each layer, and all must run on one machine that keeps its files. A remote backend lets many runners share the work.")
		if !g.RunnersChosen {
			g.Workflow.RunsOn = []string{"self-hosted"}
		}
	}
	return g.pipelineText(ctx, repository, options, selection)
}

func (g Generation) load(ctx context.Context) (repository checkout.Checkout, options pipeline.Options, selection *stack.Selection, err error) {
	if repository, err = checkout.Open(ctx, "."); err == nil {
		selection, err = g.Select(ctx, g.query(""))
	}
	if err == nil {
		options, err = g.options(repository)
	}
	return repository, options, selection, err
}

func (g Generation) checkUnguarded(selection *stack.Selection) error {
	for _, folder := range g.Unguarded {
		if folder == "" || !slices.ContainsFunc(selection.Units, func(unit *stack.Unit) bool { return inFolder(unit.Path, folder) }) {
			return fmt.Errorf("--unguarded %q: the pipeline has no unit there\nName a folder from here, not a glob, or . for all", folder)
		}
	}
	return nil
}

func (g Generation) pipelineText(ctx context.Context, repository checkout.Checkout, options pipeline.Options, selection *stack.Selection) ([]byte, error) {
	var err error
	parent := pipeline.Parent{Options: options}
	g.Workflow.Options = options
	everything := newRollout(ctx, selection, stage.Of(selection.Project.Layers()))
	switch {
	case g.Setup == "":
	case g.System == pipeline.GitHub:
		g.Workflow.Setup, err = os.ReadFile(g.Setup)
	default:
		parent.Setup, err = repository.Locate(g.Setup)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("--setup: %w", err)
	case g.System == pipeline.GitHub:
		return g.Workflow.Generate(everything)
	default:
		return parent.Generate(everything)
	}
}

// Check fails unless the pipeline at path, or else at the system's usual place, can apply every unit.
func (g Generation) Check(ctx context.Context, path string) (checked string, err error) {
	repository, options, selection, err := g.load(ctx)
	if err != nil {
		return "", err
	}
	path = cmp.Or(path, repository.Join(g.System.File()))
	return path, g.checkFile(ctx, path, options, selection)
}

func (g Generation) checkFile(ctx context.Context, path string, options pipeline.Options, selection *stack.Selection) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no pipeline at %s\nWrite it with `stackrun ci generate %s`, or name its file after --check", path, g.System)
	} else if err != nil {
		return err
	}
	if err := g.checkText(ctx, text, options, selection); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (g Generation) checkText(ctx context.Context, text []byte, options pipeline.Options, selection *stack.Selection) error {
	committed, err := pipeline.ReadCommitted(g.System, text)
	if err != nil {
		return err
	}
	stages, err := committed.StagesFor(selection.Project.Layers())
	if err = cmp.Or(err, committed.RequireJobs(text, stages)); err != nil {
		return err
	}
	options.MaxJobs = committed.MaxJobs
	_, err = describeJobs(ctx, g.System, pipeline.Parent{Options: options}, selection, newRollout(ctx, selection, stages))
	return err
}
