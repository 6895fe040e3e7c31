// Package tracing follows secrets from unit to unit during a run. The files tell which outputs may
// pass one on (package secretflow); a [Tracer] compares those with the states where the secrets arose,
// marks them on their way to a consumer, and says where they enter that one's module. It rests on
// no record, so it does the same in a new checkout.
package tracing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/secretflow"
)

// A Host is the run. Whatever it reads or evaluates, it learns the secrets of.
type Host interface {
	State(context.Context, *stack.Unit) (*state.Snapshot, error)
	Evaluate(context.Context, *stack.Unit) error
	// HadTurn says that the unit has been evaluated in this pass, with all its secrets.
	HadTurn(*stack.Unit) bool
	Warn(u *stack.Unit, text string)
}

// A Tracer is safe for concurrent use. Its methods that read states must not be called with a site open.
type Tracer struct {
	Host    Host
	Secrets *secrets.Set

	flows secretflow.Tracer
	past  secretflow.Past
	// These are sets of units: those whose own secrets are learned, those whose outputs could
	// not be told from secrets, and those whose earlier code could not be read.
	evaluated, warned, unread sync.Map
}

// LookBack says where the units' earlier code is. Call it before [Tracer.Inflow].
func (t *Tracer) LookBack(project *stack.Project, query stack.Query) {
	t.past.Tracer, t.past.History, t.past.Refs = &t.flows, project.History(), query.Refs()
}

// Marked returns the outputs that are not null, with the secret ones marked:
// the sensitive, and those that are named as passing on a secret.
func Marked(outputs map[string]engine.Output, secret []string) map[string]cty.Value {
	values := make(map[string]cty.Value, len(outputs))
	for name, output := range outputs {
		switch {
		case output.Value.IsKnown() && output.Value.IsNull():
		case output.Sensitive || slices.Contains(secret, name):
			values[name] = output.Value.Mark(stack.Sensitive)
		default:
			values[name] = output.Value
		}
	}
	return values
}

// PassedOn masks the secrets that a producer's outputs pass on without being sensitive, and names those outputs.
func (t *Tracer) PassedOn(ctx context.Context, producer *stack.Unit, outputs map[string]cty.Value) (secret []string) {
	flow := t.flows.Of(ctx, producer)
	var suspects []string
	for name := range outputs {
		if slices.Contains(flow.Certain, name) {
			secret = append(secret, name)
		} else if flow.MayPass(name) {
			suspects = append(suspects, name)
		}
	}
	var err error
	// A part of a certain output may show where the whole does not.
	if len(secret)+len(suspects) > 0 && !t.Host.HadTurn(producer) {
		err = t.learnSources(ctx, flow)
	}
	if err != nil && ctx.Err() == nil && len(suspects) > 0 {
		slices.Sort(suspects)
		if _, warned := t.warned.LoadOrStore(producer, true); !warned {
			t.Host.Warn(producer, fmt.Sprintf("its output %s is masked, as it cannot be told whether that passes on a secret: %v", hint.Some(suspects, 3), err))
		}
	}
	for _, name := range suspects {
		if err != nil || t.Secrets.Holds(outputs[name]) {
			secret = append(secret, name)
		}
	}
	for _, name := range secret {
		t.Secrets.AddMarked(outputs[name].Mark(stack.Sensitive))
	}
	return secret
}

func (t *Tracer) learnSources(ctx context.Context, flow *secretflow.Flow) error {
	for _, source := range flow.Sources {
		if _, err := t.Host.State(ctx, source); err != nil && !errors.Is(err, state.ErrNotLocated) {
			return fmt.Errorf("the state of %s cannot be read: %s", source.Path, hint.Headline(err))
		}
	}
	for _, source := range flow.Decrypting {
		if _, done := t.evaluated.Load(source); done {
			continue
		}
		if err := t.Host.Evaluate(ctx, source); err != nil {
			return fmt.Errorf("%s cannot be evaluated: %s", source.Path, hint.Headline(err))
		}
		t.evaluated.Store(source, true)
	}
	return nil
}

// Mark is [Tracer.PassedOn] for the outputs that a consumer gets along an edge, which it marks.
func (t *Tracer) Mark(ctx context.Context, along *stack.Dependency, outputs cty.Value) cty.Value {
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
	for _, name := range t.PassedOn(ctx, along.Unit, read) {
		all[name] = all[name].Mark(stack.Sensitive)
	}
	return cty.ObjectVal(all)
}
