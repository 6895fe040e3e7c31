package runner

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/module"
)

// speculate returns the truest plan that can be made before anything is applied.
func (m *planner) speculate(ctx context.Context) (*draft, error) {
	p := m.site
	var err error
	if m.remote, err = m.plannedRemoteStates(nil); err != nil {
		return nil, err
	}
	for {
		d, err := m.speculativePlan(ctx)
		switch {
		case errors.Is(err, module.ErrNeededEarly): // by a module that init has only now fetched
			return m.withoutPlan(ctx, nil, p.inputs.truth.waitsFor()), nil
		case err != nil:
			return nil, err
		case d.err == nil:
			return d, m.label(ctx, d)
		}
		failure, ok := d.failure()
		if !ok || failure.Crashed() || failure.AboutState() && !failure.All(engine.Diagnostic.AboutRemoteState) && !failure.All(engine.Diagnostic.AboutUnknown) {
			return nil, d.err
		}
		if m.followsFromRemoteStates(failure) {
			return nil, d.err
		}
		again, err := m.takeStandIns(failure)
		if err != nil {
			return nil, err
		}
		if !again && len(m.remote.outputs) > 0 {
			again, m.remote = true, remoteStates{}
		}
		if !again {
			return m.afterFailure(ctx, d, failure)
		}
		d.discard()
	}
}

// followsFromRemoteStates says that a plan has failed as the apply would, with the outputs that are to come.
func (m *planner) followsFromRemoteStates(failure *engine.Error) bool {
	isModules := func(d engine.Diagnostic) bool {
		return d.File != "" && !strings.Contains(filepath.Base(d.File), "stackrun_") && !d.AboutUnknown() && !d.FromOutside()
	}
	return m.remote.exact && len(m.remote.outputs) > 0 && m.site.inputs.standIn() == nil && len(m.site.inputs.truth.mocked) == 0 &&
		slices.ContainsFunc(failure.Diagnostics(), isModules)
}

// speculativePlan makes one attempt: the whole plan, or else its first step.
func (m *planner) speculativePlan(ctx context.Context) (*draft, error) {
	leave, err := m.site.EnterScratch(m.remote.outputs, m.remote.files)
	if err != nil {
		return nil, err
	}
	defer leave()
	steps := m.newPlanner(m.site, m.ready) // each attempt starts with all of its steps
	m.ready, steps.remote = nil, m.remote
	for {
		step, err := steps.providerStep(ctx)
		if err != nil {
			return &draft{err: err}, nil
		}
		if step == nil {
			break
		}
		if step.details.HasUnknowns() {
			return step, m.completeStep(ctx, step, nil)
		}
		step.discard()
	}
	whole := steps.whole(ctx)
	failure, failed := whole.failure()
	if !failed {
		steps.warnOfDoubleReplacement(ctx, whole)
		return whole, nil
	}
	_, awaited := steps.trace(failure)
	// A preview must not stop what an unattended apply would get through.
	if len(awaited) > 0 || !curable(failure) && (!m.run.mode.changes || len(steps.pinned) == 0) {
		return whole, nil
	}
	step, _ := steps.step(ctx, whole)
	if step == nil {
		return whole, ctx.Err()
	}
	return step, m.completeStep(ctx, step, whole)
}

// curable says that an apply of something else may be all that a plan lacks.
func curable(failure *engine.Error) bool {
	return failure.All(func(d engine.Diagnostic) bool { return d.AboutUnknown() || d.FromOutside() })
}

// completeStep defers a unit that needs a step first. If it has resources, what
// the engine could plan of the whole is added, since the step alone would hide deletions.
func (m *planner) completeStep(ctx context.Context, step, failed *draft) error {
	step.deferred = "needs " + cmp.Or(strings.Join(step.metaTargets(), ", "), "its moved blocks") + " applied first; the diff shows that step only"
	state, err := m.site.State(ctx, m.site.identity)
	if err != nil {
		return err
	}
	if partial := m.partialPlan(ctx, failed, state); partial != nil {
		failed.plan.Text, failed.plan.HasChanges = step.plan.Text, true
		step.discard()
		step.plan, step.details = failed.plan, partial
	}
	if uncovered := slices.DeleteFunc(slices.Clone(state.Addresses), step.details.Covers); len(uncovered) > 0 {
		step.notPlanned, step.mayDestroy = true, true
		step.deferred += "; there is no plan yet for " + hint.Some(uncovered, 3)
	}
	return nil
}

// partialPlan reads what a failed plan did decide, which newer engines save.
func (m *planner) partialPlan(ctx context.Context, failed *draft, state *engine.State) *engine.Details {
	if failed == nil || failed.plan == nil || len(state.Addresses) == 0 {
		return nil
	}
	details, err := m.run.show(ctx, m.site.Site, failed.plan)
	if err != nil || len(details.Changes) == 0 {
		return nil
	}
	return details
}

// takeStandIns changes the inputs after a failed plan, and says whether another is worth a try.
func (m *planner) takeStandIns(failure *engine.Error) (bool, error) {
	p := m.site
	_, awaited := m.trace(failure)
	for _, names := range [][]string{awaited, m.remote.unknown, p.UnknownVariables()} {
		if outputs := intersection(names, m.remote.unknown); len(outputs) > 0 && curable(failure) {
			var err error
			m.remote, err = m.plannedRemoteStates(slices.Concat(m.remote.present, outputs))
			return true, err
		}
		if m.lacksInputs(failure) {
			if replaced, err := p.inputs.replace(p.Site, names); replaced || err != nil {
				return replaced, err
			}
		}
	}
	return p.inputs.coarsen(p.Site)
}

func (m *planner) lacksInputs(failure *engine.Error) bool {
	unknown := m.site.UnknownVariables()
	return len(unknown) > 0 && (failure.All(engine.Diagnostic.AboutUnknown) || curable(failure) && m.site.Module.ConfiguresProviderWith(unknown))
}

// afterFailure tells a unit that cannot be planned yet from one that is wrong.
func (m *planner) afterFailure(ctx context.Context, d *draft, failure *engine.Error) (*draft, error) {
	truth, standIn := m.site.inputs.truth, m.site.inputs.standIn()
	switch {
	case m.lacksInputs(failure), len(truth.awaitedStates) > 0 && failure.All(engine.Diagnostic.AboutRemoteState):
		return m.withoutPlan(ctx, d, truth.waitsFor()), nil
	case standIn != nil && len(standIn.mocked) > 0:
		return m.withoutPlan(ctx, nil, truth.waitsFor()+"; a plan with mock_outputs failed: "+hint.Headline(failure)), nil
	case standIn != nil && !slices.ContainsFunc(failure.Diagnostics(), aboutCode):
		return m.withoutPlan(ctx, nil, truth.waitsFor()+"; a plan with the present values failed: "+hint.Headline(failure)), nil
	case m.run.mode.changes && curable(failure) && m.unit.hasUpstreamChanges():
		return m.withoutPlan(ctx, nil, "cannot be planned before the units that it waits for are applied: "+hint.Headline(failure)), nil
	}
	return nil, d.err
}

// aboutCode says that a fault is in the module's text, whatever values it is given.
func aboutCode(d engine.Diagnostic) bool {
	return slices.ContainsFunc([]string{"Unsupported argument", "Unsupported block", "Missing required argument", "Reference to undeclared", "Invalid resource type", "Invalid data source", "Call to unknown function"},
		func(summary string) bool { return strings.HasPrefix(d.Summary, summary) })
}

// withoutPlan still lists what a failed plan would destroy for certain.
func (m *planner) withoutPlan(ctx context.Context, failed *draft, reason string) *draft {
	d := m.site.notPlanned(reason)
	state, err := m.site.State(ctx, m.site.identity)
	d.mayDestroy = err != nil || !state.Empty()
	if err == nil {
		if partial := m.partialPlan(ctx, failed, state); partial != nil && len(m.site.inputs.base().mocked) == 0 {
			d.details = &engine.Details{Changes: slices.DeleteFunc(partial.Changes, func(c engine.Change) bool { return !c.Destroys() })}
		}
	}
	failed.discard()
	return d
}
