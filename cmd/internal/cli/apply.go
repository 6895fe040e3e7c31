package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [SELECTOR...] [flags] [-- ENGINE FLAGS]",
		Short: "Make the changes, in order",
		Long: `Make the changes, in order. In a terminal, apply shows every plan, asks once,
and applies the plans that it showed. A failure stops the units that wait for
it, and no others.`,
		Example: `  stackrun apply --all
  stackrun apply env/prod --with-deps
  stackrun apply --all --auto-approve --no-destroy
  stackrun apply --resume       # after a failure or Ctrl-C
  stackrun apply --plan plans   # saved by: stackrun plan --out plans`,
	}
	e := a.newExecution(cmd, runner.Apply)
	e.changingFlags(cmd)
	e.planningFlags(cmd)
	e.renamedSinceFlag(cmd)
	e.detailedExitCodeFlag(cmd, "a unit was changed")
	cmd.Flags().BoolVar(&e.options.Resume, "resume", false, "repeat the last apply, but for the units that it finished")
	cmd.Flags().StringVar(&e.options.UsePlans, "plan", "", "apply the plans saved in `DIR`, without asking")
	_ = cmd.MarkFlagDirname("plan")
	return cmd
}
