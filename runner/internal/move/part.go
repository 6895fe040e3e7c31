package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// carry takes each instance that an entry names straight to the last unit on its way, in all workspaces.
func (g *group) carry(ctx context.Context, sites visitors, notice func(*stack.Unit, string)) (steps []Step, err error) {
	for _, from := range g.moves.Units() {
		if !slices.ContainsFunc(g.moves, func(move history.ResourceMove) bool { return move.From.Unit == from }) {
			continue
		}
		for _, giver := range g.members[from] {
			for _, to := range g.moves.Units() {
				made, err := g.carryBetween(ctx, sites, giver, from, to, notice)
				if err != nil {
					return nil, err
				}
				steps = append(steps, made...)
			}
		}
	}
	return steps, nil
}

// workspacesOf lists those of a unit that its blocks hold for.
func workspacesOf(ctx context.Context, v *visitor) []string {
	if v.unit.Instance != "" && v.unit.Workspace != "" {
		return []string{v.workspace} // the others are other units'
	}
	names, _ := v.Workspaces(ctx) // it has them at hand
	return names
}

// routeFrom returns the route from a workspace. Units that are set to two different ones have no other.
func routeFrom(from, to *visitor, workspace string) (r route, exists bool) {
	if from.workspace != to.workspace && (from.configured || to.configured) {
		return route{workspace, to.workspace}, workspace == from.workspace
	}
	return route{workspace, workspace}, true
}

func (g *group) carryBetween(ctx context.Context, sites visitors, giver *stack.Unit, fromID, toID string, notice func(*stack.Unit, string)) (steps []Step, err error) {
	from, err := sites.of(ctx, giver)
	if err != nil {
		return nil, err
	}
	for _, workspace := range workspacesOf(ctx, from) {
		var l load
		if l.old, err = pullIfListed(ctx, from, workspace); err != nil {
			return nil, err
		}
		p, err := g.pack(l.old, fromID, toID)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", giver.Path, err)
		}
		if len(p.leaving) == 0 {
			continue
		}
		receiver := g.unitAt(ctx, toID)
		switch first := p.leaving[0]; {
		case receiver == giver && !slices.Equal(first.Address, first.end().Address):
			return nil, first.fault(fmt.Sprintf("the entries only rename %s to %s, in %s", first.Address, first.end().Address, giver.Path),
				"Apply a commit in which it is in the other unit first. If no account has applied one, replace the entries by the engine's moved block in this unit's code.")
		case receiver == nil || receiver == giver:
			return nil, first.fault(fmt.Sprintf("%s is to move from %s to %s, which is no other unit", first.Address, giver.Path, g.mover.shown(toID)), "Correct the block, or remove it.")
		}
		if err := g.refuseTaken(ctx, giver, receiver, p.leaving[0]); err != nil {
			return nil, err
		}
		to, err := sites.of(ctx, receiver)
		if err != nil {
			return nil, err
		}
		var exists bool
		if l.route, exists = routeFrom(from, to, workspace); !exists {
			continue
		}
		if l.present, err = pullOther(ctx, from, to, l.route); err != nil {
			return nil, err
		}
		if err := p.unpack(l, receiver, history.CodeOf(ctx, receiver)); err != nil {
			return nil, err
		}
		var names []string
		for _, i := range p.leaving {
			if !i.Address.IsData() {
				names = append(names, i.Address.String())
				steps = append(steps, Step{giver.Path, receiver.Path, i.Address, i.end().Address, l.to != to.workspace})
			}
		}
		t := transfer{from: from, to: to, former: giver, unit: receiver, notice: func(text string) { notice(receiver, text) }}
		if _, err := t.handOver(ctx, l, p, hint.Some(names, 5)); err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// pullOther reads the receiver's state, and refuses the giver's own, as after a backend's file was copied along with the code.
func pullOther(ctx context.Context, from, to *visitor, r route) (*state.Document, error) {
	old, errOld := from.Identity(ctx, r.from)
	own, errOwn := to.Identity(ctx, r.to)
	if err := errors.Join(errOld, errOwn); err != nil {
		return nil, err
	}
	if state.Same(old, own) {
		return nil, &stack.Problem{Unit: to.unit.Path, Summary: "it has the same state as " + from.unit.Path + ", from which resources are to move", Detail: "Give it a key of its own."}
	}
	return pullIfListed(ctx, to, r.to)
}

// A part is the cargo of the instances that go from one state to another.
type part struct {
	group   *group
	fromID  string
	leaving []traveller
	staying []state.Instance
	// marks are the old state's, and arrived is the new state with what leaves.
	marks   state.Marks
	arrived *state.Document
}

type traveller struct {
	state.Instance
	way
}

// from and to are the addresses that its marks have.
func (t traveller) from() address.Address { return t.grain.of(t.Address) }

func (t traveller) to() address.Address { return t.grain.of(t.end().Address) }

func (t traveller) fault(summary, detail string) error {
	return &stack.Problem{Position: t.last.At, Summary: summary, Detail: detail}
}

// pack picks the instances of a state whose way ends in one unit.
func (g *group) pack(old *state.Document, fromID, toID string) (p *part, err error) {
	p = &part{group: g, fromID: fromID}
	if p.marks, err = state.MarksOf(old.State); err != nil {
		return nil, err
	}
	instances, err := old.Instances()
	for _, i := range instances {
		if w := g.wayOf(history.End{Unit: fromID, Address: i.Address}); w.ends != nil && w.end().Unit == toID {
			if came, hasCome := p.marks.Find(state.Came, i.Address); hasCome { // its origins are its own
				w.grain = min(w.grain, grainOf(i.Address, came.Address, came.Others[0].Address))
			}
			p.leaving = append(p.leaving, traveller{i, w})
		} else {
			p.staying = append(p.staying, i)
		}
	}
	return p, err
}

// unpack works out the receiver's state, and refuses a place that another object has.
func (p *part) unpack(l load, receiver *stack.Unit, code history.Code) error {
	m := p.group.mover
	instances, err := l.present.Instances()
	if err != nil {
		return err
	}
	had, err := state.MarksOf(l.present.State)
	if err != nil {
		return err
	}
	renamed := map[string]string{}
	for _, t := range p.leaving {
		renamed[t.Address.WithoutKeys().String()] = t.end().Address.WithoutKeys().String()
	}
	marks := withVacated(had, m.rootPath(m.idOf(receiver)), l.present.State)
	p.narrowEntries(instances)
	for _, t := range p.leaving {
		moved := t.At(t.end().Address, renamed)
		mark, came := had.Find(state.Came, moved.Address)
		at := slices.IndexFunc(instances, func(i state.Instance) bool { return i.Slot() == moved.Slot() })
		switch isCopy := came && !mark.Settled; {
		case at < 0:
			instances = append(instances, moved)
		case !moved.Address.IsData() && !isSameObject(moved, instances[at], isCopy || isImported(code, instances[at].Fate())):
			advice := "Nothing was moved. Give it another address there."
			if isCopy {
				advice = "That one has come by an earlier move. If that was cut short, and this object has replaced it since, drop the copy: " +
					hint.Command("run", receiver.Path, "--", "state", "rm", moved.Address.String())
			}
			return t.fault(fmt.Sprintf("%s cannot move to %s:%s, where another object is", t.Address, receiver.Path, moved.Address), advice)
		case isCopy: // of a move that was cut short, and the giver may have been applied since
			instances[at] = moved
		}
		marks = marks.Without(func(mark state.Mark) bool { return mark.Kind == state.Left && t.to().Covers(mark.Address) })
		marks = marks.With(state.Mark{Kind: state.Came, Address: t.to(), Others: p.origins(t)})
	}
	p.arrived, err = l.present.Holding(instances, marks, l.old, lineageOf(l.old.Lineage, m.rootPath(m.idOf(receiver)), l.to))
	return err
}

// narrowEntries gives what joins others in a block or a module the widest entry that tells them apart, since that is what the marks will name.
func (p *part) narrowEntries(present []state.Instance) {
	arriving := map[string]bool{}
	for _, t := range p.leaving {
		arriving[t.end().Address.String()] = true
	}
	others := slices.DeleteFunc(slices.Clone(present), func(i state.Instance) bool { return i.Address.IsData() || arriving[i.Address.String()] })
	isShared := func(a address.Address) bool {
		return slices.ContainsFunc(others, func(i state.Instance) bool { return a.Covers(i.Address) })
	}
	for at := range p.leaving {
		for t := &p.leaving[at]; t.grain > 0 && isShared(t.to()); {
			t.grain -= 2 - t.grain%2 // to the next key
		}
	}
}

// lineageOf names a new state. Saved plans know a state by its lineage, so it is the same in every run.
func lineageOf(parts ...string) string {
	sum := digest.New(parts...).String()
	return fmt.Sprintf("%s-%s-%s-%s-%s", sum[:8], sum[8:12], sum[12:16], sum[16:20], sum[20:32])
}

// isSameObject takes a bare name for proof only in a copy that stackrun or an import has made.
func isSameObject(a, b state.Instance, isCopy bool) bool {
	one, other := a.Fate(), b.Fate()
	return one.ObjectID == other.ObjectID && (one.ID != "" && isCopy || owner.HasRealID(one.ObjectID) || one.Values.Within(other.Values) && other.Values.Within(one.Values))
}

// origins lists the places that an instance has been in, under all the paths that blocks give their units.
func (p *part) origins(t traveller) (places []state.Place) {
	g := p.group
	ends := slices.Concat([]history.End{{Unit: p.fromID, Address: t.Address}}, t.ends[:len(t.ends)-1])
	for _, end := range slices.Backward(ends) {
		places = append(places, g.places(history.End{Unit: end.Unit, Address: t.grain.of(end.Address)})...)
	}
	earlier, _ := p.marks.Find(state.Came, t.Address)
	for _, place := range earlier.Others {
		if !slices.ContainsFunc(places, func(known state.Place) bool {
			return known.Unit == place.Unit && slices.Equal(known.Address, place.Address)
		}) {
			places = append(places, place)
		}
	}
	return places
}

func (p *part) deliver(ctx context.Context, to Site, l load) error {
	if err := to.Push(ctx, l.to, p.arrived.Text()); err != nil {
		return err
	}
	now, err := to.Pull(ctx, l.to)
	if err == nil && !now.HasAll(p.arrived) {
		err = errNotArrived
	}
	return err
}

func (p *part) remainder(l load) ([]byte, error) {
	marks := p.marks
	for _, t := range p.leaving {
		from, end := t.from(), history.End{Unit: t.end().Unit, Address: t.to()}
		marks = marks.Without(func(mark state.Mark) bool { return mark.Kind == state.Came && from.Covers(mark.Address) })
		marks = marks.With(state.Mark{Kind: state.Left, Unit: p.group.mover.rootPath(p.fromID), Address: from, Others: []state.Place{p.group.place(end)}})
	}
	left, err := l.old.Holding(p.staying, marks, nil, "")
	if err != nil {
		return nil, err
	}
	return left.Text(), nil
}
