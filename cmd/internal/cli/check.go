package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/stack"
)

func (a *app) checkCommand() *cobra.Command {
	s := selector{offline: true}
	var strict bool
	cmd := &cobra.Command{
		Use:   "check [SELECTOR...]",
		Short: "Find faults in the files, with no engine and no state",
		Long: `Find faults in the files: cycles, outputs that are read but not declared,
missing or mistyped inputs, and more. It starts no engine and reads no state.
Without a selector it checks every unit. Warnings alone exit 0, unless --strict.`,
		Example: `  stackrun check
  stackrun check env/prod --format json
  stackrun check --strict --var-file prod.tfvars`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 on warnings too")
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var problems stack.Problems
		units := 0
		if selection, err := a.selectDespiteFaults(cmd.Context(), &s, args); err != nil {
			problems = ui.ProblemsOf(err)
		} else {
			problems, units = selection.Check(cmd.Context()), len(selection.Units)
		}
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		a.console.Checked(units, problems, format.name == "json")
		if problems.Err() != nil || strict && len(problems) > 0 {
			return exitFailed
		}
		return nil
	}
	return cmd
}
