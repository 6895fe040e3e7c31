package move

// A state that was carried away says where it went. A unit that finds such a mark is either a new one at
// a path that has come free, or the old one in files that are out of date. The trail's end tells which.

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// A trail is where the marks lead. With none of live, gone, unknown and unread, nothing is left there.
type trail struct {
	// id is the last place that is named.
	id string
	// live is the unit of these files that is there, and gone the deleted one that still has resources.
	live *stack.Unit
	gone *history.Gone
	// selves has all the deleted units that have been there.
	selves []history.Gone
	// unknown says that neither the files nor their history know the place.
	unknown bool
	// left has the addresses of those that no entry takes elsewhere.
	left []address.Address
	// unread is why the state at that place could not be read, so that it may still have resources.
	unread error
	// declared says that a block of these files tells of the first step.
	declared bool
	// scattered has the resources that have gone on from a deleted unit by themselves, or are about to.
	scattered []address.Address
	// before has where the earlier units of the reused paths on the way have gone.
	before []state.Place
}

// walk follows the marks from the place origin, whose state has gone to id. It reads no unit that remains.
func (m *Mover) walk(ctx context.Context, u *stack.Unit, origin, id string) (trail, error) {
	h := m.Project.History()
	t := trail{id: id, declared: h.Leads(origin, id)}
	for seen := []string{m.idOf(u), origin}; !slices.Contains(seen, t.id); {
		seen = append(seen, t.id)
		if t.live, t.selves = h.UnitFor(ctx, t.id), nil; t.live != nil {
			break
		}
		selves, err := h.GoneAtMark(ctx, t.id, m.Refs)
		if err != nil {
			return t, err
		}
		t.selves, t.unknown = selves, len(selves) == 0 && !h.Leads(origin, t.id)
		if cause := h.Incomplete(ctx); len(selves) == 0 && !t.unknown && cause != nil {
			return t, cause
		}
		next := t.id
		for _, gone := range selves {
			c, err := m.readPast(ctx, u, gone.Unit)
			if err != nil {
				return t, err
			}
			t.before = append(t.before, onward(vacatedOf(c.State))...)
			for _, held := range c.held {
				if a := addressOf(held.Address); !h.Gives(ctx, history.End{Unit: t.id, Address: a}) {
					t.left = append(t.left, a)
				}
			}
			if len(t.left) > 0 {
				t.gone = &gone
				return t, nil
			}
			if to := state.MovedTo(c.State); to != "" {
				next = hint.Below(t.id, to)
			}
			marks, err := state.MarksOf(c.State)
			if err != nil {
				return t, err
			}
			for _, mark := range marks.Of(state.Left) {
				t.scattered = append(t.scattered, mark.Address)
			}
			for _, held := range c.held {
				t.scattered = append(t.scattered, addressOf(held.Address))
			}
		}
		t.id = next
	}
	return t, nil
}

// follow walks from the mark in the state of a unit or of its former self, and refuses to take that state for
// an empty one while its resources are in no unit of these files.
func (m *Mover) follow(ctx context.Context, u, marked *stack.Unit, movedTo string) (trail, error) {
	origin := m.idOf(marked)
	t, err := m.walk(ctx, u, origin, hint.Below(origin, movedTo))
	h, moved := m.Project.History(), "its state has moved to "+m.shown(t.id)
	ifNew := fmt.Sprintf("If this is a new unit at a path that has come free, keep the block that moves %s to %s.", m.rootPath(origin), m.rootPath(t.id))
	switch {
	case ctx.Err() != nil:
		return t, ctx.Err()
	case err != nil:
		return t, &stack.Problem{Unit: u.Path, Summary: moved + ", which was deleted, and whose state cannot be read", Detail: err.Error()}
	case t.unknown:
		return t, &stack.Problem{Unit: u.Path, Summary: moved + ", and these files are from before that",
			Detail: "Update the checkout, as with `git pull`; a shallow one with `git fetch --unshallow`. " + ifNew}
	case t.gone == nil || m.isRemoved(t.id):
		return t, nil
	case m.isRemoved(m.idOf(u)):
		return t, &stack.Problem{Unit: u.Path, Summary: moved + ", which was deleted too, and still has the resources", Detail: "Destroy them there: " + destroyCommand(*t.gone)}
	}
	return t, &stack.Problem{Unit: u.Path, Summary: moved + ", which was deleted, and still has the resources",
		Detail: h.BlockAdvice(t.id, m.idOf(u)) + "It takes the place of any other block from or to that path. If they are two, destroy that one first: " + destroyCommand(*t.gone)}
}

func destroyCommand(gone history.Gone) string {
	return hint.Command("destroy", "--removed", "--changed-since", fmt.Sprintf("%.10s", gone.Commit), gone.Unit.Path)
}

func (m *Mover) isRemoved(id string) bool {
	return slices.ContainsFunc(m.Removed, func(u *stack.Unit) bool { return m.idOf(u) == id })
}

// CheckState is for each state that a run reads. It fails for one that says where it went, unless the unit may count as new.
func (m *Mover) CheckState(ctx context.Context, u *stack.Unit, own *engine.State) error {
	if own.MovedTo == "" {
		return nil
	}
	_, err := m.follow(ctx, u, u, own.MovedTo)
	return err
}

// withVacated keeps the word of a state that was carried away, and of those before it, for the one that takes its place.
func withVacated(marks state.Marks, rootPath string, replaced *engine.State) state.Marks {
	to := state.MovedTo(replaced)
	if to == "" {
		return marks
	}
	last := state.Place{Unit: path.Join(rootPath, to)}
	others := slices.DeleteFunc(onward(vacatedOf(replaced)), func(p state.Place) bool { return p.Unit == last.Unit })
	return marks.With(state.Mark{Kind: state.Vacated, Others: slices.Insert(others, 0, last)})
}

// vacatedOf returns the mark that belongs to a state's place, and not to its unit.
func vacatedOf(s *engine.State) state.Marks {
	marks, _ := state.MarksOf(s) // whoever writes to it reports one that cannot be read
	return marks.Of(state.Vacated)
}

// onward lists where the earlier units of a place have gone, the latest first.
func onward(marks state.Marks) []state.Place {
	mark, _ := marks.Find(state.Vacated, nil)
	return mark.Others
}

// ownMarks leaves out the one that stays with a place which its unit has left.
func ownMarks(s *engine.State) state.Marks {
	marks, _ := state.MarksOf(s) // whoever writes to it reports one that cannot be read
	return marks.Without(func(mark state.Mark) bool { return mark.Kind == state.Vacated && state.MovedTo(s) != "" })
}
