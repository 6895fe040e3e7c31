package move

// A mark has an object's addresses at the time of its move, and files from before a rename know it by an older one.
// This file keeps them from making it again, and claims.go from destroying it.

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

// refuseOlderAddress is for a plan that makes something of the type of what has left, while that lives on where these files have no code for it.
func (m *Mover) refuseOlderAddress(ctx context.Context, u *stack.Unit, left state.Mark, changes []engine.Change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c engine.Change) bool {
		return c.Action != engine.Create && c.Action != engine.Import || !mayHold(left.Address, addressOf(c.Address))
	})
	if len(changes) == 0 || m.Project.History().Gives(ctx, history.End{Unit: m.idOf(u), Address: left.Address}) {
		return nil
	}
	for o := range m.orphansOf(ctx, u, left) {
		for _, c := range changes {
			a := addressOf(c.Address)
			isSibling := left.Address.WithoutKeys().Covers(a.WithoutKeys())
			if o.kind != "" && o.kind != a.Last().Type || isSibling && errors.Is(o.doubt, errUntoldKeys) {
				continue
			}
			advice := sameAdvice(m.shownPlace(o.Place), u)
			if o.doubt != nil {
				advice = "It is not known whether these files have code for that: " + hint.Headline(o.doubt) + "\n"
			}
			return refusal(fmt.Sprintf("its plan would %s %s, which may be an older address of the %s that has moved to %s", c.Action, a, left.Address, m.shownPlace(o.Place)),
				advice+dropAdvice("If it is another one", u, left))
		}
	}
	return nil
}

// mayHold reports whether an address is a module's, or of the type of another.
func mayHold(a, other address.Address) bool {
	return a.IsModule() || a.Last().Type == other.Last().Type
}

// An orphan is an object that has moved, and lives on without code. With a doubt it is the place of which that is not known.
type orphan struct {
	state.Place
	// kind is the type of the object, which lies at or within that address.
	kind  string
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
		for places := slices.Clone(left.Others); len(places) > 0; places = places[1:] {
			if seen[m.shownPlace(places[0])] {
				continue
			}
			seen[m.shownPlace(places[0])] = true
			found, onward := m.orphansAt(ctx, u, left, places[0])
			if slices.ContainsFunc(found, func(o orphan) bool { return !yield(o) }) {
				return
			}
			places = append(places, onward...)
		}
	}
}

// orphansAt looks at one place on that way. onward has where the object may have gone from there, under any address.
func (m *Mover) orphansAt(ctx context.Context, u *stack.Unit, left state.Mark, there state.Place) (orphans []orphan, onward []state.Place) {
	now, t, err := m.today(ctx, u, there)
	if t.unknown {
		err = errUnknownUnit
	}
	var code history.Code // a deleted unit has none
	if t.live != nil {
		code = history.CodeOf(ctx, t.live)
	}
	allows := func(a address.Address) bool { return code.Allows(code.Renamed(a)) }
	keeps := func(a address.Address) bool { return allows(a) && code.TellsKeys(code.Renamed(a)) }
	if t.id == m.idOf(u) || t.live == u || keeps(there.Address) {
		return nil, nil
	}
	var states []*engine.State
	if err == nil {
		states, err = m.statesAt(ctx, u, t)
	}
	if err != nil {
		return []orphan{{Place: now, doubt: err}}, nil
	}
	for _, theirs := range states {
		marks, _ := state.MarksOf(theirs) // its own turn reports one that cannot be read
		for _, mark := range marks {
			if mark.Kind == state.Left && mayHold(mark.Address, there.Address) {
				onward = append(onward, mark.Others[0])
			}
		}
		for _, o := range arrivalsIn(theirs, marks, theirs.InstanceAddresses()) {
			if !hasComeFrom(o.came, left.Address) || keeps(o.whole()) || m.Project.History().Gives(ctx, history.End{Unit: t.id, Address: o.address}) {
				continue
			}
			found := orphan{Place: state.Place{Unit: m.rootPath(t.id), Address: o.whole()}, kind: o.address.Last().Type}
			if allows(o.whole()) {
				found.doubt = errUntoldKeys
			}
			orphans = append(orphans, found)
		}
	}
	return orphans, onward
}

// statesAt reads that of the unit at the end of a trail, or those of the deleted ones.
func (m *Mover) statesAt(ctx context.Context, u *stack.Unit, t trail) (states []*engine.State, err error) {
	if t.live != nil {
		known, err := m.Host.State(ctx, t.live)
		if err != nil {
			return nil, err
		}
		return []*engine.State{known.State}, nil
	}
	for _, gone := range t.selves {
		old, err := m.readPast(ctx, u, gone.Unit)
		if err != nil {
			return nil, err
		}
		states = append(states, old.State)
	}
	return states, nil
}
