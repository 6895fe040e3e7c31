package selection

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/lockfile"
)

func (k *picker) partsInScope() []discover.Part {
	parts := slices.DeleteFunc(slices.Clone(k.Parts), func(part discover.Part) bool { return !glob.CoveredBy(k.scope, part.Dir) })
	slices.SortFunc(parts, func(a, b discover.Part) int { return cmp.Compare(a.Dir, b.Dir) })
	return slices.Compact(parts)
}

// PassedOver names the folders that the query covers and that are taken for no
// units, less those of which [Selection.GraphProblems] warns. It is "" if there are none.
func (s *Selection) PassedOver(ctx context.Context) string {
	parts := slices.DeleteFunc(slices.Clone(s.parts), func(part discover.Part) bool { return s.selects(part.Dir) || s.signOfUnit(part) != "" })
	for _, dir := range s.roots(ctx) {
		if s.Project.IsSample(dir) {
			parts = append(parts, discover.Part{Dir: dir, Kind: discover.SampleRoot})
		}
	}
	return s.Project.ListParts(parts)
}

// selects is true of a part that another selector or a modifier has brought in.
func (s *Selection) selects(dir string) bool {
	return s.Selected[s.Project.UnitOf(s.Project.Found(dir))]
}

// doubtfulParts warns of the parts that may well be units.
func (s *Selection) doubtfulParts() diag.Problems {
	p := s.Project
	var problems diag.Problems
	for _, part := range s.parts {
		if doubt := s.signOfUnit(part); doubt != "" && !s.selects(part.Dir) {
			problems = append(problems, &diag.Problem{Summary: fmt.Sprintf("%s is passed over (%s), but %s", p.Show(part.Dir), part.Kind, doubt), Warning: true, Detail: howToRun(p, part.Dir)})
		}
	}
	return problems
}

// signOfUnit returns a sign that the part is a unit after all; "" if there is none.
func (s *Selection) signOfUnit(one discover.Part) string {
	trace := discover.TraceOfRun(one.Dir)
	if trace == "" && one.Kind == discover.IncludedPart && disk.Exists(filepath.Join(one.Dir, lockfile.Name)) {
		trace = lockfile.Name // only here: a catalog keeps lock files for its copies
	}
	if trace != "" {
		return "its " + trace + " shows that it has run"
	}
	if dependent := s.dependentOf(one.Dir); dependent != nil {
		return dependent.Path + " depends on it"
	}
	return ""
}

// dependentOf returns a selected unit that waits for the unit in dir, or nil.
func (s *Selection) dependentOf(dir string) *unit.Unit {
	return s.firstDependents.Get(func() map[string]*unit.Unit {
		first := map[string]*unit.Unit{}
		for _, u := range slices.Backward(s.Units) {
			for _, d := range u.Dependencies {
				first[d.Unit.Dir] = u
			}
		}
		return first
	})[dir]
}

// roots is RootModulesAmong for the folders that the query covers.
func (s *Selection) roots(ctx context.Context) []string {
	return s.idleRoots.Get(func() []string { return s.Project.RootModulesAmong(ctx, s.passedOver, unit.EntriesOf(s.Loaded)) })
}

// passedOverRoots warns, once, of the root modules that the query covers but that do not run.
func (s *Selection) passedOverRoots(ctx context.Context) diag.Problems {
	p := s.Project
	roots := slices.DeleteFunc(slices.Clone(s.roots(ctx)), p.IsSample)
	if len(roots) == 0 {
		return nil
	}
	names := make([]string, len(roots))
	for i, dir := range roots {
		names[i] = p.Show(dir)
	}
	summary := fmt.Sprintf("The root module %s is passed over", names[0])
	if len(names) > 1 {
		summary = fmt.Sprintf("The root modules %s are passed over", diag.ListSome(names))
	}
	cause := "Beside unit files, a backend block alone makes no unit."
	if !p.HasBackend(roots[0]) {
		cause = "A local state alone makes no unit."
	}
	return diag.Problems{{Summary: summary, Warning: true, Detail: cause + " " + howToRun(p, roots[0])}}
}

func howToRun(p *unit.Project, dir string) string {
	return fmt.Sprintf("To run such a folder, name it in stackrun.hcl: unit %q {}\nTo leave it out without this warning, pass --exclude.", p.Label(dir))
}
