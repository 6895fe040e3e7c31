package selection

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// GraphProblems returns what makes the graph wrong or incomplete: the faults that
// [Select] went past, and warnings about edges and units that may be missing.
func (s *Selection) GraphProblems(ctx context.Context) diag.Problems {
	var problems diag.Problems
	if s.tolerated != nil {
		problems = slices.Clone(s.tolerated.problems)
	}
	for _, u := range s.Units {
		problems = append(problems, unit.Link(ctx, u)...)
		problems = append(problems, unit.RingWarnings(u)...)
	}
	return slices.Concat(problems, s.warnings, s.passedOverRoots(ctx), s.doubtfulParts()).Tidy()
}

// Fault says in one line why a selected unit cannot be ordered; "" if it can.
func (s *Selection) Fault(u *unit.Unit) string {
	if s.tolerated == nil {
		return ""
	}
	for _, problem := range unit.Link(context.Background(), u) { // a selected unit is linked already
		if !problem.Warning {
			return problem.Summary
		}
	}
	if problem := s.tolerated.cutBy[u]; problem != nil {
		return problem.Summary
	}
	return ""
}

// A faultLog collects the faults that a selection goes past. A nil one accepts none.
type faultLog struct {
	problems diag.Problems
	// cuts are the edges that the graph leaves out so as to have an order. The units keep
	// them, since other selections of the project must still be refused.
	cuts   map[*unit.Dependency]bool
	cutBy  map[*unit.Unit]*diag.Problem
	cycles int
}

// absorb records faults in the files and returns nil. It returns any other error as it is.
func (l *faultLog) absorb(err error) error {
	problems, inFiles := errors.AsType[diag.Problems](err)
	if l == nil || !inFiles {
		return err
	}
	l.problems = append(l.problems, problems...)
	return nil
}

func (l *faultLog) count() int {
	if l == nil {
		return 0
	}
	return len(l.problems)
}

func (l *faultLog) hasCut(d *unit.Dependency) bool { return l != nil && l.cuts[d] }

// cut leaves a unit's edges to d.Unit out of the graph, and reports whether it could.
func (l *faultLog) cut(u *unit.Unit, d *unit.Dependency, why *diag.Problem) bool {
	if l == nil {
		return false
	}
	for _, other := range u.Dependencies {
		if other.Unit == d.Unit {
			l.cuts[other] = true
		}
	}
	l.cutBy[u] = why
	l.problems = append(l.problems, why)
	return true
}

// maxCycles is how many cycles are spelled out, as each takes a pass over the graph.
const maxCycles = 20

// cutCycle opens a cycle, and reports whether it could.
func (l *faultLog) cutCycle(steps []step, why *diag.Problem) bool {
	at := slices.IndexFunc(steps, func(s step) bool { return s.edge != nil })
	if l == nil || at < 0 {
		return false
	}
	l.cycles++
	for _, s := range steps {
		l.cutBy[s.from] = why
	}
	return l.cut(steps[at].from, steps[at].edge, why)
}

// cutTangles opens all cycles at once, with one fault for each group of units that wait for each other, and reports whether it cut any edge.
func (s *Selection) cutTangles(byPath map[string]*unit.Unit) (cut bool) {
	l := s.tolerated
	for _, paths := range s.Graph().Tangles() {
		paths = slices.DeleteFunc(paths, func(path string) bool { return byPath[path] == nil })
		why := &diag.Problem{Summary: "Dependency cycle among " + diag.ListSome(paths), Detail: "To see its edges, select one of these units alone."}
		l.problems = append(l.problems, why)
		for _, path := range paths {
			l.cutBy[byPath[path]] = why
			for _, d := range byPath[path].Dependencies {
				if _, inside := slices.BinarySearch(paths, d.Unit.Path); inside && !l.cuts[d] {
					l.cuts[d], cut = true, true
				}
			}
		}
	}
	return cut
}
