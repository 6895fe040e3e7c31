package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

// An obstacle is a reason for which a unit cannot be changed, and which shows before any change.
// Each is worked out from the tree and the reference's states, not from what stackrun says.
type obstacle struct {
	what string
	// says is a word that stackrun's message must have.
	says string
	// stopsEngine says that the reference fails too. The others are stackrun's own refusals.
	stopsEngine bool
}

var (
	noObstacle         = obstacle{}
	brokenPlan         = obstacle{"its plan fails", "Broken.", true}
	protectedDatabase  = obstacle{"its database is protected", "prevent_destroy", true}
	unpinnedStep       = obstacle{"an inferred step would destroy subnets under their mounts", "meta_targets", false}
	unplannableTrigger = obstacle{"a step would trigger the replacement of mounts that cannot be planned yet", "terraform_data.mount", false}
	unfitProducer      = obstacle{what: "a producer that is not selected cannot serve it"}
	liveConsumer       = obstacle{"an applied consumer is not selected", "--with-dependents", false}
)

// obstacleInPlan gives what the plan of a unit meets, once the selected units before it are applied.
func (h *history) obstacleInPlan(u *unit, selected []*unit) obstacle {
	n, state := u.network, h.stateOf(u)
	networks := []string{n.name()}
	for _, p := range u.upstream() {
		if slices.Contains(selected, p) {
			networks = append(networks, p.network.name())
		} else {
			networks = append(networks, fmt.Sprint(h.stateOf(p).output("network")))
		}
	}
	database, hasMounts := state.inputOf("database"), state.count("mount") > 0
	needsStep := h.replacesSubnets(u) || state.count("subnet") < n.subnets
	switch {
	case u.fault == failsPlan:
		return brokenPlan
	case hasMounts && needsStep && n.imageReplacesMounts && state.inputOf("image") != n.imageName():
		return unplannableTrigger
	case hasMounts && h.replacesSubnets(u) && !n.pinned:
		return unpinnedStep
	// The step takes the agent along, and the pause stands on that and waits for the mounts.
	case state.instances["terraform_data.pause"].id != "" && hasMounts && needsStep && !n.pinned && state.inputOf("image") != n.imageName():
		return unpinnedStep
	case n.protected && database != "" && database != strings.Join(networks, "+"):
		return protectedDatabase
	}
	return noObstacle
}

func (h *history) replacesSubnets(u *unit) bool {
	name := h.stateOf(u).inputOf("subnet[0]")
	return name != "" && name != u.network.name()
}

// obstacleTo gives what keeps a unit from being changed. Only where stackrun has a choice does its outcome count.
func (h *history) obstacleTo(u *unit, r request, ours outcome) obstacle {
	stopped := !ours.succeeded() && (ours.Error != "" || ours.of(u).Status == runner.Failed) &&
		h.ours.before.of(h.tree, u).sameInstances(h.ours.now.of(h.tree, u))
	if r.command == "apply" {
		if owed := h.dutyTo(u, r.units); owed == mustRefuse || owed == mayRefuse && stopped {
			return unfitProducer
		}
		return h.obstacleInPlan(u, r.units)
	}
	switch {
	// The answer in a terminal allows it, as does a pipeline's --ordered.
	case r.way == unattended && len(h.leftBehind(u, r.units)) > 0:
		return liveConsumer
	case stopped && slices.ContainsFunc(u.producers, h.lacksSwitch):
		return unfitProducer
	case h.isProtected(u):
		return protectedDatabase
	}
	return noObstacle
}

func (h *history) isProtected(u *unit) bool {
	return u.network.protected && h.stateOf(u).inputOf("database") != ""
}

// leftBehind lists the applied units that depend on u and are not selected.
func (h *history) leftBehind(u *unit, selected []*unit) []*unit {
	return slices.DeleteFunc(slices.Clone(h.units), func(other *unit) bool {
		return !other.dependsOn(u) || slices.Contains(selected, other) || len(h.stateOf(other).instances) == 0
	})
}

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
		state := h.stateOf(p)
		throughBlock := slices.Contains(u.producers, p)
		lacksSwitch := throughBlock && h.lacksSwitch(p)
		switch {
		case state.output(p.output()) == nil, throughBlock && state.isTainted(), lacksSwitch && !p.switchWasNull:
			return mustRefuse
		// A state does not tell a null output from one that is not applied yet, nor that a run failed before it.
		case lacksSwitch, state.isTainted(), h.failed[p.name+h.stage]:
			owed = mayRefuse
		}
	}
	return owed
}

func (h *history) lacksSwitch(p *unit) bool {
	return p.switchOutput != undeclared && h.stateOf(p).output("switch") == nil
}

// lacksInput reports whether a unit, or any that it waits for, reads an output that is in no state.
// Terragrunt can then neither destroy it nor always read its outputs.
func (h *history) lacksInput(u *unit) bool {
	return slices.ContainsFunc(u.upstream(), func(p *unit) bool {
		return h.stateOf(p).output(p.output()) == nil || h.lacksInput(p)
	})
}
