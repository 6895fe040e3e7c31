package gate

import (
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// Expected is what reviewed plans destroy or replace.
type Expected struct {
	// Changes are by unit, with their addresses as reports have them.
	Changes map[string][]engine.Change
	// Redact masks an address as a report does.
	Redact func(string) string
}

// lacks returns the changes that no review lists for the unit. A reviewed
// deletion covers a replacement, which does less; not the other way round.
func (e *Expected) lacks(unit string, destroys []engine.Change) []engine.Change {
	if e == nil {
		return nil
	}
	listed := map[engine.Change]bool{}
	for _, change := range e.Changes[unit] {
		listed[change] = true
	}
	return slices.DeleteFunc(slices.Clone(destroys), func(change engine.Change) bool {
		return slices.ContainsFunc([]string{change.Address, e.Redact(change.Address)}, func(address string) bool {
			return listed[engine.Change{Address: address, Action: engine.Delete}] || listed[engine.Change{Address: address, Action: change.Action}]
		})
	})
}
