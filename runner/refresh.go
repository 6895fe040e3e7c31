package runner

import (
	"context"

	"github.com/stackrun/stackrun/runner/internal/planner"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// planWithMinimalRefresh plans without a refresh and, if that changes objects which exist, again with only those refreshed.
func (e unitEngine) planWithMinimalRefresh(ctx context.Context, request site.PlanRequest) *planner.Plan {
	unrefreshed := request
	unrefreshed.SkipRefresh = true
	first := e.planOnce(ctx, unrefreshed)
	// A stale value may be what it has failed on, so then the second plan is an ordinary one.
	if first.Err == nil {
		if first.HasChanges() {
			request.RefreshOnly = first.Details.ChangedObjects()
		}
		if len(request.RefreshOnly) == 0 {
			first.Err = e.countAsNotRefreshed(ctx, first)
			return first
		}
	}
	first.Discard()
	return e.planOnce(ctx, request)
}

func (e unitEngine) countAsNotRefreshed(ctx context.Context, plan *planner.Plan) error {
	if state, readable := plan.File.PriorState(); readable {
		plan.File.NotRefreshed = state.Instances
		return nil
	}
	state, err := e.site.State(ctx, e.site.identity)
	if err == nil {
		plan.File.NotRefreshed = state.Instances
	}
	return err
}
