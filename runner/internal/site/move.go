package site

// A state is carried in three writes, each an unforced `state push`: the engine takes
// the backend's lock for it, and refuses to overwrite what has changed since it was read.
//
//  1. The old state is written again with a higher serial. That fails while anyone holds its lock.
//  2. Its copy is written to the new place, and read back.
//  3. The old state is replaced by one without resources, which says where they went.
//
// After a kill the two states alone tell which step is next.

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/module"
)

// MovedTo returns the path from a unit's folder to the one that its state was carried to, or "".
func MovedTo(state *engine.State) string {
	if mark, marked := state.Outputs[workdir.MovedOutput]; marked && state.Resources == 0 {
		return module.InputText(mark.Value)
	}
	return ""
}

// Unmarked takes a state that was carried away for an empty one.
func Unmarked(state *engine.State) *engine.State {
	if MovedTo(state) == "" {
		return state
	}
	return &engine.State{Lineage: state.Lineage, Serial: state.Serial, Content: state.Content}
}

// Holds reports whether a state has anything of its unit's.
func Holds(state *engine.State) bool { return !state.Empty() && MovedTo(state) == "" }

// HasOwnState reports whether the state at the unit's present place has anything. It leaves no trace there.
func (s *Site) HasOwnState(ctx context.Context) (bool, error) {
	own, err := s.pullIfListed(ctx, s.workspace())
	return err == nil && Holds(own.State), err
}

// A Move is a unit's site, and that of the unit as it was. Use it within [Site.AtState] of both.
type Move struct {
	From, To *Site
	// FromDir is the real folder that the unit had.
	FromDir string
}

// A route is one workspace at each end.
type route struct{ from, to string }

// current is the route of the workspace in use. Its name changes only if the configuration derives it from the path.
func (m Move) current() route {
	if m.From.choosesWorkspace() && m.To.choosesWorkspace() {
		return route{m.From.workspace(), m.To.workspace()}
	}
	return route{m.To.workspace(), m.To.workspace()}
}

// choosesWorkspace tells a workspace that a setting or a hook gives from one that was selected by hand.
func (s *Site) choosesWorkspace() bool {
	return s.env["TF_WORKSPACE"] != "" || slices.ContainsFunc(s.Config.Hooks, func(hook stack.Hook) bool {
		return strings.Contains(strings.Join(hook.Execute, " "), "workspace select")
	})
}

// routes lists those on which a state may have to go; none if the state's place has stayed.
func (m Move) routes(ctx context.Context) ([]route, error) {
	current := m.current()
	from, err := m.From.identityIn(ctx, current.from)
	if err != nil {
		return nil, err
	}
	if from.File != "" && filepath.IsLocal(hint.Relative(m.From.Unit.Dir, from.File)) {
		return nil, nil // a state that is kept in git has come along with the folder; this is its copy in the old commit
	}
	to, err := m.To.identityIn(ctx, current.to)
	switch {
	case err != nil || SameState(from, to):
		return nil, err
	case current.from != current.to:
		return []route{current}, nil
	}
	names, err := m.From.workspaces(ctx, from)
	routes := make([]route, len(names))
	for i, name := range names {
		routes[i] = route{name, name}
	}
	return routes, err
}

// Survey says whether the old place has anything left, and returns the state of the
// workspace in use if that has yet to be copied. It writes nothing.
func (m Move) Survey(ctx context.Context) (due bool, uncopied *Snapshot, err error) {
	routes, err := m.routes(ctx)
	if err != nil {
		return false, nil, err
	}
	for _, r := range routes {
		old, present, err := m.ends(ctx, r)
		if err != nil {
			return false, nil, err
		}
		due = due || old != nil
		if old != nil && r == m.current() && !m.arrived(old, present) {
			uncopied = old
		}
	}
	return due, uncopied, nil
}

// ends reads both states of a route. old is nil if there is nothing to carry.
func (m Move) ends(ctx context.Context, r route) (old, present *Snapshot, err error) {
	if old, err = m.From.pull(ctx, r.from); err != nil || !Holds(old.State) {
		return nil, nil, err
	}
	if present, err = m.To.pullIfListed(ctx, r.to); err != nil {
		return nil, nil, err
	}
	switch {
	case present.Resources == 0 || m.arrived(old, present):
		return old, present, nil
	case old.Resources == 0:
		return nil, nil, nil
	}
	return nil, nil, &ConflictError{Unit: m.To.Unit.Path, From: m.From.Unit.Path, Workspace: r.to, Old: old.Resources, New: present.Resources}
}

// arrived reports whether the new state is the old one's copy. A local one may have
// been copied with its working directory, and applied since.
func (m Move) arrived(old, present *Snapshot) bool {
	return present.Content == old.Content || old.local && present.local && present.Resources > 0 && present.Lineage == old.Lineage && present.Serial > old.Serial
}

// A ConflictError says that both places of a move have resources.
type ConflictError struct {
	Unit, From, Workspace string
	Old, New              int
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("the state of %s cannot be carried over: in the workspace %q it has %d resources, and this unit's own has %d and differs. Neither was changed\n"+
		"Look at this one with %s. If it is the right one, remove the moved block; if not, destroy its resources without the block, and run this again",
		e.From, e.Workspace, e.Old, e.New, hint.Command("run", e.Unit, "--", "state", "list"))
}

// Carry brings the states of all workspaces over, and says whether there were any.
func (m Move) Carry(ctx context.Context) (carried bool, err error) {
	routes, err := m.routes(ctx)
	if err != nil {
		return false, err
	}
	type due struct {
		route
		old, present *Snapshot
	}
	var all []due
	for _, r := range routes { // a conflict in any workspace stops all
		old, present, err := m.ends(ctx, r)
		if err != nil {
			return false, err
		}
		if old != nil {
			all = append(all, due{r, old, present})
		}
	}
	defer m.To.services.States.Forget(m.To.Unit.Dir)
	for _, d := range all {
		done, err := m.carry(ctx, d.route, d.old, d.present)
		if err != nil {
			return carried, err
		}
		carried = carried || done
	}
	return carried, nil
}

func (m Move) carry(ctx context.Context, r route, old, present *Snapshot) (bool, error) {
	copied := m.arrived(old, present)
	old, err := m.claim(ctx, r, old)
	if err != nil {
		return false, err
	}
	same := false
	if copied {
		same, err = m.isOneState(ctx, r, present)
	} else {
		err = m.copy(ctx, r, old, present)
	}
	if same || err != nil {
		return false, err
	}
	mark := map[string]any{workdir.MovedOutput: map[string]string{"type": "string", "value": hint.Relative(m.FromDir, m.To.Unit.Dir)}}
	if err := m.From.push(ctx, r.from, old.emptied(mark)); err != nil {
		return false, err
	}
	text := "carried the state over from " + m.From.Unit.Path
	if r.to != "default" {
		text += ", in the workspace " + r.to
	}
	m.To.Watcher.Notice(text)
	return true, nil
}

// claim writes the old state with a higher serial, and returns it as it is then.
func (m Move) claim(ctx context.Context, r route, old *Snapshot) (*Snapshot, error) {
	if err := m.From.push(ctx, r.from, old.with(map[string]any{"serial": old.Serial + 1})); err != nil {
		return nil, err
	}
	claimed, err := m.From.pull(ctx, r.from)
	if err == nil && (claimed.Content != old.Content || claimed.Serial <= old.Serial) {
		err = fmt.Errorf("the state of %s is not what was just written to it, so another run may be using it. Run this again when that has ended", m.From.Unit.Path)
	}
	return claimed, err
}

// isOneState tells a copy from one state under two spellings, which the claim has changed at both ends.
func (m Move) isOneState(ctx context.Context, r route, present *Snapshot) (bool, error) {
	now, err := m.To.pull(ctx, r.to)
	return err == nil && now.Serial != present.Serial, err
}

func (m Move) copy(ctx context.Context, r route, old, present *Snapshot) error {
	if !present.Empty() { // it has only outputs, and an engine replaces nothing but an empty state
		if err := m.To.push(ctx, r.to, present.emptied(map[string]any{})); err != nil {
			return err
		}
	}
	if err := m.To.push(ctx, r.to, old.with(nil)); err != nil {
		return err
	}
	copied, err := m.To.pull(ctx, r.to)
	if err == nil && copied.Content != old.Content {
		err = errors.New("the state that was carried over reads back differently, so the old one is left as it is. Check the backend of the new place, and run this again")
	}
	return err
}
