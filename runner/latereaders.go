package runner

import (
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/supply"
)

// nameLateReaders tells of the units that come before a producer, since their states read each other,
// and that read an output which the run has changed. Nothing else will bring those up to date.
func (r *Run) nameLateReaders() {
	var readers, outputs []string
	for _, reader := range r.selection.LateReaders() {
		for _, d := range reader.LateReads {
			for _, name := range r.unit(d.Unit).changedOutputs {
				if supply.Reads(d, name) {
					readers, outputs = append(readers, reader.Path), append(outputs, name+" of "+d.Unit.Path)
				}
			}
		}
	}
	slices.Sort(outputs)
	if readers = slices.Compact(readers); len(readers) > 0 && !r.mode.destroys {
		r.warn("", "another apply is needed for %s, which read outputs before they changed (%s). Run %s",
			strings.Join(readers, ", "), hint.Some(slices.Compact(outputs), 5), hint.Command(append([]string{"apply"}, readers...)...))
	}
}
