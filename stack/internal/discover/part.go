package discover

import (
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A Part is a folder that a search takes for no unit, though it might be one. As that
// is a guess, each part is named, and one that shows signs of being a unit earns a warning.
type Part struct {
	Dir  string
	Kind partKind
}

// A partKind says why a part is taken for no unit.
type partKind string

const (
	IncludedPart partKind = "included by other units"
	catalogEntry partKind = "a stack's source"
	template     partKind = "reads values, and has no " + lang.ValuesFile
	scaffolding  partKind = "scaffolding"
	SampleRoot   partKind = "a root module among examples or tests"
)

// ListParts has one line for each kind.
func (t *Tree) ListParts(parts []Part) string {
	var lines []string
	for _, kind := range []partKind{IncludedPart, catalogEntry, template, scaffolding, SampleRoot} {
		var names []string
		for _, part := range parts {
			if part.Kind == kind {
				names = append(names, t.Show(part.Dir))
			}
		}
		if len(names) > 0 {
			lines = append(lines, fmt.Sprintf("Passed over (%s): %s", kind, diag.ListSome(names)))
		}
	}
	return strings.Join(lines, "\n")
}
