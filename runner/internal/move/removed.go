package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// CheckRemoved is the preflight of a removed unit. It refuses one whose resources are elsewhere, or are to
// live on. Unless the user has named it, that includes a unit whose code seems to have gone to another.
func (m *Mover) CheckRemoved(ctx context.Context, u *stack.Unit, named bool) error {
	if successor, err := m.surveySuccessor(ctx, m.idOf(u)); err != nil {
		return &stack.Problem{Unit: u.Path, Summary: "cannot tell whether its state is that of the unit which moved from its path", Detail: err.Error()}
	} else if successor != nil {
		return &stack.Problem{Unit: u.Path, Summary: "the state at its path has yet to be carried to " + successor.Path, Detail: "Run " + hint.Command("apply", successor.Path) + " first."}
	}
	if g := m.groupOf(ctx, m.idOf(u)); g != nil {
		if err := g.survey(ctx); err != nil {
			return err
		}
		if at := slices.IndexFunc(g.steps, func(s Step) bool { return s.From == u.Path }); at >= 0 {
			return &stack.Problem{Unit: u.Path, Summary: fmt.Sprintf("%s has yet to be carried to %s", g.steps[at].FromAddress, g.steps[at].To), Detail: "Run " + hint.Command("apply", g.steps[at].To) + " first."}
		}
	}
	own, err := m.Host.State(ctx, u)
	if err != nil {
		return err
	}
	if own.MovedTo != "" {
		m.Host.Notice(u, "its state has moved to "+m.shown(hint.Below(m.idOf(u), own.MovedTo)))
	}
	if len(own.Objects) == 0 {
		return nil
	}
	for _, gain := range m.Project.History().Gains(ctx, u, m.Refs[0]) {
		// Even for a unit that is named, the gate has to learn what the other one holds, which these read.
		renamed, returned, awaited := m.refuseRenamed(ctx, u, own.State, gain), m.refuseReturned(ctx, u, gain.Unit), m.refuseAwaited(ctx, u, own.Objects, gain)
		if named {
			continue
		}
		if err := cmp.Or(renamed, returned, awaited); err != nil {
			return err
		}
	}
	if named {
		return nil
	}
	marks, err := state.MarksOf(own.State)
	for c := range m.claimsOn(ctx, u, arrivalsIn(own.State, marks)) {
		if c.unplanned == nil {
			return &stack.Problem{Unit: u.Path, Summary: "it holds " + c.finding, Detail: c.advice + "If it is to go, add this unit's path to the command: " + u.Path}
		}
	}
	return err
}

// UntoldGivers lists the units from which a removed one has objects, and whose plans alone can tell whether they want those back.
func (m *Mover) UntoldGivers(ctx context.Context, removed *stack.Unit) (units []*stack.Unit) {
	if own, err := m.readIfAny(ctx, removed, removed); err == nil { // which runs no hook. Or else it fails in its own turn
		for c := range m.claimsOn(ctx, removed, arrivalsIn(own.State, ownMarks(own.State))) {
			if c.unplanned != nil && !slices.Contains(units, c.unplanned) {
				units = append(units, c.unplanned)
			}
		}
	}
	return units
}

// refuseRenamed keeps a removed unit while a new one that seems to be the same has no state, or has its objects too.
func (m *Mover) refuseRenamed(ctx context.Context, removed *stack.Unit, own *engine.State, gain history.Gain) error {
	if !gain.IsNew {
		return nil
	}
	h, newcomer := m.Project.History(), gain.Unit
	code := history.CodeOf(ctx, newcomer)
	repeats := len(repeatedBy(code)(fatesOf(own))) > 0
	if !repeats && !h.LooksRenamed(ctx, removed, newcomer, m.Refs[0]) {
		return nil
	}
	advice := h.BlockAdvice(m.idOf(removed), m.idOf(newcomer))
	switch theirs, err := m.Host.State(ctx, newcomer); {
	case err != nil || theirs.Empty() && (repeats || !hasGivenAway(theirs.State, code)):
		return &stack.Problem{Unit: removed.Path, Summary: fmt.Sprintf("the unit seems renamed to %s, which is not known to be applied", newcomer.Path),
			Detail: advice + "If they are two, apply that one first, or add this one's path to the command: " + removed.Path}
	case shareObject(theirs.State, own): // as a move leaves it that was cut short, and then reverted
		return &stack.Problem{Unit: removed.Path, Summary: fmt.Sprintf("the unit seems renamed to %s, whose state has the same objects", newcomer.Path),
			Detail: advice + "If that one has changed since, move each resource instead: " + hint.Command("mv", removed.Path+":ADDRESS", newcomer.Path) +
				"\nIf they are of two accounts, add this one's path to the command: " + removed.Path}
	}
	return nil
}

// fatesOf gives a state's objects without their values.
func fatesOf(s *engine.State) []engine.Fate {
	held := make([]engine.Fate, len(s.Objects))
	for i, object := range s.Objects {
		held[i].ObjectID = object
	}
	return held
}

// hasGivenAway reports whether a state has had resources that have moved on, so that its unit was applied though it may be empty.
// What it never made counts if that was all its code: the receivers are checked in their own right.
func hasGivenAway(s *engine.State, code history.Code) bool {
	marks, _ := state.MarksOf(s) // its own turn reports one that cannot be read
	return slices.ContainsFunc(marks, func(mark state.Mark) bool { return mark.Kind == state.Left && (!mark.Unmade || !code.HasResources()) })
}

// CheckHeir refuses to destroy removed units if one of their states is that of a unit which remains.
func (m *Mover) CheckHeir(ctx context.Context, heir *stack.Unit, removed []*stack.Unit) error {
	own, err := m.Host.State(ctx, heir)
	if err != nil {
		return &stack.Problem{Unit: heir.Path, Summary: "cannot tell whether it has taken over the state of a removed unit",
			Detail: fmt.Sprintf("%v\nIf it has not, add: --exclude %s", err, heir.Path)}
	}
	for _, u := range removed {
		// A removed unit whose state cannot be read fails in its own turn.
		if old, err := m.Host.State(ctx, u); err == nil && state.Same(own.Identity, old.Identity) {
			return &stack.Problem{Unit: u.Path, Summary: "its state belongs to " + heir.Path + ", which remains",
				Detail: fmt.Sprintf("If it is the same unit, add a moved block from %s to %s to stackrun.hcl.", m.rootPath(m.idOf(u)), m.rootPath(m.idOf(heir)))}
		}
	}
	return nil
}
