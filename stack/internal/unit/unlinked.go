package unit

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/module"
)

// UnlinkedReads returns the edges that a unit lacks, since their terraform_remote_state lies
// in code that only init or a hook has brought. mod is the module as the engine has it.
func (p *Project) UnlinkedReads(ctx context.Context, u *Unit, mod *module.Module, given module.Given) (edges []*Dependency) {
	for _, source := range mod.RemoteStates(&given) {
		read := stateRead{source, u, p.Lang.Position, backend.ReadBy(source, given)}
		if read.location.Kind == "" || slices.Contains(u.linkedReads, source.Address) {
			continue
		}
		owners, match := p.ownersOf(ctx, read)
		for _, owner := range owners {
			if owner != u {
				edges = append(edges, read.edgeTo(owner, match))
			}
		}
	}
	return edges
}

// Follows reports whether edges or layers put a unit after another.
func (p *Project) Follows(ctx context.Context, u, other *Unit) bool {
	p.Loading.Lock()
	defer p.Loading.Unlock()
	earlier, _ := p.Load(ctx, []*Unit{u}) // the edges that can be read will do
	return slices.ContainsFunc(earlier, func(e *Unit) bool { return e == other || p.Layers.Precedes(other.Layer, e.Layer) })
}

// AfterBlock returns the block of stackrun.hcl that makes a unit wait for another.
func (p *Project) AfterBlock(u, other *Unit) string {
	label := p.Label(u.Dir)
	path, _ := filepath.Rel(u.Dir, other.Dir) // both are absolute
	if u.Instance != other.Instance {         // else one block serves all namesakes
		label, path = withInstance(label, u), withInstance(path, other)
	}
	return fmt.Sprintf("unit %q { after = [%q] }", label, path)
}

func withInstance(folder string, u *Unit) string {
	if u.Instance == "" {
		return folder
	}
	return folder + "@" + u.Instance
}
