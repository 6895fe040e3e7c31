package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// A draft is one attempt at a plan, with what it was made from.
type draft struct {
	// plan is nil if none could be attempted. With err, it has what the engine could plan.
	plan *site.Plan
	err  error
	// details is nil for a plan without changes, until something needs it.
	details *engine.Details
	// targets are all that the plan covers, if it is a step before the whole.
	targets []string
	// onlyMoves says that it records their pending moves, and nothing else.
	onlyMoves bool
	// spent says that its apply has begun.
	spent bool

	// deferred says why the plan is not final, and must never be applied.
	deferred string
	// notPlanned says that there is no plan for the unit, or for some of its
	// resources, and mayDestroy that it has such resources, or may have.
	notPlanned, mayDestroy bool
	// offer is what the plan promises consumers.
	offer *offer

	from        *evaluation
	fingerprint saved.Fingerprint
	generation  int
	// lockFile and stateStamp are set where the plan is to be saved.
	lockFile, stateStamp string
	// encrypted says that a plan which is to be saved is, so that no part of it may be stored in the clear.
	encrypted bool
}

func (d *draft) isWhole() bool { return len(d.targets) == 0 }

func (d *draft) metaTargets() []string {
	if d.onlyMoves {
		return nil
	}
	return d.targets
}

func (d *draft) succeeded() bool { return d.plan != nil && d.err == nil }

func (d *draft) hasChanges() bool { return d.succeeded() && d.plan.HasChanges }

func (d *draft) changes() []engine.Change {
	if d == nil || d.details == nil {
		return nil
	}
	return d.details.Changes
}

// onlyCarriesMoves says that a step changes nothing but the moved resources that it had to take along.
func (d *draft) onlyCarriesMoves() bool {
	return len(d.plan.Moved) > 0 && !slices.ContainsFunc(d.changes(), func(c engine.Change) bool { return !slices.ContainsFunc(d.plan.Moved, c.Concerns) })
}

// failure returns the engine's error, if that is why there is no plan.
func (d *draft) failure() (*engine.Error, bool) { return errors.AsType[*engine.Error](d.err) }

func (d *draft) discard() {
	if d != nil {
		d.plan.Discard()
	}
}

func (p *prepared) blankDraft() *draft {
	return &draft{from: p.inputs.truth, fingerprint: p.fingerprint, generation: p.generation}
}

// notPlanned is the draft of a unit of which nothing can be planned yet.
func (p *prepared) notPlanned(reason string) *draft {
	d := p.blankDraft()
	d.deferred, d.notPlanned = reason, true
	d.offer = &offer{Offer: saved.Offer{Declared: p.Module.Outputs(), New: true}}
	d.offer.makeUnknown(p.Module.Outputs())
	return d
}

// draft makes a plan in the run's direction. One with changes is read at once.
func (r *Run) draft(ctx context.Context, u *unit, p *prepared, request site.PlanRequest) *draft {
	d := p.blankDraft()
	d.targets, d.onlyMoves, request.Destroy = request.Targets, request.OnlyMoves, r.mode.destroys
	d.plan, d.err = p.Plan(ctx, request)
	if d.err != nil {
		return d
	}
	// The plan holds the state that it started from, which spares a process to pull it, and may be newer than the last pull.
	if p.StandIn == nil && (p.identity.File == "" || u.knownState() == nil) {
		if state, ok := d.plan.PriorState(); ok {
			r.services.States.Remember(p.identity, state)
			_, _, d.err = r.observe(ctx, u, p.Site, false)
		}
	}
	d.plan.HasChanges = d.plan.HasChanges || request.OnlyMoves // not every engine counts them
	if d.hasChanges() {
		d.details, d.err = r.show(ctx, p.Site, d.plan)
	}
	if d.err == nil && request.OnlyMoves {
		d.details.Changes = d.details.RecordedMoves()
	}
	return d
}

// readInFull gives the draft details with the engine's JSON.
func (r *Run) readInFull(ctx context.Context, p *prepared, d *draft) (err error) {
	if d.details == nil || d.details.JSON == nil {
		d.details, err = r.show(ctx, p.Site, d.plan)
	}
	return err
}
