package saved

// An ephemeral variable is in no plan file, so its value is not stored beside one either.

import (
	"slices"
	"strings"
)

// Unset names the ephemeral variables that had a value for the plan, and have none now.
func (f Fingerprint) Unset(now Fingerprint) []string {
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

// WithoutVariables returns the engine's words less each -var, in any spelling, that sets one of names.
func WithoutVariables(args, names []string) (kept []string) {
	for len(args) > 0 {
		flag, value, joined := strings.Cut(args[0], "=")
		isVar, length := flag == "-var" || flag == "--var", 1
		if isVar && !joined && len(args) > 1 {
			value, length = args[1], 2
		}
		if name, _, _ := strings.Cut(value, "="); !isVar || !slices.Contains(names, name) {
			kept = append(kept, args[:length]...)
		}
		args = args[length:]
	}
	return kept
}
