package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/secretflow"
)

// secretTracing is what a run remembers of secrets that cross several units.
type secretTracing struct {
	flows secretflow.Tracer
	// evaluated has each *stack.Unit whose own secrets are learned, and warned each
	// *unit whose outputs could not be told from secrets.
	evaluated, warned sync.Map
}

// learnPassedOn masks the secrets that a producer's outputs pass on without being sensitive,
// and names those outputs. It takes them from the states where they arose, since a
// new checkout has no record of them. Never call it with a site open.
func (r *Run) learnPassedOn(ctx context.Context, producer *unit, outputs map[string]cty.Value) (secret []string) {
	flow := r.tracing.flows.Of(ctx, producer.Unit)
	var suspects []string
	for name := range outputs {
		if slices.Contains(flow.Certain, name) {
			secret = append(secret, name)
		} else if flow.MayPass(name) {
			suspects = append(suspects, name)
		}
	}
	var err error
	// One that has had its turn has been evaluated, with all its secrets. A part of a
	// certain output may show where the whole does not.
	if len(secret)+len(suspects) > 0 && producer.published() == nil {
		err = r.learnSources(ctx, flow)
	}
	if err != nil && ctx.Err() == nil && len(suspects) > 0 {
		slices.Sort(suspects)
		if _, warned := r.tracing.warned.LoadOrStore(producer, true); !warned {
			r.warn(producer.Path, "its output %s is masked, as it cannot be told whether that passes on a secret: %v", hint.Some(suspects, 3), err)
		}
	}
	for _, name := range suspects {
		if err != nil || r.secrets.Holds(outputs[name]) {
			secret = append(secret, name)
		}
	}
	for _, name := range secret {
		r.secrets.AddMarked(outputs[name].Mark(stack.Sensitive))
	}
	return secret
}

func (r *Run) learnSources(ctx context.Context, flow *secretflow.Flow) error {
	for _, source := range flow.Sources {
		if _, err := r.state(ctx, r.unit(source)); err != nil && !errors.Is(err, state.ErrNotLocated) {
			return fmt.Errorf("the state of %s cannot be read: %s", source.Path, hint.Headline(err))
		}
	}
	for _, source := range flow.Decrypting {
		if _, done := r.tracing.evaluated.Load(source); done {
			continue
		}
		if _, err := r.evaluate(ctx, r.unit(source), r.inspecting("output")); err != nil {
			return fmt.Errorf("%s cannot be evaluated: %s", source.Path, hint.Headline(err))
		}
		r.tracing.evaluated.Store(source, true)
	}
	return nil
}

// markPassedOn is [Run.learnPassedOn] for the outputs that a consumer gets along an edge, which it marks.
func (r *Run) markPassedOn(ctx context.Context, along *stack.Dependency, outputs cty.Value) cty.Value {
	if !outputs.IsKnown() || outputs.IsNull() {
		return outputs
	}
	all, read := outputs.AsValueMap(), map[string]cty.Value{}
	for name, output := range all {
		if supply.Reads(along, name) && output.IsKnown() && !output.IsMarked() {
			read[name] = output
		}
	}
	if len(read) == 0 {
		return outputs
	}
	for _, name := range r.learnPassedOn(ctx, r.unit(along.Unit), read) {
		all[name] = all[name].Mark(stack.Sensitive)
	}
	return cty.ObjectVal(all)
}

// learnDroppedSecrets masks the secrets that the selected units read before the query's
// changes. Their plans show those as they leave, and they may well be live.
func (r *Run) learnDroppedSecrets(ctx context.Context) {
	inParallel(r, r.selected, func(u *unit) {
		if !u.runs {
			return
		}
		err := r.withTimeout(ctx, u.activity, func(ctx context.Context) error {
			dropped, err := r.tracing.flows.Dropped(ctx, r.project, u.Unit, r.options.Query)
			for _, d := range dropped {
				old, readErr := r.state(ctx, r.unit(d.Unit))
				if readErr == nil {
					r.markPassedOn(ctx, d, cty.ObjectVal(marked(old.Outputs, nil)))
				} else if !errors.Is(readErr, state.ErrNotLocated) {
					err = fmt.Errorf("the state of %s cannot be read: %w", d.Unit.Path, readErr)
				}
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			r.warn(u.Path, "its plan may show secrets that it no longer reads: %s", hint.Headline(err))
		}
	})
}
