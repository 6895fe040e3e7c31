package runner

// This file is the net under reads.go. In a unit's turn, init and the hooks have brought all its code,
// which may read a state that it has never read before.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

func (r *Run) unlinkedReads(ctx context.Context, s *site.Site) (hidden, unsettled []*stack.Dependency) {
	if len(s.Module.RemoteStates(nil)) == 0 {
		return nil, nil
	}
	return r.selection.Project.History().UnlinkedReads(ctx, s.Unit, s.Module, s.Given())
}

// checkOrder refuses a unit whose hidden code reads a state which may be changed at the same time.
// It notes the other reads that may come too early.
func (t *turn) checkOrder(ctx context.Context, p *prepared) error {
	r, u, project := t.run, t.unit, t.run.selection.Project.History()
	follows := func(a, b *unit) bool {
		if !a.runs || !b.runs {
			return project.Follows(ctx, a.Unit, b.Unit)
		}
		if r.mode.destroys {
			a, b = b, a
		}
		return slices.Contains(r.edges().Reach([]*unit{a}, r.prerequisitesOf, nil), b)
	}
	for i, d := range slices.Concat(p.hiddenReads, p.unsettledReads) {
		owner := r.unit(d.Unit)
		if follows(u, owner) {
			continue
		}
		if i >= len(p.hiddenReads) || follows(owner, u) {
			u.lateReads = append(u.lateReads, d)
			continue
		}
		reason := fmt.Sprintf("%s (%s) reads the state of %s, and nothing orders the two: that code was not there before init", d.Name, d.At, d.Unit.Path)
		advice := "Apply one after the other or, for every run, add to stackrun.hcl:\n" + project.AfterBlock(u.Unit, d.Unit)
		// To stop a destroy now would only leave the reader behind.
		if (owner.runs || r.options.Ordered) && (!r.mode.destroys || !t.pass.applies) {
			return &gate.Refusal{Guard: gate.Order, Reason: reason, Advice: advice}
		}
		u.activity.Warn(reason + ". " + advice)
	}
	return nil
}

// staleStates names, by the address of each such data source, the unit whose plan changes an output that it reads.
func (s *speculation) staleStates(ctx context.Context) map[string]string {
	changers := map[string]string{}
	hidden, unsettled := s.run.unlinkedReads(ctx, s.site.Site)
	for _, d := range slices.Concat(hidden, unsettled) {
		if _, given := s.site.inputs.exact.consumed[edge{d.Name, d.Unit}]; given {
			continue
		}
		toCome := s.run.unit(d.Unit).published()
		if toCome != nil && (toCome.New || toCome.Unread || slices.ContainsFunc(toCome.Changed, func(name string) bool { return supply.Reads(d, name) })) {
			changers[d.Name] = d.Unit.Path
		}
	}
	return changers
}
