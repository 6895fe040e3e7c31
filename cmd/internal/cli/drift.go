package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

func (a *app) driftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drift [SELECTOR...] [flags] [-- ENGINE FLAGS]",
		Short: "Find what was changed outside",
		Long:  "Find what was changed outside, and that an apply would undo. Code that is not\napplied yet is listed apart. No state is written.",
		Example: `  stackrun drift --all
  stackrun drift env/prod --detailed-exitcode --report drift.md`,
	}
	e := a.newExecution(cmd, runner.Drift)
	e.detailedExitCodeFlag(cmd, "a unit has drifted")
	cmd.Flags().BoolVar(&e.options.Strict, "strict", false, "count code that is not applied yet as drift too")
	return cmd
}
