package stack

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/module"
)

// A SecretFlow is what the files tell of the secrets that a unit's outputs pass on without being sensitive.
type SecretFlow struct {
	// Certain lists the outputs that are computed straight from a secret.
	Certain []string
	// Sources are the units, at any distance, whose sensitive outputs may be in others.
	Sources []*Unit
	// Decrypting are those, the unit included, whose own configurations have such secrets.
	Decrypting []*Unit

	sensitive, possible []string
	// unread says that the module is not known, so that any output may be anything.
	unread bool
}

// MayPass says whether an output may hold a secret of Sources or Decrypting. Only their values can tell.
func (f *SecretFlow) MayPass(output string) bool {
	return len(f.Sources)+len(f.Decrypting) > 0 && (f.unread || slices.Contains(f.possible, output))
}

// SecretFlows follows secrets from unit to unit. It runs no program and reads no state, but
// may fetch sources. The zero value is ready, and is safe for concurrent use.
type SecretFlows struct{ known sync.Map }

// Of returns the flow out of a unit.
func (s *SecretFlows) Of(ctx context.Context, u *Unit) *SecretFlow { return s.of(ctx, u, nil) }

func (s *SecretFlows) of(ctx context.Context, u *Unit, consumers []*Unit) *SecretFlow {
	if flow, ok := s.known.Load(u); ok {
		return flow.(*SecretFlow)
	}
	if slices.Contains(consumers, u) { // an earlier commit may have a cycle
		return &SecretFlow{}
	}
	flow := u.secretFlow(ctx, func(producer *Unit) *SecretFlow { return s.of(ctx, producer, append(consumers, u)) })
	if ctx.Err() == nil {
		s.known.Store(u, flow)
	}
	return flow
}

func (u *Unit) secretFlow(ctx context.Context, flowOf func(*Unit) *SecretFlow) *SecretFlow {
	in := u.staticConfig(ctx)
	mod := in.anyModule(ctx)
	flow := &SecretFlow{unread: mod == nil, sensitive: sensitiveOutputsOf(mod)}
	if mod != nil && len(mod.Outputs()) == len(flow.sensitive) {
		return flow
	}
	fromRemoteState := false
	for _, d := range u.Dependencies {
		if d.Kind != Order && flow.takeSources(d, flowOf(d.Unit)) && d.Kind == RemoteState {
			fromRemoteState = true
		}
	}
	decrypts := in.decrypts()
	if decrypts || cty.ObjectVal(in.Config.Inputs).ContainsMarked() {
		flow.Decrypting = append(flow.Decrypting, u)
	}
	if mod == nil || len(flow.Sources)+len(flow.Decrypting) == 0 {
		return flow
	}

	surely, _ := u.markedInputs(ctx, func(f *SecretFlow, name string) bool {
		return slices.Contains(f.sensitive, name) || slices.Contains(f.Certain, name)
	}, flowOf)
	maybe, told := u.markedInputs(ctx, func(f *SecretFlow, name string) bool { return f.maySupply(name) }, flowOf)
	var certain, possible []string
	for _, variable := range mod.Variables() {
		_, reached := maybe[variable.Name]
		if !variable.Sensitive && (reached || !told || decrypts) { // under try, what sops is yet to give has no mark
			possible = append(possible, variable.Name)
		}
		if !variable.Sensitive && surely[variable.Name] {
			certain = append(certain, variable.Name)
		}
	}
	unmarked := func(outputs []string) []string {
		return slices.DeleteFunc(outputs, func(name string) bool { return slices.Contains(flow.sensitive, name) })
	}
	flow.Certain, flow.possible = unmarked(mod.OutputsComputedFrom(certain)), unmarked(mod.OutputsFrom(possible, fromRemoteState))
	return flow
}

func (f *SecretFlow) maySupply(output string) bool {
	return f.unread || slices.Contains(f.sensitive, output) || f.MayPass(output)
}

// takeSources adds those of the secrets that may come along an edge, and says whether any may.
func (f *SecretFlow) takeSources(d *Dependency, producer *SecretFlow) bool {
	reads := func(outputs []string) bool {
		if producer.unread {
			return d.ReadsAll || len(d.Reads) > 0
		}
		return d.ReadsAll && len(outputs) > 0 || slices.ContainsFunc(d.Reads, func(ref OutputRef) bool { return slices.Contains(outputs, ref.Name) })
	}
	own, passed := reads(producer.sensitive), reads(producer.possible)
	if own {
		f.Sources = withUnits(f.Sources, d.Unit)
	}
	if passed {
		f.Sources, f.Decrypting = withUnits(f.Sources, producer.Sources...), withUnits(f.Decrypting, producer.Decrypting...)
	}
	return own || passed
}

func withUnits(units []*Unit, more ...*Unit) []*Unit {
	for _, u := range more {
		if !slices.Contains(units, u) {
			units = append(units, u)
		}
	}
	return units
}

// markedInputs has each input that a secret reaches, with true if all of it is secret.
// told is false if the inputs cannot be evaluated.
func (u *Unit) markedInputs(ctx context.Context, isSecret func(*SecretFlow, string) bool, flowOf func(*Unit) *SecretFlow) (inputs map[string]bool, told bool) {
	inputs = map[string]bool{}
	// An unknown fits every use, but loses its marks under try, where text keeps them.
	for _, standIn := range []cty.Value{cty.DynamicVal, cty.StringVal("secret")} {
		config, err := u.Evaluate(ctx, Request{Command: "apply", Offline: true, Outputs: func(d *Dependency, _ Mocks) (cty.Value, error) {
			producer := flowOf(d.Unit)
			names := slices.Concat(producer.sensitive, producer.possible)
			for _, read := range d.Reads {
				names = append(names, read.Name)
			}
			return markedOutputs(ctx, d, slices.DeleteFunc(names, func(name string) bool { return !isSecret(producer, name) }), standIn), nil
		}})
		if err != nil {
			continue
		}
		told = told || !slices.Contains(config.Unknown, "inputs")
		for name, input := range config.Inputs {
			if _, marks := input.UnmarkDeep(); marks.Has(Sensitive) {
				inputs[name] = inputs[name] || input.HasMark(Sensitive)
			}
		}
	}
	return inputs, told
}

// decrypts says whether the unit's configuration may call sops.
func (in *staticConfig) decrypts() bool {
	return in.Config.Impure && slices.ContainsFunc(in.Config.Files, func(file string) bool {
		if filepath.Ext(file) != ".hcl" {
			return false
		}
		text, _ := os.ReadFile(file) // it has just been read
		return bytes.Contains(text, []byte("sops_decrypt_file"))
	})
}

// anyModule also reads a remote module. It is nil if that cannot be had.
func (in *staticConfig) anyModule(ctx context.Context) *module.Module {
	full, _ := in.withSource(ctx, false) // whoever needs the source reports a failure
	return full.module
}

func sensitiveOutputsOf(mod *module.Module) []string {
	return (&staticConfig{module: mod}).sensitiveOutputs()
}

// Dropped returns the edges that a unit had before the changes of a query, and along
// which secrets may have reached its state that it does not read any more. A producer that has
// gone too is as that commit had it.
func (s *SecretFlows) Dropped(ctx context.Context, u *Unit, q Query) ([]*Dependency, error) {
	var dropped []*Dependency
	for _, ref := range append([]string{q.ChangedSince}, q.RenamedSince...) {
		if ref == "" || u.project.history.present != nil {
			continue
		}
		edges, err := u.edgesAt(ctx, ref)
		if err != nil {
			return nil, err
		}
		for _, old := range edges {
			if old.Kind != Order && !u.stillReads(old) && new(SecretFlow).takeSources(old, s.Of(ctx, old.Unit)) {
				dropped = append(dropped, old)
			}
		}
	}
	return dropped, nil
}

func (u *Unit) stillReads(old *Dependency) bool {
	return slices.ContainsFunc(u.Dependencies, func(d *Dependency) bool {
		lost := func(was OutputRef) bool {
			return !slices.ContainsFunc(d.Reads, func(read OutputRef) bool { return read.Name == was.Name })
		}
		return d.Unit == old.Unit && d.Kind != Order && (d.ReadsAll || !old.ReadsAll && !slices.ContainsFunc(old.Reads, lost))
	})
}

// edgesAt returns the edges that the unit had at the merge base with ref, to today's units where those remain.
func (u *Unit) edgesAt(ctx context.Context, ref string) ([]*Dependency, error) {
	p := u.project
	base, err := p.baseOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	past, err := p.at(ctx, base)
	if err != nil {
		return nil, err
	}
	past.loading.Lock()
	defer past.loading.Unlock()
	var edges []*Dependency
	for _, dir := range p.earlierDirs(u.Dir) {
		old := past.liveAt(ctx, past.history.prefix+dir)
		if old == nil {
			continue
		}
		_, _ = past.load(ctx, []*Unit{old}) // the edges that can be read still count
		for _, d := range old.Dependencies {
			edges = append(edges, &Dependency{Name: d.Name, Kind: d.Kind, Unit: d.Unit, Reads: d.Reads, ReadsAll: d.ReadsAll})
		}
	}
	for _, d := range edges {
		if d.Unit.project == p {
			continue
		}
		today := d.Unit.presentSelf(ctx)
		if today == nil {
			d.Unit.usePresentProducers(ctx)
			continue
		}
		d.Unit = today
		p.loading.Lock()
		_, _ = p.load(ctx, []*Unit{today}) // a fault in it shows when it is read
		p.loading.Unlock()
	}
	return edges, nil
}

// earlierDirs returns a unit's folder, and those from which moved blocks lead to it.
func (p *Project) earlierDirs(dir string) []string {
	dirs := []string{dir}
	for _, earlier := range p.follow(dir, true) {
		dirs = append(dirs, earlier.dir)
	}
	return dirs
}
