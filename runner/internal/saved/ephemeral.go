package saved

// An ephemeral variable is in no plan file, so its value is not stored beside one either.

import (
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/args"
)

// unset names the ephemeral variables that had a value for the plan, and have none now.
func (f Fingerprint) unset(now Fingerprint) []string {
	set := strings.Fields(now.Ephemeral)
	return slices.DeleteFunc(strings.Fields(f.Ephemeral), func(name string) bool { return slices.Contains(set, name) })
}

// Ephemeral names the ephemeral variables that had a value for any of the plans.
func (m *Manifest) Ephemeral() (names []string) {
	for _, unit := range m.Units {
		names = append(names, strings.Fields(unit.Fingerprint.Ephemeral)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// withoutVariables returns the engine's words less each -var that sets one of names.
func withoutVariables(words, names []string) []string {
	_, kept := args.Cut(words, func(flag args.Flag) bool {
		name, _, _ := flag.Assignment()
		return flag.Name == "var" && slices.Contains(names, name)
	})
	return kept
}
