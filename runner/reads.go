package runner

// The files do not show every terraform_remote_state, nor always whose state one reads: a hook may write
// code, a module may be one that only the engine can download, and a key may come from an output.
// But the state of an applied unit records each of them, with all its settings. So before anything changes,
// the states of the units with such a gap are read. The run then keeps the order that they show, and
// waits for the owners that are only possible too, as far as that closes no cycle.
//
// No hook runs more often for this. Where one would, or would run before the units that its own waits for,
// that unit is left to its turn (unlinked.go).

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// A reader is a unit whose edges may be incomplete.
type reader struct {
	*unit
	history.Gap
	// sure lead to the owners of the states that it reads, and doubtful to the units that may own one.
	sure, doubtful []*stack.Dependency
	// waits says that it cannot be opened before its turn.
	waits bool
	// failure is why its state could not be read.
	failure error
}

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
			readers = append(readers, &reader{unit: u, Gap: gap, waits: tooEarly[u]})
		}
	}
	return readers
}

// survivingReaders returns the units with a gap that a destroy leaves. Any unit of the project may have hooks,
// and its state take other credentials, so one that gives no further cause is asked only if that takes no program.
func (r *Run) survivingReaders(ctx context.Context) (readers []*reader) {
	if !r.mode.destroys || r.options.Ordered && !r.options.Query.Removed {
		return nil
	}
	project := r.project.History()
	others := slices.DeleteFunc(project.AllUnits(ctx), func(u *stack.Unit) bool { return r.unit(u).runs || project.LiveAt(ctx, u.ID) == nil })
	for i, gap := range project.Gaps(ctx, others) {
		hasCause := gap.Unread != nil || gap.HookNamesCode || len(r.toRunning(gap.Doubts)) > 0
		if hasCause || gap.Exists() && !gap.SetUpByPrograms && others[i].LocalState(ctx) {
			readers = append(readers, &reader{unit: r.unit(others[i]), Gap: gap})
		}
	}
	return readers
}

// toRunning returns the edges that lead to units of the run.
func (r *Run) toRunning(edges []*stack.Dependency) []*stack.Dependency {
	return slices.DeleteFunc(slices.Clone(edges), func(d *stack.Dependency) bool { return !r.unit(d.Unit).runs })
}

// readRecord learns what the unit reads from its state, and from its module as init leaves that.
func (r *Run) readRecord(ctx context.Context, u *reader) error {
	if u.waits {
		return u.Unread
	}
	if _, err := r.moves.Survey(ctx, u.Unit, u.runs); err != nil {
		return err
	}
	if !u.runs || !u.SetUpByPrograms || u.Moved() {
		installs := u.Unread != nil && !r.mode.destroys
		return stateVisit{run: r, unit: u.unit, withInputs: installs}.open(ctx, func(s *site.Site) error {
			if installs {
				_ = s.Initialized(ctx, func() error { r.noteCode(ctx, u, s); return nil }) // its turn reports a failure
			}
			return r.noteReads(ctx, u, s)
		})
	}
	// This is the init of its turn, so its hooks get what they would there.
	e, err := r.evaluate(ctx, u.unit, r.mode.reading)
	if err != nil {
		return err
	}
	u.setUpFailure = r.visit(ctx, u.unit, e, r.mode.use, func(s *site.Site) error {
		if s.RepeatsInitHooks() && !r.mode.destroys { // a destroy looks at each state beforehand anyway
			return nil
		}
		return s.Run(ctx, "", func() error {
			r.noteCode(ctx, u, s)
			err = r.noteReads(ctx, u, s)
			return nil
		})
	})
	return cmp.Or(u.setUpFailure, err)
}

// noteCode finds the reads in what init has brought, which a unit that was never applied has no record of.
func (r *Run) noteCode(ctx context.Context, u *reader, s *site.Site) {
	if !r.mode.destroys {
		u.sure, _ = r.unlinkedReads(ctx, s)
	}
}

func (r *Run) noteReads(ctx context.Context, u *reader, s *site.Site) error {
	id, err := s.Identity(ctx)
	if err != nil {
		return err
	}
	state, err := s.Contents(ctx, id)
	if err != nil {
		return err
	}
	// A hook may yet unpack or choose the state of a unit that is to be destroyed.
	if r.mode.destroys && (!u.runs || !s.HasBeforeHooks("destroy")) {
		if u.doubtful = nil; len(state.Resources) == 0 {
			return nil
		}
	}
	var removed []*stack.Unit
	if r.options.Query.Removed {
		removed = r.selection.Units
	}
	sure, doubtful := r.project.History().RecordedReads(ctx, u.Unit, state.RemoteStates(), s.Module, s.Given(), removed)
	u.sure, u.doubtful = append(u.sure, sure...), slices.Concat(u.doubtful, doubtful)
	return nil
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
			d.Instance = "" // only its turn can tell that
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
		// The search for survivors has told of those with an edge.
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
		case u.failure != nil && u.Unread != nil:
			summary = u.Path + " may read what is destroyed, and neither its module nor its state can be read"
			advice = "Try again once this is mended: " + strings.TrimRight(hint.Headline(u.failure), ".")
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
