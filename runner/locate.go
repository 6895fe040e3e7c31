package runner

import (
	"context"
	"errors"
	"maps"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

// mocksNameState says whether a plan with mocks would work on a state that they have made up.
func (r *Run) mocksNameState(ctx context.Context, u *unit) bool {
	_, err := stateVisit{run: r, unit: u}.locate(ctx)
	return errors.Is(err, state.ErrNotLocated)
}

// unknownStateSettings names the settings that are left out for their unknown outputs, and may choose the state.
func (e *evaluation) unknownStateSettings(ctx context.Context, u *unit) []string {
	shape := &stack.Config{}
	if e.lacks("generate", "extra_arguments", "hook") {
		shape = e.withPlaceholders(ctx, u, true)
	}
	return backend.UnknownSettings(e.config, shape)
}

// withPlaceholders shows what the unknown settings look like. It runs no
// program, and nothing of it reaches an engine. It is empty if that fails.
func (e *evaluation) withPlaceholders(ctx context.Context, u *unit, skipInputs bool) *stack.Config {
	outputs := func(d *stack.Dependency, mocks stack.Mocks) (cty.Value, error) {
		values := map[string]cty.Value{}
		for _, ref := range d.Reads {
			values[ref.Name] = cty.StringVal("placeholder")
		}
		maps.Copy(values, mocks.Values)
		if given := e.consumed[edge{d.Name, d.Unit}]; given.Type() != cty.NilType && given.IsKnown() {
			for name, value := range given.AsValueMap() {
				if value.IsWhollyKnown() {
					values[name] = value
				}
			}
		}
		return cty.ObjectVal(values), nil
	}
	config, err := u.Evaluate(ctx, stack.Request{Command: e.command, SkipInputs: skipInputs, Offline: true, Outputs: outputs})
	if err != nil {
		return &stack.Config{}
	}
	return config
}
