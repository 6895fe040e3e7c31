package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

func (a *app) unlockCommand() *cobra.Command {
	var s selector
	var autoApprove bool
	cmd := &cobra.Command{
		Use:   "unlock [UNIT]",
		Short: "Release a stale state lock",
		Long: `Release the state lock that a dead run has left on a unit. In a terminal,
unlock shows who holds it and asks. Releasing the lock of a live run can damage
the state.`,
		Example:           "  stackrun unlock env/prod/app",
		Args:              cobra.MatchAll(onlySelectors, arguments(0, 1, "one unit")),
		ValidArgsFunction: a.completeOneUnit,
	}
	cmd.Flags().BoolVar(&autoApprove, "auto-approve", false, "do not ask")
	s.engineFlag(cmd)
	s.featureFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		run, err := a.newRunOfOne(ctx, &s, args)
		if err != nil {
			return err
		}
		defer a.interrupts.guard(run.Force)()
		unit := run.Selection().Units[0].Path
		lock, err := run.Unlock(ctx, func(lock runner.Lock) (bool, error) {
			if autoApprove || !a.console.Interactive() {
				return true, nil
			}
			return a.console.Confirm(ctx, fmt.Sprintf("%s has %s.", unit, describeLock(lock)), "Is that run dead, so that its lock can go?")
		})
		switch {
		case err != nil:
			return err
		case lock == nil:
			a.console.Result(unit + " is not locked.")
		default:
			a.console.Result(fmt.Sprintf("%s: released %s.", unit, describeLock(*lock)))
		}
		return nil
	}
	return cmd
}

func describeLock(lock runner.Lock) string {
	words := "a lock"
	if lock.ID != "" {
		words = "the lock " + lock.ID
	}
	words += ", held by " + cmp.Or(lock.Holder, "a run that the backend does not name")
	if !lock.Created.IsZero() {
		words += " for " + text.Clock(time.Since(lock.Created))
	}
	if lock.Operation != "" {
		words += " (" + lock.Operation + ")"
	}
	return words
}
