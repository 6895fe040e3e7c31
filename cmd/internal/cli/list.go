package cli

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui/values"
	"github.com/stackrun/stackrun/stack/inventory"
)

func (a *app) listCommand() *cobra.Command {
	s := selector{offline: true}
	cmd := &cobra.Command{
		Use:   "list [SELECTOR...]",
		Short: "List the units' sources, revisions, providers and reads",
		Long: `List what runs where, from the files alone: each unit's source and revision,
the remote modules that it calls, its locked providers, and the outputs that it
reads. --json adds its state. "?" is what only a run can tell. It starts no
engine and downloads nothing. Without a selector it lists every unit.`,
		Example: `  stackrun list
  stackrun list | grep modules/vpc         # which version runs where
  stackrun list | grep stacks/vpc:id       # who reads this output
  stackrun list env/prod --json`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	format := formatFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		selection, err := a.selectDespiteFaults(cmd.Context(), &s, args)
		if err != nil {
			return err
		}
		units, unreadable := inventory.Of(cmd.Context(), selection)
		if format.name == "json" {
			err = values.WriteList(a.stdout, "units", units)
		} else {
			a.console.Columns([]string{"UNIT", "SOURCE", "REVISION", "MODULES", "PROVIDERS", "READS"}, inventoryRows(units))
		}
		if err != nil {
			return err
		}
		if unread := selection.Unread(); unread != "" {
			a.console.Tell("What terraform_remote_state reads is not listed for remote modules that are not downloaded yet, in %s.", unread)
		}
		return errors.Join(a.tellOfGraphProblems(cmd.Context(), selection), unreadable)
	}
	return cmd
}

func inventoryRows(units []inventory.Unit) (rows [][]string) {
	told := func(text *string) string {
		if text == nil {
			return "?"
		}
		return *text
	}
	words := func(all []string) string { return strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), " ") }
	for _, u := range units {
		var modules, providers, reads []string
		for call := range maps.Values(u.Modules) {
			modules = append(modules, strings.TrimSuffix(told(call.Source)+"@"+strings.ReplaceAll(told(call.Revision), " ", ""), "@"))
		}
		for address, version := range u.Providers {
			providers = append(providers, shortProvider(address)+"@"+version)
		}
		for producer, outputs := range u.Reads {
			for _, output := range outputs {
				reads = append(reads, producer+":"+output)
			}
		}
		rows = append(rows, []string{u.Path, told(u.Source), told(u.Revision), words(modules), words(providers), words(reads)})
	}
	return rows
}

// shortProvider leaves out an engine's own registry, as the code does.
func shortProvider(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, "registry.opentofu.org/"), "registry.terraform.io/")
}
