package runner

// A preview cannot plan every dependent of a unit that destroys something. Where a prevent_destroy may lie in what it
// has not seen, the dependent fails as if its plan had met that: a hold stops the producer, and a question is not asked.

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/history"
)

// precedesDeletion says that an apply follows the pass's plans, in which an earlier unit may destroy something.
func (t *turn) precedesDeletion() bool {
	return (t.pass.previews || t.run.options.SavePlans != "") && !t.run.mode.destroys && t.unit.earlier().destroys
}

func (t *turn) checkUnseen(ctx context.Context, d *draft) error {
	r, u := t.run, t.unit
	// Only a plan that runs the hooks tells what they write. One that was reviewed has run them, or has shown its deletions.
	mayLackCode := d.lacksHooks && t.pass.silent && r.gates.Expected == nil && u.reviewed == nil
	if !t.precedesDeletion() || !d.mayDestroy && !mayLackCode {
		return nil
	}
	code, reason := history.CodeOf(ctx, u.Unit), ""
	if at := slices.IndexFunc(d.unplanned, code.Protects); at >= 0 {
		reason = d.unplanned[at] + " has prevent_destroy, and cannot be planned yet: " + d.deferred
	} else if d.mayDestroy && !d.Succeeded() && code.HasProtected() {
		reason = "it has prevent_destroy, and cannot be planned yet: " + d.deferred
	} else if mayLackCode {
		reason = u.protectionByHooks(ctx, d, code)
	}
	destroyer := r.destroyerBefore(u)
	if reason == "" || destroyer == nil || len(d.unplanned) == 0 && !r.isReached(u, code) {
		return nil
	}
	advice := destroyer.Path + " would destroy something before that shows."
	if !t.pass.silent { // a hold gives the command itself
		advice += " If that is meant, apply it first with " + hint.Command("apply", destroyer.Path)
	}
	return &gate.Refusal{Guard: gate.Dependent, Reason: reason, Advice: advice}
}

// protectionByHooks says which of a plan's deletions the hooks that it lacks may forbid; "" if none.
func (u *unit) protectionByHooks(ctx context.Context, d *draft, code history.Code) string {
	for _, declared := range []bool{false, true} {
		at := slices.IndexFunc(d.Changes(), func(c engine.Change) bool { return c.Destroys() && code.Has(c.Address) == declared })
		if at >= 0 && changes.HooksMayProtect(ctx, u.Dir, declared) {
			return "a hook may write a prevent_destroy for " + d.Changes()[at].Address + ", and its hooks run only in its turn"
		}
	}
	return ""
}

// destroyerBefore returns a unit whose plan lists a deletion, and on which u depends at any distance; or nil.
func (r *Run) destroyerBefore(u *unit) *unit {
	for _, earlier := range r.edges().Reach(r.prerequisitesOf(u), r.prerequisitesOf, nil) {
		if earlier.shown != nil && !earlier.shown.spent && slices.ContainsFunc(earlier.shown.Changes(), engine.Change.Destroys) &&
			slices.Contains(r.edges().Reach(earlier.dependents, r.edges().Dependents, nil), u) {
			return earlier
		}
	}
	return nil
}

// isReached says that an earlier plan changes an output that a unit reads, or a kind of object that it looks up.
func (r *Run) isReached(u *unit, code history.Code) bool {
	earlier := u.earlier()
	readsChange := func(d *stack.Dependency) bool {
		toCome := r.unit(d.Unit).published()
		return toCome != nil && d.Kind != stack.Order && (toCome.New || toCome.Unread ||
			slices.ContainsFunc(slices.Concat(toCome.Changed, r.unit(d.Unit).doubtfulOutputs()), func(name string) bool { return supply.Reads(d, name) }))
	}
	return slices.ContainsFunc(slices.Concat(u.Dependencies, u.PossibleReads, u.foundReads), readsChange) ||
		slices.ContainsFunc(code.DataSourceTypes(), func(dataType string) bool { return earlier.pending.Changer(dataType) != "" })
}
