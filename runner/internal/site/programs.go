package site

// A plan's programs may write where no code says, as a script builds ../dist/app.zip, and those of another
// unit may write there too. No path is known, so all that is kept is whose programs have run since a plan began.

import (
	"context"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// programRuns counts the starts and ends of the engines whose data sources run programs.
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

// notePrograms is for a plan, and for an apply, which reads the data sources that its plan could not.
func (s *Site) notePrograms() (ended func()) {
	if !s.Module.PlanRunsPrograms() {
		return func() {}
	}
	note := func() { s.services.programs.add(s.home()) }
	note()
	return note
}

// Overtaken reports whether another unit's programs may have written over what those of the plan wrote.
func (s *Site) Overtaken(plan *Plan) bool {
	return plan != nil && s.services.programs.ofOthers(s.home()) != plan.othersPrograms && s.Module.PlanRunsPrograms()
}

func (s *Site) mayLackFiles(ctx context.Context, plan *Plan) (bool, error) {
	if !plan.HasChanges || !s.Module.PlanRunsPrograms() {
		return false, nil
	}
	if s.Module.RunsLocalExec() {
		return true, nil
	}
	details, err := s.Show(ctx, plan)
	return err == nil && s.NamesUnsavedFile(plan, details), err
}

// NamesUnsavedFile reports whether a plan gives a resource a file that is neither the unit's own nor saved with the plan.
func (s *Site) NamesUnsavedFile(plan *Plan, details *engine.Details) bool {
	return s.dir.NamesFileBeyond(plan.Artifacts, details.AppliedStrings())
}
