package tracing

import (
	"context"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/module"
	"github.com/stackrun/stackrun/stack/secretflow"
)

// Inflow says where secrets enter a unit's module. given has the outputs that its evaluation
// got along an edge, and is [cty.NilVal] if it got none. It reads no state.
func (t *Tracer) Inflow(ctx context.Context, u *stack.Unit, config *stack.Config, given func(*stack.Dependency) cty.Value) *secrets.Inflow {
	earlier, err := t.past.Of(ctx, u)
	if err != nil && ctx.Err() == nil && !earlier.Unread {
		if _, warned := t.unread.LoadOrStore(u, true); !warned {
			t.Host.Warn(u, "its old values are hidden, as its earlier code cannot be read: "+hint.Headline(err))
		}
	}
	in := &secrets.Inflow{Earlier: earlier, ShowState: hint.Command("run", u.Path, "--", "show")}
	// The files count too: a mock or an unknown may stand where the state has the secret.
	in.Variables = maps.Clone(t.flows.Inputs(ctx, u))
	for name, input := range config.Inputs {
		if input.ContainsMarked() {
			in.Variables[name] = input
		}
	}
	if len(config.Secrets) > 0 {
		var own secrets.Set
		own.Add(config.Secrets...)
		holds, generated := func(text string) bool { return own.Holds(cty.StringVal(text)) }, secretflow.Generated(config)
		in.Literal = func(text string) bool { return holds(text) || generated != nil && generated(text) }
		for _, name := range secretflow.VariablesOutsideInputs(config, holds) {
			in.Variables[name] = cty.DynamicVal.Mark(stack.Sensitive)
		}
	}
	in.RemoteOutput = func(address, output string) bool {
		return t.flows.RemoteOutput(ctx, u, address, output, func(d *stack.Dependency) (secret, told bool) {
			outputs := given(d)
			switch {
			case outputs == cty.NilVal || !outputs.IsKnown() || outputs.IsNull():
				return false, false
			case output == "":
				return outputs.ContainsMarked(), outputs.IsWhollyKnown()
			}
			value, has := outputs.AsValueMap()[output]
			return has && value.ContainsMarked(), has && value.IsWhollyKnown()
		})
	}
	return in
}

// Recall adds to an inflow what the unit's state and its record tell of its earlier secrets, and says whether they tell any.
func (t *Tracer) Recall(ctx context.Context, u *stack.Unit, in *secrets.Inflow, code *module.Module, known *state.Snapshot) bool {
	if in == nil || known == nil {
		return false
	}
	isUnexplained := func(way string) bool {
		return !slices.ContainsFunc(in.Earlier.Exposures, func(e *module.Exposure) bool { return slices.Contains(e.UnmarkedWays(), way) })
	}
	hasLostSecret := len(t.Secrets.For(u.Path).UnmarkedWays()) == 0 && slices.ContainsFunc(known.Record.UnmarkedSecrets, isUnexplained)
	if hasLostSecret {
		in.Earlier.Missing = "its last apply here got a secret in code that git does not have"
	}
	return len(known.Reads) > 0 && t.past.Stored(ctx, u, code, known.Reads, &in.Earlier) || hasLostSecret
}

// NeedsStates says whether [Tracer.Recall] is worth a pull before each plan, whose refresh names ids and keys.
func (t *Tracer) NeedsStates(ctx context.Context) bool { return t.past.NeedsStates(ctx) }
