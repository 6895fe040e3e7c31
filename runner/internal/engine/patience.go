package engine

// An engine that waits for a stalled backend does not heed an interrupt. A command
// that has no state to save and no lock to release is killed if it does not end.

import (
	"slices"
	"strings"
	"time"
)

// patience is how long such a command has after the interrupt. Tests shorten it.
var patience = 10 * time.Second

// patienceFor returns that for a command line, or 0 for one that is waited for without limit.
func patienceFor(words ...string) time.Duration {
	starts := func(command string) bool { return strings.HasPrefix(strings.Join(words, " ")+" ", command+" ") }
	movesState := func(word string) bool {
		return strings.Contains(word, "-migrate-state") || strings.Contains(word, "-force-copy")
	}
	locks := Pick(words, "lock").Values("lock")
	switch {
	case slices.ContainsFunc([]string{"get", "output", "show", "state list", "state pull", "state show", "workspace list"}, starts),
		starts("init") && !slices.ContainsFunc(words, movesState),
		starts("plan") && len(locks) > 0 && locks[len(locks)-1] == "false":
		return patience
	}
	return 0
}
