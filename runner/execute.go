package runner

import (
	"context"
	"slices"
	"time"

	"github.com/stackrun/stackrun/runner/internal/hint"
)

// Execute runs the command. The end of ctx starts nothing new, interrupts each
// engine once and waits for it.
//
// There is always a report, and it is there that units fail. An error means
// that the run stopped before it changed anything.
func (r *Run) Execute(ctx context.Context) (*Report, error) {
	report := &Report{Version: ReportVersion, Command: r.mode.verb, Destroying: r.mode.destroys, Started: time.Now(), Removed: r.selection.Removed, Units: []Result{}}
	report.Dir = hint.Relative(r.project.Root, r.project.Dir)
	if len(report.Removed) > 0 {
		report.ChangedSince = r.options.Query.ChangedSince
	}
	err := r.within(func() error { return r.execute(ctx) })
	for _, u := range r.selected {
		result := u.result
		if err != nil {
			result = r.resultOf(u, outcome{status: Skipped, reason: "the run stopped before it changed anything"})
		}
		report.Units = append(report.Units, result)
	}
	if err != nil {
		report.Error = err.Error()
	} else {
		report.CriticalPath = r.criticalPath()
	}
	report.Seconds = time.Since(report.Started).Seconds()
	return report, err
}

func (r *Run) execute(ctx context.Context) error {
	if err := r.clearOutputFolders(); err != nil {
		return err
	}
	if err := r.preflight(ctx); err != nil {
		return err
	}
	defer r.closeHooks(ctx)
	if proceed, err := r.review(ctx); !proceed {
		return err
	}
	if r.mode.changes {
		if err := r.writeJournal(); err != nil {
			return err
		}
	}
	r.walk(ctx, r.mode.main)
	if !r.mode.changes {
		r.suggestMoves()
	}
	r.nameOutdatedReaders(ctx)
	r.nameLateReaders()
	return r.savePlans(ctx)
}

func (r *Run) clearOutputFolders() error {
	if err := r.clearSavedPlans(); err != nil {
		return err
	}
	return r.clearJSON()
}

// review gives each unit the plan that is shown before anything changes, if the
// run has such a thing, and says whether the run goes on.
func (r *Run) review(ctx context.Context) (proceed bool, err error) {
	if r.saved != nil { // they bring the lock files for any init
		if err := r.adoptSavedPlans(ctx); err != nil || !r.gateSavedPlans() {
			return false, err
		}
	}
	if err := r.findReads(ctx); err != nil {
		return false, err
	}
	r.linkDependents()
	switch {
	case r.mode.preview != nil:
		if r.walk(ctx, r.mode.preview); ctx.Err() != nil {
			return false, nil
		}
		if r.any(Failed) {
			r.warn("", "the preview has failures, so nothing was changed. Mend them, or leave those units out with --exclude")
			return false, nil
		}
		r.suggestMoves()
		err = r.approvePreview(ctx)
	case r.mode.main.looksAhead:
		err = r.lookFirst(ctx)
	}
	return err == nil, err
}

// any says whether a selected unit has ended with one of the statuses.
func (r *Run) any(statuses ...Status) bool {
	return slices.ContainsFunc(r.selected, func(u *unit) bool { return slices.Contains(statuses, u.result.Status) })
}

// criticalPath walks back from the unit that ended last, each time to the
// prerequisite that kept it waiting longest.
func (r *Run) criticalPath() []string {
	var path []string
	for candidates := r.selected; ; {
		var last *unit
		for _, u := range candidates {
			if !u.result.Started.IsZero() && (last == nil || u.ended.After(last.ended)) {
				last = u
			}
		}
		if last == nil {
			slices.Reverse(path)
			return path
		}
		path, candidates = append(path, last.Path), nil
		if !r.mode.main.unordered {
			candidates = r.prerequisitesOf(last)
		}
	}
}
