package stack

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
)

// A Query says which units to run. The zero Query is the unit in the working directory.
type Query struct {
	// Selectors are folders, each standing for every unit below it, or globs.
	Selectors []string `json:"selectors,omitempty"`
	// All is every unit below the working directory.
	All bool `json:"all,omitempty"`
	// WithDeps adds all that the selection waits for, earlier layers included.
	WithDeps bool `json:"with_deps,omitempty"`
	// WithDependents adds the units with a path of edges to a selected one.
	WithDependents bool `json:"with_dependents,omitempty"`
	// Exclude holds selectors of units to leave out, however they came in.
	Exclude []string `json:"exclude,omitempty"`
	// ChangedSince is a git ref. Of the named units, or of all, it keeps those that the changes since affect.
	ChangedSince string `json:"changed_since,omitempty"`
	// Exact makes each selector the path of one unit.
	Exact bool `json:"exact,omitempty"`
	// Removed selects, in place of the units that are there, those deleted since ChangedSince, as that commit had them.
	Removed bool `json:"removed,omitempty"`
	// RenamedSince holds more git refs since which a unit may have been renamed. They do not narrow the selection.
	RenamedSince []string `json:"renamed_since,omitempty"`
}

func (q Query) namesNothing() bool {
	return len(q.Selectors) == 0 && !q.All && !q.Exact && q.ChangedSince == ""
}

// A Selection is the units of one run. It is safe for concurrent use, and must not be changed.
type Selection struct {
	Project *Project
	// Units is in an order in which they can run.
	Units []*Unit
	// Removed lists the paths of units that are gone from the files, but may still have resources.
	Removed []string
	// Why says, by path, how a unit came to be selected if it was not just named.
	Why map[string]string

	// tolerated is nil unless the selection goes on past faults in the files.
	tolerated *faultLog
	// passedOver holds the folders of .tf files that the search found and that are no units.
	passedOver []string
	idleRoots  lazy[[]string]
	// parts holds the unit and stack files that the query covers and that do not run.
	parts           []part
	firstDependents lazy[map[string]*Unit]
	// warnings are about the selection itself.
	warnings Problems

	selected map[*Unit]bool
	loaded   []*Unit // the selected units and all that bears on their order
	alone    bool    // the unit in the working directory, and no other, was asked for
	// excludedBy says, for each command, who excludes a unit as one of its dependencies.
	excludedBy memo[string, map[*Unit]string]
	// fetched holds what FetchSources has read of each remote module.
	fetched memo[*Unit, *staticFacts]
}

// Select loads the units of a query and those that they wait for, and orders them.
// It writes out the stack files on its way. Faults in the files come as [Problems].
func (p *Project) Select(ctx context.Context, q Query) (*Selection, error) {
	return p.newSelection(ctx, q, nil)
}

func (p *Project) newSelection(ctx context.Context, q Query, faults *faultLog) (*Selection, error) {
	if q.Removed {
		return p.selectRemoved(ctx, q)
	}
	p.loading.Lock()
	defer p.loading.Unlock()
	s := &Selection{Project: p, Why: map[string]string{}, selected: map[*Unit]bool{}, tolerated: faults}
	err := s.fill(ctx, q)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Selection) fill(ctx context.Context, q Query) error {
	k, err := s.Project.newPicker(q)
	if err != nil {
		return err
	}
	k.faults = s.tolerated
	if err := s.addNamed(ctx, k); err != nil {
		return err
	}
	s.passedOver, s.parts = k.passedOver, k.partsInScope()
	if q.WithDependents {
		if err := s.tolerated.absorb(s.addDependents(ctx, k.exclude)); err != nil {
			return err
		}
	}
	if q.WithDeps {
		if err := s.addPrerequisites(ctx, k.exclude); err != nil {
			return err
		}
	}
	if err := k.checkExclusions(ctx); err != nil {
		return err
	}
	s.Units = slices.DeleteFunc(s.Units, func(u *Unit) bool {
		if coveredBy(k.exclude, u.Dir) {
			delete(s.selected, u)
			delete(s.Why, u.Path)
		}
		return !s.selected[u]
	})
	s.alone = q.namesNothing() && len(s.Units) == 1
	s.loaded, err = s.Project.load(ctx, s.Units)
	if err != nil && s.needsBrokenUnit(ctx) && s.tolerated.absorb(err) != nil {
		return err
	}
	s.loadEarlierLayers(ctx)
	if err := s.tolerated.absorb(s.unreadModules(q).Err()); err != nil {
		return err
	}
	return s.order().Err()
}

// needsBrokenUnit reports whether a fault among the loaded units bears on the run. It does not if
// no selected unit reads from the broken one, and all wait for it, so that none can be due before it.
func (s *Selection) needsBrokenUnit(ctx context.Context) bool {
	return slices.ContainsFunc(s.loaded, func(broken *Unit) bool {
		if broken.link(ctx).Err() == nil {
			return false
		}
		waiting := 0
		spread([]*Unit{broken}, s.loaded, func(u, _ *Unit) {
			reads := slices.ContainsFunc(u.Dependencies, func(d *Dependency) bool { return d.Unit == broken && d.Kind == Outputs })
			if s.selected[u] && !reads {
				waiting++
			}
		})
		return waiting < len(s.Units)
	})
}

func (s *Selection) add(u *Unit, why string) {
	if s.selected[u] {
		return
	}
	s.selected[u] = true
	s.Units = append(s.Units, u)
	if why != "" {
		s.Why[u.Path] = why
	}
}

func (s *Selection) addNamed(ctx context.Context, k *picker) error {
	p := s.Project
	var changes *git.Changes
	var removed []string
	if ref := k.query.ChangedSince; ref != "" {
		var err error
		if changes, err = git.Since(ctx, p.Dir, ref); err != nil {
			return err
		}
		removed = p.removedUnits(ctx, changes)
	}
	named, err := k.pick(ctx, removed)
	if err != nil {
		return err
	}
	p.named.CompareAndSwap(nil, &named)
	if changes != nil {
		removed = slices.DeleteFunc(removed, func(dir string) bool { return p.isInCatalogStack(ctx, dir) })
		removed = append(removed, s.droppedFromNestedStacks(ctx, k, changes)...)
	}
	for _, dir := range k.abandoned {
		for _, f := range p.foldersBelow(ctx, dir) {
			if f.unitFile != "" {
				removed = append(removed, f.dir)
			}
		}
	}
	for _, dir := range removed {
		if coveredBy(k.scope, dir) && !coveredBy(k.exclude, dir) && !slices.ContainsFunc(named, func(u *Unit) bool { return u.Dir == dir }) {
			s.Removed = append(s.Removed, p.show(dir))
		}
	}
	slices.Sort(s.Removed)
	s.Removed = slices.Compact(s.Removed)
	if changes != nil {
		return s.addAffected(ctx, named, changes.Paths)
	}
	for _, u := range named {
		s.add(u, "")
	}
	return nil
}

// spread calls reach for each of units that has a path of edges to one of start, once, the nearest first.
func spread(start, units []*Unit, reach func(dependent, dependency *Unit)) {
	dependents := map[*Unit][]*Unit{}
	for _, u := range units {
		for _, d := range u.Dependencies {
			dependents[d.Unit] = append(dependents[d.Unit], u)
		}
	}
	seen := map[*Unit]bool{}
	for _, u := range start {
		seen[u] = true
	}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		for _, u := range dependents[queue[0]] {
			if !seen[u] {
				seen[u] = true
				reach(u, queue[0])
				queue = append(queue, u)
			}
		}
	}
}

func (s *Selection) addDependents(ctx context.Context, exclude []glob.Pattern) error {
	p := s.Project
	all, _ := p.load(ctx, p.allUnits(ctx))
	var problems Problems
	for _, u := range all {
		// A unit whose edges cannot be read may be a dependent.
		if _, inProject := glob.Within(p.Root, u.Dir); inProject && !coveredBy(exclude, u.Dir) {
			problems = append(problems, p.problems(u.Path, u.declaredEdges(ctx).err)...)
		}
	}
	spread(s.Units, all, func(dependent, dependency *Unit) { s.add(dependent, "depends on "+dependency.Path) })
	return problems.tidy().Err()
}

func (s *Selection) addPrerequisites(ctx context.Context, exclude []glob.Pattern) error {
	p := s.Project
	added := map[string]bool{} // layers
	for done := 0; done < len(s.Units); {
		round := s.Units[done:]
		done = len(s.Units)
		inParallel(round, func(u *Unit) Problems { return u.link(ctx) }) // the caller reports the faults
		for _, u := range round {
			for _, d := range u.Dependencies {
				s.add(d.Unit, u.Path+" depends on it")
			}
		}
		for _, layer := range p.layers.before(layersOf(round)...) {
			if added[layer.Name] {
				continue
			}
			added[layer.Name] = true
			members, err := (&search{project: p, generate: true, forLayer: true, exclude: exclude, faults: s.tolerated}).unitsMatching(ctx, layer.Patterns...)
			if err != nil {
				return err
			}
			for _, u := range members {
				if !p.isCopied(ctx, u.Dir) {
					s.add(u, fmt.Sprintf("in the earlier layer %q", layer.Name))
				}
			}
		}
	}
	return nil
}

func layersOf(units []*Unit) []string {
	var names []string
	for _, u := range units {
		if !slices.Contains(names, u.Layer) {
			names = append(names, u.Layer)
		}
	}
	return names
}
