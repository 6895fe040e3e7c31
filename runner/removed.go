package runner

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
)

// checkRemoved adds the reasons against destroying removed units that only their states show.
func (r *Run) checkRemoved(ctx context.Context, found *findings) {
	if !r.mode.destroys {
		found.add(&stack.Problem{Summary: "removed units can only be destroyed", Detail: "Run `stackrun plan --removed` or `stackrun destroy --removed`."})
		return
	}
	if readers := r.mayBeApplied(ctx, r.selection.Dependents(ctx)); len(readers) > 0 && r.mode.changes && !r.options.Ordered {
		found.add(&stack.Problem{Summary: "removed units that are still applied depend on the selected ones: " + hint.Some(readers, mostNamed),
			Detail: "Select them too, to destroy them first."})
	}
	heirs, err := r.selection.Heirs(ctx, r.options.Query)
	if err != nil {
		found.addError(r.selected[0], err)
	}
	inParallel(r, heirs, func(of *stack.Unit) {
		heir := r.unit(of)
		found.addError(heir, r.refuseSharedState(ctx, heir))
	})
}

// refuseSharedState compares the state of a remaining unit with those of the removed ones.
func (r *Run) refuseSharedState(ctx context.Context, heir *unit) error {
	own, err := r.identity(ctx, heir)
	if err != nil {
		return &stack.Problem{Unit: heir.Path, Summary: "cannot tell whether it has taken over the state of a removed unit",
			Detail: fmt.Sprintf("%v\nIf it has not, add: --exclude %s", err, heir.Path)}
	}
	for _, u := range r.selected {
		// One that cannot be read fails in its turn.
		if old, err := r.identity(ctx, u); err == nil && site.SameState(own, old) {
			return &stack.Problem{Unit: u.Path, Summary: "its state belongs to " + heir.Path + ", which remains",
				Detail: fmt.Sprintf("If it is the same unit, add a moved block from %s to %s to stackrun.hcl.", u.rootPath, heir.rootPath)}
		}
	}
	return nil
}
