package engine

// An engine that waits for a stalled backend does not heed an interrupt. A command
// that has no state to save and no lock to release is killed if it does not end.

import (
	"slices"
	"time"

	"github.com/stackrun/stackrun/stack/args"
)

// patience is how long such a command has after the interrupt. Tests shorten it.
var patience = 10 * time.Second

// patienceFor returns that for a command line, or 0 for one that is waited for without limit.
func patienceFor(words ...string) time.Duration {
	command, rest := args.Command(words)
	flags := args.In(rest)
	locks := flags.Values("lock")
	switch {
	case slices.Contains([]string{"get", "output", "show", "state list", "state pull", "state show", "workspace list"}, command),
		command == "init" && !flags.Has("migrate-state", "force-copy"),
		command == "plan" && len(locks) > 0 && locks[len(locks)-1] == "false":
		return patience
	}
	return 0
}
