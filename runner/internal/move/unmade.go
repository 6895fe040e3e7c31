package move

// In a new account a move has nothing to carry, and the receiver makes the objects itself. An old checkout would
// make them again at the old place, so that gets the marks of a move all the same, before anything is made.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// leftBy is the mark for the giver of an entry that had nothing to carry.
func (g *group) leftBy(move history.ResourceMove) state.Mark {
	return state.Mark{Kind: state.Left, Unit: g.mover.rootPath(move.From.Unit), Address: move.From.Address, Others: []state.Place{g.place(g.lastEnd(move))}, Unmade: true}
}

// isOutdated reports whether a giver's mark is of something unmade, which the entries bring back to it and on to another unit.
func (g *group) isOutdated(ctx context.Context, left state.Mark, move history.ResourceMove) bool {
	if !left.Unmade {
		return false
	}
	there := history.End{Unit: g.presentID(ctx, left.Others[0]), Address: left.Others[0].Address}
	return there.Unit != g.lastEnd(move).Unit && slices.ContainsFunc(g.wayOf(there).ends, func(end history.End) bool { return end.Unit == move.From.Unit })
}

// isUnmade reports whether the mark of another move shows that what an entry names has yet to be made, and so is no typo.
func (g *group) isUnmade(ctx context.Context, sites visitors, move history.ResourceMove) bool {
	way := append(g.onward(move), move.From)
	isOnWay := func(id string, a address.Address) bool {
		return slices.ContainsFunc(way, func(end history.End) bool { return end.Unit == id && end.Address.String() == a.String() })
	}
	for member, v := range sites.open {
		d, err := pullIfListed(ctx, v, v.workspace)
		if err != nil {
			continue // it has been read before
		}
		marks, _ := state.MarksOf(d.State) // so have these
		if slices.ContainsFunc(marks, func(mark state.Mark) bool {
			return mark.Unmade && (isOnWay(g.mover.idOf(member), mark.Address) || isOnWay(g.presentID(ctx, mark.Others[0]), mark.Others[0].Address))
		}) {
			return true
		}
	}
	return false
}

// withEntries adds the marks that a unit's entries would have left, had there been anything to carry.
func (g *group) withEntries(had state.Marks, id string, code history.Code) state.Marks {
	marks := had
	origins := map[string][]state.Place{} // by the address here, to which several entries may lead
	for _, move := range g.moves {
		if end := g.lastEnd(move); end.Unit == id {
			origins[end.Address.String()] = append(g.places(move.From), origins[end.Address.String()]...)
		}
	}
	for _, move := range g.moves {
		if _, marked := marks.Find(state.Left, move.From.Address); move.From.Unit == id && !marked && len(had.Within(state.Left, move.From.Address)) == 0 {
			marks = marks.With(g.leftBy(move))
		}
		end := g.lastEnd(move)
		if end.Unit != id || len(had.Within(state.Came, end.Address)) > 0 {
			continue
		}
		if _, marked := marks.Find(state.Came, end.Address); !marked {
			marks = marks.With(state.Mark{Kind: state.Came, Address: end.Address, Others: origins[end.Address.String()], Settled: true, Spent: code.RulesOut(code.Renamed(end.Address))})
		}
	}
	return marks
}

// noteUnmade notes the givers that lack the mark of an entry whose receiver has yet to make what it names.
func (g *group) noteUnmade(ctx context.Context, sites visitors, move history.ResourceMove) error {
	end := g.lastEnd(move)
	if g.mover.Destroying || g.unitAt(ctx, end.Unit) == nil {
		return nil
	}
	if has, err := g.hasArrived(ctx, sites, end, true); has || err != nil {
		return err
	}
	for i, giver := range g.members[move.From.Unit] {
		from, err := sites.of(ctx, giver)
		if err != nil {
			return err
		}
		d, err := pullIfListed(ctx, from, from.workspace)
		if err != nil {
			return err
		}
		marks, err := state.MarksOf(d.State)
		if err != nil {
			return err
		}
		// An earlier self that says where it went needs no more.
		if mark, marked := marks.Find(state.Left, move.From.Address); (!marked || g.isOutdated(ctx, mark, move)) && (i == 0 || state.MovedTo(d.State) == "") {
			g.unmade[giver] = g.unmade[giver].With(g.leftBy(move))
		}
	}
	return nil
}

// AwaitsMarks reports whether an apply, perhaps of another unit, will first write to a surveyed unit's state, with nothing to carry.
func (m *Mover) AwaitsMarks(ctx context.Context, u *stack.Unit) bool {
	if successor := m.Project.History().Successor(ctx, u); successor != nil && m.progress(successor).vacated.Load() == u {
		return true
	}
	return m.TradesResources(ctx, u) && len(m.groupOf(ctx, m.idOf(u)).unmade[u]) > 0
}

// markUnmade writes those marks, whichever units are selected.
func (g *group) markUnmade(ctx context.Context) error {
	m := g.mover
	for giver, wanted := range g.unmade {
		if g.unitAt(ctx, m.idOf(giver)) == giver { // its state may still be at a former place
			if _, err := m.Carry(ctx, giver); err != nil {
				return err
			}
		}
		err := m.Host.Open(ctx, giver, func(s Site) error {
			add := func() error { return addMarks(ctx, s, wanted, m.rootPath(m.idOf(giver))) }
			if err := add(); err == nil || ctx.Err() != nil {
				return err
			}
			return add() // the job of another member may have been first
		})
		if err != nil {
			return unmarked(giver, err)
		}
		m.Host.Forget(giver)
		delete(g.unmade, giver)
	}
	return nil
}

func unmarked(old *stack.Unit, err error) error {
	return fmt.Errorf("the move cannot be recorded in the state of %s, so an older checkout could make the resources again: %w\n"+
		"Let the run write there, or remove the moved block once no account needs it", old.Path, err)
}

func addMarks(ctx context.Context, s Site, wanted state.Marks, rootPath string) error {
	workspace, _ := s.Workspace()
	d, err := pullIfListed(ctx, s, workspace)
	if err != nil {
		return err
	}
	marks, err := state.MarksOf(d.State)
	if err != nil {
		return err
	}
	instances, err := d.Instances()
	wanted = wanted.Without(func(mark state.Mark) bool {
		there, marked := marks.Find(state.Left, mark.Address)
		return marked && (!there.Unmade || there.Others[0].Unit == mark.Others[0].Unit)
	})
	if err != nil || len(wanted) == 0 {
		return err
	}
	for _, mark := range wanted {
		if slices.ContainsFunc(instances, func(i state.Instance) bool { return mark.Address.Covers(i.Address) }) {
			return errJustApplied
		}
		marks = marks.With(mark)
	}
	return s.Push(ctx, workspace, d.OrNew(lineageOf(rootPath, workspace)).WithMarks(marks, 1))
}

var errJustApplied = errors.New("another run has just applied it. Run this again when that has ended")

// noteEmpty is for a whole unit, where neither end has a state in the workspace in use.
func (m *Mover) noteEmpty(ctx context.Context, t transfer, p *progress) error {
	h, id := m.Project.History(), m.idOf(t.former)
	from, err := t.from.Identity(ctx, t.current().from)
	if err != nil {
		return err
	}
	switch differ, err := t.placesDiffer(ctx); {
	case err != nil || h.WasReused(ctx, id):
		return err
	case differ:
		p.empty = append(p.empty, t.former)
	case from.File == "" && h.IsBeyondHistory(ctx, id, m.Refs): // today's files name one state for both, but its key may have been edited
		p.unseen = m.refuseUnknown(t.unit, "the unit has no state, and git does not show which one "+t.former.Path+" had", "The cause: "+h.Incomplete(ctx).Error())
	}
	return nil
}

// MarkReused is for a new unit at the path of one that has moved before it was applied. It marks the place, whichever of the two is first.
func (m *Mover) MarkReused(ctx context.Context, u *stack.Unit) error {
	successor := m.Project.History().Successor(ctx, u)
	if successor == nil || m.progress(successor).vacated.Load() != u {
		return nil
	}
	p := m.progress(successor)
	if err := p.lock.Acquire(ctx); err != nil {
		return err
	}
	defer p.lock.Release()
	return m.markVacated(ctx, successor, p)
}

// markVacated needs the lock of p, which is the progress of the unit that has moved.
func (m *Mover) markVacated(ctx context.Context, u *stack.Unit, p *progress) error {
	reused := p.vacated.Load()
	if reused == nil {
		return nil
	}
	mark := hint.Relative(m.idOf(reused), m.idOf(u))
	err := m.Host.OpenFormer(ctx, u, reused, func(s Site) error {
		workspace, _ := s.Workspace()
		d, err := pullIfListed(ctx, s, workspace)
		if err != nil || !d.Empty() || len(d.Notes) > 0 { // the other one's job has been first
			return err
		}
		return s.Push(ctx, workspace, d.OrNew(lineageOf(m.rootPath(m.idOf(u)), mark, workspace)).Marked(mark))
	})
	if err != nil {
		return unmarked(reused, err)
	}
	m.Host.Forget(reused)
	p.vacated.Store(nil)
	return nil
}

// markEmpty says at such an old place where the unit has gone.
func (t transfer) markEmpty(ctx context.Context) error {
	r := t.current()
	old, err := pullIfListed(ctx, t.from, r.from)
	switch {
	case err != nil || state.MovedTo(old.State) != "":
		return err
	case state.Holds(old.State):
		return fmt.Errorf("%s: %w", t.former.Path, errJustApplied)
	}
	marks, err := state.MarksOf(old.State)
	if err != nil {
		return err
	}
	before, err := pullIfListed(ctx, t.to, r.to)
	if err != nil {
		return err
	}
	marked, err := state.ParseDocument(old.OrNew(lineageOf(t.rootPath, t.mark, r.from)).Marked(t.mark))
	if err != nil {
		return err
	}
	if err := t.from.Push(ctx, r.from, marked.WithMarks(marks, 0)); err != nil {
		return err
	}
	own, err := pullIfListed(ctx, t.to, r.to)
	if err != nil || state.MovedTo(own.State) != t.mark || own.Serial == before.Serial {
		return err
	}
	// The two ends are one state under two spellings.
	if own, err = state.ParseDocument(own.Emptied()); err != nil {
		return err
	}
	return t.to.Push(ctx, r.to, own.WithMarks(marks, 0))
}
