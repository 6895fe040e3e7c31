package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/rewrite"
)

func (a *app) mvCommand() *cobra.Command {
	var s selector
	cmd := &cobra.Command{
		Use:   "mv OLD NEW | UNIT:ADDRESS UNIT[:ADDRESS]",
		Short: "Rename a unit or a folder of units, or move resources to another unit",
		Long: `Move a folder, mend the relative paths to and from it, and add a moved block to
stackrun.hcl. What cannot be mended is listed; if a unit would cease to load,
nothing is changed.

With an address, add that resource, instance or module to a moved block. Move
its code yourself.

No state is touched: the next apply carries the states over.`,
		Example: "  stackrun mv env/prod/db env/prod/data/postgres\n  stackrun mv env/prod/app:module.cache env/prod/cache",
		Args:    cobra.MatchAll(onlySelectors, arguments(2, 2, "the old path and the new")),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
	}
	s.featureFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := a.open(&s)
		if err != nil {
			return err
		}
		if rewrite.NamesResource(project, args[0]) {
			return a.moveResource(cmd.Context(), project, args[0], args[1])
		}
		from, to := filepath.Clean(args[0]), filepath.Clean(args[1])
		done, err := rewrite.MoveFolder(cmd.Context(), project, from, to)
		if done == nil {
			return err
		}
		lines := []string{fmt.Sprintf("Moved %s to %s.", from, to)}
		for _, file := range done.Mended {
			lines = append(lines, "Mended "+file)
		}
		if done.Settings != "" {
			lines = append(lines, "Added a moved block to "+done.Settings)
		}
		a.console.Result(strings.Join(lines, "\n"))
		for _, problem := range done.Unmended {
			a.console.Warn("%s", problem.Error())
		}
		if done.Settings != "" {
			a.console.Tell("The next apply carries the state over. See that nothing else changes: stackrun plan %s --with-dependents", shellWords([]string{to}))
		}
		return err
	}
	return cmd
}

func (a *app) moveResource(ctx context.Context, project *stack.Project, from, to string) error {
	done, err := rewrite.MoveResource(ctx, project, from, to)
	if err != nil {
		return err
	}
	a.console.Result(fmt.Sprintf("Added to %s: %s:%s moves to %s:%s.", done.Settings, done.From, done.FromAddress, done.To, done.ToAddress))
	next := "The next apply carries it over."
	if !done.CodeHasMoved {
		next = "Move its code too. " + next
	}
	a.console.Tell("%s See that nothing else changes: stackrun plan --changed-since HEAD", next)
	return nil
}
