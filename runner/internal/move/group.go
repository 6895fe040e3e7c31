package move

// The units that moved blocks with resources join are a group, which is surveyed and carried as one. A survey
// is a carry between states in memory. So it finds each fault that the carry would, and leaves the states to plan against.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// A Step is the move of one instance between two units, which are named by their paths.
type Step struct {
	From, To               string
	FromAddress, ToAddress address.Address
	// Elsewhere says that it is in another workspace than the one that the receiver uses.
	Elsewhere bool
}

// Describe words the first few steps of the workspace in use.
func Describe(steps []Step) string {
	var texts []string
	for _, s := range steps {
		if !s.Elsewhere {
			texts = append(texts, fmt.Sprintf("%s:%s to %s:%s", s.From, s.FromAddress, s.To, s.ToAddress))
		}
	}
	return hint.Some(texts, 3)
}

// Arrivals lists, as changes of a unit, what comes to it in the workspace in use.
func Arrivals(steps []Step, unit string) (changes []engine.Change) {
	for _, s := range steps {
		if s.To == unit && !s.Elsewhere {
			changes = append(changes, engine.Change{Address: s.ToAddress.String(), Action: engine.Move})
		}
	}
	return changes
}

type group struct {
	mover *Mover
	moves history.MoveGroup

	// lock is taken before any other, and guards the rest.
	lock     semaphore.Semaphore
	surveyed bool
	// pending says that a state has yet to be written.
	pending bool
	steps   []Step
	// unmade has the marks that givers are to get for what they have never made.
	unmade map[*stack.Unit]state.Marks
	// members has the units at each id: the one that is there, or those that a deleted one has been.
	members map[string][]*stack.Unit
}

// groupOf returns nil for a unit that no block with resources names.
func (m *Mover) groupOf(ctx context.Context, id string) *group {
	m.grouping.Do(func() {
		m.groups = map[string]*group{}
		for _, moves := range m.Project.History().MoveGroups(context.WithoutCancel(ctx)) {
			g := &group{mover: m, moves: moves, lock: semaphore.New(1)}
			for _, member := range moves.Units() {
				m.groups[member] = g
			}
		}
	})
	return m.groups[id]
}

// TradesResources reports whether a moved block with resources names the unit.
func (m *Mover) TradesResources(ctx context.Context, u *stack.Unit) bool {
	return len(m.Removed) == 0 && m.groupOf(ctx, m.idOf(u)) != nil
}

// SurveyResources returns what has yet to be carried from or to the unit, or was in this run. It writes nothing.
func (m *Mover) SurveyResources(ctx context.Context, u *stack.Unit) ([]Step, error) {
	if !m.TradesResources(ctx, u) {
		return nil, nil
	}
	g := m.groupOf(ctx, m.idOf(u))
	if err := g.survey(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(g.steps), func(s Step) bool { return s.From != u.Path && s.To != u.Path }), nil
}

// CarryResources makes all the moves of the unit's group, whichever of its units are selected.
func (m *Mover) CarryResources(ctx context.Context, u *stack.Unit) ([]Step, error) {
	steps, err := m.SurveyResources(ctx, u)
	if err != nil || !m.TradesResources(ctx, u) {
		return nil, err
	}
	g := m.groupOf(ctx, m.idOf(u))
	if err := g.lock.Acquire(ctx); err != nil {
		return nil, err
	}
	defer g.lock.Release()
	if !g.pending {
		return steps, g.markUnmade(ctx)
	}
	for _, member := range g.present(ctx) {
		if _, err := m.Carry(ctx, member); err != nil {
			return nil, err
		}
	}
	if _, err := g.carry(ctx, g.visitors(true), m.Host.Notice); err != nil {
		return nil, err
	}
	for _, member := range g.present(ctx) {
		m.progress(member).rehearsed.Store(nil)
		m.Host.Forget(member)
	}
	g.pending = false
	return steps, g.markUnmade(ctx)
}

// unitAt returns nil for a member that was deleted, though a block may lead on from its path.
func (g *group) unitAt(ctx context.Context, id string) *stack.Unit {
	if u := g.mover.Project.History().UnitFor(ctx, id); u != nil && u.ID == id {
		return u
	}
	return nil
}

// present lists the members that are units of these files.
func (g *group) present(ctx context.Context) (units []*stack.Unit) {
	for _, id := range g.moves.Units() {
		if u := g.unitAt(ctx, id); u != nil {
			units = append(units, u)
		}
	}
	return units
}

func (g *group) survey(ctx context.Context) error {
	if err := g.lock.Acquire(ctx); err != nil {
		return err
	}
	defer g.lock.Release()
	if g.surveyed {
		return nil
	}
	if err := g.findMembers(ctx); err != nil {
		return err
	}
	sites := g.visitors(false)
	if err := g.refuseOtherSelections(ctx, sites); err != nil {
		return err
	}
	steps, err := g.carry(ctx, sites, func(*stack.Unit, string) {})
	if err != nil {
		return err
	}
	g.unmade = map[*stack.Unit]state.Marks{}
	for _, move := range g.moves {
		if err := g.checkEntry(ctx, sites, move, steps); err != nil {
			return err
		}
		if err := g.noteUnmade(ctx, sites, move); err != nil {
			return err
		}
	}
	for _, u := range g.present(ctx) {
		if d := sites.open[u].rehearsed(); d != nil {
			g.mover.progress(u).rehearsed.Store(d)
			g.mover.Host.Forget(u)
		}
	}
	for _, v := range sites.open {
		g.pending = g.pending || len(v.pushed) > 0
	}
	g.steps, g.surveyed = steps, true
	return nil
}

func (g *group) findMembers(ctx context.Context) error {
	m, h := g.mover, g.mover.Project.History()
	g.members = map[string][]*stack.Unit{}
	for _, id := range g.moves.Units() {
		if u := g.unitAt(ctx, id); u != nil {
			g.members[id] = []*stack.Unit{u}
			if _, err := m.Survey(ctx, u, true); err != nil {
				return err
			}
			continue
		}
		if _, err := m.surveySuccessor(ctx, id); err != nil {
			return err
		}
		selves, err := h.GoneWithFormers(ctx, id, m.Refs)
		if err != nil {
			return fmt.Errorf("%s, which a moved block names, was deleted and cannot be loaded: %w\nIf the move is done, remove the block", m.shown(id), err)
		}
		for _, gone := range selves {
			g.members[id] = append(g.members[id], gone.Unit)
		}
	}
	return nil
}

// A way is the entries that take something from one end to another.
type way struct {
	last history.ResourceMove
	// grain is that of its narrowest entry.
	grain grain
	// ends has each place that it comes to.
	ends []history.End
}

func (w way) end() history.End { return w.ends[len(w.ends)-1] }

// wayOf applies the entries to a place, each at most once and the narrowest first.
func (g *group) wayOf(at history.End) (w way) {
	unused := slices.Clone(g.moves)
	slices.SortStableFunc(unused, func(a, b history.ResourceMove) int {
		return len(b.From.Address.String()) - len(a.From.Address.String())
	})
	for i := 0; i < len(unused); i++ {
		move := unused[i]
		if a, moved := at.Address.Moved(move.From.Address, move.To.Address); moved && move.From.Unit == at.Unit {
			if own := grainOf(at.Address, move.From.Address, move.To.Address); w.ends == nil || own < w.grain {
				w.grain = own
			}
			at = history.End{Unit: move.To.Unit, Address: a}
			w.last, w.ends = move, append(w.ends, at)
			unused, i = slices.Delete(unused, i, i+1), -1
		}
	}
	return w
}

// onward lists an entry's own end, and those that later entries take it to.
func (g *group) onward(move history.ResourceMove) []history.End {
	return append([]history.End{move.To}, g.wayOf(move.To).ends...)
}

func (g *group) lastEnd(move history.ResourceMove) history.End {
	ends := g.onward(move)
	return ends[len(ends)-1]
}

// leadsTo reports whether an entry brings something to an address, to stay. The group may be nil.
func (g *group) leadsTo(id string, a address.Address) bool {
	return g != nil && g.wayOf(history.End{Unit: id, Address: a}).ends == nil &&
		slices.ContainsFunc(g.moves, func(move history.ResourceMove) bool { return move.To.Unit == id && move.To.Address.Covers(a) })
}

// bringsBack reports whether an entry, or a chain of them, is the reverse of a Left mark. The group may be nil.
func (g *group) bringsBack(ctx context.Context, id string, left state.Mark) bool {
	isHere := func(end history.End) bool { return end.Unit == id && end.Address.Covers(left.Address) }
	return g.leadsTo(id, left.Address) && slices.ContainsFunc(g.moves, func(move history.ResourceMove) bool {
		// The unit that it went to may have been renamed, and deleted since.
		return slices.ContainsFunc(g.onward(move), isHere) && slices.Contains(g.mover.Project.History().EarlierIDs(move.From.Unit), g.presentID(ctx, left.Others[0]))
	})
}

// places lists an end under all the paths that blocks give its unit.
func (g *group) places(end history.End) (places []state.Place) {
	for _, id := range g.mover.Project.History().EarlierIDs(end.Unit) {
		places = append(places, g.place(history.End{Unit: id, Address: end.Address}))
	}
	return places
}

func (g *group) place(end history.End) state.Place {
	return state.Place{Unit: g.mover.rootPath(end.Unit), Address: end.Address}
}
