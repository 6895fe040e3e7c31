package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ci"
	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/stack"
)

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
		forEachSystem("preview", "Plan a layer for its approver (pipelines call this)", a.ciPreviewCommand),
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

// A ciScope holds the flags that bound a pipeline.
type ciScope struct {
	selector
	scope ci.Scope
}

func (a *app) ciScopeFlags(cmd *cobra.Command, system pipeline.System) *ciScope {
	s := &ciScope{scope: ci.Scope{System: system}}
	cmd.Flags().SortFlags = false
	a.scopeFlags(cmd, &s.selector)
	cmd.Flags().StringVar(&s.scope.Name, "name", ci.DefaultName, "a `NAME` that tells apart several pipelines of one repository")
	cmd.Flags().IntVar(&s.scope.MaxJobs, "max-jobs", system.DefaultMaxJobs(), "batch groups of units so as not to pass `N` jobs")
	cmd.Flags().StringArrayVar(&s.scope.Unguarded, "unguarded", nil, "let the units in a `FOLDER` destroy and replace without a review (repeatable)")
	return s
}

// with completes the scope, once the flags are parsed.
func (s *ciScope) with(selectors []string) ci.Scope {
	s.scope.Selectors, s.scope.Exclude, s.scope.Features = selectors, s.Exclude, s.features
	return s.scope
}

func (a *app) ciSelector(s *selector) ci.Selector {
	return func(ctx context.Context, query stack.Query) (*stack.Selection, error) {
		return a.selectUnits(ctx, s, query)
	}
}

func (a *app) ciGenerateCommand(system pipeline.System) *cobra.Command {
	var g ci.Generation
	cmd := &cobra.Command{
		Use: string(system) + " [SELECTOR...]",
		Long: `Print a pipeline that plans each request, applies what has changed on the main
branch, layer by layer and across runners, and looks for drift. Its first run applies
every unit.`,
		Example: fmt.Sprintf("  stackrun ci generate %s --setup ci/setup.yml >%s\n  stackrun ci generate %[1]s --check", system, system.File()),
		Args:    onlySelectors,
	}
	s := a.ciScopeFlags(cmd, system)
	flags := cmd.Flags()
	flags.Bool("all", false, "look after every unit below the working directory, as without a selector")
	flags.StringVar(&g.Setup, "setup", "", "a YAML `FILE` that installs stackrun and the engine, and gets credentials")
	flags.StringVar(&g.Branch, "branch", "", "the `BRANCH` to apply (default: origin's default, else main)")
	check := flags.Bool("check", false, "fail if the committed pipeline, or the .yml file named, is outdated")
	if system == pipeline.GitHub {
		flags.StringArrayVar(&g.Workflow.RunsOn, "runs-on", []string{"ubuntu-latest"}, "a `LABEL` of the runners (repeatable)")
		flags.StringVar(&g.Workflow.Environment, "environment", "", "the `NAME` of the environment for layers that have none")
		flags.BoolVar(&g.Workflow.OIDC, "oidc", false, "let jobs ask for an identity token")
		flags.BoolVar(&g.Workflow.EnterpriseServer, "enterprise-server", false, "use only what GitHub Enterprise Server can run")
		flags.StringVar(&g.Workflow.Schedule, "schedule", "17 5 * * *", "when to look for drift, as a `CRON` line")
	}
	cmd.RunE = func(cmd *cobra.Command, selectors []string) error {
		var file string
		if i := slices.IndexFunc(selectors, isYAMLName); *check && i >= 0 {
			file = selectors[i]
			selectors = slices.Delete(selectors, i, i+1)
		}
		g.Scope, g.Select, g.Log = s.with(selectors), a.ciSelector(&s.selector), a.console
		g.MaxJobsChosen, g.RunnersChosen = flags.Changed("max-jobs"), flags.Changed("runs-on")
		if *check {
			checked, err := g.Check(cmd.Context(), file)
			if err == nil {
				a.console.Result(checked + " can apply every unit.")
			}
			return err
		}
		text, err := g.Pipeline(cmd.Context())
		if err == nil {
			_, err = a.stdout.Write(text)
		}
		return err
	}
	return cmd
}

func isYAMLName(path string) bool {
	return filepath.Ext(path) == ".yml" || filepath.Ext(path) == ".yaml"
}
