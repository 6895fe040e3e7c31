package runner

// The files do not show every terraform_remote_state, nor always whose state one reads: a hook may write
// code, a module may be one that only the engine can download, and a key may come from an output.
// But the state of an applied unit records each of them, with all its settings. So before anything changes,
// the states of the units with such a gap are read. The run then keeps the order that they show, and
// waits for the owners that are only possible too, as far as that closes no cycle.
//
// No hook runs more often for this. Where one would, or would run before the units that its own waits for,
// the state is reached by remote_state alone. Without that block, the unit is left to its turn (unlinked.go).

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// A reader is a unit whose edges may be incomplete.
type reader struct {
	*unit
	history.Gap
	// sure lead to the owners of the states that it reads, and doubtful to the units that may own one.
	sure, doubtful []*stack.Dependency
	// backendOnly says that its state is to be reached by remote_state alone, so that none of its programs runs.
	backendOnly bool
	// failure is why its state could not be read.
	failure error
}

// isUnknown says that neither its module nor its state could be read, so it may read any.
func (u *reader) isUnknown() bool { return u.failure != nil && u.Unread != nil }

// findReads completes the run's order, and refuses a destroy that may take a state from under its reader.
func (r *Run) findReads(ctx context.Context) error {
	if !r.mode.gated {
		return nil
	}
	readers := slices.Concat(r.selectedReaders(ctx), r.survivingReaders(ctx))
	if len(readers) == 0 {
		return ctx.Err()
	}
	inParallel(r, readers, func(u *reader) {
		u.doubtful = u.Doubts
		u.failure = r.withTimeout(ctx, u.activity, func(ctx context.Context) error { return r.readRecord(ctx, u) })
		if u.isUnknown() && !u.backendOnly && r.mode.verb == Apply { // it may read any unit, so their deletions wait for its plan
			for _, other := range r.selection.Units {
				u.doubtful = append(slices.Clip(u.doubtful), &stack.Dependency{Kind: stack.Order, Unit: other})
			}
		}
	})
	graph := r.selection.Graph()
	r.addWaits(graph, readers, func(u *reader) []*stack.Dependency { return u.sure })
	// A doubt that goes against what is known is no reason to stop a destroy.
	known := graph.Reverse()
	r.addWaits(graph, readers, func(u *reader) []*stack.Dependency { return u.doubtful })
	if err := cmp.Or(ctx.Err(), r.setOrder(graph)); err != nil {
		return err
	}
	r.spreadSideEffects()
	if !r.mode.destroys {
		return nil
	}
	var found findings
	r.checkReaders(readers, known, &found)
	return found.sorted().Err()
}

// selectedReaders returns those of the run's units that have a gap.
func (r *Run) selectedReaders(ctx context.Context) (readers []*reader) {
	if len(r.selected) == 1 && !r.mode.skips {
		return nil
	}
	gaps := map[*stack.Unit]history.Gap{}
	for i, gap := range r.selection.Project.History().Gaps(ctx, r.selection.Units) {
		gaps[r.selection.Units[i]] = gap
	}
	// The programs that set a unit up may need what the units before it are yet to make. In a destroy all that is there.
	tooEarly, takeTurns := unitSet{}, r.hooksTakeTurns()
	for _, u := range r.selected {
		gap := gaps[u.Unit]
		tooEarly[u] = gap.SetUpByPrograms && (takeTurns || !r.mode.destroys && len(r.prerequisitesOf(u)) > 0) ||
			slices.ContainsFunc(u.Dependencies, func(d *stack.Dependency) bool { return d.Kind == stack.Outputs && tooEarly[r.unit(d.Unit)] })
		if u.runs && gap.Exists() {
			readers = append(readers, &reader{unit: u, Gap: gap, backendOnly: tooEarly[u]})
		}
	}
	return readers
}

// survivingReaders returns the units with a gap that a destroy leaves. Hooks are common, and other states may take other credentials.
// So a unit whose only gap is a hook is asked only if its state is in the store of a destroyed one, and without running its programs.
func (r *Run) survivingReaders(ctx context.Context) (readers []*reader) {
	if !r.mode.destroys || r.options.Ordered && !r.options.Query.Removed {
		return nil
	}
	project := r.project.History()
	others := slices.DeleteFunc(project.AllUnits(ctx), func(u *stack.Unit) bool { return r.unit(u).runs || project.LiveAt(ctx, u.ID) == nil })
	for i, gap := range project.Gaps(ctx, others) {
		hasCause := gap.Unread != nil || gap.HookNamesCode || len(r.toRunning(gap.Doubts)) > 0
		if hasCause || gap.Exists() && history.SharesStore(ctx, others[i], r.selection.Units) {
			isFree := !gap.SetUpByPrograms && others[i].LocalState(ctx)
			readers = append(readers, &reader{unit: r.unit(others[i]), Gap: gap, backendOnly: !hasCause && !isFree})
		}
	}
	return readers
}

// toRunning returns the edges that lead to units of the run.
func (r *Run) toRunning(edges []*stack.Dependency) []*stack.Dependency {
	return slices.DeleteFunc(slices.Clone(edges), func(d *stack.Dependency) bool { return !r.unit(d.Unit).runs })
}

// addWaits makes each reader of the run wait for the units that its edges lead to, but for those that wait for it.
func (r *Run) addWaits(graph *dag.Graph, readers []*reader, edgesOf func(*reader) []*stack.Dependency) {
	waiters := graph.Reverse()
	for _, u := range readers {
		if !u.runs || len(edgesOf(u)) == 0 {
			continue
		}
		later := r.reachIn(waiters, u.unit)
		for _, d := range edgesOf(u) {
			owner := r.unit(d.Unit)
			if slices.Contains(later, owner) {
				u.lateReads = append(u.lateReads, d)
				continue
			}
			d.Instance = "" // which instance of the data source reads it shows only in the unit's turn
			if u.foundReads = append(u.foundReads, d); owner.runs {
				graph.Wait(u.Path, owner.Path)
				waiters.Wait(owner.Path, u.Path)
			}
		}
	}
}

// reachIn returns a unit and all that it waits for in a graph.
func (r *Run) reachIn(graph *dag.Graph, from *unit) []*unit {
	return r.edges().Reach([]*unit{from}, func(u *unit) []*unit { return r.unitsAt(graph.Prerequisites(u.Path)) }, nil)
}

// checkReaders finds those that a destroy may leave without a state that they read. known has the waiters of each unit, without the guesses.
func (r *Run) checkReaders(readers []*reader, known *dag.Graph, found *findings) {
	for _, u := range readers {
		// untold leaves out the owners to which it has an edge: checkSurvivors reports those.
		untold := func(edges []*stack.Dependency) (paths []string) {
			for _, d := range r.toRunning(edges) {
				if !slices.ContainsFunc(u.Dependencies, func(e *stack.Dependency) bool { return e.Unit == d.Unit }) {
					paths = append(paths, d.Unit.Path)
				}
			}
			slices.Sort(paths)
			return slices.Compact(paths)
		}
		const remedy = "Destroy it first, or give the order with `after` in stackrun.hcl"
		var summary, advice string
		sure, doubtful := untold(u.sure), untold(u.doubtful)
		if u.runs {
			sure, doubtful = nil, untold(slices.DeleteFunc(slices.Clone(u.lateReads), func(d *stack.Dependency) bool {
				return slices.Contains(r.reachIn(known, u.unit), r.unit(d.Unit))
			}))
		}
		switch {
		case len(sure) > 0:
			summary, advice = fmt.Sprintf("%s stays, and its state shows that it reads what is destroyed: %s", u.Path, hint.Some(sure, mostNamed)), remedy
		case len(doubtful) > 0:
			summary, advice = fmt.Sprintf("%s may read what is destroyed before it: %s", u.Path, hint.Some(doubtful, mostNamed)), remedy
		case u.isUnknown():
			summary = u.Path + " may read what is destroyed, and neither its module nor its state can be read"
			advice = "Try again once this is mended: " + strings.TrimRight(hint.Headline(u.Unread)+"; "+hint.Headline(u.failure), ".")
		default:
			continue
		}
		if r.mode.changes && r.options.Approve == nil && !r.options.Ordered {
			found.add(&stack.Problem{Summary: summary, Detail: "Nothing was destroyed. " + advice + ". To go on all the same, add --ordered."})
		} else {
			r.warnBeforeApproval(summary, advice)
		}
	}
}
