package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

// mostNamed is how many units a message names.
const mostNamed = 20

// checkEarlierLayers finds the units of earlier layers that are not selected, and not applied.
func (r *Run) checkEarlierLayers(ctx context.Context, found *findings) {
	earlier, err := r.selection.Earlier(ctx)
	if err != nil {
		found.addError(r.selected[0], err)
		return
	}
	inParallel(r, earlier, func(of *stack.Unit) {
		if excluded, _ := r.selection.Exclusion(ctx, of, "apply"); excluded != "" {
			return
		}
		u := r.unit(of)
		how, err := r.howUnapplied(ctx, u)
		found.addError(u, err)
		if how != "" {
			found.add(&stack.Problem{Unit: u.Path, Summary: fmt.Sprintf("the unit %s, and its layer %q comes before the selection", how+u.inWorkspace(), u.Layer),
				Detail: "Add --with-deps to this command, to apply earlier layers first." + u.workspaceAdvice(r.project.Root)})
		}
	})
}

// warnBeforeApproval warns now, and again whoever is asked to approve the run.
func (r *Run) warnBeforeApproval(summary, advice string) {
	r.warnings = append(r.warnings, r.secrets.Redact(summary+". "+advice))
	r.warn("", "%s. %s", summary, advice)
}

// checkSurvivors finds the applied units that a destroy would leave without their producers,
// or without an earlier layer. It refuses, unless someone has seen to them or will be asked.
func (r *Run) checkSurvivors(ctx context.Context, found *findings) {
	o := r.options
	tell := func(summary, advice string) {
		if r.destroysUnasked() && !o.Query.WithDependents {
			found.add(&stack.Problem{Summary: summary, Detail: "Nothing was destroyed. " + advice + ". If they are to stay, add --ordered."})
			return
		}
		r.warnBeforeApproval(summary, advice)
	}
	dependents := r.selection.Dependents(ctx)
	if paths := r.mayBeApplied(ctx, r.excludedDependents()); len(paths) > 0 {
		tell("applied units that their configuration excludes depend on what is destroyed: "+hint.Some(paths, mostNamed), "Destroy them first, without that exclusion")
	}
	if paths := r.mayBeApplied(ctx, dependents); len(paths) > 0 {
		tell("applied units that are not selected depend on what is destroyed: "+hint.Some(paths, mostNamed), "Add --with-dependents to destroy them first")
	}
	if o.Ordered {
		return
	}
	later, err := r.selection.Later(ctx)
	if err != nil {
		tell("later layers may rest on what is destroyed, and cannot all be read: "+hint.Headline(err), "See what is wrong with "+hint.Command("check"))
	}
	later = slices.DeleteFunc(later, func(u *stack.Unit) bool { return slices.Contains(dependents, u) })
	if paths := r.mayBeApplied(ctx, later); len(paths) > 0 {
		tell("applied units of later layers may rest on what is destroyed: "+hint.Some(paths, mostNamed), "Select them too, to destroy them first")
	}
}

// excludedDependents returns the selected units that do not run, and have an edge to one that does.
func (r *Run) excludedDependents() (units []*stack.Unit) {
	for _, u := range r.selected {
		if !u.runs && slices.ContainsFunc(u.Dependencies, func(d *stack.Dependency) bool { return r.unit(d.Unit).runs }) {
			units = append(units, u.Unit)
		}
	}
	return units
}

// mayBeApplied returns the units that are not known to be empty.
func (r *Run) mayBeApplied(ctx context.Context, units []*stack.Unit) []string {
	var mu sync.Mutex
	var paths []string
	inParallel(r, units, func(of *stack.Unit) {
		state, err := r.state(ctx, r.unit(of))
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			paths = append(paths, of.Path+" (whose state cannot be read)")
		} else if !state.Empty() {
			paths = append(paths, of.Path)
		}
	})
	slices.Sort(paths)
	return paths
}

// readersAmong returns those of the units that read one of the outputs along such edges, and the outputs that are read.
func (r *Run) readersAmong(units []*stack.Unit, edgesOf func(*stack.Unit) []*stack.Dependency, outputsOf func(*unit) []string) (readers, read []string) {
	for _, reader := range units {
		for _, d := range edgesOf(reader) {
			for _, name := range outputsOf(r.unit(d.Unit)) {
				if d.Kind != stack.Order && supply.Reads(d, name) {
					readers, read = append(readers, reader.Path), append(read, name+" of "+d.Unit.Path)
				}
			}
		}
	}
	slices.Sort(read)
	return slices.Compact(readers), slices.Compact(read)
}

func dependenciesOf(u *stack.Unit) []*stack.Dependency { return u.Dependencies }

func changedOutputsOf(u *unit) []string { return u.changedOutputs }

// nameLateReaders tells of the units that come before a producer, since their states read each other,
// and that read an output which the run has changed. Nothing else will bring those up to date.
func (r *Run) nameLateReaders() {
	name := func(need string, units []*stack.Unit, edgesOf func(*stack.Unit) []*stack.Dependency) {
		if readers, outputs := r.readersAmong(units, edgesOf, changedOutputsOf); len(readers) > 0 && !r.mode.destroys {
			r.warn("", "another apply %s needed for %s, which read outputs before they changed (%s). Run %s",
				need, strings.Join(readers, ", "), hint.Some(outputs, 5), hint.Command(append([]string{"apply"}, readers...)...))
		}
	}
	name("is", r.selection.LateReaders(), func(u *stack.Unit) []*stack.Dependency { return u.LateReads })
	name("may be", r.selection.Units, func(u *stack.Unit) []*stack.Dependency { return r.unit(u).unawaitedReads })
}

// nameOutdatedReaders tells of the units outside the selection that read an output which the run has changed.
func (r *Run) nameOutdatedReaders(ctx context.Context) {
	if r.mode.destroys || r.options.Ordered || ctx.Err() != nil || !slices.ContainsFunc(r.selected, func(u *unit) bool { return len(u.changedOutputs) > 0 }) {
		return
	}
	if readers, outputs := r.readersAmong(r.selection.EvidentDependents(ctx), dependenciesOf, changedOutputsOf); len(readers) > 0 {
		r.warn("", "units that are not selected read outputs that have changed (%s): %s. Bring them up to date with %s",
			hint.Some(outputs, 5), strings.Join(readers, ", "), hint.Command(append([]string{"apply"}, readers...)...))
	}
}

// nameDeprivedReaders tells, before it is applied, of those that read an output which a plan drops.
func (t *turn) nameDeprivedReaders(ctx context.Context, p *prepared, d *draft) {
	declared := p.Module.Outputs()
	dropped := slices.DeleteFunc(slices.Clone(d.gated().ChangedOutputs), func(name string) bool { return slices.Contains(declared, name) })
	if len(dropped) == 0 || t.run.mode.destroys {
		return
	}
	readers, outputs := t.run.readersAmong(t.run.selection.Dependents(ctx), dependenciesOf, func(u *unit) []string {
		if u != t.unit {
			return nil
		}
		return dropped
	})
	if len(readers) > 0 {
		t.unit.activity.Warn(fmt.Sprintf("its plan drops outputs (%s) that units which are not selected still read: %s. See them with %s",
			hint.Some(outputs, 5), hint.Some(readers, mostNamed), hint.Command("plan", t.unit.Path, "--with-dependents")))
	}
}
