package runner

// This file makes the plans of `apply --plan` the run's preview.

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/supply"
)

// adoptSavedPlans gives each unit its saved plan as the one that was shown, unless one is stale.
func (r *Run) adoptSavedPlans(ctx context.Context) error {
	if err := r.saved.CheckArgs(r.options.Args); err != nil {
		return err
	}
	for _, path := range r.saved.Byproducts {
		r.services.Workdirs.AddByproducts(filepath.Join(r.project.Root, path))
	}
	r.ignoreByproducts()
	stored := map[*unit]saved.Unit{}
	for _, one := range r.saved.Units {
		u := r.byPath[r.pathOf(one.Path)]
		switch {
		case u == nil:
			return fmt.Errorf("the saved plans are stale: %s is no unit here. Plan again", one.Path)
		case one.Skipped:
			u.runs, u.exclusion = false, "skipped when the plans were saved"
		case u.runs:
			stored[u] = one
			u.publishOutputs(&plannedOutputs{Outputs: one.Outputs})
			r.learnOutputSecrets(one.Outputs.Planned, nil)
		}
	}
	var found findings
	for _, units := range r.adoptionOrder() {
		inParallel(r, units, func(u *unit) {
			if one, ok := stored[u]; ok {
				found.addError(u, r.withTimeout(ctx, u.activity, func(ctx context.Context) error { return r.adopt(ctx, u, one) }))
			}
		})
		if err := cmp.Or(ctx.Err(), found.sorted().Err()); err != nil {
			return err
		}
	}
	return nil
}

// adoptionOrder has each wave by itself if a consumer has to wait for its producer's plan to be read, or its hooks for those of its producer.
func (r *Run) adoptionOrder() (order [][]*unit) {
	if !r.saved.HasEncrypted() && !slices.ContainsFunc(r.selected, (*unit).mayHaveHooks) {
		return [][]*unit{r.selected}
	}
	waves, _ := r.order.Waves() // New has refused a cycle
	for _, wave := range waves {
		var units []*unit
		for _, path := range wave {
			units = append(units, r.byPath[path])
		}
		order = append(order, units)
	}
	return order
}

// adopt evaluates the unit as the plan did, and compares.
func (r *Run) adopt(ctx context.Context, u *unit, stored saved.Unit) error {
	e, err := r.evaluate(ctx, u, reading{command: "plan", Rules: supply.Rules{Command: "plan", Verify: true, AllowMocks: r.options.AllowMocks}})
	if err != nil {
		return err
	}
	d := &draft{from: e, deferred: stored.Deferred}
	now := saved.Now{Fingerprint: site.ConfigFingerprint(e.config), DropsArgs: r.saved.Drops(r.options.Args)}
	if e.plannable() {
		err = r.visit(ctx, u, e, site.ForPlans, func(s *site.Site) (err error) {
			d.File, err = r.openSaved(ctx, u, s, stored, &now)
			return err
		})
	}
	d.fingerprint = now.Fingerprint
	if err == nil && now.State == "" {
		now.State, err = r.stateStamp(ctx, u)
	}
	if err == nil && stored.Fingerprint.Watched != "" {
		now.Fingerprint.Watched, err = r.deferredDigest(ctx, u, d, r.saved)
	}
	if err != nil {
		return err
	}
	if stale := stored.Check(now); stale != nil {
		stale.Unit = u.Path
		return stale
	}
	u.shown, u.reviewed = d, d
	if stored.Deferred == "" {
		return nil
	}
	d.Details = &engine.Details{Changes: stored.Changes}
	if !stored.WithholdsOutputs() {
		return nil
	}
	state, err := r.state(ctx, u)
	if err == nil {
		u.publishOutputs(&plannedOutputs{Outputs: stored.PlannedWith(state.Outputs)})
	}
	return err
}

// openSaved notes in now what the open unit tells, and returns the saved plan if that matches.
func (r *Run) openSaved(ctx context.Context, u *unit, s *site.Site, stored saved.Unit, now *saved.Now) (plan *site.Plan, err error) {
	sameProviders, err := s.AdoptLockFile(stored.LockFile)
	if err != nil {
		return nil, err
	}
	now.OtherProviders = !sameProviders
	if s.LacksEarlyVariable() {
		now.Fingerprint = s.Fingerprint(state.Identity{})
		return nil, nil
	}
	if len(r.saved.Units) > 1 {
		s.RenewInitBuilds()
	}
	open := func() error {
		id, state, err := r.observe(ctx, u, s, true)
		if err != nil {
			return err
		}
		now.Fingerprint, now.State, now.Lacking = s.Fingerprint(id), state.StampLike(stored.State), nil
		if now.OtherProviders || !stored.Matches(*now) {
			return nil
		}
		plan, now.Lacking, err = s.OpenSaved(ctx, r.options.UsePlans, stored)
		if err != nil || stored.Deferred != "" || !stored.WithholdsOutputs() {
			return err
		}
		details, err := r.show(ctx, s, plan)
		if err == nil {
			u.publishOutputs(&plannedOutputs{Outputs: stored.PlannedWith(details.Outputs)})
		}
		return err
	}
	err = s.AtState(ctx, func() error { return s.Initialized(ctx, open) })
	if err != nil || stored.Matches(*now) || !s.HasBeforeHooks("plan") {
		return plan, err
	}
	// The plan was made after its hooks, which may have written its variables or unpacked its state.
	err = s.WithinHooks(ctx, "plan", func() error { return cmp.Or(s.Initialized(ctx, open), site.ErrNoResult) })
	return plan, err
}
