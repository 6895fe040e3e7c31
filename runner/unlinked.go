package runner

// Units are ordered before any is initialized, and some code is there only afterwards: what a hook writes,
// a module that only the engine can download, and in a mere plan those of the public registry.
// A terraform_remote_state in it has made no edge. This file is the net for that.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

func (r *Run) unlinkedReads(ctx context.Context, p *prepared) []*stack.Dependency {
	if len(p.Module.RemoteStates(nil)) == 0 {
		return nil
	}
	return r.selection.Project.History().UnlinkedReads(ctx, p.Unit, p.Module, p.Given())
}

// checkOrder refuses a unit that reads a state which may be changed at the same time, or after it.
// It follows a plan, which has run init.
func (t *turn) checkOrder(ctx context.Context, p *prepared) error {
	r, u, project := t.run, t.unit, t.run.selection.Project.History()
	for _, d := range r.unlinkedReads(ctx, p) {
		if project.Follows(ctx, u.Unit, d.Unit) || project.Follows(ctx, d.Unit, u.Unit) {
			continue
		}
		reason := fmt.Sprintf("%s (%s) reads the state of %s, and nothing orders the two: that code was not there before init", d.Name, d.At, d.Unit.Path)
		advice := "Run this again if it is in a module, which is installed now. For new checkouts and hooks' code, add to stackrun.hcl:\n" + project.AfterBlock(u.Unit, d.Unit)
		// To stop a destroy now would only leave the reader behind.
		if (r.unit(d.Unit).runs || r.options.Ordered) && (!r.mode.destroys || !t.pass.applies) {
			return &gate.Refusal{Guard: gate.Order, Reason: reason, Advice: advice}
		}
		u.activity.Warn(reason + ". " + advice)
	}
	return nil
}

// staleStates names, by the address of each such data source, the unit whose plan changes an output that it reads.
func (s *speculation) staleStates(ctx context.Context) map[string]string {
	changers := map[string]string{}
	for _, d := range s.run.unlinkedReads(ctx, s.site) {
		toCome := s.run.unit(d.Unit).published()
		if toCome != nil && (toCome.New || toCome.Unread || slices.ContainsFunc(toCome.Changed, func(name string) bool { return supply.Reads(d, name) })) {
			changers[d.Name] = d.Unit.Path
		}
	}
	return changers
}
