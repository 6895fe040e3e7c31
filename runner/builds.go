package runner

// The programs of two units' plans may write one file that no code names, so a unit's apply has to follow
// its own programs directly. A plan that was previewed is made again for that, and none is made ahead.
// This file has the rest: saved plans, which must be applied as they are, and the instances of one folder.

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack/history"
)

// excludeBuilds keeps out the other instances that run the same programs, and the other saved plans that are built again.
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
	leave = func() {
		for _, one := range held {
			one.Release()
		}
	}
	for _, folder := range folders {
		stored, _ := r.builds.LoadOrStore(folder, semaphore.New(1))
		one := stored.(semaphore.Semaphore)
		if err := one.Acquire(ctx); err != nil {
			leave()
			return nil, err
		}
		held = append(held, one)
	}
	return leave, nil
}

// rebuild has the programs of a saved plan write their files again, by a plan that is thrown away.
func (t *turn) rebuild(ctx context.Context, p *prepared, d *draft) error {
	if !d.File.MayLackFiles || !p.Overtaken(d.File) {
		return nil
	}
	e := t.engine(p)
	again := e.Plan(ctx, site.PlanRequest{VariablesOf: d.File})
	defer again.Discard()
	if again.Err != nil {
		return again.Err
	}
	// A build whose files were saved need not come out the same, since the apply puts those back.
	if slices.ContainsFunc(d.File.Artifacts, func(a workdir.Artifact) bool { return a.Original == "" && !a.Found }) {
		return nil
	}
	if err := e.Read(ctx, &d.Plan); err != nil {
		return err
	}
	if err := e.Read(ctx, again); err != nil {
		return err
	}
	departures := again.Details.Departures(d.Details)
	if len(departures) == 0 {
		return nil
	}
	if !p.NamesUnsavedFile(d.File, d.Details) {
		volatile, err := volatileChanges(ctx, e, d.File, again.Details)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(departures, func(c engine.Change) bool { return !slices.Contains(volatile, c) }) {
			t.unit.activity.Warn("its plan's programs were run again, and give other values each time. So any file that they build is this checkout's, and cannot be compared with the saved plan's")
			return nil
		}
	}
	t.out.notDone = d.Changes()
	return &gate.Refusal{Guard: gate.SavedPlan,
		Reason: t.run.secrets.For(t.unit.Path).Redact("its plan's programs were run again, as another unit's may have replaced their files, and now give other values: " + gate.Describe(departures)),
		Advice: "Make the plans again, with -j 1 if units build at one path. If the values differ each time, have the programs write into the unit's folder, or save its plan alone: " +
			hint.Command("plan", t.unit.Path, "--out", "DIR")}
}

// volatileChanges plans once more, for the changes that differ from those of the last plan, as by a time or a token. They say nothing of a build.
func volatileChanges(ctx context.Context, e unitEngine, saved *site.Plan, last *engine.Details) ([]engine.Change, error) {
	next := e.Plan(ctx, site.PlanRequest{VariablesOf: saved})
	defer next.Discard()
	if next.Err != nil {
		return nil, next.Err
	}
	if err := e.Read(ctx, next); err != nil {
		return nil, err
	}
	return next.Details.Departures(last), nil
}
