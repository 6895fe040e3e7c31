package move

// This file finds out where the state of a unit with a moved block is. It writes nothing.

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// Survey finds out, once, whether the unit's state is still at a former place, and returns the former self that has
// it; or nil. A unit that has a state of its own can be read as it is, so it is surveyed only if it is about to run.
func (m *Mover) Survey(ctx context.Context, u *stack.Unit, runs bool) (from *stack.Unit, err error) {
	if !u.Moved() {
		return nil, nil
	}
	p := m.progress(u)
	if err := p.lock.Acquire(ctx); err != nil {
		return nil, err
	}
	defer p.lock.Release()
	if p.own == nil {
		var own *state.Document
		err := m.Host.Open(ctx, u, func(s Site) (err error) {
			workspace, _ := s.Workspace()
			own, err = pullIfListed(ctx, s, workspace)
			return err
		})
		if err != nil {
			return nil, err
		}
		p.own = own.State
	}
	if !p.surveyed && (runs || !state.Holds(p.own)) {
		err = m.surveyFormers(ctx, u, p)
		for _, former := range p.from {
			err = cmp.Or(err, m.refuseUnclearEntry(ctx, u, former))
		}
		p.surveyed = err == nil
	}
	return cmp.Or(p.from...), err
}

// surveyFormers goes back through the unit's former selves.
func (m *Mover) surveyFormers(ctx context.Context, u *stack.Unit, p *progress) error {
	hasState, traced := state.Holds(p.own), state.MovedTo(p.own) != ""
	leadsAway := traced
	p.from, p.empty, p.unseen = nil, nil, nil
	for former, err := range m.Project.History().Formers(ctx, u, m.Refs) {
		found := hasState || len(p.from) > 0
		var movedTo string
		switch {
		case err != nil:
		case former.Reused && (found || len(ownMarks(p.own)) > 0):
			return nil // the blocks that lead to that path are its new unit's
		case former.Reused:
			if err := m.refuseReusedPath(ctx, u, former.Unit, former.At); err != nil {
				return err
			}
		default:
			movedTo, err = m.surveyFormer(ctx, u, former.Unit, p)
		}
		_, conflict := errors.AsType[*conflictError](err)
		switch {
		case conflict || ctx.Err() != nil:
			return cmp.Or(ctx.Err(), err)
		case err != nil && found:
			m.Host.Warn(u, fmt.Sprintf("%s: the unit has a state, and the place that it moved from cannot be read (%s). If the move is done, remove the block", former.At, hint.Headline(err)))
		case err != nil:
			return &stack.Problem{Unit: u.Path, Position: former.At, Summary: "the unit has no state, and the place that it moved from cannot be read", Detail: err.Error()}
		case movedTo != "" && !found && len(p.from) == 0 && !leadsAway:
			t, err := m.follow(ctx, u, former.Unit, movedTo)
			if err != nil {
				return err
			}
			// A mark that leads here may be a later unit's, at a place that the chain has passed over. An earlier one then tells.
			traced, leadsAway = true, t.id != m.idOf(u)
			p.wentOn.Store(&t)
		case movedTo != "" && hasState:
			// A chain is carried in one step, past this path. The state here may be that of a later unit.
			if t, err := m.follow(ctx, u, former.Unit, movedTo); t.unknown {
				return err
			}
		}
	}
	switch {
	case hasState || p.pending.Load() != nil || m.Destroying:
		p.empty, p.unseen = nil, nil
		p.vacated.Store(nil)
	case len(p.from) == 0 && !traced && p.unseen == nil:
		m.Host.Warn(u, "it has a moved block, but no state was found for it at the old place or the new, so it counts as new")
	}
	return nil
}

// surveyFormer notes what one former self has left, and returns its mark if its state has gone.
func (m *Mover) surveyFormer(ctx context.Context, u, former *stack.Unit, p *progress) (movedTo string, err error) {
	err = m.between(ctx, u, former, func(t transfer) error {
		anyLeft, uncopied, err := t.survey(ctx)
		if err != nil {
			return err
		}
		if anyLeft && m.Project.History().IsTaken(ctx, former, u) {
			return fmt.Errorf("the state of %s is that of a unit which remains, so it cannot move here. Remove the moved block", former.Path)
		}
		if anyLeft {
			p.from = append(p.from, former)
		}
		switch earlier := p.pending.Load(); {
		case uncopied != nil && earlier == nil:
			p.pending.Store(&Pending{former, uncopied})
		case uncopied != nil && uncopied.Resources > 0 && uncopied.Content != earlier.State.Content:
			return &conflictError{unit: u.Path, from: former.Path, workspace: t.current().to, old: uncopied.Resources, present: earlier.State.Resources}
		case uncopied == nil:
			old, err := pullIfListed(ctx, t.from, t.current().from)
			if err != nil {
				return err
			}
			movedTo = state.MovedTo(old.State)
			marks, err := state.MarksOf(old.State)
			if len(ownMarks(old.State)) > 0 && !anyLeft && !m.Project.History().WasReused(ctx, m.idOf(former)) {
				p.left.CompareAndSwap(nil, &marks)
			}
			if err != nil || movedTo != "" || state.Holds(p.own) {
				return err
			}
			return m.noteEmpty(ctx, t, p)
		}
		return nil
	})
	return movedTo, err
}
