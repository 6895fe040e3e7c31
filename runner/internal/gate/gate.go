// Package gate decides whether a plan may be applied. It runs nothing: it is
// given what the plan does, and what was said of it.
package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
)

// A Guard is one of the reasons for which a plan is refused. Reports carry its value.
type Guard string

// The guards.
const (
	PreventDestroy Guard = "prevent_destroy"
	NoDestroy      Guard = "no_destroy"
	Expect         Guard = "expect"
	Policy         Guard = "policy"
	// SavedPlan refuses what the saved plans do not hold.
	SavedPlan Guard = "saved_plan"
	// ApprovedPlan refuses what the plan that a pipeline's approver saw does not list.
	ApprovedPlan Guard = "approved_plan"
	// Approval refuses what the user was asked about, and did not approve.
	Approval Guard = "approval"
	// Step refuses a meta-target step that would harm what cannot be planned before it.
	Step Guard = "step"
	// Order refuses a unit that turns out to read the state of one that it does not wait for.
	Order Guard = "order"
	// Dependent holds a plan that destroys something, since a unit that depends on it cannot be applied.
	// It also fails such a dependent if its prevent_destroy cannot be checked beforehand.
	Dependent Guard = "dependent"
	// Owner refuses a plan that would destroy, or make again, what belongs to another unit.
	Owner Guard = "owner"
)

// A Refusal is final: no retry, errors block or flag for something else lifts it.
type Refusal struct {
	Guard  Guard
	Reason string
	Advice string
}

func (r *Refusal) Error() string { return r.Reason + "\n" + r.Advice }

// Rules are the guards of one run.
type Rules struct {
	// Destroying says that the run is a destroy, or the plan of one.
	Destroying bool
	NoDestroy  bool
	// Expected is nil without --expect.
	Expected Expected
	// Unguarded has the units that Expected does not bind.
	Unguarded []string
	// Approved, unless it is nil, lists all that may change.
	Approved Expected
	// Saved says that the run applies saved plans, and CanAsk that there is
	// someone to approve more than was shown.
	Saved, CanAsk bool
}

// A Plan is what a gate knows of one.
type Plan struct {
	Unit    string
	Changes []engine.Change
	// Protected is the unit's prevent_destroy.
	Protected bool
	// MayDestroy says that the unit has, or may have, resources that no plan covers.
	MayDestroy bool
	Verdicts   []Verdict
	// Unjudged names the policies that have had no plan to see.
	Unjudged []string
}

// A Verdict is what a policy made of a plan.
type Verdict struct {
	Policy string
	Output string
	// Failure is empty if the plan passed.
	Failure string
}

// Check returns a [*Refusal] unless the rules allow the plan.
func (r Rules) Check(p Plan) error {
	destroys := slices.DeleteFunc(slices.Clone(p.Changes), func(c engine.Change) bool { return !c.Destroys() })
	switch {
	case r.Destroying && p.Protected:
		return &Refusal{PreventDestroy, "prevent_destroy is set", "Unset it, or leave out the unit and all that it depends on with --exclude"}
	case r.NoDestroy && len(destroys) > 0:
		return &Refusal{NoDestroy, "--no-destroy refuses its plan: " + Describe(destroys), "If that is meant, run " + hint.Command("apply", p.Unit) + " without the flag"}
	case r.NoDestroy && p.MayDestroy:
		return &Refusal{NoDestroy, "--no-destroy refuses it: it is NOT PLANNED, so what it would destroy is not known",
			"Apply what it waits for, and plan it again with " + hint.Command("plan", p.Unit)}
	}
	if unexpected := r.Expected.lacks(p.Unit, destroys); len(unexpected) > 0 && !slices.Contains(r.Unguarded, p.Unit) {
		return &Refusal{Expect, "--expect refuses what the reviewed plan does not list: " + Describe(unexpected),
			"Have it reviewed with " + hint.Command("plan", p.Unit, "--report", "plan.json") + ", and give that report to --expect"}
	}
	if unlisted := r.Approved.omits(p.Unit, p.Changes); len(unlisted) > 0 {
		return &Refusal{ApprovedPlan, "its plan now has changes that the approved plan does not list: " + Describe(unlisted),
			"Something has changed since that plan, or it could not see this far. Start a new run, whose approver sees a new plan"}
	}
	return refusePolicies(p)
}

func refusePolicies(p Plan) error {
	if len(p.Unjudged) > 0 {
		return &Refusal{Policy, fmt.Sprintf("policy %q cannot see it: it is NOT PLANNED", p.Unjudged[0]),
			"Apply what it waits for, and plan it again with " + hint.Command("plan", p.Unit)}
	}
	var reasons, outputs []string
	for _, verdict := range p.Verdicts {
		if verdict.Failure != "" {
			reasons = append(reasons, fmt.Sprintf("policy %q %s", verdict.Policy, verdict.Failure))
			outputs = append(outputs, verdict.Output)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	outputs = append(outputs, "Change the unit or the policy, and see the verdict again with "+hint.Command("plan", p.Unit))
	return &Refusal{Policy, strings.Join(reasons, "; "), strings.TrimSpace(strings.Join(outputs, "\n"))}
}

// A Review is what was shown of a unit before the run began to change things.
// The zero value shows nothing.
type Review struct {
	Changes []engine.Change
	// Deferred says that it was not final. To approve that is to approve what the
	// unit later adds or updates, but nothing more that it destroys.
	Deferred bool
}

// Unseen returns what a plan does beyond the review. Departures are its changes
// that were shown with other values. It returns a [*Refusal] instead if there
// is such a thing, and nobody to ask about it.
func (r Rules) Unseen(review Review, p Plan, departures []engine.Change) ([]engine.Change, error) {
	if !r.Saved && !r.CanAsk {
		return nil, nil
	}
	shown := map[engine.Change]bool{}
	for _, change := range review.Changes {
		shown[change] = true
	}
	var unseen []engine.Change
	for _, change := range p.Changes {
		if !shown[change] && (!review.Deferred || change.Destroys()) {
			unseen = append(unseen, change)
		}
	}
	for _, change := range departures {
		if !slices.Contains(unseen, change) {
			unseen = append(unseen, change)
		}
	}
	if len(unseen) > 0 && !r.CanAsk {
		return nil, &Refusal{SavedPlan, "its plan now has changes that the saved plans do not hold: " + Describe(unseen),
			"Make the plans again with `stackrun plan --out DIR`, and review them"}
	}
	return unseen, nil
}

// Describe words the first few changes in one line.
func Describe(changes []engine.Change) string {
	parts := make([]string, len(changes))
	for i, change := range changes {
		parts[i] = string(change.Action) + " " + change.Address
	}
	return hint.Some(parts, 5)
}
