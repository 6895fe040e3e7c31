package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
)

func (a *app) backendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backend",
		Short:   "Make the buckets and lock tables for the states",
		Example: "  stackrun backend bootstrap --all",
	}
	cmd.AddCommand(a.bootstrapCommand())
	return onlySubcommands(cmd)
}

func (a *app) bootstrapCommand() *cobra.Command {
	s := selector{offline: true}
	var autoApprove bool
	cmd := &cobra.Command{
		Use:   "bootstrap [SELECTOR...]",
		Short: "Make missing S3 buckets and lock tables",
		Long: `Make the S3 buckets and DynamoDB lock tables that the units' backends name.
It shows what is missing and in which account, and asks. Buckets are versioned,
encrypted, private and TLS-only, unless remote_state has Terragrunt's skip_ keys.
What exists is never changed. For other backends it says what to create.`,
		Example: `  stackrun backend bootstrap --all
  stackrun backend bootstrap env/prod --auto-approve`,
		Args: onlySelectors,
	}
	a.selectionFlags(cmd, &s)
	s.engineFlag(cmd)
	cmd.Flags().BoolVar(&autoApprove, "auto-approve", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		run, err := a.newRun(ctx, &s, runner.Options{Command: runner.Plan, Query: s.query(args), Events: a.messages})
		if err != nil {
			return err
		}
		storage, err := run.Bootstrap(ctx, func(storage runner.Storage) (bool, error) {
			missing := listed("To be made:", storage.Missing)
			switch {
			case autoApprove:
				return true, nil
			case a.console.Interactive():
				return a.console.Confirm(ctx, strings.TrimSpace(missing), "Make them?")
			}
			return false, errors.New("backend bootstrap needs approval, and there is no terminal to ask in\n" + missing + "Run it in a terminal, or add --auto-approve")
		})
		result := listed("Made:", storage.Made) + listed("There already, and left as it is:", storage.Present) + listed("To create by hand, if it is not there:", storage.ByHand)
		if result == "" && err == nil {
			result = "The units need no bucket."
		}
		if result != "" {
			a.console.Result(strings.TrimSpace(result))
		}
		return err
	}
	return cmd
}

// listed writes items below a heading, or nothing without any.
func listed(heading string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return heading + "\n  " + strings.ReplaceAll(strings.Join(items, "\n"), "\n", "\n  ") + "\n"
}
