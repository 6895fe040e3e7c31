package site

// A plan's programs and a unit's hooks may write where no code says, as a script builds ../dist/app.zip. Another
// unit's programs, archives, hooks or provisioners may write there before the apply. This file tells when they may have.

import (
	"context"
	"sync"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/workdir"
)

// programRuns counts the starts and ends of the engines and hooks that may write files.
type programRuns struct {
	mu     sync.Mutex
	all    int
	byUnit map[string]int
}

func (p *programRuns) add(unit string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byUnit == nil {
		p.byUnit = map[string]int{}
	}
	p.all++
	p.byUnit[unit]++
}

func (p *programRuns) ofOthers(unit string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.all - p.byUnit[unit]
}

func (s *Site) notePrograms(mayWrite bool) (ended func()) {
	if !mayWrite {
		return func() {}
	}
	note := func() { s.services.programs.add(s.home()) }
	note()
	return note
}

func (s *Site) othersHaveRun(plan *Plan) bool {
	return s.services.programs.ofOthers(s.home()) != plan.othersPrograms
}

// Overtaken reports whether another unit may have written over what a plan wrote, in a way that its apply does not undo.
func (s *Site) Overtaken(plan *Plan) bool {
	return plan != nil && s.othersHaveRun(plan) && (s.Module.PlanRunsPrograms() || s.dir.Displaced(plan.Artifacts))
}

// NeedsRebuild is [Site.Overtaken] for a saved plan, whose apply may also be in another checkout.
func (s *Site) NeedsRebuild(plan *Plan) bool {
	return s.othersHaveRun(plan) && (plan.MayLackFiles || s.dir.Displaced(plan.Artifacts)) || !s.services.Workdirs.InPlace(plan.Builds)
}

// KeepBuilds gives a plan that is to be saved its [Plan.Builds].
func (s *Site) KeepBuilds(plan *Plan, details *engine.Details) (err error) {
	if s.Module.PlanRunsPrograms() && !s.HasGivenPlan() {
		plan.Builds, err = s.dir.KeepBuilds(plan.began, plan.Artifacts, details.AppliedStrings(), s.Module.RunsLocalExec())
	}
	return err
}

func (s *Site) mayLackFiles(ctx context.Context, plan *Plan) (bool, error) {
	if !plan.HasChanges || !s.Module.PlanRunsPrograms() {
		return false, nil
	}
	if s.Module.RunsLocalExec() || len(plan.Builds) > 0 {
		return true, nil
	}
	details, err := s.Show(ctx, plan)
	return err == nil && s.dir.NamesFileBeyond(plan.Artifacts, details.AppliedStrings()), err
}

// A span is the time in which something ran.
type span struct{ from, to time.Time }

// BuiltByHooks returns what the before hooks of a command may have built. It is not ok if this visit has not run them.
func (s *Site) BuiltByHooks(command string) (built workdir.Traces, ok bool) {
	ran, ok := s.beforeHooks[command]
	if ok {
		built = s.dir.WrittenBetween(ran.from, ran.to)
	}
	return built, ok
}
