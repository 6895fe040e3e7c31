package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui/values"
	"github.com/stackrun/stackrun/runner"
)

func (a *app) renderCommand() *cobra.Command {
	s := selector{offline: true}
	options := runner.Options{Command: runner.Plan, Events: a.messages}
	cmd := &cobra.Command{
		Use:   "render [SELECTOR...]",
		Short: "Print the units' configurations, evaluated",
		Long: `Print each unit's configuration with its includes merged and every expression
evaluated. Secrets are masked. An output that a producer does not have yet is
shown as (known after apply).

One unit's path gives that unit alone. Several units are each put under their
path, and with a flag such as --all so is a single one.`,
		Example: `  stackrun render env/prod/app
  stackrun render env/prod/app --json | jq .inputs
  stackrun render --all --json | jq '.units | map_values(.inputs.region)'`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	format := formatFlag(cmd, "hcl", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options.Query = s.query(args)
		namesOne := len(args) <= 1 && !s.All && !s.WithDeps && !s.WithDependents && s.ChangedSince == ""
		var run *runner.Run
		if namesOne {
			run, err = a.newRunOfPath(cmd.Context(), &s, options)
		} else {
			run, err = a.newRun(cmd.Context(), &s, options)
		}
		if err != nil {
			return err
		}
		defer a.interrupts.guard(run.Force)()
		configs, err := run.RenderAll(cmd.Context())
		switch alone := namesOne && len(configs) == 1; {
		case err != nil:
			return err
		case alone && format.name == "json":
			return values.WriteConfigJSON(a.stdout, slices.Collect(maps.Values(configs))[0])
		case alone:
			a.console.Result(values.Config(slices.Collect(maps.Values(configs))[0]))
		case format.name == "json":
			return values.WriteConfigsJSON(a.stdout, configs)
		default:
			a.console.Result(values.Configs(configs))
		}
		return nil
	}
	return cmd
}
