package runner

// This file has what a run of removed units asks before it destroys them, and after.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
)

// checkRemoved adds the reasons against destroying removed units that only their states show.
func (r *Run) checkRemoved(ctx context.Context, found *findings) {
	if !r.mode.destroys {
		found.add(&stack.Problem{Summary: "removed units can only be destroyed", Detail: "Run `stackrun plan --removed` or `stackrun destroy --removed`."})
		return
	}
	// First, so that the last hooks to run are the removed units'.
	rivalled := slices.Concat(r.checkRivals(ctx, r.moves.Likened, r.planEach), r.checkRivals(ctx, r.moves.UntoldGivers, r.planWithProducers))
	if readers := r.mayBeApplied(ctx, r.selection.Dependents(ctx)); len(readers) > 0 && r.mode.changes && !r.options.Ordered {
		found.add(&stack.Problem{Summary: "removed units that are still applied depend on the selected ones: " + hint.Some(readers, mostNamed),
			Detail: "Select them too, to destroy them first."})
	}
	heirs, err := r.selection.Heirs(ctx, r.options.Query)
	if err != nil {
		found.addError(r.selected[0], err)
	}
	inParallel(r, r.selected, func(u *unit) {
		// A state that cannot be read at all fails in the unit's own turn.
		if refusal, ok := errors.AsType[*stack.Problem](r.moves.CheckRemoved(ctx, u.Unit, r.selection.IsNamed(u.Unit))); ok && u.runs {
			found.addError(u, refusal)
		}
	})
	inParallel(r, heirs, func(heir *stack.Unit) {
		found.addError(r.unit(heir), r.moves.CheckHeir(ctx, heir, r.selection.Units))
	})
	if found.problems.Err() == nil { // or they would be told twice
		found.add(rivalled...)
	}
}

// checkRivals keeps a removed unit whose objects another may be about to take for its own. That one's plan decides, by the guards of an apply.
func (r *Run) checkRivals(ctx context.Context, rivalsOf func(context.Context, *stack.Unit) []*stack.Unit, plan func(context.Context, []string) []Result) (problems stack.Problems) {
	var mu sync.Mutex
	removedBy := map[string][]string{}
	inParallel(r, r.selected, func(removed *unit) {
		if !r.mode.changes || !removed.runs || r.selection.IsNamed(removed.Unit) {
			return
		}
		for _, u := range rivalsOf(ctx, removed.Unit) {
			mu.Lock()
			if !r.project.History().Covers(r.options.Query.Exclude, u) {
				removedBy[u.Path] = append(removedBy[u.Path], removed.Path)
			}
			mu.Unlock()
		}
	})
	if len(removedBy) == 0 {
		return nil
	}
	paths := slices.Sorted(maps.Keys(removedBy))
	r.notice("", "planning %s first, whose files may have taken over what is removed", hint.Some(paths, mostNamed))
	for _, result := range plan(ctx, paths) {
		if result.Status != Failed && result.Status != Deferred {
			continue
		}
		wayOn := "If this unit is to go all the same, add its path to the command: "
		if result.Status == Deferred {
			wayOn = "Run " + hint.Command("apply", result.Path) + " first. Or add this unit's path to the command: "
		}
		for _, removed := range removedBy[result.Path] {
			problems = append(problems, &stack.Problem{Unit: removed, Summary: fmt.Sprintf("one of its objects may have gone to %s, whose plan does not pass", result.Path),
				Detail: cmp.Or(result.Error, result.Reason) + "\n" + wayOn + removed})
		}
	}
	return problems
}

// planEach plans units together, and then alone those that this leaves in doubt: a producer may always have changes.
func (r *Run) planEach(ctx context.Context, paths []string) []Result {
	results, err := r.planApart(ctx, stack.Query{Selectors: paths})
	switch {
	case len(paths) == 1 && err != nil:
		return []Result{{Path: paths[0], Status: Failed, Error: err.Error()}}
	case len(paths) == 1:
		return results
	}
	results = slices.DeleteFunc(results, func(result Result) bool { return err != nil || result.Status == Deferred || result.Status == Blocked })
	for _, path := range paths {
		if !slices.ContainsFunc(results, func(result Result) bool { return result.Path == path }) && ctx.Err() == nil {
			results = append(results, r.planEach(ctx, []string{path})...)
		}
	}
	return results
}

// planWithProducers is for units whose keys may come from outputs that a revert is about to change.
func (r *Run) planWithProducers(ctx context.Context, paths []string) (results []Result) {
	all, err := r.planApart(ctx, stack.Query{Selectors: paths, WithDeps: true, Exclude: r.options.Query.Exclude})
	if at := slices.IndexFunc(all, func(result Result) bool { return result.Status == Failed }); err == nil && at >= 0 {
		err = fmt.Errorf("%s: %s", all[at].Path, all[at].Error)
	}
	for _, path := range paths {
		result := Result{Path: path, Status: Blocked}
		if at := slices.IndexFunc(all, func(result Result) bool { return result.Path == path }); at >= 0 {
			result = all[at]
		}
		switch result.Status {
		case Blocked:
			result.Status, result.Error = Failed, fmt.Sprint(cmp.Or(err, errors.New("it was not planned")))
		case Skipped:
			result.Status, result.Error = Failed, "it is skipped: "+result.Reason
		}
		results = append(results, result)
	}
	return results
}

// planApart plans present units in a run of their own, which shows nothing, takes no lock and refreshes nothing.
func (r *Run) planApart(ctx context.Context, q stack.Query) ([]Result, error) {
	o := r.options
	q.Exact, q.RenamedSince = true, o.Query.Refs()
	words := append(r.mode.flags.Only("backend-config", "var", "var-file").Words(), "-lock=false", "-refresh=false")
	project, err := r.reopen(r.project.Features, words)
	if err != nil {
		return nil, err
	}
	defer project.Close()
	plan, err := New(ctx, project, Options{Command: Plan, Query: q, Args: words,
		Engine: o.Engine, Jobs: o.Jobs, Timeout: o.Timeout, NoProviderProxy: o.NoProviderProxy, Ignore: o.Ignore})
	if err != nil {
		return nil, err
	}
	plan.services.Unasked = true
	report, err := plan.Execute(ctx)
	return report.Units, cmp.Or(err, ctx.Err())
}

// checkWorkspaces ends the turn of a removed unit, which is not gone while another workspace has resources.
func (t *turn) checkWorkspaces(ctx context.Context) {
	others, err := t.run.moves.OtherWorkspaces(ctx, t.unit.Unit)
	if err == nil && len(others) > 0 {
		err = fmt.Errorf("it still has resources in other workspaces: %s\nDestroy them too: run this again with TF_WORKSPACE=%s", hint.Some(others, mostNamed), others[0])
	}
	switch {
	case err == nil:
	case t.pass.applies && t.unit.Workspace == "":
		t.out.failure = cmp.Or(t.out.failure, err)
	default: // where stackrun.hcl chooses the workspace, the others may be other units'
		t.unit.activity.Warn(hint.Headline(err))
	}
}
