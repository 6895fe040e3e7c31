package stack

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
)

// A removal is the choice of deleted units from the commit that had them.
type removal struct {
	present, past *Project
	query         Query
	base          string
	exclude       []glob.Pattern
	// named are the units whose own paths were typed.
	named []*Unit
}

// selectRemoved answers a query for [Query.Removed].
func (p *Project) selectRemoved(ctx context.Context, q Query) (*Selection, error) {
	switch {
	case q.ChangedSince == "":
		return nil, &Problem{Summary: "--removed needs --changed-since", Detail: "Name a commit that still had the units, as in: --removed --changed-since HEAD~1"}
	case q.WithDeps || q.WithDependents:
		return nil, &Problem{Summary: "--removed takes neither --with-deps nor --with-dependents", Detail: "Without a selector it takes all the units that were deleted."}
	}
	r := &removal{present: p, query: q}
	var err error
	if r.base, err = p.baseOf(ctx, q.ChangedSince); err != nil {
		return nil, err
	}
	// A copy of its own, since it takes the edges from the units that remain, whose former selves need them.
	if r.past, err = p.past("removed since "+r.base, p.exporter(ctx, r.base)); err != nil {
		return nil, err
	}
	r.past.loading.Lock()
	defer r.past.loading.Unlock()
	s, err := r.selection(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return s, err
}

func (r *removal) selection(ctx context.Context) (*Selection, error) {
	all := r.past.allUnits(ctx)
	_, _ = r.past.load(ctx, all) // only the faults of the chosen units count
	var gone []*Unit
	for _, u := range all {
		if u.presentSelf(ctx) != nil {
			u.Dependencies = nil // what it reads today is checked below
		} else if !r.past.isCopied(ctx, u.Dir) && !u.keepsItsFiles() {
			gone = append(gone, u)
		}
	}
	chosen, err := r.choose(gone)
	if err != nil {
		return nil, err
	}
	s := &Selection{Project: r.past, Why: map[string]string{}, selected: map[*Unit]bool{}, loaded: gone}
	var problems Problems
	for _, u := range chosen {
		s.add(u, fmt.Sprintf("removed since %.10s", r.base))
		problems = append(problems, u.link(ctx)...)
	}
	for _, u := range gone {
		u.usePresentProducers(ctx)
	}
	if len(chosen) > 0 {
		if err := r.present.checkWhole(ctx, chosen); err != nil {
			return nil, err
		}
		problems = slices.Concat(problems, s.order(), r.refusals(ctx, chosen))
	}
	if err := problems.tidy().Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// choose applies the selectors, which may name no unit but a deleted one.
func (r *removal) choose(gone []*Unit) ([]*Unit, error) {
	past, q := r.past, r.query
	pattern := func(selector string) (glob.Pattern, error) {
		if len(selector) > 0 && selector[0] == '/' {
			selector = past.history.prefix + selector
		}
		if q.Exact {
			return glob.Literal(past.Dir, selector), nil
		}
		return past.pattern(selector)
	}
	selectors := q.Selectors
	if len(selectors) == 0 && !q.Exact {
		selectors = []string{"."}
	}
	var chosen []*Unit
	var problems Problems
	for _, selector := range selectors {
		scope, err := pattern(selector)
		if err != nil {
			return nil, err
		}
		before := len(chosen)
		for _, u := range gone {
			if scope.Base == u.Dir || !q.Exact && scope.Covers(u.Dir) {
				chosen = append(chosen, u)
			}
			if scope.Base == u.Dir && scope.IsLiteral() && !q.Exact && len(q.Selectors) > 0 {
				r.named = append(r.named, u)
			}
		}
		if len(chosen) == before && (q.Exact || !exists(scope.Base)) {
			problems = append(problems, &Problem{Summary: fmt.Sprintf("No unit that was removed since %s matches %.200q", q.ChangedSince, selector),
				Detail: "To list them, run: stackrun graph --changed-since " + q.ChangedSince})
		}
	}
	for _, selector := range q.Exclude {
		spared, err := pattern(selector)
		if err != nil {
			return nil, err
		}
		if !exists(spared.Base) && !exists(past.history.real(spared.Base)) {
			problems = append(problems, &Problem{Summary: fmt.Sprintf("No unit matches --exclude %.200q", selector), Detail: "Correct the path."})
		}
		r.exclude = append(r.exclude, spared)
	}
	return slices.DeleteFunc(sortUnits(chosen), func(u *Unit) bool { return coveredBy(r.exclude, u.Dir) }), problems.Err()
}

// refusals are the reasons not to destroy that the files show.
func (r *removal) refusals(ctx context.Context, chosen []*Unit) Problems {
	p, h := r.present, &r.past.history
	p.loading.Lock()
	defer p.loading.Unlock()
	remaining := slices.DeleteFunc(slices.Clone(p.allUnits(ctx)), func(u *Unit) bool { return p.liveAt(ctx, u.Dir) == nil })
	found := inParallel(remaining, func(u *Unit) Problems { return r.claims(ctx, u, chosen) })
	problems := slices.Concat(found...)
	for _, old := range chosen {
		if slices.ContainsFunc(problems, func(p *Problem) bool { return p.Unit == old.Path }) {
			continue
		}
		if _, lost := old.realLocalState(ctx, old.staticConfig(ctx).Config); lost {
			problems = append(problems, &Problem{Unit: old.Path, Summary: "Its state was local, and is not in " + p.show(h.real(old.Dir)) + " any more",
				Detail: "Run this where the unit was applied, or put the state back. If it was never applied, add: --exclude " + old.Path})
		}
	}
	return problems
}

// claims lists what ties a remaining unit to the chosen ones.
func (r *removal) claims(ctx context.Context, u *Unit, chosen []*Unit) (problems Problems) {
	p, h := r.present, &r.past.history
	declared := u.declaredEdges(ctx)
	if declared.err != nil && !coveredBy(r.exclude, h.prefix+u.Dir) {
		return append(p.problems(u.Path, declared.err), &Problem{Unit: u.Path, Summary: "It cannot be told whether the unit reads a removed one",
			Detail: "Mend it, or if it does not, add: --exclude " + u.Path})
	}
	if declared.err != nil {
		return nil
	}
	renamedFrom, err := p.renamedFrom(ctx, r.base, "", u.Dir)
	if err != nil {
		return p.problems("", err)
	}
	reads := u.statesRead(ctx)
	for _, old := range chosen {
		dir, place := h.real(old.Dir), old.realLocation(ctx)
		stillRead := func(at Position) {
			problems = append(problems, p.problem(u.Path, at, fmt.Sprintf("The unit still reads %s, which is to be destroyed", old.Path), "Remove this dependency, or bring the unit back."))
		}
		for _, d := range declared.Dependencies {
			if d.Path == dir || d.Path == h.real(old.File) {
				stillRead(d.At)
			}
		}
		for _, read := range reads {
			if backend.Compare(read.Location, place) >= backend.Likely {
				stillRead(read.at)
			}
		}
		switch {
		case backend.Compare(place, u.staticFacts(ctx).state.Location) == backend.Same:
			problems = append(problems, &Problem{Unit: old.Path, Summary: fmt.Sprintf("Its state, %s, belongs to %s, which remains", place.State().Name, u.Path), Detail: p.blockAdvice(dir, u.Dir)})
		case renamedFrom == dir && !slices.Contains(r.named, old):
			problems = append(problems, &Problem{Unit: old.Path, Summary: "git shows the unit as renamed to " + u.Path, Detail: p.blockAdvice(dir, u.Dir) +
				fmt.Sprintf("If not, delete it in a change of its own, or name it: stackrun destroy --removed --changed-since %s %s", r.query.ChangedSince, old.Path)})
		}
	}
	return problems
}

func (u *Unit) realLocation(ctx context.Context) backend.Location {
	place := u.staticFacts(ctx).state.Location
	place.Key = u.project.history.real(place.Key)
	return place
}

// A placeRead is a terraform_remote_state data source.
type placeRead struct {
	backend.Location
	at Position
}

func (u *Unit) statesRead(ctx context.Context) (reads []placeRead) {
	in := u.withRemoteModules(ctx)
	if in.module == nil {
		return nil
	}
	given := in.given()
	for _, read := range in.module.RemoteStates(&given) {
		reads = append(reads, placeRead{backend.ReadBy(read, given), in.position(read.Range)})
	}
	return reads
}

// Heirs returns, for a selection of removed units, the remaining units that have changed in the same
// range and whose states the files do not tell from theirs. Only a run can tell whether one owns a removed unit's.
func (s *Selection) Heirs(ctx context.Context, q Query) ([]*Unit, error) {
	p := s.Project.history.present
	if p == nil || len(s.Units) == 0 {
		return nil, nil
	}
	changes, err := git.Since(ctx, p.Dir, q.ChangedSince)
	if err != nil {
		return nil, err
	}
	p.loading.Lock()
	defer p.loading.Unlock()
	unsure := func(u *Unit) bool { return u.staticFacts(ctx).state.Kind == "" || u.staticFacts(ctx).state.Doubt != "" }
	changed := &changeSet{project: p, paths: slices.DeleteFunc(changes.Paths, p.isByproduct)}
	heirs := slices.DeleteFunc(slices.Clone(p.allUnits(ctx)), func(u *Unit) bool {
		mayShare := slices.ContainsFunc(s.Units, func(old *Unit) bool {
			return unsure(old) || unsure(u) || backend.Compare(old.realLocation(ctx), u.staticFacts(ctx).state.Location) != backend.Different
		})
		spared := slices.ContainsFunc(q.Exclude, func(selector string) bool {
			pattern, err := p.pattern(selector)
			return err == nil && pattern.Covers(u.Dir)
		})
		return !mayShare || spared || p.liveAt(ctx, u.Dir) == nil || changed.affecting(ctx, u) == ""
	})
	_, _ = p.load(ctx, heirs) // a fault shows when the unit is evaluated
	return heirs, ctx.Err()
}

// noLongerThere explains a selector that names a removed or moved unit, and is nil for any other.
func (p *Project) noLongerThere(ctx context.Context, selector string) *Problem {
	dir := glob.Literal(p.Dir, selector).Base
	if u := p.movedTo(ctx, dir); u != nil {
		return &Problem{Summary: fmt.Sprintf("The unit %.200q has moved to %s", selector, u.Path), Detail: "Name it by that path."}
	}
	checkout, err := p.checkout(ctx)
	if err != nil || p.liveAt(ctx, dir) != nil {
		return nil
	}
	var had string
	if slices.ContainsFunc(checkout.Entries(ctx, "HEAD", dir), p.declares) && !exists(dir) {
		had = "HEAD"
	}
	for _, name := range []string{"", "**/"} { // the unit, or else a folder of units
		var patterns []string
		for _, pattern := range p.declaring() {
			patterns = append(patterns, name+pattern)
		}
		if commits := checkout.Last(ctx, 1, git.Deleted, dir, patterns...); had == "" && len(commits) > 0 && dir != p.Dir {
			had = fmt.Sprintf("%.10s", checkout.Commit(ctx, commits[0]+"^"))
		}
	}
	if had == "" {
		return nil
	}
	return &Problem{Summary: fmt.Sprintf("%.200q was removed", selector),
		Detail: fmt.Sprintf("Its resources may still exist. To destroy them, run: stackrun destroy --removed --changed-since %s %s", had, p.show(dir))}
}
