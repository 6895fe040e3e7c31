package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

// removedFlag adds --removed, with which a plan is that of a destroy.
func (e *execution) removedFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&e.Removed, "removed", false, usage)
	cmd.PreRun = func(*cobra.Command, []string) {
		if e.Removed && e.options.Command == runner.Plan {
			e.options.PlanDestroy = true
		}
	}
}

func (e *execution) renamedSinceFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&e.RenamedSince, "renamed-since", nil, "refuse units renamed since a git `REF` without a moved block (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("renamed-since", cobra.NoFileCompletions)
}
