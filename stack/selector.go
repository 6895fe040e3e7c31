package stack

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/filter"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/nearest"
)

// pattern reads a selector. What exists is taken literally, brackets and all.
func (p *Project) pattern(selector string) (glob.Pattern, error) {
	if literal := glob.Literal(p.Dir, selector); selector != "" && exists(literal.Base) {
		if slices.Contains(p.loader.UnitFiles(), filepath.Base(literal.Base)) && !isDir(literal.Base) {
			literal.Base = filepath.Dir(literal.Base)
		}
		return literal, nil
	}
	pattern, err := glob.Parse(p.Dir, selector)
	if err != nil {
		return pattern, &Problem{Summary: fmt.Sprintf("Invalid selector %.80q: %v", selector, err), Detail: `Give a folder, or a glob such as "env/*/dns".`}
	}
	return pattern, nil
}

// A picker finds the units that a query names.
type picker struct {
	search
	query Query
	// scope holds the patterns that the query selects from.
	scope []glob.Pattern
}

func (p *Project) newPicker(q Query) (*picker, error) {
	k := &picker{search: search{project: p, generate: true}, query: q}
	for _, selector := range q.Exclude {
		pattern, err := p.pattern(selector)
		if err != nil {
			return nil, err
		}
		k.exclude = append(k.exclude, pattern)
	}
	return k, nil
}

// pick returns the named units. removed are the folders of deleted units, which may be named too.
func (k *picker) pick(ctx context.Context, removed []string) ([]*Unit, error) {
	p, q := k.project, k.query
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
	files, err := filter.Read(p.Dir)
	if err != nil {
		return nil, p.explain("", err)
	}
	var units []*Unit
	var problems Problems
	for _, selector := range selectors {
		pattern, err := p.pattern(selector)
		if err != nil {
			return nil, err
		}
		k.scope = append(k.scope, pattern)
		faultsBefore := k.faults.count()
		found, err := k.unitsMatching(ctx, pattern)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 && k.faults.count() == faultsBefore && !slices.ContainsFunc(removed, pattern.Covers) && !k.excludesUnitsOf(ctx, pattern) {
			problem := p.noMatch(ctx, selector, "")
			problem.Detail = joinFilled("\n", p.listParts(k.partsInScope()), problem.Detail)
			problems = append(problems, problem)
		}
		units = append(units, slices.DeleteFunc(found, func(u *Unit) bool {
			named := pattern.IsLiteral() && pattern.Base == u.Dir && selector != "."
			return !named && !files.Allows(u.Dir)
		})...)
	}
	return sortUnits(units), problems.Err()
}

func (k *picker) excludesUnitsOf(ctx context.Context, pattern glob.Pattern) bool {
	return len(k.exclude) > 0 && k.project.matchesAnything(ctx, pattern)
}

func (p *Project) matchesAnything(ctx context.Context, pattern glob.Pattern) bool {
	return pattern.IsLiteral() && exists(pattern.Base) ||
		slices.ContainsFunc(p.foldersBelow(ctx, pattern.Base), func(f folder) bool { return pattern.Covers(f.dir) })
}

// checkExclusions refuses a mistyped --exclude, which would run what was to be spared.
func (k *picker) checkExclusions(ctx context.Context) error {
	var problems Problems
	for i, pattern := range k.exclude {
		if !k.project.matchesAnything(ctx, pattern) {
			problems = append(problems, k.project.noMatch(ctx, k.query.Exclude[i], "--exclude "))
		}
	}
	return problems.Err()
}

func (k *picker) exactly(ctx context.Context, paths []string) ([]*Unit, error) {
	p := k.project
	var units []*Unit
	var problems Problems
	for _, path := range paths {
		u, err := p.unitAt(ctx, glob.Literal(p.Dir, path).Base)
		switch {
		case err != nil:
			return nil, err
		case u == nil && isDir(glob.Literal(p.Dir, path).Base):
			problems = append(problems, &Problem{Summary: fmt.Sprintf("%q is not a unit", path), Detail: "To list the units, run: stackrun graph"})
		case u == nil:
			problems = append(problems, p.noMatch(ctx, path, ""))
		default:
			units = append(units, u)
		}
	}
	return sortUnits(units), problems.Err()
}

func (k *picker) here(ctx context.Context) ([]*Unit, error) {
	p := k.project
	u, err := p.unitAt(ctx, p.Dir)
	if err != nil {
		return nil, err
	}
	if u != nil && !u.isParent(ctx) {
		return []*Unit{u}, nil
	}
	problem := &Problem{Summary: "The working directory is not a unit", Detail: "Name the units to run, or pass --all for every unit below it."}
	if f, _ := p.readFolder(p.Dir); f.hasModule {
		problem.Detail = plainAdvice
	}
	return nil, problem
}

const plainAdvice = "A folder of .tf files is a unit if it has a terragrunt.hcl, which may be empty, or if a unit block in stackrun.hcl names it. " +
	"In a tree without unit files, a backend block is enough."

func (p *Project) noMatch(ctx context.Context, selector, flag string) *Problem {
	if problem := p.noLongerThere(ctx, selector); problem != nil && flag == "" {
		return problem
	}
	path := glob.Literal(p.Dir, selector).Base
	if isDir(path) {
		problem := &Problem{Summary: fmt.Sprintf("There is no unit in or below %q", selector), Detail: plainAdvice}
		if path == p.Dir {
			problem.Summary = "There is no unit in or below the working directory"
		}
		return problem
	}
	folders := p.selectable.get(func() []string {
		var folders []string
		for _, unit := range p.unitPaths(ctx, p.Root) {
			for dir := range upward(filepath.Join(p.Dir, unit)) {
				if name, _ := glob.Within(p.Root, dir); name == "" {
					break
				}
				folders = append(folders, p.show(dir))
			}
		}
		slices.Sort(folders)
		return slices.Compact(folders)
	})
	hint := nearest.Hint(p.show(path), folders)
	if same := slices.IndexFunc(folders, func(f string) bool { return filepath.Base(f) == filepath.Base(path) }); hint == "" && same >= 0 {
		hint = nearest.Offer(folders[same])
	}
	return &Problem{Summary: fmt.Sprintf("No unit matches %s%.200q", flag, selector), Detail: hint + "To list the units, run: stackrun graph"}
}
