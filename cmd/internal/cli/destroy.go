package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

func (a *app) destroyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy [SELECTOR...] [flags] [-- ENGINE FLAGS]",
		Short: "Destroy the units' resources, in reverse order",
		Long: `Destroy the units' resources, consumers before producers. In a terminal,
destroy shows every plan and asks once. After a failure, run it again.`,
		Example: `  stackrun destroy env/dev
  stackrun destroy stacks/network --with-dependents
  stackrun destroy --removed --changed-since HEAD~1
  stackrun plan --destroy --all   # only look`,
	}
	e := a.newExecution(cmd, runner.Destroy)
	e.changingFlags(cmd)
	e.detailedExitCodeFlag(cmd, "a unit was destroyed")
	e.removedFlag(cmd, "destroy the units deleted since --changed-since, as that commit had them")
	return cmd
}
