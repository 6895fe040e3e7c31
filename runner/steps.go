package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// This file makes up for what an apply in steps would do otherwise than one of the whole.

// carryTriggers notes the replacements that a step triggers outside itself. Once it
// is applied, no plan would find them: replace_triggered_by sees only changes in the same plan.
func (m *planner) carryTriggers(ctx context.Context, step *draft, configuresProvider bool) {
	m.triggered = slices.DeleteFunc(m.triggered, func(address string) bool {
		return slices.ContainsFunc(step.changes(), func(c engine.Change) bool { return c.Address == address && c.Destroys() })
	})
	var followers []string
	for _, change := range step.changes() {
		if change.Action == engine.Update || change.Action == engine.Replace {
			followers = append(followers, m.site.Module.TriggeredBy(change.Address)...)
		}
	}
	followers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(followers))), step.details.Covers)
	if len(followers) == 0 {
		return
	}
	request := site.PlanRequest{Targets: slices.Concat(step.targets, followers)}
	if configuresProvider { // that provider must read nothing yet
		request.Refresh = new(false)
	}
	probe := m.run.draft(ctx, m.unit, m.site, request)
	defer probe.discard()
	if !probe.hasChanges() || slices.ContainsFunc(step.changes(), func(c engine.Change) bool { return !slices.Contains(probe.changes(), c) }) {
		m.run.warn(m.unit.Path, "the step that applies %s first may trigger the replacement of %s, which cannot be planned yet, and will not be afterwards. "+
			"If it is due, apply again with -- -replace=ADDRESS", strings.Join(step.targets, ", "), strings.Join(followers, ", "))
		return
	}
	for _, address := range probe.details.Triggered() {
		if !step.details.Covers(address) && !slices.Contains(m.triggered, address) {
			m.triggered = append(m.triggered, address)
			m.run.notice(m.unit.Path, "this step triggers the replacement of %s. If the run stops before that, apply again with -- -replace=ADDRESS", address)
		}
	}
}

// planStep plans targets, and notes the pending moves that have kept it from doing so.
func (m *planner) planStep(ctx context.Context, targets []string) *draft {
	step := m.run.draft(ctx, m.unit, m.site, site.PlanRequest{Targets: targets})
	if failure, failed := step.failure(); failed && failure.All(engine.Diagnostic.AboutUnknown) && len(step.plan.Moved) > 0 {
		m.blockingMoves = step.plan.Moved
	}
	return step
}

// movesStep records pending moves and nothing else, or is nil. Every other step has to
// take the moved resources along, and fails if it is they that wait for the step.
func (m *planner) movesStep(ctx context.Context) *draft {
	if len(m.blockingMoves) == 0 || m.movesRecorded {
		return nil
	}
	m.movesRecorded = true
	step := m.run.draft(ctx, m.unit, m.site, site.PlanRequest{Targets: m.blockingMoves, OnlyMoves: true})
	if len(step.changes()) == 0 {
		step.discard()
		return nil
	}
	return step
}
