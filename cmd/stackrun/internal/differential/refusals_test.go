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
		lacksSwitch := throughBlock && p.switchOutput != undeclared && state.outputs["switch"] == nil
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

// notRefused returns the units that Terragrunt is to run too, and whether stackrun refused any.
func (h *history) notRefused(selected []*unit, applied outcome) (rest []*unit, refused bool) {
	var left []*unit
	for _, u := range selected {
		status := applied.of(u).Status
		untouched := maps.Equal(h.ours.before.of(h.tree, u).instances, h.ours.now.of(h.tree, u).instances)
		stopped := !applied.succeeded && untouched && (applied.Error != "" || status == runner.Failed || status == runner.Blocked)
		switch owed := h.dutyTo(u, selected); {
		case owed != mustRun && stopped:
			left = append(left, u)
		case owed == mustRefuse:
			h.fail("%s ended as %q, but a producer that is not selected cannot serve it", u.name, status)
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

// lacksInput reports whether a unit, or any that it waits for, reads an output that is in no state.
// Terragrunt can then neither destroy it nor always read its outputs.
func (h *history) lacksInput(u *unit) bool {
	return slices.ContainsFunc(u.upstream(), func(p *unit) bool {
		return h.theirs.now.of(h.tree, p).outputs[p.output()] == nil || h.lacksInput(p)
	})
}
