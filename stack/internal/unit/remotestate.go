package unit

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/module"
)

// mayReadRemoteState is a quick look that spares most units a whole evaluation.
func (u *Unit) mayReadRemoteState(declared *lang.Outline) bool {
	p := u.project
	look := func(dir string) stateUse {
		if tofuFiles, _ := fs.Glob(os.DirFS(dir), "*.tofu*"); len(tofuFiles) > 0 { // only the unit's engine tells which files count
			return stateUse{true, true}
		}
		mod, err := p.ModuleIn(dir)
		if err != nil {
			return stateUse{}
		}
		return stateUse{len(mod.RemoteStates(nil)) > 0, mod.CallsRemoteModules()}
	}
	var own, ofSource stateUse
	if u.entry.HasModule {
		own = look(u.Dir)
	}
	switch from := declared.Source; {
	case from == nil:
		ofSource.remote = true
	case from.Remote != "" || !disk.IsDir(from.Dir):
		if ofSource.remote = true; !NeedsNetwork(from.Remote) {
			return true
		}
	case filepath.Join(from.Dir, from.Subdir) != u.Dir:
		dir := filepath.Join(from.Dir, from.Subdir)
		ofSource = p.stateUses.Get(dir, func() stateUse { return look(dir) })
	}
	if declared.NamesRemoteState || own.reads || ofSource.reads {
		return true
	}
	if !own.remote && !ofSource.remote {
		return false
	}
	if p.Options.Offline && !disk.Exists(filepath.Join(u.Dir, ".terragrunt-cache")) && !disk.Exists(filepath.Join(u.Dir, ".terraform")) {
		p.unread.Store(u, ErrOffline)
		return false
	}
	return true
}

// A stateUse says whether the local files of a module have a terraform_remote_state, and whether it has remote parts, which may.
type stateUse struct{ reads, remote bool }

// A stateRead is one instance of a terraform_remote_state data source.
type stateRead struct {
	module.RemoteState
	reader   *Unit
	position func(hcl.Range) diag.Position
	location backend.Location
}

// addRemoteStateEdges matches the unit's terraform_remote_state data sources to the
// units that own those states. It returns a warning for each whose owner is uncertain.
func (u *Unit) addRemoteStateEdges(ctx context.Context) diag.Problems {
	in := InspectRemote(ctx, u)
	u.gap.noteCode(ctx, in)
	if in.Module == nil {
		return nil
	}
	given := in.Given()
	unsettled := in.Setup().Unsettled(in.UnknownFiles)
	certain := given
	certain.Overridden = slices.AppendSeq(slices.Clone(given.Overridden), maps.Keys(unsettled))
	var unmatched []stateRead
	for _, source := range in.Module.RemoteStates(&certain) {
		u.linkedReads = append(u.linkedReads, source.Address)
		if source.Backend == "" {
			unmatched = append(unmatched, u.inAnyBackend(ctx, in, source, given)...)
		}
		read := stateRead{source, u, in.Position, backend.ReadBy(source, given)}
		if read.location.Key == "" {
			u.unsettledReads = append(u.unsettledReads, source.Address)
		}
		if read.location.Kind == "" {
			continue
		}
		owners, match := u.project.ownersOf(ctx, read)
		if match < backend.Likely {
			unmatched = append(unmatched, read)
		}
		for _, owner := range owners {
			if owner != u {
				u.Dependencies = append(u.Dependencies, read.edgeTo(owner, match))
			}
		}
	}
	if len(unsettled) > 0 && !slices.ContainsFunc(in.UnknownFiles, func(file string) bool { return strings.Contains(file, ".tfvars") }) {
		u.addLikelyEdges(ctx, in, given, unsettled)
	}
	var warnings diag.Problems
	for _, read := range unmatched {
		if suspects := read.suspects(ctx); len(suspects) > 0 {
			warnings = append(warnings, read.warning(ctx, suspects))
			u.gap.Doubts = append(u.gap.Doubts, read.ordersAfter(suspects, backend.Possible)...)
		}
		u.PossibleReads = append(u.PossibleReads, read.possibleReads(ctx)...)
	}
	return warnings
}

// addLikelyEdges adds the edges that a hook's .tfvars file hides, with the values that the hook shows, or else
// with those that hold without it. As the guess may be wrong, they give order but no planned outputs.
func (u *Unit) addLikelyEdges(ctx context.Context, in *Static, given module.Given, unsettled map[string]cty.Value) {
	maps.DeleteFunc(unsettled, func(_ string, value cty.Value) bool { return !value.IsKnown() })
	maps.Copy(unsettled, given.Values)
	given.Values = unsettled
	for _, source := range in.Module.RemoteStates(&given) {
		read := stateRead{source, u, in.Position, backend.ReadBy(source, given)}
		if read.location.Kind == "" {
			continue
		}
		owners, _ := u.project.ownersOf(ctx, read)
		for _, owner := range owners {
			if owner == u || slices.ContainsFunc(u.Dependencies, func(d *Dependency) bool { return d.Unit == owner && d.Name == read.Address }) {
				continue
			}
			d := read.edgeTo(owner, backend.Possible)
			d.Instance = ""
			for i := range d.Reads {
				d.Reads[i].Optional = true
			}
			u.Dependencies = append(u.Dependencies, d)
		}
	}
}

// inAnyBackend takes a read whose backend is not known for one in each kind where a unit has its key.
func (u *Unit) inAnyBackend(ctx context.Context, in *Static, source module.RemoteState, given module.Given) (reads []stateRead) {
	index := u.project.stateIndex(ctx)
	for _, source.Backend = range slices.Sorted(maps.Keys(index.byKind)) {
		if at := backend.ReadBy(source, given); at.Key != "" && len(index.byKey[at.Key]) > 0 {
			reads = append(reads, stateRead{source, u, in.Position, at})
		}
	}
	return reads
}

func (r stateRead) edgeTo(owner *Unit, match backend.Match) *Dependency {
	d := &Dependency{Name: r.Address, Instance: r.Instance, Kind: RemoteState, Unit: owner, At: r.position(r.Range), ReadsAll: r.ReadsAll}
	// Terragrunt knows no such edge, so it must not break a tree that Terragrunt runs.
	d.Guessed = r.Conditional || !r.reader.Plain || match < backend.Same
	for _, output := range r.Reads {
		d.Reads = append(d.Reads, OutputRef{Name: output.Name, At: r.position(output.Range), Optional: output.Optional})
	}
	return d
}

// A stateIndex finds units by where they keep their state.
type stateIndex struct {
	byKey     map[string][]*Unit // "" holds those whose key is not known
	byPattern map[backend.Pattern][]*Unit
	byKind    map[string][]*Unit
	// mayHave spares the many readers of one outside state a pass over all units each.
	mayHave lazy.Map[[2]string, []*Unit]
}

func (p *Project) stateIndex(ctx context.Context) *stateIndex {
	return p.states.Get(func() *stateIndex {
		index := &stateIndex{byKey: map[string][]*Unit{}, byPattern: map[backend.Pattern][]*Unit{}, byKind: map[string][]*Unit{}}
		units := p.AllUnits(ctx)
		for i, at := range parallel.Map(units, func(u *Unit) backend.Location { return u.stateFacts(ctx).State.Location }) {
			index.byKey[at.Key] = append(index.byKey[at.Key], units[i])
			index.byPattern[at.Pattern] = append(index.byPattern[at.Pattern], units[i])
			index.byKind[at.Kind] = append(index.byKind[at.Kind], units[i])
		}
		return index
	})
}

// withKey returns the units whose key, in some workspace, may be that of a location.
func (x *stateIndex) withKey(ctx context.Context, at backend.Location) []*Unit {
	return x.mayHave.Get([2]string{at.Kind, at.Key}, func() []*Unit {
		return slices.DeleteFunc(slices.Clone(x.byKind[at.Kind]), func(u *Unit) bool {
			own := &u.stateFacts(ctx).State.Location
			_, fits := own.Pattern.Workspace(at.Key)
			return !fits && at.Key != "" && own.Key != "" && own.Key != at.Key
		})
	})
}

// OwnersOf returns the units that keep a state which u has read.
func OwnersOf(ctx context.Context, u *Unit, source module.RemoteState) []*Unit {
	owners, _ := u.project.ownersOf(ctx, stateRead{RemoteState: source, reader: u, location: backend.ReadBy(source, Inspect(ctx, u).Given())})
	return owners
}

// ownersOf returns the units that certainly keep a state, or else the only one that spells out its key.
func (p *Project) ownersOf(ctx context.Context, read stateRead) ([]*Unit, backend.Match) {
	at := read.location
	// The usual local state lies in its unit's folder, which spares a look at all units.
	if at.Kind == "local" && at.Key != "" {
		u, _ := read.reader.unitBehind(ctx, filepath.Dir(at.Key)) // a folder that cannot be read is no owner
		if u != nil && u.stateFacts(ctx).State.IsLocal() && p.resolved(u.stateFacts(ctx).State.Key) == p.resolved(at.Key) {
			return []*Unit{u}, backend.Same
		}
		if u == nil && filepath.Base(at.Key) == discover.LocalStateFile {
			p.NoteStateIsRead(filepath.Dir(at.Key))
		}
	}
	var namesakes []*Unit
	best := backend.Same
	if at.Key != "" {
		namesakes = p.stateIndex(ctx).byKey[at.Key]
	} else if at.Pattern != "" { // only the workspace is not known
		namesakes, best = p.stateIndex(ctx).byPattern[at.Pattern], backend.Likely
	}
	byMatch := map[backend.Match][]*Unit{}
	for _, u := range namesakes {
		match := min(best, backend.CompareStores(at, u.stateFacts(ctx).State.Location))
		byMatch[match] = append(byMatch[match], u)
	}
	if same := byMatch[backend.Same]; len(same) > 0 {
		return same, backend.Same
	}
	if likely := byMatch[backend.Likely]; len(likely) == 1 && likely[0] != read.reader && read.isServedBy(ctx, likely[0]) {
		return likely, backend.Likely
	}
	return nil, backend.Different
}

// isServedBy reports whether a unit may have all the outputs that the reader cannot do without.
func (r stateRead) isServedBy(ctx context.Context, u *Unit) bool {
	s := u.stateFacts(ctx)
	return !s.HasModule || !s.AllCode || !slices.ContainsFunc(r.Reads, func(read module.Read) bool {
		return !read.Optional && !slices.Contains(s.Outputs, read.Name)
	})
}
