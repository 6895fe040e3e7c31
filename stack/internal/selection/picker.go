package selection

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/filter"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A picker finds the units that a query names.
type picker struct {
	discover.Search
	project *history.History
	query   Query
	faults  *faultLog
	// scope holds the patterns that the query selects from.
	scope []glob.Pattern
}

func newPicker(h *history.History, q Query, faults *faultLog) (*picker, error) {
	exclude, err := h.Patterns(q.Exclude)
	return &picker{Search: discover.Search{Tree: h.Tree, Generate: true, Exclude: exclude, Absorb: faults.absorb}, project: h, query: q, faults: faults}, err
}

// noUnit explains a selector that matches no unit.
func (k *picker) noUnit(ctx context.Context, selector string) *diag.Problem {
	if problem := k.project.ExplainGone(ctx, selector); problem != nil {
		return problem
	}
	return k.project.ExplainNoMatch(ctx, selector, "")
}

// pick returns the named units. removed are the IDs of deleted units, which may be named too.
func (k *picker) pick(ctx context.Context, removed []string) ([]*unit.Unit, error) {
	h, q := k.project, k.query
	switch {
	case q.Exact:
		return k.exactly(ctx, q.Selectors)
	case q.namesNothing():
		return k.here(ctx)
	}
	selectors := q.Selectors
	if q.All || len(selectors) == 0 {
		selectors = append([]string{"."}, selectors...)
	}
	files, err := filter.Read(h.Dir)
	if err != nil {
		return nil, h.Explain("", err)
	}
	var units []*unit.Unit
	var problems diag.Problems
	for _, selector := range selectors {
		pattern, err := h.Pattern(selector)
		if err != nil {
			return nil, err
		}
		k.scope = append(k.scope, pattern)
		faultsBefore := k.faults.count()
		found, err := h.UnitsMatching(ctx, &k.Search, pattern)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 && k.faults.count() == faultsBefore && !slices.ContainsFunc(removed, pattern.CoversID) && !k.excludesUnitsOf(ctx, pattern) {
			problem := k.noUnit(ctx, selector)
			problem.Detail = diag.JoinFilled("\n", h.ListParts(k.partsInScope()), problem.Detail)
			problems = append(problems, problem)
		}
		units = append(units, slices.DeleteFunc(found, func(u *unit.Unit) bool {
			named := pattern.IsLiteral() && (pattern.Base == u.Dir || pattern.Base == u.ID) && selector != "."
			return !named && !files.Allows(u.Dir)
		})...)
	}
	return unit.SortUnits(units), problems.Err()
}

func (k *picker) excludesUnitsOf(ctx context.Context, pattern glob.Pattern) bool {
	return len(k.Exclude) > 0 && k.project.MatchesAnything(ctx, pattern)
}

// checkExclusions refuses a mistyped --exclude, which would run what was to be spared.
func (k *picker) checkExclusions(ctx context.Context) error {
	var problems diag.Problems
	for i, pattern := range k.Exclude {
		if !k.project.MatchesAnything(ctx, pattern) {
			problems = append(problems, k.project.ExplainNoMatch(ctx, k.query.Exclude[i], "--exclude "))
		}
	}
	return problems.Err()
}

func (k *picker) exactly(ctx context.Context, paths []string) ([]*unit.Unit, error) {
	h := k.project
	var units []*unit.Unit
	var problems diag.Problems
	for _, path := range paths {
		u, err := h.UnitAt(ctx, disk.Abs(h.Dir, path))
		switch {
		case err != nil:
			return nil, err
		case u == nil && disk.IsDir(disk.Abs(h.Dir, path)):
			problems = append(problems, &diag.Problem{Summary: fmt.Sprintf("%q is not a unit", path),
				Detail: h.ExplainInstances(ctx, disk.Abs(h.Dir, path)) + "To list the units, run: stackrun list"})
		case u == nil:
			problems = append(problems, k.noUnit(ctx, path))
		default:
			units = append(units, u)
		}
	}
	return unit.SortUnits(units), problems.Err()
}

func (k *picker) here(ctx context.Context) ([]*unit.Unit, error) {
	h := k.project
	e, err := h.EntryAt(ctx, h.Dir)
	if err != nil {
		return nil, err
	}
	if instances := h.InstancesIn(ctx, h.Dir); len(instances) > 0 {
		return instances, nil
	}
	if e != nil && !e.IsParent(ctx) {
		return []*unit.Unit{h.UnitOf(e)}, nil
	}
	problem := &diag.Problem{Summary: "The working directory is not a unit", Detail: "Name the units to run, or pass --all for every unit below it."}
	if f, _ := h.ReadFolder(h.Dir); f.HasModule {
		problem.Detail = discover.PlainAdvice
	}
	return nil, problem
}
