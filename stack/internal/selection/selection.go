// Package selection answers a [Query] with units in an order in which they can run.
//
// [Select] picks the units that the selectors name, keeps those that the changes since a commit affect,
// adds dependents or prerequisites, and takes out what is excluded. It then loads all that the rest
// wait for, and orders them by edges and layers; an edge that was only guessed gives way where it would
// close a cycle. For removed units it does the same in the commit that had them (removed.go).
package selection

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/unit"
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
	// Project is a past one for [Query.Removed], and History always that of the present one.
	Project *unit.Project
	History *history.History
	// Units is in an order in which they can run.
	Units []*unit.Unit
	// Removed lists the paths of units that are gone from the files, but may still have resources.
	Removed []string
	// Named has, for [Query.Removed], the units whose own paths were typed.
	Named []*unit.Unit
	// Why says, by path, how a unit came to be selected if it was not just named.
	Why map[string]string
	// NeededBy has, for removed units, the layers of the units that had an edge to each.
	NeededBy map[string][]string

	// tolerated is nil unless the selection goes on past faults in the files.
	tolerated *faultLog
	// passedOver holds the folders of .tf files that the search found and that are no units.
	passedOver []string
	idleRoots  lazy.Value[[]string]
	// parts holds the unit and stack files that the query covers and that do not run.
	parts           []discover.Part
	firstDependents lazy.Value[map[string]*unit.Unit]
	// warnings are about the selection itself.
	warnings diag.Problems

	Selected map[*unit.Unit]bool
	Loaded   []*unit.Unit // the selected units and all that bears on their order
	alone    bool         // the unit in the working directory, and no other, was asked for
	// excludedBy says, for each command, who excludes a unit as one of its dependencies.
	excludedBy lazy.Map[string, map[*unit.Unit]string]
}

// Select loads the units of a query and those that they wait for, and orders them. With despiteFaults, broken
// units are selected with the edges that could be read, and [Selection.GraphProblems] tells of them.
func Select(ctx context.Context, h *history.History, q Query, despiteFaults bool) (*Selection, error) {
	var faults *faultLog
	if despiteFaults {
		faults = &faultLog{cuts: map[*unit.Dependency]bool{}, cutBy: map[*unit.Unit]*diag.Problem{}}
	}
	if q.Removed {
		return selectRemoved(ctx, h, q)
	}
	h.Loading.Lock()
	defer h.Loading.Unlock()
	s := &Selection{Project: h.Project, History: h, Why: map[string]string{}, Selected: map[*unit.Unit]bool{}, tolerated: faults}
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
	k, err := newPicker(s.History, q, s.tolerated)
	if err != nil {
		return err
	}
	if err := s.addNamed(ctx, k); err != nil {
		return err
	}
	s.passedOver, s.parts = k.PassedOver, k.partsInScope()
	if q.WithDependents {
		if err := s.tolerated.absorb(s.addDependents(ctx, k.Exclude)); err != nil {
			return err
		}
	}
	if q.WithDeps {
		if err := s.addPrerequisites(ctx, k.Exclude); err != nil {
			return err
		}
	}
	if err := k.checkExclusions(ctx); err != nil {
		return err
	}
	s.Units = slices.DeleteFunc(s.Units, func(u *unit.Unit) bool {
		if unit.CoveredBy(k.Exclude, u) {
			delete(s.Selected, u)
			delete(s.Why, u.Path)
		}
		return !s.Selected[u]
	})
	s.alone = q.namesNothing() && len(s.Units) == 1
	s.Loaded, err = s.Project.Load(ctx, s.Units)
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
	return slices.ContainsFunc(s.Loaded, func(broken *unit.Unit) bool {
		if unit.Link(ctx, broken).Err() == nil {
			return false
		}
		waiting := 0
		unit.WalkDependents([]*unit.Unit{broken}, s.Loaded, func(u, _ *unit.Unit) {
			reads := slices.ContainsFunc(u.Dependencies, func(d *unit.Dependency) bool { return d.Unit == broken && d.Kind == unit.Outputs })
			if s.Selected[u] && !reads {
				waiting++
			}
		})
		return waiting < len(s.Units)
	})
}

func (s *Selection) add(u *unit.Unit, why string) {
	if s.Selected[u] {
		return
	}
	s.Selected[u] = true
	s.Units = append(s.Units, u)
	if why != "" {
		s.Why[u.Path] = why
	}
}

func (s *Selection) addNamed(ctx context.Context, k *picker) error {
	h := s.History
	var diff *git.Changes
	var removed []string
	if ref := k.query.ChangedSince; ref != "" {
		var err error
		if diff, err = git.Since(ctx, h.Dir, ref); err != nil {
			return err
		}
		removed = h.RemovedUnits(ctx, diff)
	}
	named, err := k.pick(ctx, removed)
	if err != nil {
		return err
	}
	h.NoteNamed(named)
	if diff != nil {
		removed = slices.DeleteFunc(removed, func(dir string) bool { return h.IsInCatalogStack(ctx, dir) })
		dropped, warnings := h.DroppedFromNestedStacks(ctx, k.StackDirs, k.query.ChangedSince, diff)
		removed, s.warnings = append(removed, dropped...), append(s.warnings, warnings...)
	}
	for _, dir := range k.Abandoned {
		for _, f := range h.FoldersBelow(ctx, dir) {
			if f.UnitFile != "" {
				removed = append(removed, f.Dir)
			}
		}
	}
	for _, id := range removed {
		if glob.IDCoveredBy(k.scope, id) && !glob.IDCoveredBy(k.Exclude, id) && !slices.ContainsFunc(named, func(u *unit.Unit) bool { return u.Dir == id }) {
			s.Removed = append(s.Removed, h.Show(id))
		}
	}
	slices.Sort(s.Removed)
	s.Removed = slices.Compact(s.Removed)
	if diff != nil {
		return s.addAffected(ctx, named, diff)
	}
	for _, u := range named {
		s.add(u, "")
	}
	return nil
}

// Refs lists the git refs since which a unit may have been renamed.
func (q Query) Refs() []string {
	return slices.DeleteFunc(append([]string{q.ChangedSince}, q.RenamedSince...), func(ref string) bool { return ref == "" })
}
