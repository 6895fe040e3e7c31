package runner

import (
	"context"
	"maps"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/planner"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// A draft is a plan, with what it was made from and how far it holds.
type draft struct {
	planner.Plan
	// announced says that its text has been sent, and spent that its apply has begun.
	announced, spent bool

	// deferred says why the plan is not final, and must never be applied.
	deferred string
	// notPlanned says that there is no plan for the unit, or for some of its
	// resources, and mayDestroy that it has such resources, or may have.
	notPlanned, mayDestroy bool
	// unplanned lists those resources, if the plan has succeeded.
	unplanned []string
	// lacksHooks says that it was made without before hooks that may write code.
	lacksHooks bool
	// unplannedTypes has the types of the resources that may change beyond what it lists.
	unplannedTypes []string
	// outputs are what the plan promises consumers.
	outputs *plannedOutputs

	from        *evaluation
	fingerprint saved.Fingerprint
	generation  int
	// lockFile and stateStamp are set where the plan is to be saved.
	lockFile, stateStamp string
	// encrypted says that a plan which is to be saved is, so that no part of it may be stored in the clear.
	encrypted bool
}

// gated is what the guards judge: a step together with the rest of its unit.
func (d *draft) gated() *engine.Details {
	switch {
	case d.Outlook != nil:
		return d.Outlook.Details
	case d.Details != nil:
		return d.Details
	}
	return &engine.Details{}
}

func (d *draft) discard() {
	if d != nil {
		d.Discard()
	}
}

func (p *prepared) draftOf(plan *planner.Plan) *draft {
	return &draft{Plan: *plan, from: p.inputs.exact, fingerprint: p.fingerprint, generation: p.generation, lacksHooks: p.awaitsCode}
}

// notPlanned is the draft of a unit of which nothing can be planned yet.
func (p *prepared) notPlanned(reason string) *draft {
	d := p.draftOf(&planner.Plan{})
	d.deferred, d.notPlanned, d.unplannedTypes = reason, true, p.Module.ResourceTypes()
	d.outputs = &plannedOutputs{Outputs: saved.Outputs{Declared: p.Module.Outputs(), New: true}}
	d.outputs.makeUnknown(p.Module.Outputs())
	return d
}

// A unitEngine makes and reads the plans of a prepared unit, in the run's direction.
type unitEngine struct {
	run  *Run
	unit *unit
	site *prepared
	// remote is how a scratch copy reads remote states.
	remote remoteStates
}

func (t *turn) engine(p *prepared) unitEngine { return unitEngine{run: t.run, unit: t.unit, site: p} }

// Plan reads a plan with changes at once.
func (e unitEngine) Plan(ctx context.Context, request site.PlanRequest) *planner.Plan {
	if e.run.options.MinimalRefresh && !request.OnlyMoves && e.site.MayChooseRefresh() {
		return e.planWithMinimalRefresh(ctx, request)
	}
	return e.planOnce(ctx, request)
}

func (e unitEngine) planOnce(ctx context.Context, request site.PlanRequest) *planner.Plan {
	r, u, p := e.run, e.unit, e.site
	request.Destroy = r.mode.destroys
	plan := &planner.Plan{}
	plan.File, plan.Err = p.Plan(ctx, request)
	// To refresh before a destroy, the engine plans an apply, which may want a meta-target step. The destroy itself needs none.
	if failure, failed := plan.Failure(); failed && request.Destroy && !request.SkipRefresh && failure.All(engine.Diagnostic.AboutUnknown) && p.MayChooseRefresh() {
		plan.Discard()
		u.activity.Warn("its destroy is planned without a refresh, since its code has changes that cannot be planned in one go")
		request.SkipRefresh = true
		plan.File, plan.Err = p.Plan(ctx, request)
	}
	if plan.Err != nil {
		return plan
	}
	// The plan holds the state that it started from, which spares a process to pull it, and may be newer than the last pull.
	if p.OldState == nil && (p.identity.File == "" || u.state.Known() == nil) {
		if state, ok := plan.File.PriorState(); ok {
			r.services.States.Remember(p.identity, state)
			_, _, plan.Err = r.observe(ctx, u, p.Site, false)
		}
	}
	plan.File.HasChanges = plan.File.HasChanges || request.OnlyMoves // not every engine counts them
	if plan.HasChanges() {
		plan.Err = e.Read(ctx, plan)
	}
	if plan.Err == nil && request.OnlyMoves {
		plan.Details.Changes = plan.Details.RecordedMoves()
	}
	return plan
}

// PlanCopy plans in a scratch copy that has these files too.
func (e unitEngine) PlanCopy(ctx context.Context, files map[string][]byte) *planner.Plan {
	maps.Copy(files, e.remote.files)
	leave, err := e.site.EnterScratch(e.remote.outputs, files)
	if err != nil {
		return &planner.Plan{Err: err}
	}
	defer leave()
	plan := e.Plan(ctx, site.PlanRequest{})
	if plan.File != nil {
		_ = e.Read(ctx, plan) // without details it adds nothing to what is known
	}
	return plan
}

// Read gives a plan its details, with the engine's JSON.
func (e unitEngine) Read(ctx context.Context, plan *planner.Plan) error {
	if plan.Details != nil && plan.Details.HasValues() {
		return nil
	}
	details, err := e.run.show(ctx, e.site.Site, plan.File)
	if err == nil {
		plan.Details = details
	}
	return err
}
