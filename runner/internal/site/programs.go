package site

// A plan's programs and a unit's hooks may write where no code says, as a script builds ../dist/app.zip. Another
// unit's programs, archives, hooks or provisioners may write there before the apply. This file tells when they may have.

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/workdir"
)

// runs counts each start and each end of something that may write files, so equal counts mean that nothing ran between them.
// hooks is for those that wait for their unit's turn, and builds for all else.
type runs struct {
	builds, hooks int
	// open is how many have not ended.
	open int
}

func (r runs) plus(more runs) runs {
	return runs{r.builds + more.builds, r.hooks + more.hooks, r.open + more.open}
}

// programRuns has the runs of all units.
type programRuns struct {
	mu     sync.Mutex
	all    runs
	byUnit map[string]runs

	began sync.Once
	// before is the digest of the saved plan whose programs were the last to run in this checkout, before this run.
	before string
}

func (p *programRuns) add(unit string, more runs) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byUnit == nil {
		p.byUnit = map[string]runs{}
	}
	p.all, p.byUnit[unit] = p.all.plus(more), p.byUnit[unit].plus(more)
}

func (p *programRuns) ofOthers(unit string) runs {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.byUnit[unit]
	return p.all.plus(runs{-own.builds, -own.hooks, -own.open})
}

func (v *Services) lastBuild() string {
	v.programs.began.Do(func() { v.programs.before = journal.TakeLastBuild(v.Project.Root) })
	return v.programs.before
}

func (s *Site) othersRuns() runs { return s.services.programs.ofOthers(s.home()) }

func (s *Site) noteRun(run runs) (ended func()) {
	s.services.lastBuild() // takes the note away, as this run may write over that build
	s.services.programs.add(s.home(), run.plus(runs{open: 1}))
	return func() { s.services.programs.add(s.home(), run.plus(runs{open: -1})) }
}

func (s *Site) notePlan(plan *Plan) (ended func()) {
	plan.home, plan.others, plan.runsPrograms = s.home(), s.othersRuns(), s.Module.PlanRunsPrograms()
	if !s.Module.PlanWritesFiles() {
		return func() {}
	}
	if s.planned.From.IsZero() {
		s.planned.From, s.beforePlans = time.Now(), plan.others
	}
	noteEnd := s.noteRun(runs{builds: 1})
	return func() { noteEnd(); s.planned.To = time.Now() }
}

// Overtaken reports whether another unit may have written over what a plan wrote, in a way that its apply does not undo.
func (s *Site) Overtaken(plan *Plan) bool {
	return plan != nil && s.othersRuns() != plan.others && (s.Module.PlanRunsPrograms() || s.dir.Displaced(plan.Artifacts))
}

// NeedsRebuild is [Site.Overtaken] for a saved plan, which may also have been overtaken before this run, or made in another checkout.
func (s *Site) NeedsRebuild(plan *Plan) bool {
	return (plan.elsewhere || s.othersRuns() != plan.others) && (plan.MayLackFiles || s.dir.Displaced(plan.Artifacts))
}

// NoteLastBuild spares a plan that is being saved its rebuild in this checkout, if nothing has overtaken it.
func (v *Services) NoteLastBuild(plan *Plan) {
	if plan.runsPrograms && v.programs.ofOthers(plan.home) == plan.others {
		_ = journal.SaveLastBuild(v.Project.Root, digestOf(plan))
	}
}

func digestOf(plan *Plan) string {
	d := digest.New()
	d.AddFiles(plan.File)
	return d.String()
}

// HasSavedBuild reports whether the plan itself has written one of its artifacts.
func (p *Plan) HasSavedBuild() bool {
	return slices.ContainsFunc(p.Artifacts, func(a workdir.Artifact) bool { return a.Original == "" && !a.Found })
}

// UnsavedFiles lists what a plan that ran in that time may have written beside its artifacts.
func (s *Site) UnsavedFiles(planned workdir.Span) []string { return s.dir.Unsaved(planned, true) }

// UnsavedBuild lists the files that this visit's plans have written in the checkout beside their artifacts, if the
// apply may read them. alone says that no other unit's programs ran meanwhile, so that the files are this unit's.
func (s *Site) UnsavedBuild(ctx context.Context, plan *Plan) (paths []string, alone bool) {
	if !s.Module.PlanRunsPrograms() || s.planned.To.IsZero() {
		return nil, false
	}
	// The run's own output may be going to a file, through tee or nohup.
	isTranscript := func(path string) bool { return strings.HasSuffix(path, ".txt") || strings.HasSuffix(path, ".out") }
	if paths = slices.DeleteFunc(s.dir.Unsaved(s.planned, false), isTranscript); len(paths) == 0 {
		return nil, false
	}
	if mayRead, err := s.mayLackFiles(ctx, plan); !mayRead && err == nil {
		return nil, false
	}
	return paths, s.beforePlans.open == 0 && s.beforePlans == s.othersRuns()
}

// NotBuiltAgain lists the files of an earlier visit's build that have been written over, and not by this visit's plans.
func (s *Site) NotBuiltAgain(build workdir.Traces) []string {
	replaced := build.Replaced()
	if len(replaced) == 0 || s.planned.To.IsZero() {
		return nil
	}
	written := s.dir.Unsaved(workdir.Span{From: s.planned.From, To: time.Now()}, false)
	return slices.DeleteFunc(replaced, func(path string) bool { return slices.Contains(written, path) })
}

func (s *Site) mayLackFiles(ctx context.Context, plan *Plan) (bool, error) {
	if !plan.HasChanges || !s.Module.PlanRunsPrograms() {
		return false, nil
	}
	if s.Module.RunsLocalExec() {
		return true, nil
	}
	details, err := s.Show(ctx, plan)
	return err == nil && s.dir.NamesFileBeyond(plan.Artifacts, details.AppliedStrings()), err
}
