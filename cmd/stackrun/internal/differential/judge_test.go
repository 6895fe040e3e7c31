package differential

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

// A verdict is how a unit must end in a round.
type verdict string

const (
	// The reference has run the unit.
	succeeds verdict = "succeeds"
	fails    verdict = "fails"
	// The reference has left the unit alone, and so must stackrun.
	blocked verdict = "blocked" // it waits for a unit that has not succeeded
	refused verdict = "refused" // it has an obstacle that the engine would not see, or the whole run has stopped
	held    verdict = "held"    // it would destroy something, and then a unit after it would meet an obstacle
)

func anyIsHeld(verdicts map[*unit]verdict) bool {
	return slices.Contains(slices.Collect(maps.Values(verdicts)), held)
}

// replay runs the reference on the units that stackrun had to run, one after the other.
func (h *history) replay(r request, obstacles map[*unit]obstacle, stopsAtOnce bool) map[*unit]verdict {
	verdicts := map[*unit]verdict{}
	for i, u := range r.units {
		o, hasObstacle := obstacles[u]
		waits := slices.ContainsFunc(r.units[:i], func(other *unit) bool { return r.waitsFor(u, other) && verdicts[other] != succeeds })
		// A job sees nothing but its own unit.
		seesObstacleAhead := r.command == "apply" && r.way != jobPerUnit &&
			slices.ContainsFunc(r.units[i+1:], func(other *unit) bool { return r.waitsFor(other, u) && obstacles[other] != noObstacle })
		switch {
		case stopsAtOnce:
			verdicts[u] = refused
		case waits:
			verdicts[u] = blocked
		case hasObstacle && !o.stopsEngine:
			verdicts[u] = refused
		case !hasObstacle && seesObstacleAhead && h.theirs.wouldDestroy(u):
			verdicts[u] = held
		case h.theirs.change(r.command, u):
			verdicts[u] = succeeds
		default:
			verdicts[u] = fails
		}
		// Two sides that fail alike on a tree that is wrong would prove nothing.
		if mustFail := hasObstacle || r.command == "apply" && u.isFaulty(); verdicts[u] == fails && !mustFail || verdicts[u] == succeeds && mustFail {
			h.fail("the test is wrong: the reference %s in %s", verdicts[u], u.name)
		}
	}
	return verdicts
}

// judge has the reference do what stackrun has just done, and compares all that came of it.
func (h *history) judge(r request, ours outcome) map[*unit]verdict {
	h.ours.readStates()
	obstacles, stopsAtOnce := map[*unit]obstacle{}, false
	order := order{units: h.units}
	for _, u := range r.units {
		if o := h.obstacleTo(u, r, ours); o != noObstacle {
			h.t.Logf("  %s: %s", u.name, o.what)
			obstacles[u] = o
			// There is no question unless all plans pass.
			stopsAtOnce = stopsAtOnce || r.way == asked || o == liveConsumer || o == unfitProducer && ours.Error != ""
		}
		if r.command == "apply" && u.network.pinned && h.replacesSubnets(u) {
			order.pinnedOverMounts = append(order.pinnedOverMounts, u)
		}
	}
	verdicts := h.replay(r, obstacles, stopsAtOnce)
	h.theirs.readStates()
	for _, u := range r.units {
		h.total.add("units: " + string(verdicts[u]))
		if verdicts[u] != succeeds {
			h.t.Logf("  %s: %s", u.name, verdicts[u])
		}
	}

	got, want := comparableEvents(r, verdicts, ours, h.theirs.takeEvents())
	if err := order.compare(got, want); err != nil {
		h.fail("%v", err)
	}
	h.total.addSome("events", len(want))
	if got, want := h.ours.now.facts(h.ours.before), h.theirs.now.facts(h.theirs.before); !slices.Equal(got, want) {
		h.fail("the states differ.\nOnly stackrun's:\n%s\nOnly the reference's:\n%s", strings.Join(without(got, want), "\n"), strings.Join(without(want, got), "\n"))
	}
	h.checkReport(r, verdicts, ours, stopsAtOnce)
	h.checkMessage(r, verdicts, obstacles)
	return verdicts
}

// comparableEvents leaves out the hooks that rightly run on one side alone.
func comparableEvents(r request, verdicts map[*unit]verdict, ours outcome, theirs []event) (got, want []event) {
	got, want = ours.events, theirs
	for _, u := range r.units {
		hook := func(kind string) event { return event{u.name, "hook", kind, r.command} }
		if r.way == savedPlans && u.sizeFrom == fromHook { // a clean checkout needs it to tell whether the plan is stale
			got = without(got, []event{{u.name, "hook", "before", "plan"}})
		}
		switch verdict := verdicts[u]; {
		case ours.of(u).Status == runner.Skipped && (r.way == skipping || r.way == resumed):
			want = without(want, []event{hook("before"), hook("after")})
		// It takes a plan to find an obstacle, a plan needs the before hook, and the error hook cleans up after that.
		case verdict == refused, verdict == held, verdict == blocked && (r.way == asked || anyIsHeld(verdicts)):
			got = without(got, []event{hook("before"), hook("error")})
		}
	}
	return got, want
}

// checkReport holds the exit code and the units' statuses to the verdicts.
func (h *history) checkReport(r request, verdicts map[*unit]verdict, ours outcome, stoppedAtOnce bool) {
	allSucceed := true
	for _, u := range r.units {
		allSucceed = allSucceed && verdicts[u] == succeeds
		if !stoppedAtOnce && ours.passed(u) != (verdicts[u] == succeeds) {
			h.fail("%s is reported as %q, but the verdict is %q", u.name, ours.of(u).Status, verdicts[u])
		}
	}
	if ours.succeeded() != allSucceed {
		h.fail("the exit code is %d", ours.exitCode)
	}
}

// checkMessage makes sure that stackrun has stopped for a right reason. One obstacle may hide the others.
func (h *history) checkMessage(r request, verdicts map[*unit]verdict, obstacles map[*unit]obstacle) {
	var words []string
	for u, o := range obstacles {
		h.total.add("obstacles: " + o.what)
		if verdicts[u] != blocked || anyIsHeld(verdicts) {
			words = append(words, o.says)
		}
		if r.command == "apply" && u.network.protected && !o.stopsEngine {
			words = append(words, protectedDatabase.says)
		}
		if o == unplannableTrigger && !u.network.pinned {
			words = append(words, unpinnedStep.says)
		}
	}
	if len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(h.ours.transcript.String(), word) }) {
		h.fail("stackrun has stopped, but says none of %q", words)
	}
}

// renameNumber ends the name of the main resource, which a plan lists as it is after a move.
var renameNumber = regexp.MustCompile(`\d+$`)

// checkPlan holds stackrun's plan to what its apply or destroy then did.
func (h *history) checkPlan(r request, planned outcome) {
	for i, e := range planned.events {
		if !e.isHook() || e.detail != "plan" || slices.Contains(planned.events[:i], e) {
			h.fail("a plan may only run its own hooks, once, but has done %q", planned.events)
		}
	}
	if planned.Error != "" {
		return // it has claimed nothing about any unit
	}
	for _, u := range r.units {
		before, now, result := h.ours.before.of(h.tree, u), h.ours.now.of(h.tree, u), planned.of(u)
		for address, was := range before.instances {
			if now.has(was.id) || result.NotPlanned && strings.Contains(result.Reason, address) { // of which it said that it cannot tell
				continue
			}
			if !slices.ContainsFunc(result.Changes, func(c runner.Change) bool {
				return slices.Contains([]string{"delete", "replace", "forget"}, c.Action) &&
					renameNumber.ReplaceAllString(c.Address, "") == renameNumber.ReplaceAllString(address, "")
			}) {
				h.fail("%s of %s is gone, but the plan listed only %v", address, u.name, result.Changes)
			}
			h.total.add("deletions that a plan listed")
		}
		if result.Status == runner.Unchanged && !slices.Equal(slices.Sorted(maps.Keys(before.instances)), slices.Sorted(maps.Keys(now.instances))) {
			h.fail("the plan called %s unchanged, but it has other resources now", u.name)
		}
	}
}
