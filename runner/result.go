package runner

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/move"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
)

// An outcome is what a unit's turn has come to so far.
type outcome struct {
	started time.Time
	status  Status
	reason  string
	// failure, if set, overrules status and reason.
	failure error

	// texts has that of each plan with changes, or what a command printed.
	texts []string
	// changes are those planned or, in an apply, made. Without counted, they may not be all.
	changes            []engine.Change
	counted            bool
	notDone, unapplied []engine.Change
	// tainted has the addresses, among notDone, whose objects were made but not finished.
	tainted      []string
	notPlanned   bool
	notRefreshed int
	metaTargets  []string
	verdicts     []gate.Verdict
	movedFrom    string
	// steps are the moves of resources from and to the unit.
	steps []move.Step
}

func (o *outcome) addMetaTargets(targets []string) {
	for _, target := range targets {
		if !slices.Contains(o.metaTargets, target) {
			o.metaTargets = append(o.metaTargets, target)
		}
	}
}

// finish is the one place that writes a unit's result.
func (r *Run) finish(u *unit, o outcome) {
	u.result = r.resultOf(u, o)
	r.emit(Event{Kind: UnitFinished, Unit: u.Path, Result: new(u.result)})
}

// resultOf words an outcome, free of secrets.
func (r *Run) resultOf(u *unit, o outcome) Result {
	redact := r.secrets.For(u.Path).Redact
	list := func(changes []engine.Change) (listed []Change) {
		for _, change := range changes {
			listed = append(listed, Change{Address: change.Address, Action: string(change.Action)}.Masked(redact))
		}
		return listed
	}
	o.changes = append(move.Arrivals(o.steps, u.Path), o.changes...)
	result := Result{
		Path: u.Path, Layer: u.Layer, Status: o.status, Reason: redact(o.reason), Dependencies: dependencyPaths(u.Unit),
		Counted: o.counted, Changes: list(o.changes), NotDone: list(o.notDone), Unapplied: list(o.unapplied), NotPlanned: o.notPlanned, NotRefreshed: o.notRefreshed,
		MetaTargets: []string{}, MovedFrom: o.movedFrom, Diff: redact(strings.Join(o.texts, "\n\n")), Started: o.started,
	}
	result.count(o.changes)
	for i, change := range o.notDone {
		result.NotDone[i].Tainted = change.Action != engine.Delete && slices.Contains(o.tainted, change.Address)
	}
	for _, target := range o.metaTargets {
		result.MetaTargets = append(result.MetaTargets, redact(target))
	}
	for _, verdict := range o.verdicts {
		result.Policies = append(result.Policies, PolicyResult{Name: verdict.Policy, Passed: verdict.Failure == "", Output: redact(verdict.Output)})
	}
	if !o.started.IsZero() {
		result.Seconds, result.Log = u.ended.Sub(o.started).Seconds(), u.activity.LogPath()
	}
	if o.failure == nil {
		return result
	}
	result.Status, result.Reason = Failed, hint.Headline(r.redacted(u.Path, o.failure))
	result.Error = redact(strings.TrimPrefix(o.failure.Error(), u.Path+": "))
	if refusal, ok := errors.AsType[*gate.Refusal](o.failure); ok {
		result.RefusedBy = Guard(refusal.Guard)
	}
	if failure, ok := errors.AsType[*site.Failure](o.failure); ok {
		result.File, result.Line = redact(failure.At.File), failure.At.Line
	} else if problem, ok := errors.AsType[*stack.Problem](o.failure); ok {
		result.File, result.Line = problem.File, problem.Line
	}
	if failure, ok := errors.AsType[*engine.Error](o.failure); ok && r.mode.use == site.ForVerbatim {
		result.ExitCode = failure.ExitCode
	}
	return result
}

func (r *Result) count(changes []engine.Change) {
	counts := map[engine.Action][]*int{
		engine.Create: {&r.Add}, engine.Update: {&r.Change}, engine.Delete: {&r.Destroy}, engine.Replace: {&r.Add, &r.Destroy},
		engine.Import: {&r.Import}, engine.Move: {&r.Move}, engine.Forget: {&r.Forget},
	}
	for _, change := range changes {
		for _, count := range counts[change.Action] {
			*count++
		}
	}
}

func dependencyPaths(u *stack.Unit) []string {
	paths := []string{}
	for _, d := range u.Dependencies {
		paths = append(paths, d.Unit.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
