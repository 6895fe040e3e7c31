package runner

import (
	"context"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

// A planAhead is a plan that is made before the unit's turn, against its producers'
// present outputs. Most units do not change, so most such plans hold.
type planAhead struct {
	cancel context.CancelFunc
	// from is set under the unit's mu, once the unit is evaluated.
	from *evaluation
	// The rest may be read once done is closed.
	done  chan struct{}
	draft *draft
	took  time.Duration
}

func (r *Run) planAhead(ctx context.Context, u *unit, p *pass) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ahead := &planAhead{cancel: cancel, done: make(chan struct{})}
	defer close(ahead.done)
	u.mu.Lock()
	// In an apply, any change before the unit voids the plan: a data source may read what was changed.
	worthwhile := u.runs && !u.hasSideEffects && !u.Moved() && !r.moves.TradesResources(ctx, u.Unit) && !u.due && (!p.applies || !u.upstream.changes)
	if worthwhile {
		u.ahead = ahead
	}
	u.mu.Unlock()
	if !worthwhile {
		return
	}
	start := time.Now()
	// An error is dropped: it may be cured by then, and if not the unit's turn meets it.
	_ = r.withTimeout(ctx, u.activity, func(ctx context.Context) error { return r.makePlanAhead(ctx, u, p, ahead) })
	ahead.took = time.Since(start)
}

func (r *Run) makePlanAhead(ctx context.Context, u *unit, pass *pass, ahead *planAhead) error {
	how := r.mode.reading
	how.Verify, how.Lenient = false, true // the unit's own turn does that
	e, err := r.evaluate(ctx, u, how)
	if err != nil || !e.whollyKnown() || len(e.awaited)+len(e.mocked) > 0 {
		return r.warmUp(ctx, u)
	}
	u.mu.Lock()
	ahead.from = e
	u.mu.Unlock()
	return r.visit(ctx, u, e, site.ForPlans, func(s *site.Site) error {
		id, state, err := r.observe(ctx, u, s, u.state.Awaited() || r.tracing.NeedsStates(ctx))
		// A new unit follows new producers. The record spares asking the backend.
		if record, _ := id.Record(); err == nil && state == nil && record.Fingerprint == "" {
			_, state, err = r.observe(ctx, u, s, true)
		}
		if err != nil {
			return err
		}
		r.hideStored(ctx, s)
		// A plan ahead may be interrupted, and then OpenTofu writes the state under the code's new key.
		if state != nil && state.Empty() || s.Module.Encrypted() || s.Args.Env["TF_ENCRYPTION"] != "" {
			return s.Warm(ctx)
		}
		// In an apply, a change before the unit voids this plan, and the providers that it has
		// used. Early starts take turns, so most units hear of the change while theirs are unused.
		if pass.applies {
			if err := s.Warm(ctx); err != nil {
				return err
			}
		}
		return s.Initialized(ctx, func() error {
			// The targets are planned first, and a build may write over the files of a unit that is running.
			if len(s.Module.ProviderTargets()) > 0 || s.Module.PlanWritesFiles() {
				return nil
			}
			p := &prepared{Site: s, inputs: &planInputs{exact: e}, identity: id, generation: u.state.Generation(), fingerprint: s.Fingerprint(id)}
			d := p.draftOf(unitEngine{run: r, unit: u, site: p}.Plan(ctx, site.PlanRequest{}))
			if d.Err != nil {
				d.discard()
				return d.Err
			}
			ahead.draft = d
			return nil
		})
	})
}

// warmUp initializes a unit that cannot be planned ahead, so that its turn need not. Its providers wait for its inputs.
func (r *Run) warmUp(ctx context.Context, u *unit) error {
	if r.services.Providers == nil || !r.services.Applying.Load() {
		return nil
	}
	return stateVisit{run: r, unit: u}.open(ctx, func(s *site.Site) error {
		if len(s.Module.Providers()) == 0 {
			return nil
		}
		return s.Initialized(ctx, func() error { return nil })
	})
}

// collectAhead waits for the plan made ahead, unless it is clear that it cannot hold.
func (t *turn) collectAhead(ctx context.Context, now *evaluation) *draft {
	u := t.unit
	u.mu.Lock()
	ahead := u.ahead
	u.due = true
	void := ahead == nil || t.pass.applies && u.upstream.changes || len(now.awaited) > 0 || ahead.from != nil && !sameReads(u.Unit, ahead.from, now)
	u.mu.Unlock()
	if void {
		u.dropAhead()
		return nil
	}
	select {
	case <-ahead.done:
	case <-ctx.Done():
		return nil
	}
	d := ahead.draft
	if began := time.Now().Add(-ahead.took); d != nil && began.Before(t.out.started) { // the unit's time is its plan's, and not its wait
		t.out.started = began
	}
	ahead.draft = nil
	return d
}

// dropAhead ends the plan ahead of a unit that has no use for it.
func (u *unit) dropAhead() {
	u.mu.Lock()
	ahead := u.ahead
	u.ahead, u.due = nil, true
	u.mu.Unlock()
	if ahead != nil {
		ahead.cancel()
		<-ahead.done
		ahead.draft.discard()
	}
}

// sameReads says whether the outputs that the unit names are the same in both evaluations.
func sameReads(u *stack.Unit, earlier, later *evaluation) bool {
	for _, d := range u.Dependencies {
		key := edge{d.Name, d.Unit}
		then, now := earlier.consumed[key], later.consumed[key]
		if d.Kind != stack.Outputs || then.Type() == cty.NilType || now.Type() == cty.NilType || !then.IsKnown() || !now.IsKnown() {
			continue
		}
		before := then.AsValueMap()
		for name, value := range now.AsValueMap() {
			if old, ok := before[name]; supply.Reads(d, name) && (!ok || !old.RawEquals(value)) {
				return false
			}
		}
	}
	return true
}
