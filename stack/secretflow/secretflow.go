// Package secretflow follows secrets from unit to unit through outputs that are not marked sensitive.
// A [Tracer] evaluates a unit's inputs with marked stand-ins for its producers' secret outputs, sees
// which variables the marks reach, and asks the module which outputs are computed from those.
package secretflow

import (
	"context"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/funcs"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// A Flow is what the files tell of the secrets that a unit's outputs pass on without being sensitive.
type Flow struct {
	// Certain lists the outputs that a secret reaches, if only as an argument of the resource that they are computed for.
	Certain []string
	// Sources are the units, at any distance, whose sensitive outputs may be in others.
	Sources []*unit.Unit
	// Decrypting are those, the unit included, whose own configurations have such secrets.
	Decrypting []*unit.Unit

	sensitive, possible []string
	// unread says that the module is not known, so that any output may be anything.
	unread bool
	// standsIn says that it is today's flow, for earlier code that cannot be read. It tells only of the declared outputs.
	standsIn bool
	declared []string
}

// isUntold says that nothing is known of an output.
func (f *Flow) isUntold(output string) bool {
	return f.unread || f.standsIn && output != "" && !slices.Contains(f.declared, output)
}

// MayPass says whether an output may hold a secret of Sources or Decrypting. Only their values can tell.
func (f *Flow) MayPass(output string) bool {
	return len(f.Sources)+len(f.Decrypting) > 0 && (f.unread || slices.Contains(f.possible, output))
}

// Tracer follows secrets from unit to unit. It runs no program and reads no state, but
// may fetch sources. The zero value is ready, and is safe for concurrent use.
type Tracer struct{ known, inputs sync.Map }

// Of returns the flow out of a unit.
func (s *Tracer) Of(ctx context.Context, u *unit.Unit) *Flow { return s.of(ctx, u, nil) }

func (s *Tracer) of(ctx context.Context, u *unit.Unit, consumers []*unit.Unit) *Flow {
	if flow, ok := s.known.Load(u); ok {
		return flow.(*Flow)
	}
	if slices.Contains(consumers, u) { // an earlier commit may have a cycle
		return &Flow{}
	}
	flow := flowOutOf(ctx, u, func(producer *unit.Unit) *Flow { return s.of(ctx, producer, append(consumers, u)) })
	if flow.unread {
		// Or one commit with a typing error would make a secret of every output.
		if today := history.StandIn(ctx, u); today != nil {
			standIn := *s.Of(ctx, today)
			standIn.standsIn, flow = true, &standIn
		}
	}
	if ctx.Err() == nil {
		s.known.Store(u, flow)
	}
	return flow
}

func flowOutOf(ctx context.Context, u *unit.Unit, flowOf func(*unit.Unit) *Flow) *Flow {
	in := unit.Inspect(ctx, u)
	full, _ := in.WithSource(ctx, false) // whoever needs the source reports a failure
	mod := full.Module
	flow := &Flow{unread: mod == nil, sensitive: full.SensitiveOutputs()}
	if mod != nil {
		if flow.declared = mod.Outputs(); len(flow.declared) == len(flow.sensitive) {
			return flow
		}
	}
	fromRemoteState := false
	for _, d := range slices.Concat(u.Dependencies, u.LateReads) {
		if d.Kind != unit.Order && flow.takeSources(d, flowOf(d.Unit)) && d.Kind == unit.RemoteState {
			fromRemoteState = true
		}
	}
	own := ownSecrets(ctx, in, mod, flowOf)
	if len(own) > 0 || mod == nil && mayHaveOwn(in) || cty.ObjectVal(in.Config.Inputs).ContainsMarked() {
		flow.Decrypting = append(flow.Decrypting, u)
	}
	if mod == nil || len(flow.Sources)+len(flow.Decrypting) == 0 {
		return flow
	}

	surely, _ := markedInputs(ctx, u, (*Flow).isSecret, flowOf)
	if unit.ProjectOf(u).Lang.Replays() { // no value will tell of earlier code
		addSecrets(surely, own)
	}
	maybe, told := markedInputs(ctx, u, func(f *Flow, name string) bool { return f.maySupply(name) }, flowOf)
	var possible []string
	for _, variable := range mod.Variables() {
		_, reached := maybe[variable.Name]
		_, isOwn := own[variable.Name]
		if !variable.Sensitive && (reached || !told || isOwn) {
			possible = append(possible, variable.Name)
		}
	}
	unmarked := func(outputs []string) []string {
		return slices.DeleteFunc(outputs, func(name string) bool { return slices.Contains(flow.sensitive, name) })
	}
	secrets := module.Secrets{Variables: surely, RemoteOutput: func(address, output string) bool {
		edges, _ := edgesOf(u, address)
		return slices.ContainsFunc(edges, func(d *unit.Dependency) bool { return flowOf(d.Unit).isSecret(output) })
	}}
	inCode := false
	if slices.ContainsFunc(in.Config.Unknown, func(name string) bool { return name != "inputs" }) { // as what is generated from an output is
		if config := withStandIns(ctx, u, flowOf); config != nil {
			addOutsideSecrets(&secrets, config)
			inCode = generatesSecretCode(config) // which the module lacks as yet
		}
	}
	exposure := mod.Exposure(secrets)
	flow.Certain = unmarked(slices.DeleteFunc(mod.Outputs(), func(name string) bool {
		reach, _ := exposure.Output([]string{name})
		return reach == module.Unreached && !inCode
	}))
	flow.possible = slices.Concat(flow.Certain, unmarked(mod.OutputsFrom(possible, fromRemoteState)))
	return flow
}

func (f *Flow) maySupply(output string) bool {
	return f.isUntold(output) || slices.Contains(f.sensitive, output) || f.MayPass(output)
}

// takeSources adds those of the secrets that may come along an edge, and says whether any may.
func (f *Flow) takeSources(d *unit.Dependency, producer *Flow) bool {
	reads := func(outputs []string) bool {
		if producer.unread {
			return d.ReadsAll || len(d.Reads) > 0
		}
		return d.ReadsAll && len(outputs) > 0 || slices.ContainsFunc(d.Reads, func(ref unit.OutputRef) bool {
			return producer.isUntold(ref.Name) || slices.Contains(outputs, ref.Name)
		})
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

func withUnits(units []*unit.Unit, more ...*unit.Unit) []*unit.Unit {
	for _, u := range more {
		if !slices.Contains(units, u) {
			units = append(units, u)
		}
	}
	return units
}

// markedInputs has each input that a secret reaches, with marks on those parts.
// told is false if the inputs cannot be evaluated.
func markedInputs(ctx context.Context, u *unit.Unit, isSecret func(*Flow, string) bool, flowOf func(*unit.Unit) *Flow) (inputs map[string]cty.Value, told bool) {
	inputs = map[string]cty.Value{}
	// An unknown fits every use, but loses its marks under try, where text keeps them.
	for _, standIn := range []cty.Value{cty.DynamicVal, cty.StringVal("secret")} {
		config, err := u.Evaluate(ctx, unit.Request{Command: "apply", Offline: true, Outputs: func(d *unit.Dependency, _ lang.Mocks) (cty.Value, error) {
			producer := flowOf(d.Unit)
			names := slices.Concat(producer.sensitive, producer.possible)
			for _, read := range d.Reads {
				names = append(names, read.Name)
			}
			return unit.MarkedOutputs(ctx, d, slices.DeleteFunc(names, func(name string) bool { return !isSecret(producer, name) }), standIn), nil
		}})
		if err != nil {
			continue
		}
		told = told || !slices.Contains(config.Unknown, "inputs")
		for name, input := range config.Inputs {
			if _, marks := input.UnmarkDeep(); marks.Has(funcs.Sensitive) && !inputs[name].IsMarked() {
				inputs[name] = input
			}
		}
	}
	return inputs, told
}
