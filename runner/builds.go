package runner

// Two units may write one file that the code of one does not name, so a unit's apply has to follow its
// own build directly. A plan that was previewed is made again for that, and none is made ahead.
// This file has the rest: builds that may not be repeated, saved plans, which must be applied as they are,
// and the instances of one folder.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/retry"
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

// noteBuild marks a unit that has built something, and whose apply waits while others are previewed. A second plan may not
// bring that build back: a script may skip a file that looks up to date, and an earlier step's provisioners do not run again.
func (t *turn) noteBuild(ctx context.Context, p *prepared, d *draft) {
	u := t.unit
	if !d.HasChanges() || len(t.run.selected) == 1 {
		return
	}
	paths, alone := p.UnsavedBuild(ctx, d.File)
	if alone {
		u.built = workdir.TracesOf(paths)
	}
	if len(paths) > 0 || len(t.out.changes) > 0 && p.Module.RunsLocalExec() {
		u.holdsBuild.Store(true)
	}
}

// checkBuild refuses a plan whose programs have left another unit's file in the place of the one that they built for the preview.
func (t *turn) checkBuild(p *prepared, d *draft) error {
	built := t.unit.built
	t.unit.built = nil
	lost := p.NotBuiltAgain(built)
	if len(lost) == 0 || !d.HasChanges() {
		return nil
	}
	return fmt.Errorf("its programs built %s for the preview, and have not built it again since it was written over\n"+
		"Have them build each time, or at a path that no other unit writes. Then run %s", hint.Some(lost, 3), hint.Command("apply", t.unit.Path))
}

// awaitedBuild returns a unit that is applied before this one, and whose build this one's preview might write over.
// With onlySteps it is one that an earlier step has made, which nothing would make again.
func (t *turn) awaitedBuild(onlySteps bool) *unit {
	r, u := t.run, t.unit
	if !t.pass.previews || u.holdsBuild.Load() {
		return nil
	}
	earlier := r.selected
	if r.options.Jobs > 1 {
		earlier = r.edges().Reach(r.prerequisitesOf(u), r.prerequisitesOf, nil)
	}
	for _, other := range earlier {
		if other.holdsBuild.Load() && (!onlySteps || len(other.beforePause.changes) > 0) {
			return other
		}
	}
	return nil
}

func awaitsBuildOf(builder *unit) string {
	return "its plan may write over what " + builder.Path + " has built, so it is made after that unit's apply"
}

// rebuild has the programs of a saved plan write their files again, by a plan that is thrown away.
// It refuses the saved plan if the build may be another than the one that was reviewed.
func (t *turn) rebuild(ctx context.Context, p *prepared, d *draft) error {
	if !t.run.gates.Saved || d != t.unit.shown || !p.NeedsRebuild(d.File) {
		return nil
	}
	e := t.engine(p)
	if err := e.Read(ctx, &d.Plan); err != nil {
		return err
	}
	first, err := e.planAgain(ctx, d.File)
	if err != nil {
		return err
	}
	departures := first.Departures(d.Details)
	if len(departures) == 0 {
		return nil
	}
	excused := d.File.HasSavedBuild() // which need not come out the same, since the apply puts it back
	written := first.written(ctx)
	if excused && len(written) == 0 {
		return nil
	}
	// A second plan tells a time or a token from a value that has changed, and the programs' files from any others.
	second, err := e.planAgain(ctx, d.File)
	if err != nil {
		return err
	}
	if len(written) > 0 {
		written = intersection(written, second.written(ctx))
	}
	// On a busy machine, another program may well have written a file in both of those times.
	for round := 0; round < 2 && len(written) > 0; round++ {
		further, err := e.planAgain(ctx, d.File)
		if err != nil {
			return err
		}
		written = intersection(written, further.written(ctx))
	}
	volatile := second.Departures(first.Details)
	changed := slices.ContainsFunc(departures, func(c engine.Change) bool { return !slices.Contains(volatile, c) })
	if len(written) == 0 && (excused || !changed) {
		return ctx.Err()
	}
	t.out.notDone = d.Changes()
	return t.otherBuild(departures, written)
}

// A replan is a plan that was made for the files that it writes.
type replan struct {
	*engine.Details
	site *site.Site
	ran  workdir.Span
}

func (e unitEngine) planAgain(ctx context.Context, saved *site.Plan) (replan, error) {
	began := time.Now()
	plan := e.Plan(ctx, site.PlanRequest{VariablesOf: saved})
	defer plan.Discard()
	ran := workdir.Span{From: began, To: time.Now()}
	if plan.Err != nil {
		return replan{}, plan.Err
	}
	err := e.Read(ctx, plan)
	return replan{plan.Details, e.site.Site, ran}, err
}

// written lists its files that are not saved. It waits a second, in which a clock's
// value changes, and so do the files of a program that is always writing.
func (r replan) written(ctx context.Context) []string {
	_ = retry.Sleep(ctx, time.Until(r.ran.To.Add(time.Second))) // the next step ends with ctx
	return r.site.UnsavedFiles(r.ran)
}

func (t *turn) otherBuild(departures []engine.Change, written []string) error {
	reason := "its plan's programs were run again, as the apply may lack their files, and now give other values: " + gate.Describe(departures)
	if len(written) > 0 {
		reason += ". They write " + hint.Some(written, 3) + ", which is not saved"
	}
	return &gate.Refusal{Guard: gate.SavedPlan, Reason: t.run.secrets.For(t.unit.Path).Redact(reason),
		Advice: "Save this plan alone with " + hint.Command("plan", t.unit.Path, "--out", "DIR") + ", and apply it next in the same checkout. " +
			"Or have the programs build in the folder that they run in, whose files are saved. Or do without a saved plan: " + hint.Command("apply", t.unit.Path)}
}
