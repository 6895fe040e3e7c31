package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
)

// checkHistory is the part of the preflight that concerns units which have moved or gone.
func (r *Run) checkHistory(ctx context.Context, found *findings) {
	switch {
	case r.options.Query.Removed:
		r.checkRemoved(ctx, found)
	case r.mode.verb != Passthrough:
		inParallel(r, r.selected, func(u *unit) {
			if !u.runs {
				return
			}
			err := r.attend(ctx, u.activity, func(ctx context.Context) error { return r.checkMoves(ctx, u) })
			if !errors.Is(err, errNotLocated) { // its turn may know more
				found.addError(u, err)
			}
		})
	}
}

func (r *Run) checkMoves(ctx context.Context, u *unit) error {
	if successor := r.project.History().Successor(ctx, u.Unit); successor != nil {
		if err := r.surveyMove(ctx, r.unit(successor)); err != nil {
			return err
		}
	}
	if err := r.surveyMove(ctx, u); err != nil || r.mode.needsResources {
		return err
	}
	return r.refuseRename(ctx, u, false, func() (*engine.State, error) {
		state, err := r.state(ctx, u)
		if err != nil {
			return nil, err
		}
		return state.State, nil
	})
}

// refuseSecondCopy stops a plan that would make again what another state has. The search
// of the whole history waits until now, since only a plan that makes everything needs it.
func (t *turn) refuseSecondCopy(ctx context.Context, p *prepared, d *draft) error {
	if !mayStartFromNothing(d.Changes()) {
		return nil
	}
	state, err := p.State(ctx, p.identity)
	if err != nil || site.Holds(state) {
		return err
	}
	if to := site.MovedTo(state); to != "" && t.run.project.History().Predates(ctx, t.unit.Unit, to) {
		return &stack.Problem{Unit: t.unit.Path, Summary: "its state has moved to " + hint.Relative(t.run.project.Dir, hint.Below(t.unit.Dir, to)) + ", and these files are from before that",
			Detail: "An apply would make its resources a second time. Update the checkout, as with `git pull`."}
	}
	return t.run.refuseRename(ctx, t.unit, true, func() (*engine.State, error) { return site.Unmarked(state), nil })
}

// mayStartFromNothing reports whether an empty state could give these changes. What is imported may be changed as well.
func mayStartFromNothing(changes []engine.Change) bool {
	imports := slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action == engine.Import })
	return imports || len(changes) > 0 && !slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action != engine.Create })
}

// refuseRename refuses a unit with an empty state that git takes for one whose state has resources.
func (r *Run) refuseRename(ctx context.Context, u *unit, wholeHistory bool, ownState func() (*engine.State, error)) error {
	for rename, err := range r.project.History().Renames(ctx, u.Unit, r.options.Query.Refs(), wholeHistory) {
		if own, err := ownState(); err != nil || !own.Empty() {
			return err
		}
		var old *snapshot
		if err == nil {
			old, err = r.state(ctx, r.unit(rename.Unit))
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && rename.Recent:
			return &stack.Problem{Unit: u.Path, Summary: "the unit has no state and may have been renamed, and the state that it had cannot be read", Detail: err.Error() + "\n" + rename.Advice}
		case err != nil: // an old commit may not load any more, and must not block the unit for good
			u.activity.Warn(fmt.Sprintf("git shows it as renamed after %.10s, and the state that it had cannot be read: %s", rename.Commit, hint.Headline(err)))
		case old.Resources > 0:
			return &stack.Problem{Unit: u.Path, Summary: fmt.Sprintf("git shows the unit as renamed from %s, whose state has resources. Its own is empty, so an apply would make them again", rename.Unit.Path),
				Detail: rename.Advice + "If not, destroy that one first: " + hint.Command("destroy", "--removed", "--changed-since", fmt.Sprintf("%.10s", rename.Commit), rename.Unit.Path)}
		}
	}
	return nil
}
