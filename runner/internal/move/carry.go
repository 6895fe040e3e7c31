package move

// A state, or a part of one, is carried in three writes, each an unforced `state push`: the engine takes
// the backend's lock for it, and refuses to overwrite what has changed since it was read.
//
//  1. The old state is written again with a higher serial. That fails while anyone holds its lock.
//  2. The new state is written with what arrives, and read back.
//  3. The old state is written without that, and says where it went.
//
// After a kill the two states alone tell which step is next.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

// A transfer is the two ends of a move, both open.
type transfer struct {
	from, to     Site
	former, unit *stack.Unit
	whole
	notice func(text string)
	// isReusers tells a state that a later unit has left at the old place. Only a whole unit's move needs it.
	isReusers func(load) (bool, error)
	// isTaken tells a workspace at the old end that a remaining unit has, and changesWorkspace says that the
	// unit's own is another at each end though only one configures it. They too are for a whole unit.
	isTaken          func(workspace string) bool
	changesWorkspace bool
}

// A route is one workspace at each end.
type route struct{ from, to string }

// A load is a route whose old end has something to carry, with the states at both ends.
type load struct {
	route
	old, present *state.Document
	// copied says that the whole state has arrived. It is settled before the old one's serial is raised.
	copied bool
}

// A cargo is what a load carries: the whole state, or some of its resources.
type cargo interface {
	// deliver writes it to the new place, unless it is there, and checks that it has arrived.
	deliver(ctx context.Context, to Site, l load) error
	// remainder returns the text that the old place is left with.
	remainder(l load) ([]byte, error)
}

// current is the route of the workspace in use. Its name changes only if the configuration says so.
func (t transfer) current() route {
	from, fromIsConfigured := t.from.Workspace()
	to, toIsConfigured := t.to.Workspace()
	if fromIsConfigured && toIsConfigured || t.changesWorkspace {
		return route{from, to}
	}
	return route{to, to}
}

// changesWorkspace is for a unit that has gained or lost a configured one. One that has gained it may have had it selected by hand.
func changesWorkspace(ctx context.Context, old, own Site) (bool, error) {
	from, fromIsConfigured := old.Workspace()
	to, toIsConfigured := own.Workspace()
	if from == to || !toIsConfigured || fromIsConfigured {
		return fromIsConfigured && to == backend.DefaultWorkspace, nil
	}
	namesake, err := pullIfListed(ctx, old, to)
	if err != nil || namesake.Empty() {
		return true, err
	}
	// Both ends may have one backend, and then the namesake is the copy of a move that was cut short.
	left, err := pullIfListed(ctx, old, from)
	return err == nil && state.Holds(left.State) && left.Content == namesake.Content, err
}

// placesDiffer is false if the state's place has stayed.
func (t transfer) placesDiffer(ctx context.Context) (bool, error) {
	current := t.current()
	from, err := t.from.Identity(ctx, current.from)
	if err != nil {
		return false, err
	}
	if from.File != "" && filepath.IsLocal(hint.Relative(t.former.Dir, from.File)) {
		return false, nil // a state that is kept in git has come along with the folder; this is its copy in the old commit
	}
	to, err := t.to.Identity(ctx, current.to)
	return err == nil && !state.Same(from, to), err
}

// routes lists those on which a state may have to go.
func (t transfer) routes(ctx context.Context) ([]route, error) {
	if differ, err := t.placesDiffer(ctx); !differ {
		return nil, err
	}
	if current := t.current(); current.from != current.to || t.unit.Instance != "" && t.unit.Workspace != "" {
		return []route{current}, nil // the others are other units'
	}
	routes, err := t.namesakes(ctx)
	return slices.DeleteFunc(routes, func(r route) bool { return r != t.current() && t.isTaken(r.from) }), err
}

// namesakes has a route for each workspace at the old end, to the one of its name.
func (t transfer) namesakes(ctx context.Context) ([]route, error) {
	names, err := t.from.Workspaces(ctx)
	routes := make([]route, len(names))
	for i, name := range names {
		routes[i] = route{name, name}
	}
	return routes, err
}

// loads reads both ends of every route before anything is written, so that a conflict in any workspace stops all.
func (t transfer) loads(ctx context.Context) (loads []load, err error) {
	routes, err := t.routes(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range routes {
		l := load{route: r}
		if l.old, err = t.from.Pull(ctx, r.from); err != nil {
			return nil, err
		}
		if !state.Holds(l.old.State) {
			continue
		}
		if l.present, err = pullIfListed(ctx, t.to, r.to); err != nil {
			return nil, err
		}
		l.copied = isCopyOf(l.present, l.old)
		switch later, err := t.isReusers(l); {
		case err != nil:
			return nil, err
		case later:
		case l.present.Resources == 0 || l.copied:
			loads = append(loads, l)
		case l.old.Resources > 0:
			return nil, &conflictError{unit: t.unit.Path, from: t.former.Path, workspace: r.to, old: l.old.Resources, present: l.present.Resources}
		}
	}
	if len(loads) == 0 {
		return nil, nil
	}
	return loads, cmp.Or(refuseFlag(ctx, t.from, t.former), refuseFlag(ctx, t.to, t.unit))
}

// refuseFlag stops a move in its plan that the apply could not make.
func refuseFlag(ctx context.Context, s Site, u *stack.Unit) error {
	workspace, _ := s.Workspace()
	id, err := s.Identity(ctx, workspace)
	return cmp.Or(err, id.RefuseFlag(u.Path))
}

// pullIfListed does not read a workspace that does not exist, since some backends would make it.
func pullIfListed(ctx context.Context, s Site, workspace string) (*state.Document, error) {
	id, err := s.Identity(ctx, workspace)
	if err == nil && workspace != backend.DefaultWorkspace && id.File == "" {
		var names []string
		if names, err = s.Workspaces(ctx); err == nil && !slices.Contains(names, workspace) {
			return state.ParseDocument(nil)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.Pull(ctx, workspace)
}

// isCopyOf reports whether the new state is the old one's copy. A local one may have been copied with its working
// directory, and applied since. A later unit at the old place goes on with the same lineage, but has other objects.
func isCopyOf(present, old *state.Document) bool {
	if present.Content == old.Content {
		return true
	}
	isKept := func(o engine.ObjectID) bool { return slices.Contains(present.Objects, o) }
	return old.Local && present.Local && present.Resources > 0 && present.Lineage == old.Lineage && present.Serial > old.Serial &&
		present.Notes[string(state.Vacated)] == old.Notes[string(state.Vacated)] && (len(old.Objects) == 0 || slices.ContainsFunc(old.Objects, isKept))
}

// A conflictError says that both places of a move have resources.
type conflictError struct {
	unit, from, workspace string
	old, present          int
}

func (e *conflictError) Error() string {
	return fmt.Sprintf("the state of %s cannot be carried over: in the workspace %q it has %d resources, and this unit's own has %d and differs. Neither was changed\n"+
		"First update the checkout, as with `git pull`. If it is up to date, look at this one with %s. Both may hold the same objects, so destroy neither. If it is the right one, remove the moved block; "+
		"if not, save it with `state pull`, empty it with `state rm`, and run this again",
		e.from, e.workspace, e.old, e.present, hint.Command("run", e.unit, "--", "state", "list"))
}

// survey says whether the old place has anything left, and returns the state of the
// workspace in use if that has yet to be copied. It writes nothing.
func (t transfer) survey(ctx context.Context) (anyLeft bool, uncopied *state.Document, err error) {
	loads, err := t.loads(ctx)
	for _, l := range loads {
		if l.route == t.current() && !l.copied {
			uncopied = l.old
		}
	}
	return len(loads) > 0, uncopied, err
}

// carry brings the states of all workspaces over, and says whether there were any.
func (t transfer) carry(ctx context.Context) (carried bool, err error) {
	loads, err := t.loads(ctx)
	if err != nil {
		return false, err
	}
	for _, l := range loads {
		if l.old, err = t.bound(l); err != nil {
			return false, err
		}
		done, err := t.handOver(ctx, l, t.whole, "the state")
		if err != nil {
			return false, err
		}
		carried = carried || done
	}
	return carried, nil
}

// handOver makes the three writes. It makes only the first if the two ends turn out to be one state.
func (t transfer) handOver(ctx context.Context, l load, c cargo, what string) (carried bool, err error) {
	if l.old, err = t.claim(ctx, l); err != nil {
		return false, err
	}
	if same, err := t.isOneState(ctx, l); same || err != nil {
		return false, err
	}
	if err := c.deliver(ctx, t.to, l); err != nil {
		return false, err
	}
	remainder, err := c.remainder(l)
	if err == nil {
		err = t.from.Push(ctx, l.from, remainder)
	}
	if err != nil {
		return false, err
	}
	text := "carried " + what + " over from " + t.former.Path
	if l.to != backend.DefaultWorkspace {
		text += ", in the workspace " + l.to
	}
	t.notice(text)
	return true, nil
}

// claim writes the old state with a higher serial, and returns it as it is then.
func (t transfer) claim(ctx context.Context, l load) (*state.Document, error) {
	if err := t.from.Push(ctx, l.from, l.old.Rewritten()); err != nil {
		return nil, err
	}
	claimed, err := t.from.Pull(ctx, l.from)
	if err == nil && (claimed.Content != l.old.Content || claimed.Serial <= l.old.Serial) {
		err = fmt.Errorf("the state of %s is not what was just written to it, so another run may be using it. Run this again when that has ended", t.former.Path)
	}
	return claimed, err
}

// isOneState tells a copy from one state under two spellings, which the claim has changed at both ends.
func (t transfer) isOneState(ctx context.Context, l load) (bool, error) {
	if l.present.Content != l.old.Content {
		return false, nil
	}
	now, err := t.to.Pull(ctx, l.to)
	return err == nil && now.Serial != l.present.Serial, err
}

var errNotArrived = errors.New("the state that was carried over reads back differently, so the old one is left as it is. Check the backend of the new place, and run this again")

// whole is the cargo of a unit that has moved from origin to rootPath, both from the project's root. mark is the path from one to the other.
type whole struct{ origin, rootPath, mark string }

// vacated returns the mark of the new place. If that leads to the old one, the unit has come back, or is a later one there whose own mark leads on.
func (w whole) vacated(l load) (state.Mark, bool) {
	marks := vacatedOf(l.present.State)
	if l.present.Lineage != l.old.Lineage { // which is kept only by some backends
		marks = withVacated(marks, w.rootPath, l.present.State)
	}
	mark, _ := marks.Find(state.Vacated, nil)
	if at := slices.IndexFunc(mark.Others, func(p state.Place) bool { return p.Unit == w.origin }); at >= 0 {
		mark.Others = slices.Replace(mark.Others, at, at+1, slices.DeleteFunc(onward(vacatedOf(l.old.State)), func(p state.Place) bool { return p.Unit == w.rootPath })...)
	}
	return mark, len(mark.Others) > 0
}

// bound returns the old state with that mark in its keeping, since the new place is emptied before the state arrives, and a kill may come between.
func (w whole) bound(l load) (*state.Document, error) {
	mark, isReused := w.vacated(l)
	marks, err := state.MarksOf(l.old.State)
	if l.copied || !isReused || err != nil {
		return l.old, err
	}
	return state.ParseDocument(l.old.WithMarks(marks.With(state.Mark{Kind: state.Bound, Others: slices.Insert(mark.Others, 0, state.Place{Unit: w.rootPath})}), 0))
}

func (w whole) deliver(ctx context.Context, to Site, l load) error {
	if l.copied {
		return nil
	}
	marks, err := state.MarksOf(l.old.State)
	if err != nil {
		return err
	}
	bound, isBound := marks.Find(state.Bound, nil)
	marks = marks.Without(func(m state.Mark) bool { return m.Kind == state.Vacated || m.Kind == state.Bound }) // which belong to places, and not to a unit
	if isBound && len(bound.Others) > 1 && bound.Others[0].Unit == w.rootPath {
		marks = marks.With(state.Mark{Kind: state.Vacated, Others: bound.Others[1:]})
	}
	if !l.present.Empty() || len(l.present.Notes) > 0 { // it has no resources, and an engine replaces nothing but an empty state
		if err := to.Push(ctx, l.to, l.present.Emptied()); err != nil {
			return err
		}
	}
	if err := to.Push(ctx, l.to, l.old.WithMarks(marks, 0)); err != nil {
		return err
	}
	copied, err := to.Pull(ctx, l.to)
	if err == nil && copied.Content != l.old.Content {
		err = errNotArrived
	}
	return err
}

func (w whole) remainder(l load) ([]byte, error) {
	marked, err := state.ParseDocument(l.old.Marked(w.mark))
	if err != nil {
		return nil, err
	}
	return marked.WithMarks(vacatedOf(l.old.State), 0), nil
}
