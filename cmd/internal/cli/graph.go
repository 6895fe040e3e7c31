package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/report"
)

func (a *app) graphCommand() *cobra.Command {
	var s selector
	cmd := &cobra.Command{
		Use:   "graph [SELECTOR...]",
		Short: "Show what runs, in which order, and why",
		Long: `Show what runs, in which order, and why. It starts no engine. Without a
selector it shows every unit. A broken unit is marked, and makes the exit code 1.`,
		Example: `  stackrun graph
  stackrun graph --changed-since origin/main
  stackrun graph env/prod --with-deps --format mermaid
  stackrun graph --format html >graph.html`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	format := formatFlag(cmd, report.GraphFormats...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		selection, err := a.selectDespiteFaults(cmd.Context(), &s, args)
		if err != nil {
			return err
		}
		graph, err := report.GraphOf(selection)
		if err != nil {
			return err
		}
		graph.ChangedSince = s.ChangedSince
		if err := report.WriteGraph(a.stdout, format.name, graph); err != nil {
			return err
		}
		return a.tellOfGraphProblems(cmd.Context(), selection)
	}
	return cmd
}
