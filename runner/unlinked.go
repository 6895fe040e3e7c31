package runner

// This file catches what reads.go cannot find before the run. In a unit's turn, init and the hooks have brought all its code,
// which may read a state that it has never read before.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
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

// follows says whether an apply would put a unit after another.
func (r *Run) follows(ctx context.Context, u, other *unit) bool {
	if !u.runs || !other.runs {
		return r.selection.Project.History().Follows(ctx, u.Unit, other.Unit)
	}
	if r.mode.destroys {
		u, other = other, u
	}
	return slices.Contains(r.reachIn(r.order, u), other)
}

// supplyHiddenReads gives planned outputs to the remote states that init or a hook has brought, if the unit
// already follows their owners. It says whether any of those outputs is awaited.
func (t *turn) supplyHiddenReads(ctx context.Context, p *prepared) (awaits bool, err error) {
	r, e := t.run, p.inputs.exact
	for _, d := range p.hiddenReads {
		if owner := r.unit(d.Unit); !e.Verify || !owner.runs || !r.follows(ctx, t.unit, owner) {
			continue
		}
		e.awaitedStates = slices.DeleteFunc(e.awaitedStates, func(guess *stack.Dependency) bool {
			return guess.Name == d.Name && guess.Unit == d.Unit && (guess.Instance == "" || guess.Instance == d.Instance)
		})
		e.awaited = slices.DeleteFunc(e.awaited, func(text string) bool { return text == possibleRead(d) })
		if _, err := r.outputs(ctx, t.unit, e, supply.Edge{Dependency: d}); err != nil {
			return false, err
		}
		awaits = awaits || slices.Contains(e.awaitedStates, d)
	}
	if len(e.awaitedStates) > 0 && len(e.awaited) == 0 { // another data source may read the same unit
		e.awaited = []string{possibleRead(e.awaitedStates[0])}
	}
	return awaits, nil
}

func possibleRead(d *stack.Dependency) string { return d.Unit.Path + ", whose state it may read" }

// checkOrder refuses a unit whose hidden code reads a state which may be changed at the same time.
// It notes the other reads that may come too early.
func (t *turn) checkOrder(ctx context.Context, p *prepared) error {
	r, u, project := t.run, t.unit, t.run.selection.Project.History()
	for i, d := range slices.Concat(p.hiddenReads, p.unsettledReads) {
		owner := r.unit(d.Unit)
		if r.follows(ctx, u, owner) {
			continue
		}
		if i >= len(p.hiddenReads) || r.follows(ctx, owner, u) {
			u.unawaitedReads = append(u.unawaitedReads, d)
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

// checkPossibleReaders refuses to destroy a unit before another whose reads only its own turn will show.
func (t *turn) checkPossibleReaders(d *draft) error {
	readers := t.unit.possibleReaders
	if len(readers) == 0 || !t.run.destroysUnasked() || !slices.ContainsFunc(d.Changes(), engine.Change.Destroys) {
		return nil
	}
	return &gate.Refusal{Guard: gate.Order, Reason: "it may be read by units whose states cannot be seen before their turn: " + hint.Some(readers, mostNamed),
		Advice: `Add "output" to the commands of the hooks that open their states. To go on all the same, add --ordered`}
}

// staleStates names, by the address of each data source whose owner the files did not tell, the unit whose plan changes an output that it reads.
func (s *speculation) staleStates(ctx context.Context) map[string]string {
	changers := map[string]string{}
	_, unsettled := s.run.unlinkedReads(ctx, s.site.Site)
	for _, d := range unsettled {
		toCome := s.run.unit(d.Unit).published()
		if toCome != nil && (toCome.New || toCome.Unread || slices.ContainsFunc(toCome.Changed, func(name string) bool { return supply.Reads(d, name) })) {
			changers[d.Name] = d.Unit.Path
		}
	}
	return changers
}
