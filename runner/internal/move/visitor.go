package move

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// visitors are the sites of a group's members for one carry.
type visitors struct {
	mover  *Mover
	writes bool
	open   map[*stack.Unit]*visitor
}

func (g *group) visitors(writes bool) visitors {
	return visitors{g.mover, writes, map[*stack.Unit]*visitor{}}
}

// A visitor is a [Site] that opens its unit for each call. Either of two units may wait for the other's
// outputs, so they are never open at once. Unless it writes, what is pushed stays in memory.
type visitor struct {
	host       Host
	all        map[*stack.Unit]*visitor
	unit       *stack.Unit
	writes     bool
	workspace  string
	configured bool
	identity   state.Identity
	names      []string
	// seen has the states that were pulled or pushed, by workspace, and pushed says which were the latter.
	seen   map[string]*state.Document
	pushed map[string]bool
}

// A workspaceState is what a unit has in one workspace.
type workspaceState struct {
	*state.Document
	unit      *stack.Unit
	workspace string
	inUse     bool
}

// states yields those of the units, in each workspace that their blocks hold for. It ends at the first error.
func (all visitors) states(ctx context.Context, units ...*stack.Unit) iter.Seq2[workspaceState, error] {
	return func(yield func(workspaceState, error) bool) {
		for _, u := range units {
			v, err := all.of(ctx, u)
			if err != nil {
				yield(workspaceState{}, err)
				return
			}
			for _, workspace := range workspacesOf(ctx, v) {
				d, err := pullIfListed(ctx, v, workspace)
				if !yield(workspaceState{d, u, workspace, workspace == v.workspace}, err) || err != nil {
					return
				}
			}
		}
	}
}

func (all visitors) of(ctx context.Context, u *stack.Unit) (*visitor, error) {
	if v := all.open[u]; v != nil {
		return v, nil
	}
	m := all.mover
	v := &visitor{host: m.Host, all: all.open, unit: u, writes: all.writes, seen: map[string]*state.Document{}, pushed: map[string]bool{}}
	err := v.visit(ctx, func(s Site) (err error) {
		v.workspace, v.configured = s.Workspace()
		if v.identity, err = s.Identity(ctx, v.workspace); err != nil {
			return err
		}
		if v.names, err = s.Workspaces(ctx); err != nil {
			return err
		}
		v.seen[v.workspace], err = pullIfListed(ctx, s, v.workspace)
		return err
	})
	if err != nil {
		return nil, err
	}
	if pending := m.Pending(u); pending != nil {
		v.seen[v.workspace] = pending.State
	}
	all.open[u] = v
	if m.Project.History().UnitFor(ctx, m.idOf(u)) != u {
		return v, nil // a deleted unit only gives
	}
	return v, m.CheckState(ctx, u, state.Unmarked(v.seen[v.workspace].State))
}

func (v *visitor) visit(ctx context.Context, work func(Site) error) error {
	if err := v.host.Open(ctx, v.unit, work); err != nil {
		return fmt.Errorf("resources move from or to %s: %w", v.unit.Path, err)
	}
	return nil
}

// rehearsed returns the state of the workspace in use, if that was pushed. The visitor may be nil.
func (v *visitor) rehearsed() *state.Document {
	if v == nil || !v.pushed[v.workspace] {
		return nil
	}
	return v.seen[v.workspace]
}

func (v *visitor) lineage(workspace string) string {
	if d := v.seen[workspace]; d != nil {
		return d.Lineage
	}
	return ""
}

func (v *visitor) Workspace() (string, bool) { return v.workspace, v.configured }

func (v *visitor) Workspaces(context.Context) ([]string, error) {
	names := slices.AppendSeq(slices.Clone(v.names), maps.Keys(v.seen))
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Identity tells only whether the state is local, since the visitor knows which workspaces exist.
func (v *visitor) Identity(context.Context, string) (state.Identity, error) { return v.identity, nil }

func (v *visitor) Pull(ctx context.Context, workspace string) (d *state.Document, err error) {
	if d = v.seen[workspace]; d == nil {
		err = v.visit(ctx, func(s Site) (err error) {
			d, err = s.Pull(ctx, workspace)
			return err
		})
		if err == nil {
			v.seen[workspace] = d
		}
	}
	return d, err
}

func (v *visitor) Push(ctx context.Context, workspace string, text []byte) (err error) {
	if err := v.identity.RefuseFlag(v.unit.Path); err != nil {
		return err
	}
	if v.pushed[workspace] = true; !v.writes {
		v.seen[workspace], err = state.ParseDocument(text)
		return err
	}
	for _, other := range v.all { // another unit may turn out to have the same state
		if d := other.seen[workspace]; other == v || d != nil && d.Lineage == v.lineage(workspace) {
			defer delete(other.seen, workspace)
		}
	}
	v.names = append(v.names, workspace)
	return v.visit(ctx, func(s Site) error { return s.Push(ctx, workspace, text) })
}
