package unit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/module"
)

// A Gap says why a unit may read a state to whose owner it has no edge.
type Gap struct {
	// Unread is the reason why one of its remote modules could not be searched.
	Unread error
	// Open says that it may have more code, or a remote state that the files do not name.
	Open bool
	// Doubts are no edges. They lead to the units that may own a state which it reads.
	Doubts []*Dependency
	// SetUpByPrograms says that its own programs run when it is evaluated or initialized. That alone is no gap.
	// SetUpByHooks says that hooks are among them.
	SetUpByPrograms, SetUpByHooks bool
	// StateFile is its local state, if that can be read without its hooks.
	StateFile string
}

// Exists is false if the unit's edges are all that it has.
func (g Gap) Exists() bool { return g.Unread != nil || g.Open || len(g.Doubts) > 0 }

var errModuleUnread = errors.New("a module that it calls cannot be read before init")

func (g *Gap) noteCode(ctx context.Context, in *Static) {
	g.Open = in.Module == nil || Declared(ctx, in.Unit).NamesRemoteState && lang.Lacks(in.Config, "generate.")
	if cause, unread := in.Unit.project.unread.Load(in.Unit); unread && !errors.Is(cause.(error), errHooksFirst) {
		g.Unread = cause.(error)
	} else if in.Module != nil && in.Module.LacksRemoteModules() {
		g.Unread = errModuleUnread
	}
}

// Gaps returns that of each of the units.
func (p *Project) Gaps(ctx context.Context, units []*Unit) []Gap {
	p.Loading.Lock()
	defer p.Loading.Unlock()
	return parallel.Map(units, func(u *Unit) Gap {
		_ = Link(ctx, u) // a unit with a broken edge may still have a state
		gap := u.gap
		gap.Open = gap.Open || len(u.unsettledReads)+len(u.PossibleReads) > 0
		if !u.Plain {
			facts := FactsOf(ctx, u)
			gap.Open, gap.SetUpByPrograms = gap.Open || facts.hooks.writeCode, facts.hooks.setUp || facts.RunsPrograms
			if gap.SetUpByHooks = facts.hooks.setUp; facts.State.IsLocal() && !facts.State.Partial && !facts.hooks.openState {
				gap.StateFile = facts.State.Key
			}
		}
		return gap
	})
}

// UnlinkedReads returns the edges that a unit lacks. mod is the module as the engine has it. The terraform_remote_state
// of a hidden one lies in code that only init or a hook has brought; of an unsettled one, the files did not tell the owner.
func (p *Project) UnlinkedReads(ctx context.Context, u *Unit, mod *module.Module, given module.Given) (hidden, unsettled []*Dependency) {
	for _, source := range mod.RemoteStates(&given) {
		linked := slices.Contains(u.linkedReads, source.Address)
		if linked && !slices.Contains(u.unsettledReads, source.Address) {
			continue
		}
		sure, doubtful := stateRead{source, u, p.Lang.Position, backend.ReadBy(source, given)}.missingEdges(ctx)
		if unsettled = append(unsettled, doubtful...); linked {
			unsettled = append(unsettled, sure...)
		} else {
			hidden = append(hidden, sure...)
		}
	}
	u.noteFound(ctx, slices.Concat(hidden, unsettled, u.gap.Doubts))
	return hidden, unsettled
}

func (u *Unit) noteFound(ctx context.Context, reads []*Dependency) {
	if len(reads) == 0 {
		return
	}
	u.project.Loading.Lock()
	defer u.project.Loading.Unlock()
	for _, d := range reads {
		if _, known := u.found.LoadOrStore(foundRead{d.Name, d.Unit}, true); !known {
			_, _ = u.project.Load(ctx, []*Unit{d.Unit}) // the edges that can be read will do
		}
	}
}

type foundRead struct {
	address string
	owner   *Unit
}

// FoundOwners returns the units whose state a terraform_remote_state has turned out to read, or may, though it has no edge to them.
func FoundOwners(u *Unit, address string) (owners []*Unit) {
	for key := range u.found.Range {
		if read := key.(foundRead); read.address == address {
			owners = append(owners, read.owner)
		}
	}
	return owners
}

// RecordedReads returns the edges that a unit lacks, by the remote states that its own state has a record of. mod is nil if the unit was not opened.
// removed are units of an earlier commit: with any, it looks for the owners among those alone.
func (p *Project) RecordedReads(ctx context.Context, u *Unit, recorded []module.StoredRead, mod *module.Module, given module.Given, removed []*Unit) (sure, doubtful []*Dependency) {
	var inCode []module.RemoteState
	if mod != nil {
		inCode = mod.RemoteStates(&given)
	} else {
		given = Inspect(ctx, u).Given()
	}
	for _, stored := range recorded {
		source := stored.RemoteState
		read := stateRead{source, u, func(hcl.Range) diag.Position { return diag.Position{} }, backend.ReadBy(source, given)}
		// The code tells which outputs are read. Of several instances it cannot be told which one the record is of.
		if at := slices.IndexFunc(inCode, func(c module.RemoteState) bool { return c.Address == source.Address }); at >= 0 && inCode[at].Instance == source.Address {
			read.Reads, read.ReadsAll = inCode[at].Reads, inCode[at].ReadsAll
		}
		if len(removed) == 0 {
			owners, suspects := read.missingEdges(ctx)
			u.noteFound(ctx, slices.Concat(owners, suspects))
			sure, doubtful = append(sure, owners...), append(doubtful, suspects...)
			continue
		}
		read.location.Key = u.project.RealPaths(read.location.Key)
		owners := slices.DeleteFunc(slices.Clone(removed), func(old *Unit) bool { return backend.Compare(read.location, RealLocation(ctx, old)) < backend.Likely })
		sure = append(sure, read.ordersAfter(owners, backend.Likely)...)
	}
	return sure, doubtful
}

// missingEdges returns those to the state's owners, or else to the units that may own it, less the ones that linking has found.
func (r stateRead) missingEdges(ctx context.Context) (sure, doubtful []*Dependency) {
	if r.location.Kind == "" {
		return nil, nil
	}
	u := r.reader
	owners, match := u.project.ownersOf(ctx, r)
	if len(owners) == 0 {
		return nil, r.ordersAfter(r.suspects(ctx), backend.Possible)
	}
	for _, owner := range owners {
		isKnown := func(d *Dependency) bool { return d.Unit == owner && d.Name == r.Address }
		if owner != u && !slices.ContainsFunc(slices.Concat(u.Dependencies, u.PossibleReads, u.LateReads), isKnown) {
			sure = append(sure, r.edgeTo(owner, match))
		}
	}
	return sure, nil
}

// RealLocation is where a unit keeps its state: for one of an earlier commit, outside the copy of that.
func RealLocation(ctx context.Context, u *Unit) backend.Location {
	place := FactsOf(ctx, u).State.Location
	place.Key = u.project.RealPaths(place.Key)
	return place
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
