package runner

// Two units may write one file that the code of one does not name, so a unit's apply has to follow its
// own build directly. A plan that was previewed is made again for that, and none is made ahead.
// This file has the rest: saved plans, which must be applied as they are, and the instances of one folder.

import (
	"cmp"
	"context"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/planner"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack/history"
)

// excludeBuilds keeps out the other instances that run the same programs, and the other saved plans that are built again.
// Until a saved plan's builds are put back it keeps out all units, so that a file which changes is its own.
// Call it before the unit's turn: the wait is no part of its time limit, and the unit that it waits for may read its state.
func (r *Run) excludeBuilds(ctx context.Context, u *unit) (leave func(), err error) {
	var folders []string
	if u.shown != nil && u.shown.File != nil && u.shown.File.MayLackFiles {
		folders = append(folders, "") // which stands for any
	}
	if r.mode.changes && u.runs && u.Instance != "" && history.CodeOf(ctx, u.Unit).PlanRunsPrograms() {
		folders = append(folders, u.Dir)
	}
	var held []semaphore.Semaphore
	release := func() {
		for _, one := range held {
			one.Release()
		}
	}
	for _, folder := range folders {
		stored, _ := r.builds.LoadOrStore(folder, semaphore.New(1))
		one := stored.(semaphore.Semaphore)
		if err := one.Acquire(ctx); err != nil {
			release()
			return nil, err
		}
		held = append(held, one)
	}
	if r.saved == nil {
		return release, nil
	}
	if u.shown == nil || u.shown.File == nil || len(u.shown.File.Builds) == 0 {
		r.rebuilding.RLock()
		return func() { r.rebuilding.RUnlock(); release() }, nil
	}
	r.rebuilding.Lock()
	u.rebuilt = sync.OnceFunc(r.rebuilding.Unlock)
	return func() { u.rebuilt(); release() }, nil
}

// rebuild has the programs of a saved plan write their files again, by a plan that is thrown away. That shows
// which files are theirs, and those are then put back as they were saved.
func (t *turn) rebuild(ctx context.Context, p *prepared, d *draft) error {
	if t.unit.rebuilt != nil {
		defer t.unit.rebuilt()
	}
	if !t.run.gates.Saved || d != t.unit.shown || !p.NeedsRebuild(d.File) {
		return nil
	}
	e := t.engine(p)
	var again *planner.Plan
	lost, err := t.run.services.Workdirs.Rebuild(d.File.Builds, func() error {
		again = e.Plan(ctx, site.PlanRequest{VariablesOf: d.File})
		return again.Err
	})
	defer again.Discard()
	if err != nil || len(lost) == 0 {
		return err
	}
	if err := cmp.Or(e.Read(ctx, &d.Plan), e.Read(ctx, again)); err != nil {
		return err
	}
	departures := again.Details.Departures(d.Details)
	if len(departures) == 0 { // the reviewed plan holds for this build too
		return nil
	}
	if lost = t.run.services.Workdirs.AtRest(ctx, lost); len(lost) == 0 {
		return nil
	}
	t.out.notDone = d.Changes()
	return &gate.Refusal{Guard: gate.SavedPlan,
		Reason: t.run.secrets.For(t.unit.Path).Redact("its plan's programs were run again for " + hint.Some(lost, 3) + ", which is not saved, and now give other values: " + gate.Describe(departures)),
		Advice: "Have them build in the checkout, and make the plans again. Or save this plan alone, and apply it on the same machine: " +
			hint.Command("plan", t.unit.Path, "--out", "DIR")}
}
