package move

// A mark has an object's addresses at the time of its move, and files from before a rename know it by an older one,
// even of another type. This file keeps them from making it again, and claims.go from destroying it.

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseOlderAddress is for a plan that makes anything, while what has left lives on where these files have no code for it.
func (m *Mover) refuseOlderAddress(ctx context.Context, u *stack.Unit, left state.Mark, changes []engine.Change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c engine.Change) bool { return c.Action != engine.Create && c.Action != engine.Import })
	if len(changes) == 0 || m.Project.History().Gives(ctx, history.End{Unit: m.idOf(u), Address: left.Address}) {
		return nil
	}
	for o := range m.orphansOf(ctx, u, left) {
		suspects := slices.DeleteFunc(slices.Clone(changes), func(c engine.Change) bool {
			return errors.Is(o.doubt, errUntoldKeys) && left.Address.WithoutKeys().Covers(addressOf(c.Address).WithoutKeys())
		})
		if len(suspects) == 0 {
			continue
		}
		c := suspects[max(0, slices.IndexFunc(suspects, func(c engine.Change) bool { return addressOf(c.Address).Last().Type == left.Address.Last().Type }))]
		advice := sameAdvice(m.shownPlace(o.Place), u) + m.restoreAdvice(ctx, u, left)
		if o.doubt != nil {
			advice = "It is not known whether these files have code for that: " + hint.Headline(o.doubt) + "\n" + dropAdvice("If it is another one", u, left)
		}
		return refusal(fmt.Sprintf("its plan would %s %s, which may be an older address of the %s that has moved to %s", c.Action, c.Address, left.Address, m.shownPlace(o.Place)), advice)
	}
	return nil
}

// An orphan is an object that has moved, and lives on without code. With a doubt it is the place of which that is not known.
type orphan struct {
	state.Place
	doubt error
}

var (
	errUnknownUnit = errors.New("no commit here has that unit. Update the checkout, as with `git pull`; a shallow one with `git fetch --unshallow`")
	errUntoldKeys  = errors.New("only that unit's plan can tell its keys")
)

// orphansOf follows what has left a unit through the states, as far as the files have no code for it.
func (m *Mover) orphansOf(ctx context.Context, u *stack.Unit, left state.Mark) iter.Seq[orphan] {
	return func(yield func(orphan) bool) {
		seen := map[string]bool{}
		for steps := []state.Mark{left}; len(steps) > 0; steps = steps[1:] {
			there := steps[0].Others[0]
			if seen[m.shownPlace(there)] {
				continue
			}
			now, t, err := m.today(ctx, u, there)
			hasComeBack := len(seen) > 0 && m.endsAt(t, u)
			seen[m.shownPlace(there)] = true
			if t.unknown {
				err = errUnknownUnit
			}
			var receivers []receiver
			if err == nil && !hasComeBack {
				receivers, err = m.receiversAt(ctx, u, t, steps[0])
			}
			if err != nil && !yield(orphan{now, err}) {
				return
			}
			for _, r := range receivers {
				if slices.ContainsFunc(m.orphansIn(ctx, r, left), func(o orphan) bool { return !yield(o) }) {
					return
				}
				if !keeps(r.code, there.Address) {
					steps = append(steps, ownMarks(r.state).Of(state.Left)...) // it may have gone on under any address
				}
			}
		}
	}
}

func allows(code history.Code, a address.Address) bool { return code.Allows(code.Renamed(a)) }

func keeps(code history.Code, a address.Address) bool {
	return allows(code, a) && code.TellsKeys(code.Renamed(a))
}

// A receiver is a unit to which something may have moved. A deleted one has no code.
type receiver struct {
	id    string
	code  history.Code
	state *engine.State
}

// receiversAt returns the unit at the end of a Left mark's trail, unless it has code for what has come. If its state
// knows nothing of the move, it adds those that do.
func (m *Mover) receiversAt(ctx context.Context, u *stack.Unit, t trail, left state.Mark) ([]receiver, error) {
	to := left.Others[0].Address
	took := func(s *engine.State) bool {
		return s != nil && slices.ContainsFunc(ownMarks(s), func(mark state.Mark) bool {
			return mark.Answers(left) || mark.Kind == state.Left && mark.Unit == left.Others[0].Unit && mark.Address.Covers(to)
		})
	}
	withHeirs := func(receivers []receiver, states ...*engine.State) ([]receiver, error) {
		heirs, doubt := m.seek(ctx, u, t, m.suspects(ctx, u, t, states), func(_ *stack.Unit, s *engine.State) bool { return took(s) })
		for _, heir := range heirs {
			s, _ := m.glance(ctx, heir) // it has been read
			receivers = append(receivers, receiver{m.idOf(heir), history.CodeOf(ctx, heir), s})
		}
		return receivers, doubt
	}
	var code history.Code
	if t.live != nil && t.live != u {
		code = history.CodeOf(ctx, t.live)
	}
	if keeps(code, to) { // as it usually does, so no state that cannot be read counts
		if len(m.suspects(ctx, u, t, nil)) == 0 {
			return nil, nil
		}
		if s, err := m.glance(ctx, t.live); err != nil || took(s) || left.Unmade && len(s.Notes) == 0 {
			return nil, nil
		}
		heirs, _ := withHeirs(nil)
		return heirs, nil
	}
	states, err := m.statesAt(ctx, u, t)
	var receivers []receiver
	for _, s := range states {
		receivers = append(receivers, receiver{t.id, code, s})
	}
	if err != nil || slices.ContainsFunc(states, took) {
		return receivers, err
	}
	return withHeirs(receivers, states...)
}

func (m *Mover) orphansIn(ctx context.Context, r receiver, left state.Mark) (orphans []orphan) {
	asked := map[string]bool{}
	for _, o := range arrivalsIn(r.state, ownMarks(r.state), r.state.InstanceAddresses()) {
		whole := o.whole()
		if asked[whole.String()] || !hasComeFrom(o.came, left.Address) || m.Project.History().Gives(ctx, history.End{Unit: r.id, Address: o.address}) {
			continue
		}
		asked[whole.String()] = true
		switch at := (state.Place{Unit: m.rootPath(r.id), Address: whole}); {
		case !allows(r.code, whole):
			orphans = append(orphans, orphan{Place: at})
		case !keeps(r.code, whole):
			orphans = append(orphans, orphan{at, errUntoldKeys})
		}
	}
	return orphans
}
