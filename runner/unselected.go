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
			found.add(&stack.Problem{Unit: u.Path, Summary: fmt.Sprintf("the unit %s, and its layer %q comes before the selection", how, u.Layer),
				Detail: "Add --with-deps to this command, to apply earlier layers first."})
		}
	})
}

// warnOfSurvivors names the applied units that a destroy would leave without
// their producers, or without an earlier layer.
func (r *Run) warnOfSurvivors(ctx context.Context) {
	warn := func(format string, args ...any) {
		r.warnings = append(r.warnings, r.secrets.Redact(fmt.Sprintf(format, args...)))
		r.warn("", format, args...)
	}
	dependents := r.selection.Dependents(ctx)
	if paths := r.mayBeApplied(ctx, dependents); len(paths) > 0 {
		warn("applied units that are not selected depend on what is destroyed: %s. Add --with-dependents to destroy them first", hint.Some(paths, mostNamed))
	}
	if r.options.Ordered {
		return
	}
	later, err := r.selection.Later(ctx)
	if err != nil {
		warn("later layers may rest on what is destroyed, and cannot all be read: %s", hint.Headline(err))
	}
	later = slices.DeleteFunc(later, func(u *stack.Unit) bool { return slices.Contains(dependents, u) })
	if paths := r.mayBeApplied(ctx, later); len(paths) > 0 {
		warn("applied units of later layers may rest on what is destroyed: %s. Select them too, to destroy them first", hint.Some(paths, mostNamed))
	}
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

// nameOutdatedReaders tells of the units outside the selection that read an output which the run has changed.
func (r *Run) nameOutdatedReaders(ctx context.Context) {
	if r.mode.destroys || r.options.Ordered || ctx.Err() != nil || !slices.ContainsFunc(r.selected, func(u *unit) bool { return len(u.changedOutputs) > 0 }) {
		return
	}
	var readers, outputs []string
	for _, reader := range r.selection.Dependents(ctx) {
		for _, d := range reader.Dependencies {
			for _, name := range r.unit(d.Unit).changedOutputs {
				if d.Kind != stack.Order && supply.Reads(d, name) {
					readers, outputs = append(readers, reader.Path), append(outputs, name+" of "+d.Unit.Path)
				}
			}
		}
	}
	if len(readers) == 0 {
		return
	}
	readers = slices.Compact(readers)
	slices.Sort(outputs)
	r.warn("", "units that are not selected read outputs that have changed (%s): %s. Bring them up to date with %s",
		hint.Some(slices.Compact(outputs), 5), strings.Join(readers, ", "), hint.Command(append([]string{"apply"}, readers...)...))
}
