// Package diag words the faults in a project's files. A [Problem] has a unit, a place, a summary
// and advice. A [Reporter] makes them from the errors of the unit language, of HCL and of the
// file system, with paths as the user types them, and with the source line unless it may hold a secret.
package diag

import (
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A Position is a line of a file. File is relative to [Reporter.Dir].
type Position = lang.Position

// A Problem is one fault in the configuration, or a warning about it.
type Problem struct {
	Unit string `json:"unit,omitempty"`
	Position
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`  // the cause in full, and the next command
	Snippet string `json:"snippet,omitempty"` // the source line
	Warning bool   `json:"warning,omitempty"`
	// Transient says that a file is missing which a unit that runs earlier may yet write.
	Transient bool `json:"-"`
}

func (p *Problem) Error() string {
	unit := p.Unit
	if unit == "." && p.File != "" {
		unit = ""
	}
	text := JoinFilled(": ", unit, p.String(), p.Summary)
	if p.Snippet != "" {
		text += "\n    " + p.Snippet
	}
	return JoinFilled("\n", text, p.Detail)
}

func JoinFilled(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// Problems is every fault found in one pass.
type Problems []*Problem

func (ps Problems) Error() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = p.Error()
	}
	return strings.Join(texts, "\n\n")
}

// Unwrap returns each problem as an error.
func (ps Problems) Unwrap() []error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errs
}

// Err returns ps, or nil if it holds nothing but warnings.
func (ps Problems) Err() error {
	if slices.ContainsFunc(ps, func(p *Problem) bool { return !p.Warning }) {
		return ps
	}
	return nil
}
