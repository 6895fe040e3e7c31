package runner

import (
	"context"

	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack"
)

// hasNoResources ends the turn of a unit that a destroy or a drift check need not
// touch. Such a unit needs no inputs, so a destroy can be repeated after its
// producers are gone: e is its evaluation, unless that failed with evalErr.
func (t *turn) hasNoResources(ctx context.Context, e *evaluation, evalErr error) (bool, error) {
	var own *state.Snapshot
	var err error
	switch {
	case evalErr != nil:
		own, err = t.run.readState(ctx, t.unit, t.pass.hooks)
	case hasHooks(e.config, t.pass.hooks, stack.BeforeHook), t.run.mode.changes && hasHooks(e.config, t.pass.hooks, stack.AfterHook):
		// A hook may unpack or choose the state, or do the unit's whole work, so the engine is asked within them. But no mock may name the state.
		return false, stateVisit{run: t.run, unit: t.unit}.open(ctx, func(*site.Site) error { return nil })
	default:
		own, err = t.run.state(ctx, t.unit)
	}
	if err != nil || !own.Empty() || own.Unsaved {
		return false, err
	}
	t.endEmpty()
	if evalErr == nil {
		t.out.failure = t.run.gates.Check(gate.Plan{Unit: t.unit.Path, Protected: e.config.PreventDestroy})
	}
	return true, nil
}

func (t *turn) endEmpty() {
	switch {
	case t.run.mode.destroys:
		t.out.status, t.out.reason, t.out.counted = Unchanged, "nothing to destroy", true
	case t.run.options.Strict:
		t.out.status, t.out.reason = Planned, "not applied"
	default:
		t.out.status, t.out.reason = Skipped, "not applied"
	}
}
