package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/stack/module"
)

// Values says how what the engine plans with differs from what the apply will have.
// The zero value is for a plan that is made with the true values.
type Values struct {
	Workspace string
	// Inputs has the root variables that are not wholly known yet, as far as they are.
	Inputs map[string]cty.Value
	// UnknownVariables names those that the engine has as unknown, and Substituted those for which it has a present value or a mock.
	UnknownVariables, Substituted []string
	// RemoteStates has the outputs to come of each terraform_remote_state, by the address of its instance or of all of them.
	RemoteStates map[string]cty.Value
	// UnknownOutputs names those that the engine has as unknown, and PresentOutputs says that it has others as they are now.
	UnknownOutputs []string
	PresentOutputs bool
	// AfterDeletion says that a unit before this one destroys something. Without that, an awaited value may well turn out as it is now.
	AfterDeletion bool
	// Earlier, if set, is a failed plan that was made with the true values. Its decisions overrule those made with others.
	Earlier *engine.Details
}

// Exact says that the engine is given nothing false: at most unknowns.
func (v Values) Exact() bool { return len(v.Substituted) == 0 && !v.PresentOutputs }

// refusedFate is the mildest that an instance with prevent_destroy may not have. One that is refused stops a deletion before it.
func (v Values) refusedFate() module.Fate {
	switch {
	case len(v.Inputs)+len(v.RemoteStates) == 0:
		return module.Goes
	case v.AfterDeletion:
		return module.MayGo
	}
	return module.Goes + 1
}

// An Outlook is all that can be told of a unit's apply from plans that are not final.
type Outlook struct {
	// Details has their decisions, and a deletion for each existing instance whose key is not known to stay.
	Details *engine.Details
	// Unplanned lists the other existing instances of which it is not known what the apply will do to them.
	Unplanned []string
	// blind says that a provider has lacked its settings, so that no output can be trusted.
	blind bool
	// rekeyed lists the instances behind those deletions.
	rekeyed []string
}

// Foresee completes a plan that has failed, or was made with substitutes.
func (u Unit) Foresee(plan *engine.Details) (*Outlook, error) {
	plan, err := plan.Overlaid(u.Values.Earlier)
	if err != nil {
		return nil, err
	}
	instances, trust := plan.Instances(), u.trust()
	forecast := u.forecast(plan, instances, trust)
	outlook := &Outlook{}
	var protected []string
	for _, address := range slices.Sorted(maps.Keys(instances)) {
		i := instances[address]
		if !i.Exists() || trust(i) == module.Exact || i.Destroyed() && !i.Replaced() {
			continue
		}
		switch fate := forecast.Fate(address); {
		case fate >= u.Values.refusedFate() && u.Module.PreventsDestroy(address):
			protected = append(protected, address)
		case fate >= module.MayGo:
			outlook.rekeyed = append(outlook.rekeyed, address)
		case !i.Decided() || fate == module.MayDiffer && !i.Replaced():
			outlook.Unplanned = append(outlook.Unplanned, address)
		}
	}
	if len(protected) > 0 {
		return nil, &gate.Refusal{Guard: gate.PreventDestroy,
			Reason: fmt.Sprintf("%s has prevent_destroy, and its key is not known to stay", some(protected)),
			Advice: "Nothing was changed. Give it a key that is known before the apply, with a moved block, or first apply what its key comes from"}
	}
	outlook.Details, err = plan.Deleting(outlook.rekeyed)
	return outlook, err
}

// trust says how far the values of a plan's instances hold.
func (u Unit) trust() func(engine.Instance) module.Trust {
	certain := u.Values.Earlier.Instances()
	return func(i engine.Instance) module.Trust {
		switch {
		case i.Decided() && (u.Values.Exact() || certain[i.Address].Decided()):
			return module.Exact
		case i.Decided() || i.WasRead():
			return module.Conditional
		}
		return module.Doubtful
	}
}

// Extrapolate asks the engine about the existing instances that a failed plan has not reached. Where
// a for_each lacks only some of its keys, a copy with the known keys and a new one can be planned,
// and shows what is replaced further on. The error is the engine's, if it refuses that replacement.
func (u Unit) Extrapolate(ctx context.Context, e Engine, failed *engine.Details) (*engine.Details, error) {
	instances := failed.Instances()
	if len(instances) == 0 {
		return failed, nil
	}
	forecast := u.forecast(failed, instances, u.trust())
	unreached := slices.DeleteFunc(slices.Collect(maps.Keys(instances)), func(address string) bool {
		return !instances[address].Exists() || instances[address].Decided() || forecast.Fate(address) >= module.MayGo
	})
	if len(unreached) == 0 {
		return failed, nil
	}
	files := forecast.WithKnownKeys()
	if len(files) == 0 {
		return failed, nil
	}
	copied := e.PlanCopy(ctx, files)
	defer copied.Discard()
	if failure, ok := copied.Failure(); ok && slices.ContainsFunc(failure.Diagnostics(), engine.Diagnostic.PreventsDestroy) {
		return nil, failure
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return failed.Adopting(copied.Details, unreached)
}

func (u Unit) forecast(plan *engine.Details, instances map[string]engine.Instance, trust func(engine.Instance) module.Trust) *module.Forecast {
	return u.Module.Forecast(u.facts(plan, instances, trust))
}

func (u Unit) facts(plan *engine.Details, instances map[string]engine.Instance, trust func(engine.Instance) module.Trust) module.Facts {
	v := u.Values
	given := module.Given{Inputs: v.Inputs, Values: plan.Variables(), Env: map[string]string{"TF_WORKSPACE": v.Workspace}}
	maps.DeleteFunc(given.Values, func(name string, _ cty.Value) bool { _, awaited := v.Inputs[name]; return awaited })
	return module.Facts{Given: given, Substituted: v.Substituted, Instance: func(address string) (cty.Value, module.Trust) {
		outputs, awaited := v.RemoteStates[address]
		if !awaited && len(v.RemoteStates) > 0 {
			outputs, awaited = v.RemoteStates[module.BlockAddress(address)]
		}
		switch i := instances[address]; {
		case !awaited && trust(i) == module.Doubtful:
			return cty.DynamicVal, module.Doubtful
		case !awaited:
			return i.Value(), trust(i)
		case v.PresentOutputs:
			return cty.ObjectVal(map[string]cty.Value{"outputs": outputs}), module.Doubtful
		}
		return cty.ObjectVal(map[string]cty.Value{"outputs": outputs}), module.Exact
	}}
}

// Beyond words what the outlook has and a plan's own text does not; "" if nothing.
func (o *Outlook) Beyond(shown []engine.Change) string {
	var lines []string
	for _, change := range o.Details.Changes {
		switch {
		case slices.Contains(shown, change):
		case slices.Contains(o.rekeyed, change.Address):
			lines = append(lines, fmt.Sprintf("  %s %s: its key is not known to stay", change.Action, change.Address))
		default:
			lines = append(lines, fmt.Sprintf("  %s %s", change.Action, change.Address))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "Once all its values are known, the unit will also:\n" + strings.Join(lines, "\n")
}
