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
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseOlderAddress is for a plan that makes anything, while what has left lives on where these files have no code for it.
func (m *Mover) refuseOlderAddress(ctx context.Context, u *stack.Unit, marks state.Marks, p Plan) error {
	made := slices.DeleteFunc(slices.Clone(p.Changes), func(c engine.Change) bool { return c.Action != engine.Create && c.Action != engine.Import })
	if len(made) == 0 {
		return nil
	}
	var orphans []orphan
	for _, left := range marks.Of(state.Left) {
		if m.Project.History().Gives(ctx, history.End{Unit: m.idOf(u), Address: left.Address}) {
			continue
		}
		for o := range m.orphansOf(ctx, u, left) {
			if o.left, o.older = left, m.olderAmong(ctx, made, p.Details, &o); o.older != nil {
				orphans = append(orphans, o)
				break
			}
		}
	}
	if len(orphans) == 0 {
		return nil
	}
	o := orphans[0]
	finding := fmt.Sprintf("its plan would %s %s, which may be an older address of the %s that has moved to %s", o.older.Action, o.older.Address, o.left.Address, m.shownPlace(o.Place))
	if o.doubt != nil {
		return refusal(finding, "It is not known whether these files have code for that: "+hint.Headline(o.doubt)+"\n"+dropAdvice("If it is another one", u, o.left))
	}
	orphans = slices.DeleteFunc(orphans, func(o orphan) bool { return o.doubt != nil })
	return refusal(finding, sameAdvice(m.shownPlace(o.Place), u)+
		restoreAdvice(orphans, func(o orphan) string { return m.blockOf(ctx, u, o.left, hint.Below(m.Project.Root, o.Unit)) }))
}

// An orphan is what has moved, and lives on without code. With a doubt it is the place of which that is not known.
type orphan struct {
	state.Place
	doubt error
	// objects are known if its state could be read, and holder is set for errUntoldKeys.
	objects []address.Address
	holder  *stack.Unit
	// left is its mark in the unit whose plan makes older, which may be the same.
	left  state.Mark
	older *engine.Change
}

var (
	errUnknownUnit = errors.New("no commit here has that unit. Update the checkout, as with `git pull`; a shallow one with `git fetch --unshallow`")
	errUntoldKeys  = errors.New("only that unit's plan can tell its keys")
)

// olderAmong picks what may be an orphan under an older address; or nil. It is ordinary that only a plan knows
// the holder's keys, so there it takes a copy, or for a single instance its type. The holder's own plan keeps the object in any case.
func (m *Mover) olderAmong(ctx context.Context, made []engine.Change, details *engine.Details, o *orphan) *engine.Change {
	kin := slices.DeleteFunc(slices.Clone(made), func(c engine.Change) bool {
		return !slices.ContainsFunc(o.objects, func(a address.Address) bool { return a.Last().Type == addressOf(c.Address).Last().Type })
	})
	if o.holder == nil {
		return &slices.Concat(kin, made)[0]
	}
	if hasJoined := !slices.Equal(o.Address, o.Address.WithoutKeys()); hasJoined { // old files have that block too, and the values may have changed
		if at := slices.IndexFunc(kin, func(c engine.Change) bool {
			return !o.left.Address.WithoutKeys().Covers(addressOf(c.Address).WithoutKeys())
		}); at >= 0 {
			return &kin[at]
		}
	}
	if len(kin) == 0 || !details.HasValues() { // it has been checked with them
		return nil
	}
	theirs, err := m.read(ctx, "", func(work func(Site) error) error { return m.Host.Peek(ctx, o.holder, work) })
	if err != nil {
		o.doubt = fmt.Errorf("%w, and its state cannot be read: %w", o.doubt, err)
		return &kin[0]
	}
	held, planned := slices.DeleteFunc(theirs.held, func(f engine.Fate) bool { return !o.Address.Covers(addressOf(f.Address)) }), owner.ByAddress(details.Fates())
	for _, c := range kin {
		if f, isDetailed := planned[c.Address]; isDetailed && slices.ContainsFunc(held, func(h engine.Fate) bool { return owner.MayCopy(f, h) }) {
			return &c
		}
	}
	return nil
}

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
			if err != nil && !yield(orphan{Place: now, doubt: err}) {
				return
			}
			for _, r := range receivers {
				if slices.ContainsFunc(m.orphansIn(ctx, r, left), func(o orphan) bool { return !yield(o) }) {
					return
				}
				if r.code.Keeps(there.Address) != history.Kept {
					steps = append(steps, ownMarks(r.state).Of(state.Left)...) // it may have gone on under any address
				}
			}
		}
	}
}

// A receiver is a unit to which something may have moved. A deleted one has only its id and its state.
type receiver struct {
	id    string
	state *engine.State
	live  *stack.Unit
	code  history.Code
}

func (m *Mover) receiverOf(ctx context.Context, u *stack.Unit, s *engine.State) receiver {
	return receiver{m.idOf(u), s, u, history.CodeOf(ctx, u)}
}

// hasTaken reports whether a state, which may be nil, has got what a Left mark tells of. It may have passed that on.
func hasTaken(s *engine.State, left state.Mark) bool {
	to := left.Others[0]
	return s != nil && slices.ContainsFunc(ownMarks(s), func(mark state.Mark) bool {
		return mark.Answers(left) || mark.Kind == state.Left && mark.Unit == to.Unit && mark.Address.Covers(to.Address)
	})
}

// receiversAt returns the unit at the end of a Left mark's trail. If its state knows nothing of the move, it adds those that do.
func (m *Mover) receiversAt(ctx context.Context, u *stack.Unit, t trail, left state.Mark) (receivers []receiver, err error) {
	verdict := history.Dropped
	if t.live != nil && t.live != u {
		verdict = history.CodeOf(ctx, t.live).Keeps(left.Others[0].Address)
	}
	var states []*engine.State
	if verdict == history.Dropped {
		if states, err = m.statesAt(ctx, u, t); err != nil {
			return nil, err
		}
	} else { // as it usually is, so no hook runs for it, and no state that cannot be read counts
		if verdict == history.Kept && len(m.suspects(ctx, u, t, nil)) == 0 {
			return nil, nil
		}
		s, err := m.glance(ctx, t.live)
		if err != nil || left.Unmade && len(s.Notes) == 0 {
			return nil, nil
		}
		states = append(states, s)
	}
	for _, s := range states {
		if t.live != nil {
			receivers = append(receivers, m.receiverOf(ctx, t.live, s))
		} else {
			receivers = append(receivers, receiver{id: t.id, state: s})
		}
	}
	took := func(s *engine.State) bool { return hasTaken(s, left) }
	if slices.ContainsFunc(states, took) {
		return receivers, nil
	}
	heirs, doubt := m.seek(ctx, u, t, m.suspects(ctx, u, t, states), func(_ *stack.Unit, s *engine.State) bool { return took(s) })
	for _, heir := range heirs {
		s, _ := m.glance(ctx, heir) // it has been read
		receivers = append(receivers, m.receiverOf(ctx, heir, s))
	}
	if verdict != history.Dropped {
		return receivers, nil
	}
	return receivers, doubt
}

func (m *Mover) orphansIn(ctx context.Context, r receiver, left state.Mark) (orphans []orphan) {
	for _, o := range arrivalsIn(r.state, ownMarks(r.state)) {
		if !hasComeFrom(o.came, left.Address) || r.code.Keeps(o.whole()) == history.Kept || m.Project.History().Gives(ctx, history.End{Unit: r.id, Address: o.objects[0]}) {
			continue
		}
		found := orphan{Place: state.Place{Unit: m.rootPath(r.id), Address: o.whole()}, objects: o.objects}
		switch r.code.Keeps(o.objects...) {
		case history.Dropped:
			orphans = append(orphans, found)
		case history.Untold:
			found.doubt, found.holder = errUntoldKeys, r.live
			orphans = append(orphans, found)
		}
	}
	return orphans
}
