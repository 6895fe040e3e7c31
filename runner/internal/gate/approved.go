package gate

import (
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// omits returns the changes whose address no plan lists for the unit, and those that
// destroy what was listed as less.
func (e Expected) omits(unit string, changes []engine.Change) []engine.Change {
	if e == nil {
		return nil
	}
	addresses, digests, salts := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, change := range e[unit] {
		if salt, _, masked := strings.Cut(change.Digest, ":"); masked {
			digests[change.Digest], salts[salt] = true, true
		} else {
			addresses[change.Address] = true
		}
	}
	var destroys, omitted []engine.Change
	for _, change := range changes {
		listed := addresses[change.Address]
		for salt := range salts {
			listed = listed || digests[digest(salt, change.Address)]
		}
		if change.Destroys() {
			destroys = append(destroys, change)
		} else if !listed {
			omitted = append(omitted, change)
		}
	}
	return slices.Concat(e.lacks(unit, destroys), omitted)
}
