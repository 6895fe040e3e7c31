package selection

// Root modules may read each other's states: the plain engine runs each against what the other has
// now. So where reads form a ring, some of them become late reads, which give no order. Which ones
// depends on the ring alone, never on the selection or the working directory.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A read is an edge of a remote state, with its start.
type read struct {
	reader *unit.Unit
	*unit.Dependency
}

// openRings leaves no cycle of edges that has a remote state's.
func (s *Selection) openRings(byPath map[string]*unit.Unit) {
	var edges dag.Graph
	for _, u := range s.Loaded {
		for _, d := range u.Dependencies {
			edges.Wait(u.Path, d.Unit.Path)
		}
	}
	for _, paths := range edges.Tangles() {
		var members []*unit.Unit
		for _, path := range paths {
			if u := byPath[path]; u != nil {
				members = append(members, u)
			}
		}
		s.openRing(members)
	}
}

func (s *Selection) openRing(members []*unit.Unit) {
	declared, kept := waits{}, waits{}
	var reads []read
	for _, u := range members {
		for _, d := range u.Dependencies {
			switch {
			case !slices.Contains(members, d.Unit):
			case d.Kind == unit.RemoteState:
				reads = append(reads, read{u, d})
			case !d.Guessed:
				declared[u], kept[u] = append(declared[u], d.Unit), append(kept[u], d.Unit)
			}
		}
	}
	againstLayers := func(r read) bool { return s.Project.Layers.Precedes(r.reader.Layer, r.Unit.Layer) }
	// The reads that matter most come first, and are kept. Among equals, the unit that sorts first runs first.
	slices.SortStableFunc(reads, func(a, b read) int {
		return cmp.Or(falseFirst(againstLayers(a), againstLayers(b)), falseFirst(a.Guessed, b.Guessed), falseFirst(a.isOptional(), b.isOptional()),
			cmp.Compare(b.reader.ID, a.reader.ID), cmp.Compare(a.Unit.ID, b.Unit.ID))
	})
	var unsettled []read
	for _, r := range reads {
		if !againstLayers(r) && !kept.reaches(r.Unit, r.reader) {
			kept[r.reader] = append(kept[r.reader], r.Unit)
			continue
		}
		unit.ReadLate(r.reader, r.Dependency)
		if !r.Guessed && !againstLayers(r) && !declared.reaches(r.Unit, r.reader) {
			unsettled = append(unsettled, r)
		}
	}
	if len(unsettled) > 0 {
		unit.WarnOfRing(members, s.ringWarning(members, unsettled))
	}
}

func (r read) isOptional() bool {
	return !r.ReadsAll && !slices.ContainsFunc(r.Reads, func(output unit.OutputRef) bool { return !output.Optional })
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// waits has the units that each waits for.
type waits map[*unit.Unit][]*unit.Unit

func (w waits) reaches(from, to *unit.Unit) bool {
	seen := map[*unit.Unit]bool{}
	for queue := []*unit.Unit{from}; len(queue) > 0 && !seen[to]; queue = queue[1:] {
		for _, next := range w[queue[0]] {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return seen[to]
}

func (s *Selection) ringWarning(members []*unit.Unit, late []read) *diag.Problem {
	p := s.Project
	var lines []string
	for _, r := range late {
		lines = append(lines, p.AfterBlock(r.Unit, r.reader))
	}
	slices.Sort(lines)
	lines = slices.Compact(lines)
	if len(lines) > maxCycleLines {
		lines = append(lines[:maxCycleLines], fmt.Sprintf("and %d more", len(lines)-maxCycleLines))
	}
	first := late[0]
	problem := p.Problem("", first.At, diag.ListSome(unit.PathsOf(members))+" read each other's states", fmt.Sprintf(
		"%s runs before %s, and sees the outputs that it has then. To settle this order, add to stackrun.hcl:\n%s", first.reader.Path, first.Unit.Path, strings.Join(lines, "\n")))
	problem.Warning = true
	return problem
}
