package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/pipeline/checkout"
	"github.com/stackrun/stackrun/stack"
)

// defaultPipelineName names a workflow, or GitLab's jobs and environment.
const defaultPipelineName = "stackrun"

func (a *app) ciCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ci",
		Short: "Generate a pipeline for GitHub Actions or GitLab CI",
		Example: `  stackrun ci generate github >.github/workflows/stackrun.yml
  stackrun ci generate gitlab >.gitlab-ci.yml`,
	}
	cmd.AddCommand(
		forEachSystem("generate", "Print a pipeline that plans requests and applies what has changed", a.ciGenerateCommand),
		forEachSystem("plan", "Plan a request, and comment on it (pipelines call this)", a.ciPlanCommand),
		forEachSystem("select", "Choose the units that a push applies (pipelines call this)", a.ciSelectCommand),
		forEachSystem("guard", "Fail if a newer run has begun (pipelines call this)", ciGuardCommand),
		forEachSystem("apply", "Apply one job's units, as they were reviewed (pipelines call this)", a.ciApplyCommand),
	)
	return onlySubcommands(cmd)
}

// forEachSystem makes a command with a subcommand for each CI system.
func forEachSystem(name, short string, subcommand func(pipeline.System) *cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	var examples []string
	for _, system := range []pipeline.System{pipeline.GitHub, pipeline.GitLab} {
		sub := subcommand(system)
		sub.Short = short
		examples = append(examples, sub.Example)
		cmd.AddCommand(sub)
	}
	cmd.Example = strings.Join(examples, "\n")
	return onlySubcommands(cmd)
}

// A ciScope is the units that a pipeline looks after, and how it runs them.
type ciScope struct {
	selector
	name      string
	maxJobs   int
	unguarded []string
}

func (a *app) ciScopeFlags(cmd *cobra.Command, scope *ciScope, system pipeline.System) {
	cmd.Flags().SortFlags = false
	a.scopeFlags(cmd, &scope.selector)
	cmd.Flags().StringVar(&scope.name, "name", defaultPipelineName, "a `NAME` that tells apart several pipelines of one repository")
	cmd.Flags().IntVar(&scope.maxJobs, "max-jobs", system.DefaultMaxJobs(), "batch units so as not to pass `N` jobs")
	cmd.Flags().StringArrayVar(&scope.unguarded, "unguarded", nil, "let the units in a `FOLDER` destroy and replace without a review (repeatable)")
}

func (scope *ciScope) options(repository checkout.Checkout, selectors []string) (pipeline.Options, error) {
	dir, err := repository.Locate(".")
	options := pipeline.Options{Name: scope.name, Dir: dir, Selectors: selectors, Exclude: scope.Exclude, Unguarded: scope.unguarded, MaxJobs: scope.maxJobs}
	for _, feature := range scope.features {
		options.Flags = append(options.Flags, "--feature="+feature)
	}
	return options, err
}

func withLocalState(ctx context.Context, selection *stack.Selection) []string {
	var paths []string
	for _, unit := range selection.Units {
		if unit.LocalState(ctx) {
			paths = append(paths, unit.Path)
		}
	}
	return paths
}

// requireSharedState fails if the units with local state would be spread over runners.
func requireSharedState(local []string, maxJobs int) error {
	const named = 10
	if len(local) == 0 || maxJobs == 1 {
		return nil
	}
	list := strings.Join(local[:min(len(local), named)], ", ")
	if len(local) > named {
		list += fmt.Sprintf(" and %d more", len(local)-named)
	}
	return fmt.Errorf("runners cannot share local state, which these units have: %s\n"+
		"Give them a remote backend, leave them out with --exclude, or generate the pipeline with --max-jobs 1 for a single runner that keeps its files", list)
}
