package runner

import (
	"context"

	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/runner/internal/tracing"
)

// probe plans the unit, unseen and at most once in a pass, to learn what its state does not tell.
func (r *Run) probe(ctx context.Context, u *unit) (*supply.Probe, error) {
	return u.state.Probe(ctx, func() *supply.Probe {
		found := &supply.Probe{}
		found.Err = r.withTimeout(ctx, u.activity, func(ctx context.Context) error {
			how := r.inspecting("plan")
			how.Lenient = false
			e, err := r.evaluate(ctx, u, how)
			if err != nil {
				return err
			}
			return r.visit(ctx, u, e, site.ForPlans, func(s *site.Site) error {
				plan := func() error { return s.WithOldState(ctx, func() error { return r.planProbe(ctx, s, found) }) }
				return s.AtState(ctx, func() error { return s.Initialized(ctx, plan) })
			})
		})
		return found
	})
}

func (r *Run) planProbe(ctx context.Context, s *site.Site, found *supply.Probe) error {
	r.hideStored(ctx, s)
	plan, err := s.Plan(ctx, site.PlanRequest{Probe: true})
	defer plan.Discard()
	if err != nil || !plan.HasChanges {
		return err
	}
	details, err := r.show(ctx, s, plan)
	if err != nil {
		return err
	}
	found.HasChanges, found.Outputs = true, tracing.Marked(details.Outputs, nil)
	return nil
}

// howUnapplied says in what way a unit is not wholly applied, or "" if it is.
func (r *Run) howUnapplied(ctx context.Context, u *unit) (string, error) {
	state, err := r.stateForSupply(ctx, u)
	if err != nil {
		return "", err
	}
	kind, need := supply.Applied(state, nil, true)
	if need == supply.NeedProbe {
		probe, err := r.probe(ctx, u)
		if err != nil {
			return "", err
		}
		kind, _ = supply.Applied(state, probe, true)
	}
	if kind == supply.NoFault {
		return "", nil
	}
	return howUnapplied(kind, state), nil
}
