package differential

import (
	"maps"
	"slices"

	"github.com/stackrun/stackrun/runner"
)

// A duty is what stackrun owes a unit whose producer is not selected. Terragrunt takes whatever the state has.
type duty int

const (
	mustRun duty = iota
	mayRefuse
	mustRefuse
)

func (h *history) dutyTo(u *unit, selected []*unit) duty {
	owed := mustRun
	for _, p := range u.upstream() {
		if slices.Contains(selected, p) {
			continue
		}
		state := h.theirs.now.of(h.tree, p)
		throughBlock := slices.Contains(u.producers, p)
		lacksSwitch := throughBlock && h.lacksSwitch(p)
		switch {
		case state.outputs[p.output()] == nil, throughBlock && state.isTainted(), lacksSwitch && !p.switchWasNull:
			return mustRefuse
		// A state does not tell a null output from one that is not applied yet, nor that a run failed before it.
		case lacksSwitch, state.isTainted(), h.failed[p.name+h.stage]:
			owed = mayRefuse
		}
	}
	return owed
}

func (h *history) lacksSwitch(p *unit) bool {
	return p.switchOutput != undeclared && h.theirs.now.of(h.tree, p).outputs["switch"] == nil
}

// stopped reports whether a run of stackrun failed at or before a unit, and left its resources as they were.
func (h *history) stopped(u *unit, run outcome) bool {
	status := run.of(u).Status
	untouched := maps.Equal(h.ours.before.of(h.tree, u).instances, h.ours.now.of(h.tree, u).instances)
	return !run.succeeded && untouched && (run.Error != "" || status == runner.Failed || status == runner.Blocked)
}

// notRefused returns the units that Terragrunt is to run too, and whether stackrun refused any.
func (h *history) notRefused(selected []*unit, applied outcome) (rest []*unit, refused bool) {
	var left []*unit
	for _, u := range selected {
		switch owed := h.dutyTo(u, selected); {
		case owed != mustRun && h.stopped(u, applied):
			left = append(left, u)
		case owed == mustRefuse:
			h.fail("%s ended as %q, but a producer that is not selected cannot serve it", u.name, applied.of(u).Status)
		case slices.ContainsFunc(u.upstream(), func(p *unit) bool { return slices.Contains(left, p) }):
			left = append(left, u)
		default:
			rest = append(rest, u)
		}
	}
	if len(left) > 0 && applied.Error != "" {
		return nil, true // it stopped before the first unit
	}
	return rest, len(left) > 0
}

// notRefusedInDestroy is notRefused for a destroy, which applies no producer first, and in which producers wait.
func (h *history) notRefusedInDestroy(selected []*unit, destroyed outcome) (rest []*unit, refused bool) {
	var left []*unit
	for _, u := range slices.Backward(selected) {
		waits := slices.ContainsFunc(left, func(consumer *unit) bool { return slices.Contains(consumer.upstream(), u) })
		if waits || slices.ContainsFunc(u.producers, h.lacksSwitch) && h.stopped(u, destroyed) {
			left = append(left, u)
		} else {
			rest = append(rest, u)
		}
	}
	if len(left) > 0 && destroyed.Error != "" {
		return nil, true
	}
	return rest, len(left) > 0
}

// lacksInput reports whether a unit, or any that it waits for, reads an output that is in no state.
// Terragrunt can then neither destroy it nor always read its outputs.
func (h *history) lacksInput(u *unit) bool {
	return slices.ContainsFunc(u.upstream(), func(p *unit) bool {
		return h.theirs.now.of(h.tree, p).outputs[p.output()] == nil || h.lacksInput(p)
	})
}
