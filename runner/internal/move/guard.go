package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// Check is the preflight of a unit that is about to run. It surveys the moves to and from the unit. If the
// run may create resources, it also refuses a rename without a block that git and the files already show.
func (m *Mover) Check(ctx context.Context, u *stack.Unit, creates bool) error {
	h := m.Project.History()
	if successor := h.Successor(ctx, u); successor != nil {
		if _, err := m.Survey(ctx, successor, false); err != nil {
			return err
		}
	}
	if _, err := m.Survey(ctx, u, true); err != nil {
		return err
	}
	if _, err := m.SurveyResources(ctx, u); err != nil || !creates {
		return err
	}
	if err := m.progress(u).unseen; err != nil {
		return err
	}
	if err := m.refuseHalfSplit(ctx, u); err != nil {
		return err
	}
	if err := m.refuseLeftBehind(ctx, u); err != nil {
		return err
	}
	for rename, err := range h.Renames(ctx, u, m.Refs, false) {
		if own, err := m.Host.State(ctx, u); err != nil || !own.Empty() {
			return err
		}
		if err := m.refuseRename(ctx, u, rename, err, repeatedBy(history.CodeOf(ctx, u))); err != nil {
			return err
		}
	}
	return nil
}

// A Plan is what the guards need of one.
type Plan struct {
	// Changes covers all of the unit that can be told, and Details is of the plan file, which may be a step.
	Changes []engine.Change
	Details *engine.Details
	// Own is the state that it starts from, in that workspace.
	Own       *engine.State
	Workspace string
	// Site is the unit's, which is open.
	Site Site
}

// fates covers all its changes. Beyond a step, only the addresses are known.
func (p Plan) fates() []engine.Fate {
	fates, detailed := p.Details.Fates(), map[string]bool{}
	for _, f := range fates {
		detailed[f.Address] = true
	}
	for _, c := range p.Changes {
		if c.Action == engine.Create && !detailed[c.Address] {
			fates = append(fates, engine.Fate{ObjectID: engine.ObjectID{Address: c.Address, Type: addressOf(c.Address).Last().Type}, Created: true})
		}
	}
	return fates
}

// CheckPlan refuses a plan that would make again what another state has, or destroy what lives on in other files.
func (m *Mover) CheckPlan(ctx context.Context, u *stack.Unit, p Plan) error {
	m.progress(u).workspace.Store(&p.Workspace)
	if reader, to := p.Details.RemoteOutput(workdir.MovedOutput); reader != "" {
		return ReadsMoved(reader, to)
	}
	marks, err := state.MarksOf(p.Own)
	if err != nil {
		return err
	}
	t, err := m.trailOf(ctx, u, p.Own, marks)
	if err != nil {
		return err
	}
	if err := m.checkMarks(ctx, u, withRenames(marks, p.Details.Renames()), p); err != nil {
		return err
	}
	if err := m.refuseUnnamed(ctx, u, p.Changes); err != nil {
		return err
	}
	if m.Destroying || len(p.Changes) == 0 {
		return nil
	}
	if err := m.refuseUnselected(ctx, u, p.Site); err != nil {
		return err
	}
	if returners := m.returners(ctx, u, marks, t); len(returners) > 0 {
		return m.refuseReturn(u, returners[0], marks)
	}
	fates := p.fates()
	if err := m.refuseTwin(ctx, u, t, fates); err != nil {
		return err
	}
	if err := m.refuseHandover(ctx, u, fates); err != nil || !slices.ContainsFunc(p.Changes, makesOrAlters) {
		return err
	}
	if state.Holds(p.Own) {
		if err := m.checkLeftovers(ctx, u, fates, owner.SameName); err != nil {
			return err
		}
		return m.refuseOutdated(ctx, u, p, fates)
	}
	if err := m.refuseSuccession(ctx, u, fates); err != nil {
		return err
	}
	if err := m.checkLeftovers(ctx, u, fates, owner.SameValues); err != nil {
		return err
	}
	if err := m.refuseStray(ctx, u, p.Own, fates); err != nil {
		return err
	}
	if err := m.refuseMisnamed(ctx, u, p.Site); err != nil {
		return err
	}
	return m.refuseIncomplete(ctx, u)
}

func makesOrAlters(c engine.Change) bool {
	return slices.Contains([]engine.Action{engine.Create, engine.Import, engine.Replace, engine.Update}, c.Action)
}

// ReadsMoved refuses a terraform_remote_state of a state that has a mark in place of its outputs.
func ReadsMoved(reader, movedTo string) error {
	return refusal(reader+" reads a state that has moved, and has no outputs left", "Give it the state's new place, in values that a plan knows. From the old unit, the new one is at "+movedTo)
}

func refusal(reason, advice string) error {
	return &gate.Refusal{Guard: gate.Owner, Reason: reason, Advice: advice}
}

// trailOf returns where the state that was in the unit's place, or in its former self's, has gone.
func (m *Mover) trailOf(ctx context.Context, u *stack.Unit, own *engine.State, marks state.Marks) (trail, error) {
	if own.MovedTo != "" {
		return m.follow(ctx, u, u, own.MovedTo)
	}
	if t := m.progress(u).wentOn.Load(); t != nil && !state.Holds(own) {
		return *t, nil
	}
	mark, vacated := marks.Find(state.Vacated, nil)
	if !vacated {
		return trail{}, nil
	}
	// This state is in use, so only files that have never known that place are refused.
	t, err := m.walk(ctx, u, m.idOf(u), hint.Below(m.Project.Root, mark.Others[0].Unit))
	if t.scattered, t.unread = nil, err; t.unknown {
		return t, refusal(fmt.Sprintf("the unit that was here has moved to %s, and these files are from before that. The state is now another unit's", m.shown(t.id)),
			"Update the checkout, as with `git pull`; a shallow one with `git fetch --unshallow`. "+dropAdvice("If it is up to date", u, mark))
	}
	return t, ctx.Err()
}

// refuseTwin refuses to make again what has moved to a unit which no block of these files leads to.
func (m *Mover) refuseTwin(ctx context.Context, u *stack.Unit, t trail, plan []engine.Fate) error {
	if t.declared || t.live == u || !slices.ContainsFunc(plan, func(f engine.Fate) bool { return f.Created }) {
		return nil
	}
	var there contents
	if t.live != nil {
		var err error
		if there, err = m.read(ctx, "", func(work func(Site) error) error { return m.Host.Open(ctx, t.live, work) }); err != nil {
			return fmt.Errorf("the state that was here has moved to %s, which cannot be read: %w", t.live.Path, err)
		}
	}
	for _, f := range plan {
		isHeld := func(held engine.Fate) bool { return held.Address == f.Address && owner.Alike(f, held) }
		hasGoneOn := func(a address.Address) bool { return a.Covers(addressOf(f.Address)) }
		if f.Created && (slices.ContainsFunc(there.held, isHeld) || slices.ContainsFunc(t.scattered, hasGoneOn)) {
			return refusal(fmt.Sprintf("its state has moved to %s with %s, which its plan would make again", m.shown(t.id), f.Address),
				fmt.Sprintf("Update the checkout, as with `git pull`. If they are two, keep the block that moves %s to %s.", m.rootPath(m.idOf(u)), m.rootPath(t.id)))
		}
	}
	return nil
}

// refuseSuccession is for a unit without a state. It searches the whole history, so it waits for a plan that makes something.
func (m *Mover) refuseSuccession(ctx context.Context, u *stack.Unit, plan []engine.Fate) error {
	h := m.Project.History()
	madeAgain := func(held []engine.Fate) []string { return owner.MadeAgain(plan, held) }
	for rename, err := range h.Renames(ctx, u, m.Refs, true) {
		if err := m.refuseRename(ctx, u, rename, err, madeAgain); err != nil {
			return err
		}
	}
	for rename, err := range h.Deleted(ctx, u, m.Refs) {
		// One that cannot be read may be in another account, so it stands in the way only if its code can have made what this plan does.
		if err == nil && !mayRepeat(plan, history.CodeOf(ctx, rename.Unit).ResourceTypes()) {
			if _, err := m.readPast(ctx, u, rename.Unit); err != nil {
				continue
			}
		}
		if err := m.refuseRename(ctx, u, rename, err, madeAgain); err != nil {
			return err
		}
	}
	return m.refuseRevival(ctx, u, plan)
}

// mayRepeat says that a state of these types may hold what a plan makes.
func mayRepeat(plan []engine.Fate, types history.ResourceTypes) bool {
	return slices.ContainsFunc(plan, func(f engine.Fate) bool { return (f.Created || f.Imported) && types.MayInclude(f.Type) })
}

// refuseRename refuses a unit with an empty state if repeats names any of the objects that a deleted unit holds.
func (m *Mover) refuseRename(ctx context.Context, u *stack.Unit, rename history.Rename, err error, repeats func(held []engine.Fate) []string) error {
	var old contents
	if err == nil {
		if m.Project.History().IsTaken(ctx, rename.Unit, u) { // a unit has kept its key through a rename
			return nil
		}
		old, err = m.readIfAny(ctx, u, rename.Unit)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return m.refuseUnreadable(u, rename.Advice, err)
	}
	code := history.CodeOf(ctx, u)
	held := renamedBy(code, old.held)
	if again := repeats(held); len(again) > 0 {
		if slices.ContainsFunc(held, func(f engine.Fate) bool { return code.Lacks(f.Address) }) {
			rename.Advice += "That block destroys what this unit has no code for. If the unit was split, move each resource instead: " +
				hint.Command("mv", rename.Unit.Path+":ADDRESS", "UNIT") + "\n"
		}
		return seemsRenamed(u, rename.Unit.Path, again, rename.Advice+"If they are two, keep that one's folder until this one is applied, or destroy it first: "+destroyCommand(rename.Gone))
	}
	return nil
}

// renamedBy gives objects the addresses that the code's own moved blocks lead to.
func renamedBy(code history.Code, held []engine.Fate) []engine.Fate {
	held = slices.Clone(held)
	for i := range held {
		held[i].Address = code.Renamed(addressOf(held[i].Address)).String()
	}
	return held
}

func (m *Mover) refuseUnreadable(u *stack.Unit, advice string, err error) error {
	return m.refuseUnknown(u, "the unit has no state and may have been renamed, and the state that it had cannot be read", err.Error()+"\n"+strings.TrimSpace(advice))
}

func seemsRenamed(u *stack.Unit, from string, again []string, advice string) error {
	return &stack.Problem{Unit: u.Path, Detail: advice,
		Summary: fmt.Sprintf("the unit seems renamed from %s, whose state holds %s. Its own is empty, so an apply would make that again", from, hint.Some(again, 3))}
}

// repeatedBy returns a function that lists the objects for which the code has a block, if that is most of them.
func repeatedBy(code history.Code) func(held []engine.Fate) []string {
	return func(held []engine.Fate) (again []string) {
		for _, f := range held {
			if code.Has(f.Address) {
				again = append(again, f.Address)
			}
		}
		if 2*len(again) <= len(held) {
			return nil
		}
		return again
	}
}
