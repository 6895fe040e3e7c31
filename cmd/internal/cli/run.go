package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [SELECTOR...] [flags] -- ARGS",
		Short: "Run any other engine command in the prepared units",
		Long: `Run any other engine command in the prepared units, with their inputs. For one
unit the engine gets the terminal, and its exit code is stackrun's. plan, apply
and destroy are taken as stackrun's own commands.`,
		Example: `  stackrun run --all -- providers
  stackrun run env/dev/app -- state list
  stackrun run env/dev/app -- import aws_s3_bucket.logs acme-logs`,
	}
	a.newExecution(cmd, runner.Passthrough)
	return cmd
}

// attachedOutcome stands in for the summary where the engine has spoken for
// itself.
func (a *app) attachedOutcome(report *runner.Report) error {
	for _, unit := range report.Units {
		switch {
		case unit.Status == runner.Skipped:
			a.console.Tell("%s was skipped: %s", unit.Path, unit.Reason)
		case unit.ExitCode > 0:
			return exitCode(unit.ExitCode)
		case unit.Status == runner.Failed:
			return fmt.Errorf("%s: %s", unit.Path, cmp.Or(unit.Error, unit.Reason))
		}
	}
	return outcome(report, false)
}
