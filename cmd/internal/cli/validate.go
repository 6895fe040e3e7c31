package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

func (a *app) validateCommand() *cobra.Command {
	s := selector{offline: true}
	options := runner.Options{Command: runner.Plan, Events: a.messages}
	cmd := &cobra.Command{
		Use:   "validate [SELECTOR...]",
		Short: "Run the engine's validation, with no backend or credentials",
		Long: `Run the engine's validation on the units, all at once and in no order. It
installs their providers and modules, but sets up no backend, reads no state
and asks for no credentials. Without a selector it validates every unit.`,
		Example: `  stackrun validate
  stackrun validate --changed-since origin/main`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	jobsFlag(cmd, &options)
	cmd.Flags().BoolVar(&options.UpdateSource, "source-update", false, "fetch remote sources again")
	processFlags(cmd, &options)
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Query = s.queryOrAll(args)
		run, err := a.newRun(cmd.Context(), &s, options)
		if err != nil {
			return err
		}
		defer a.interrupts.guard(run.Force)()
		problems, err := run.Validate(cmd.Context())
		if err != nil {
			return err
		}
		a.console.Checked(len(run.Selection().Units), problems, format.name == "json")
		if problems.Err() != nil {
			return exitFailed
		}
		return nil
	}
	return cmd
}
