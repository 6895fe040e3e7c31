package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/cmd/internal/ui/values"
	"github.com/stackrun/stackrun/runner"
)

func (a *app) outputCommand() *cobra.Command {
	s := selector{offline: true}
	var name string
	var asJSON bool
	options := runner.Options{Command: runner.Plan, Events: a.messages}
	cmd := &cobra.Command{
		Use:   "output [SELECTOR...]",
		Short: "Print the units' outputs",
		Long: `Print the units' outputs, from their states. Sensitive values are masked,
except with --json or --name.`,
		Example: `  stackrun output env/prod
  stackrun output --all --json
  url=$(stackrun output env/prod/app --name url)`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	processFlags(cmd, &options)
	cmd.Flags().StringVar(&name, "name", "", "print the bare value of one `OUTPUT` of one unit")
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"UNIT": {"NAME": VALUE}}`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Query = s.query(args)
		run, err := a.newRun(cmd.Context(), &s, options)
		if err != nil {
			return err
		}
		units := run.Selection().Units
		if name != "" && len(units) != 1 {
			return usageError(cmd, "--name reads one unit, and %d are selected: name one, or use --json", len(units))
		}
		defer a.interrupts.guard(run.Force)()
		outputs, err := run.Outputs(cmd.Context())
		switch {
		case err != nil:
			return err
		case name != "":
			return a.printOutput(units[0].Path, outputs[units[0].Path], name, asJSON)
		case asJSON:
			return values.WriteOutputsJSON(a.stdout, outputs)
		default:
			a.console.Result(values.Outputs(outputs))
			return nil
		}
	}
	return cmd
}

func (a *app) printOutput(unit string, outputs map[string]cty.Value, name string, asJSON bool) error {
	value, ok := outputs[name]
	switch {
	case len(outputs) == 0:
		return fmt.Errorf("%s has no outputs in its state\nIf it has not been applied, run: stackrun apply %s", unit, shellWords([]string{unit}))
	case !ok:
		names := slices.Sorted(maps.Keys(outputs))
		return fmt.Errorf("%s has no output %q%s\nIt has: %s", unit, name, didYouMean(name, names), strings.Join(names, ", "))
	case asJSON:
		return values.WriteJSON(a.stdout, value)
	default:
		return values.WriteRaw(a.stdout, value)
	}
}
