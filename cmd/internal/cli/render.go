package cli

import (
	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui/values"
)

func (a *app) renderCommand() *cobra.Command {
	s := selector{offline: true}
	cmd := &cobra.Command{
		Use:   "render [UNIT]",
		Short: "Print a unit's configuration, evaluated",
		Long: `Print a unit's configuration with its includes merged and every expression
evaluated. Secrets are masked. An output that a producer does not have yet is
shown as (known after apply).`,
		Example: `  stackrun render env/prod/app
  stackrun render env/prod/app --json | jq .inputs`,
		Args:              cobra.MatchAll(onlySelectors, arguments(0, 1, "one unit")),
		ValidArgsFunction: a.completeOneUnit,
	}
	format := formatFlag(cmd, "hcl", "json")
	s.engineFlag(cmd)
	s.featureFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run, err := a.newRunOfOne(cmd.Context(), &s, args)
		if err != nil {
			return err
		}
		defer a.interrupts.guard(run.Force)()
		config, err := run.Render(cmd.Context())
		if err != nil {
			return err
		}
		if format.name == "json" {
			return values.WriteConfigJSON(a.stdout, config)
		}
		a.console.Result(values.Config(config))
		return nil
	}
	return cmd
}
