package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [SELECTOR...] [flags] [-- ENGINE FLAGS]",
		Short: "Show what an apply would change",
		Long: `Show what an apply would change. Each unit is planned against what its
selected producers will output. A unit that needs a value known only after an
apply is reported as deferred.`,
		Example: `  stackrun plan --all
  stackrun plan env/prod --with-deps
  stackrun plan --changed-since origin/main --report plan.md
  stackrun plan --removed --changed-since origin/main
  stackrun plan --all --out plans   # then: stackrun apply --plan plans
  stackrun plan env/dev/app --minimal-refresh`,
	}
	e := a.newExecution(cmd, runner.Plan)
	e.planningFlags(cmd)
	e.detailedExitCodeFlag(cmd, "a unit has changes or is deferred")
	cmd.Flags().BoolVar(&e.options.PlanDestroy, "destroy", false, "show what a destroy would do")
	e.minimalRefreshFlag(cmd)
	e.planFileFlags(cmd)
	e.removedFlag(cmd, "show the destruction of the units deleted since --changed-since")
	e.renamedSinceFlag(cmd)
	return cmd
}
