package stack

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack/internal/check"
	"github.com/stackrun/stackrun/stack/internal/selection"
)

// A Selection is the units of one run. It is safe for concurrent use, and must not be changed.
type Selection struct {
	// Project is the one that was asked, or for removed units the project as it was.
	Project *Project
	// Units is in an order in which they can run.
	Units []*Unit
	// Removed lists the paths of units that are gone from the files, but may still have resources.
	Removed []string
	// Why says, by path, how a unit came to be selected if it was not just named.
	Why map[string]string

	selected *selection.Selection
	checker  *check.Checker
}

// Select loads the units of a query and those that they wait for, and orders them. On its way it writes out
// stack files, and fetches the remote modules that may make edges. Faults in the files come as [Problems].
func (p *Project) Select(ctx context.Context, q Query) (*Selection, error) {
	return p.newSelection(ctx, q, false)
}

// SelectDespiteFaults is [Project.Select] for showing and checking units, never for running them.
// Broken units are selected with the edges that could be read, and broken stacks are left out.
// [Selection.GraphProblems] and [Selection.Check] tell of both.
func (p *Project) SelectDespiteFaults(ctx context.Context, q Query) (*Selection, error) {
	return p.newSelection(ctx, q, true)
}

func (p *Project) newSelection(ctx context.Context, q Query, despiteFaults bool) (*Selection, error) {
	s, err := selection.Select(ctx, p.history, q, despiteFaults)
	if err == nil && s.Project != p.units {
		p, err = newProject(s.Project)
	}
	if err != nil {
		return nil, err
	}
	return &Selection{Project: p, Units: s.Units, Removed: s.Removed, Why: s.Why, selected: s, checker: &check.Checker{Selection: s}}, nil
}

// Graph returns a new graph whose tasks are the paths of the selected units.
// Layers, and the units between selected ones, are gates in it.
func (s *Selection) Graph() *dag.Graph {
	return s.selected.Graph()
}

// IsNamed reports whether a query for removed units has a unit's own path among its selectors.
func (s *Selection) IsNamed(u *Unit) bool { return slices.Contains(s.selected.Named, u) }

// GraphProblems returns what makes the graph wrong or incomplete: the faults that
// [Project.SelectDespiteFaults] went past, and warnings about edges and units that may be missing.
func (s *Selection) GraphProblems(ctx context.Context) Problems {
	return s.selected.GraphProblems(ctx)
}

// Fault says in one line why a selected unit cannot be ordered; "" if it can.
func (s *Selection) Fault(u *Unit) string {
	return s.selected.Fault(u)
}

// PassedOver names the folders that the query covers and that are taken for no
// units, less those of which [Selection.GraphProblems] warns. It is "" if there are none.
func (s *Selection) PassedOver(ctx context.Context) string {
	return s.selected.PassedOver(ctx)
}

// Unread names the selected units whose remote modules an offline project has left unread; "" if that costs no edge.
func (s *Selection) Unread() string {
	return s.selected.Unread()
}

// Exclusion says in one line why exclude or skip leaves a unit out of an engine
// command; "" if it runs. As in Terragrunt, an exclude block without no_run does
// not stop a command that is given in the unit's own folder, with no selector.
func (s *Selection) Exclusion(ctx context.Context, u *Unit, command string) (string, error) {
	return s.selected.Exclusion(ctx, u, command)
}

// Earlier returns the units of earlier layers that are outside the selection, sorted by path.
func (s *Selection) Earlier(ctx context.Context) ([]*Unit, error) {
	return s.selected.Earlier(ctx)
}

// Later returns the units outside the selection whose layer comes after a selected unit's, sorted by path.
func (s *Selection) Later(ctx context.Context) ([]*Unit, error) {
	return s.selected.Later(ctx)
}

// Dependents returns the units outside the selection that have a direct edge to
// a selected one, sorted by path. It passes over units that cannot be read.
func (s *Selection) Dependents(ctx context.Context) []*Unit {
	return s.selected.Dependents(ctx)
}

// EvidentDependents is [Selection.Dependents], less those that only a download of their source would show.
func (s *Selection) EvidentDependents(ctx context.Context) []*Unit {
	return s.selected.EvidentDependents(ctx)
}

// LayersThatNeeded returns, for a selection of removed units, the layers of the units that had an edge to one. "" stands for no layer.
func (s *Selection) LayersThatNeeded(u *Unit) []string {
	return s.selected.NeededBy[u.Path]
}

// LateReaders returns the units, selected or not, that have [Unit.LateReads] and that the selection has or waits for.
func (s *Selection) LateReaders() []*Unit {
	return slices.DeleteFunc(slices.Clone(s.selected.Loaded), func(u *Unit) bool { return len(u.LateReads) == 0 })
}

// LayerToday returns, for a selection of removed units, the layer whose paths cover one in the present files; "" if none does.
func (s *Selection) LayerToday(u *Unit) string {
	present := s.selected.History
	layer, _ := present.Layers.Of(s.selected.Project.RealPaths(u.Dir), u.Instance) // of two, the first will do
	return layer
}

// Heirs returns, for a selection of removed units, the remaining units that have changed in the same
// range and whose states the files do not tell from theirs. Only a run can tell whether one owns a removed unit's.
func (s *Selection) Heirs(ctx context.Context, q Query) ([]*Unit, error) {
	return s.selected.Heirs(ctx, q)
}

// FetchSources downloads the remote sources of the selected units, and of the producers whose outputs they
// name, so that [Selection.Preflight] then checks those modules as it does local ones. A source that a unit's
// working directory already holds is read there. The problems are the selected units' sources that cannot be fetched.
func (s *Selection) FetchSources(ctx context.Context) Problems {
	return s.checker.FetchSources(ctx)
}

// Preflight returns, all at once, the faults that the files make certain to stop
// a run, and warnings about likely ones. With allowMocks, a mock may stand for
// an output that is not declared. It runs no program and reads no state,
// and sees remote modules only after [Selection.FetchSources].
func (s *Selection) Preflight(ctx context.Context, allowMocks bool) Problems {
	return s.checker.Preflight(ctx, allowMocks)
}

// Check returns what [Selection.Preflight] does, and the faults that the engine would find or miss
// later: a reference that only a mock satisfies, an input of the wrong type, and a count or for_each
// that refers to its own block. It warns of required variables with no value, and of sensitive
// outputs that reach a variable which is not marked. It runs no program and reads no state.
func (s *Selection) Check(ctx context.Context) Problems {
	return s.checker.Check(ctx)
}

// UnmatchedPolicies refuses the policies that hold for no unit of the project, as after a folder's
// rename: every plan would pass them. A unit that the selection finds removed still counts.
func (s *Selection) UnmatchedPolicies(ctx context.Context) Problems {
	return s.checker.UnmatchedPolicies(ctx)
}
