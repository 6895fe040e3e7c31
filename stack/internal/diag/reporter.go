package diag

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A Reporter words the faults of one project.
type Reporter struct {
	// Dir is the absolute working directory, from which paths are shown.
	Dir string
	// Lang reads the project's unit files.
	Lang *lang.Loader
}

// Problem returns a fault with the source line of its place.
func (r Reporter) Problem(unit string, at Position, summary, detail string) *Problem {
	return &Problem{Unit: unit, Position: at, Summary: summary, Detail: detail, Snippet: r.snippet(at)}
}

// maxSnippet is the most characters of a line that are shown.
const maxSnippet = 200

func (r Reporter) snippet(at Position) string {
	// Files of values are where secrets are kept.
	if name := filepath.Base(at.File); at.Line == 0 || lang.IsGenerated(name) || strings.Contains(name, ".tfvars") {
		return ""
	}
	text, _ := syntax.ReadFile(disk.Abs(r.Dir, at.File)) // a generated file is not on disk
	number := 0
	for line := range bytes.Lines(syntax.Clean(text)) {
		if number++; number < at.Line {
			continue
		}
		shown := []rune(string(bytes.TrimSpace(line[:min(len(line), 8*maxSnippet)])))
		if len(shown) > maxSnippet {
			shown = append(shown[:maxSnippet], '…')
		}
		if slices.ContainsFunc(shown, func(c rune) bool { return unicode.IsControl(c) && c != '\t' }) {
			return ""
		}
		return string(shown)
	}
	return ""
}

// Problems words any error as the faults of a unit.
func (r Reporter) Problems(unit string, err error) Problems {
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		err = lang.FromDiagnostics(diags, hcl.Range{})
	}
	var problems Problems
	for _, part := range lang.Split(err) {
		if problem, ok := errors.AsType[*Problem](part); ok {
			problems = append(problems, problem)
		} else if placed, ok := errors.AsType[*lang.Error](part); ok {
			problem := r.Problem(unit, r.Lang.Position(placed.Range), placed.Summary, placed.Detail)
			problem.Transient = placed.Transient
			problems = append(problems, problem)
		} else if file, ok := errors.AsType[*fs.PathError](part); ok {
			problems = append(problems, r.Problem(unit, Position{File: r.Show(file.Path)}, "The file cannot be read", file.Err.Error()))
		} else {
			problems = append(problems, &Problem{Unit: unit, Summary: part.Error()})
		}
	}
	return problems
}

// Explain turns faults in files into [Problems], and returns any other error as it is.
func (r Reporter) Explain(unit string, err error) error {
	for _, part := range lang.Split(err) {
		if _, placed := errors.AsType[*lang.Error](part); !placed {
			return err
		}
	}
	return r.Problems(unit, err).Tidy().Err()
}

// Tidy drops repeats: a fault in a file that many units share is told once.
func (ps Problems) Tidy() Problems {
	type fault struct {
		Position
		summary, detail string
	}
	var kept Problems
	index := map[fault]int{}
	for _, p := range ps {
		key := fault{p.Position, p.Summary, p.Detail}
		if at, seen := index[key]; !seen {
			index[key] = len(kept)
			kept = append(kept, p)
		} else if kept[at].Warning && !p.Warning {
			kept[at] = p
		}
	}
	return kept
}

func (ps Problems) AsWarnings() Problems {
	warnings := make(Problems, len(ps))
	for i, p := range ps {
		warning := *p
		warning.Warning = true
		warnings[i] = &warning
	}
	return warnings
}

// Show returns an absolute path as users read and type it.
func (r Reporter) Show(path string) string {
	if relative, err := filepath.Rel(r.Dir, path); err == nil {
		return relative
	}
	return path
}

// ListSome joins the first few names, and counts the rest.
func ListSome(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
