package stack

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A part is a folder that a search takes for no unit, though it might be one. As that
// is a guess, each part is named, and one that shows signs of being a unit earns a warning.
type part struct {
	dir  string
	kind partKind
}

// A partKind says why a part is taken for no unit.
type partKind string

const (
	includedPart partKind = "included by other units"
	catalogEntry partKind = "a stack's source"
	template     partKind = "reads values, and has no " + lang.ValuesFile
	scaffolding  partKind = "scaffolding"
	sampleRoot   partKind = "a root module among examples or tests"
)

func (k *picker) partsInScope() []part {
	parts := slices.DeleteFunc(slices.Clone(k.parts), func(part part) bool { return !coveredBy(k.scope, part.dir) })
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.dir, b.dir) })
	return slices.Compact(parts)
}

// PassedOver names the folders that the query covers and that are taken for no
// units, less those of which [Selection.GraphProblems] warns. It is "" if there are none.
func (s *Selection) PassedOver(ctx context.Context) string {
	parts := slices.DeleteFunc(slices.Clone(s.parts), func(part part) bool { return s.selects(part.dir) || s.doubtAbout(part) != "" })
	for _, dir := range s.roots(ctx) {
		if s.Project.isSample(dir) {
			parts = append(parts, part{dir, sampleRoot})
		}
	}
	return s.Project.listParts(parts)
}

// listParts has one line for each kind.
func (p *Project) listParts(parts []part) string {
	var lines []string
	for _, kind := range []partKind{includedPart, catalogEntry, template, scaffolding, sampleRoot} {
		var names []string
		for _, part := range parts {
			if part.kind == kind {
				names = append(names, p.show(part.dir))
			}
		}
		if len(names) > 0 {
			lines = append(lines, fmt.Sprintf("Passed over (%s): %s", kind, listSome(names)))
		}
	}
	return strings.Join(lines, "\n")
}

// selects is true of a part that another selector or a modifier has brought in.
func (s *Selection) selects(dir string) bool {
	u, _ := s.Project.units.peek(dir)
	return s.selected[u]
}

// doubtfulParts warns of the parts that may well be units.
func (s *Selection) doubtfulParts() Problems {
	p := s.Project
	var problems Problems
	for _, part := range s.parts {
		if doubt := s.doubtAbout(part); doubt != "" && !s.selects(part.dir) {
			problems = append(problems, &Problem{Summary: fmt.Sprintf("%s is passed over (%s), but %s", p.show(part.dir), part.kind, doubt), Warning: true, Detail: p.howToRun(part.dir)})
		}
	}
	return problems
}

// doubtAbout returns a sign that the part is a unit after all; "" if there is none.
func (s *Selection) doubtAbout(one part) string {
	trace := traceOfRun(one.dir)
	if lockFile := ".terraform.lock.hcl"; trace == "" && one.kind == includedPart && exists(filepath.Join(one.dir, lockFile)) {
		trace = lockFile // only here: a catalog keeps lock files for its copies
	}
	if trace != "" {
		return "its " + trace + " shows that it has run"
	}
	if dependent := s.dependentOf(one.dir); dependent != nil {
		return dependent.Path + " depends on it"
	}
	return ""
}

// dependentOf returns a selected unit that waits for the unit in dir, or nil.
func (s *Selection) dependentOf(dir string) *Unit {
	return s.firstDependents.get(func() map[string]*Unit {
		first := map[string]*Unit{}
		for _, u := range slices.Backward(s.Units) {
			for _, d := range u.Dependencies {
				first[d.Unit.Dir] = u
			}
		}
		return first
	})[dir]
}
