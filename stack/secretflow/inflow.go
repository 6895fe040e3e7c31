package secretflow

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/unit"
)

// Inputs returns those of a unit that its producers' secret outputs reach, with marks on
// those parts and stand-ins for their values. The result must not be changed.
func (s *Tracer) Inputs(ctx context.Context, u *unit.Unit) map[string]cty.Value {
	if known, ok := s.inputs.Load(u); ok {
		return known.(map[string]cty.Value)
	}
	flowOf := func(producer *unit.Unit) *Flow { return s.Of(ctx, producer) }
	inputs := map[string]cty.Value{}
	if slices.ContainsFunc(u.Dependencies, func(d *unit.Dependency) bool { return d.Kind == unit.Outputs && readsSecret(d, flowOf(d.Unit)) }) {
		inputs, _ = markedInputs(ctx, u, (*Flow).isSecret, flowOf)
	}
	if ctx.Err() == nil {
		s.inputs.Store(u, inputs)
	}
	return inputs
}

func readsSecret(d *unit.Dependency, producer *Flow) bool {
	return d.ReadsAll && producer.isSecret("") || slices.ContainsFunc(d.Reads, func(read unit.OutputRef) bool { return producer.isSecret(read.Name) })
}

// isSecret says whether an output certainly is, or for "" whether any is.
func (f *Flow) isSecret(output string) bool {
	return output == "" && len(f.sensitive)+len(f.Certain) > 0 || slices.Contains(f.sensitive, output) || slices.Contains(f.Certain, output)
}

// RemoteOutput says whether a unit's terraform_remote_state may have a secret output of that name, or
// for "" any. Where the files leave that open, byValue decides; if it cannot tell either, the output is secret.
func (s *Tracer) RemoteOutput(ctx context.Context, u *unit.Unit, address, output string, byValue func(*unit.Dependency) (secret, told bool)) bool {
	unordered := unit.FoundOwners(u, address) // these may wait for u, so their states cannot be asked for
	for _, d := range u.LateReads {
		if d.Name == address {
			unordered = append(unordered, d.Unit)
		}
	}
	for _, producer := range unordered {
		if flow := s.Of(ctx, producer); flow.isSecret(output) || flow.maySupply(output) || output == "" && len(flow.possible) > 0 {
			return true
		}
	}
	edges, matched := edgesOf(u, address)
	return slices.ContainsFunc(edges, func(d *unit.Dependency) bool {
		flow := s.Of(ctx, d.Unit)
		if !matched {
			return flow.isSecret(output)
		}
		secret, told := byValue(d)
		return secret || flow.isSecret(output) || !told && (flow.maySupply(output) || output == "" && len(flow.possible) > 0)
	})
}

// edgesOf returns those of a terraform_remote_state. One that has none, as in a module that only
// init could fetch, may read any unit that this one waits for.
func edgesOf(u *unit.Unit, address string) (edges []*unit.Dependency, matched bool) {
	edges = slices.DeleteFunc(slices.Concat(u.Dependencies, u.PossibleReads), func(d *unit.Dependency) bool {
		return d.Kind != unit.RemoteState || d.Name != address
	})
	if len(edges) == 0 {
		return u.Dependencies, false
	}
	return edges, true
}
