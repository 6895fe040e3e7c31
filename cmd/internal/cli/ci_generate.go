package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/pipeline/checkout"
	"github.com/stackrun/stackrun/stack"
)

// A generation is one use of `ci generate`.
type generation struct {
	*app
	ciScope
	system        pipeline.System
	workflow      pipeline.Workflow // the flags that only GitHub has
	branch, setup string
	check         bool
}

func (a *app) ciGenerateCommand(system pipeline.System) *cobra.Command {
	g := &generation{app: a, system: system}
	cmd := &cobra.Command{
		Use: string(system) + " [SELECTOR...]",
		Long: `Print a pipeline that plans each request, applies what has changed on the main
branch, in order and across runners, and looks for drift. Its first run applies
every unit.`,
		Example: fmt.Sprintf("  stackrun ci generate %s --setup ci/setup.yml >%s\n  stackrun ci generate %[1]s --check", system, system.File()),
		Args:    onlySelectors,
		RunE:    g.generate,
	}
	a.ciScopeFlags(cmd, &g.ciScope, system)
	flags := cmd.Flags()
	flags.BoolVar(&g.All, "all", false, "look after every unit below the working directory, as without a selector")
	flags.StringVar(&g.setup, "setup", "", "a YAML `FILE` that installs stackrun and the engine, and gets credentials")
	flags.StringVar(&g.branch, "branch", "", "the `BRANCH` to apply (default: origin's default, else main)")
	flags.BoolVar(&g.check, "check", false, "fail if the committed pipeline, or the .yml file named, is outgrown")
	if system == pipeline.GitHub {
		flags.IntVar(&g.workflow.SpareWaves, "spare-waves", 2, "let the graph grow `N` waves deeper")
		flags.StringArrayVar(&g.workflow.RunsOn, "runs-on", []string{"ubuntu-latest"}, "a `LABEL` of the runners (repeatable)")
		flags.StringVar(&g.workflow.Environment, "environment", "", "the `NAME` of the environment of the jobs that apply")
		flags.BoolVar(&g.workflow.OIDC, "oidc", false, "let jobs ask for an identity token")
		flags.BoolVar(&g.workflow.EnterpriseServer, "enterprise-server", false, "use only what GitHub Enterprise Server can run")
		flags.StringVar(&g.workflow.Schedule, "schedule", "17 5 * * *", "when to look for drift, as a `CRON` line")
	}
	return cmd
}

func (g *generation) generate(cmd *cobra.Command, selectors []string) error {
	ctx := cmd.Context()
	repository, err := checkout.Open(ctx, ".")
	if err != nil {
		return err
	}
	committed := repository.Join(g.system.File())
	if i := slices.IndexFunc(selectors, isYAMLName); g.check && i >= 0 {
		committed = selectors[i]
		selectors = slices.Delete(selectors, i, i+1)
	}
	selection, err := g.selectUnits(ctx, &g.selector, g.queryOrAll(selectors))
	if err != nil {
		return err
	}
	options, err := g.options(repository, selectors)
	if err != nil {
		return err
	}
	if g.check {
		return g.checkCommitted(ctx, committed, options, selection)
	}
	if err := g.checkUnguarded(selection); err != nil {
		return err
	}
	options.Branch = cmp.Or(g.branch, repository.DefaultBranch(ctx))

	local := withLocalState(ctx, selection)
	if len(local) > 0 && len(local) == len(selection.Units) && !cmd.Flags().Changed("max-jobs") {
		options.MaxJobs = 1
	}
	if err := requireSharedState(local, options.MaxJobs); err != nil {
		return err
	}
	if len(local) > 0 {
		g.warn("With local state, one job applies everything, and must always run on one machine that keeps its files. A remote backend lets many runners share the work.")
		if !cmd.Flags().Changed("runs-on") {
			g.workflow.RunsOn = []string{"self-hosted"}
		}
	}
	text, err := g.pipelineText(repository, options, selection)
	if err != nil {
		return err
	}
	_, err = g.stdout.Write(text)
	return err
}

func (g *generation) checkUnguarded(selection *stack.Selection) error {
	for _, folder := range g.unguarded {
		if folder == "" || !slices.ContainsFunc(selection.Units, func(unit *stack.Unit) bool { return inFolder(unit.Path, folder) }) {
			return fmt.Errorf("--unguarded %q: the pipeline has no unit there\nName a folder from here, not a glob, or . for all", folder)
		}
	}
	return nil
}

func isYAMLName(path string) bool {
	return filepath.Ext(path) == ".yml" || filepath.Ext(path) == ".yaml"
}

func (g *generation) pipelineText(repository checkout.Checkout, options pipeline.Options, selection *stack.Selection) ([]byte, error) {
	var err error
	parent := pipeline.Parent{Options: options}
	g.workflow.Options = options
	g.workflow.Approvals = slices.ContainsFunc(selection.Project.Layers(), hasEnvironment)
	g.workflow.Follows = slices.ContainsFunc(selection.Project.Layers(), followsAnother)
	switch {
	case g.setup == "":
	case g.system == pipeline.GitHub:
		g.workflow.Setup, err = os.ReadFile(g.setup)
	default:
		parent.Setup, err = repository.Locate(g.setup)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("--setup: %w", err)
	case g.system == pipeline.GitHub:
		return g.workflow.Generate(newRollout(selection))
	default:
		return parent.Generate(newRollout(selection))
	}
}

func (g *generation) checkCommitted(ctx context.Context, path string, options pipeline.Options, selection *stack.Selection) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no pipeline at %s\nWrite it with `stackrun ci generate %s`, or name its file after --check", path, g.system)
	} else if err != nil {
		return err
	}
	capacity, err := pipeline.ReadCapacity(g.system, text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	options.MaxJobs = capacity.MaxJobs
	if _, err := g.applyJobs(ctx, g.system, pipeline.Parent{Options: options}, capacity, selection, newRollout(selection)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	g.console.Result(path + " can apply every unit.")
	return nil
}
