package move

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// Check is the preflight of a unit that is about to run. It surveys the moves to and from the unit's path.
// If the run may create resources, it also refuses a rename without a block, among the changes that are
// not committed and those since Refs.
func (m *Mover) Check(ctx context.Context, u *stack.Unit, creates bool) error {
	if successor := m.Project.History().Successor(ctx, u); successor != nil {
		if _, err := m.Survey(ctx, successor, false); err != nil {
			return err
		}
	}
	if _, err := m.Survey(ctx, u, true); err != nil || !creates {
		return err
	}
	return m.refuseRename(ctx, u, false, func() (bool, error) {
		own, err := m.Host.State(ctx, u)
		return err == nil && own.Empty(), err
	})
}

// CheckPlan refuses a plan that would make again what another state has. It searches the whole
// history, so it waits for a plan that makes everything, and only then calls ownState.
func (m *Mover) CheckPlan(ctx context.Context, u *stack.Unit, changes []engine.Change, ownState func() (*engine.State, error)) error {
	if !mayStartFromNothing(changes) {
		return nil
	}
	own, err := ownState()
	if err != nil || state.Holds(own) {
		return err
	}
	if to := state.MovedTo(own); to != "" && m.Project.History().Predates(ctx, u, to) {
		return &stack.Problem{Unit: u.Path, Summary: "its state has moved to " + hint.Relative(m.Project.Dir, hint.Below(u.Dir, to)) + ", and these files are from before that",
			Detail: "An apply would make its resources a second time. Update the checkout, as with `git pull`."}
	}
	return m.refuseRename(ctx, u, true, func() (bool, error) { return true, nil })
}

// mayStartFromNothing reports whether an empty state could give these changes. What is imported may be changed as well.
func mayStartFromNothing(changes []engine.Change) bool {
	imports := slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action == engine.Import })
	return imports || len(changes) > 0 && !slices.ContainsFunc(changes, func(c engine.Change) bool { return c.Action != engine.Create })
}

// refuseRename refuses a unit with an empty state that git takes for one whose state has resources.
func (m *Mover) refuseRename(ctx context.Context, u *stack.Unit, wholeHistory bool, isEmpty func() (bool, error)) error {
	for rename, err := range m.Project.History().Renames(ctx, u, m.Refs, wholeHistory) {
		if empty, err := isEmpty(); !empty {
			return err
		}
		var old *state.Snapshot
		if err == nil {
			old, err = m.Host.FormerState(ctx, u, rename.Unit)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && rename.Recent:
			return &stack.Problem{Unit: u.Path, Summary: "the unit has no state and may have been renamed, and the state that it had cannot be read", Detail: err.Error() + "\n" + rename.Advice}
		case err != nil: // an old commit may not load any more, and must not block the unit for good
			m.Host.Warn(u, fmt.Sprintf("git shows it as renamed after %.10s, and the state that it had cannot be read: %s", rename.Commit, hint.Headline(err)))
		case old.Resources > 0:
			return &stack.Problem{Unit: u.Path, Summary: fmt.Sprintf("git shows the unit as renamed from %s, whose state has resources. Its own is empty, so an apply would make them again", rename.Unit.Path),
				Detail: rename.Advice + "If not, destroy that one first: " + hint.Command("destroy", "--removed", "--changed-since", fmt.Sprintf("%.10s", rename.Commit), rename.Unit.Path)}
		}
	}
	return nil
}

// refuseReusedPath keeps a new unit at the old path from taking the resources for its own.
func (m *Mover) refuseReusedPath(ctx context.Context, u, reused *stack.Unit, block stack.Position) error {
	old, err := m.Host.FormerState(ctx, u, reused)
	if err != nil || old.Resources == 0 {
		return err
	}
	return &stack.Problem{Unit: u.Path, Position: block, Summary: fmt.Sprintf("the block moves the state of %s here, but that is still a unit", reused.Path),
		Detail: "Apply the move before a new unit takes the old path. If nothing is to move, remove the block."}
}

// CheckHeir refuses to destroy removed units if one of their states is that of a unit which remains.
func (m *Mover) CheckHeir(ctx context.Context, heir *stack.Unit, removed []*stack.Unit) error {
	own, err := m.Host.State(ctx, heir)
	if err != nil {
		return &stack.Problem{Unit: heir.Path, Summary: "cannot tell whether it has taken over the state of a removed unit",
			Detail: fmt.Sprintf("%v\nIf it has not, add: --exclude %s", err, heir.Path)}
	}
	fromRoot := func(u *stack.Unit) string { return hint.Relative(m.Project.Root, hint.Below(m.Project.Dir, u.Path)) }
	for _, u := range removed {
		// A removed unit whose state cannot be read fails in its own turn.
		if old, err := m.Host.State(ctx, u); err == nil && state.Same(own.Identity, old.Identity) {
			return &stack.Problem{Unit: u.Path, Summary: "its state belongs to " + heir.Path + ", which remains",
				Detail: fmt.Sprintf("If it is the same unit, add a moved block from %s to %s to stackrun.hcl.", fromRoot(u), fromRoot(heir))}
		}
	}
	return nil
}
