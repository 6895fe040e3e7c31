package planner

// A step that updates or destroys something looks at the whole plan first:
//
//   - A failure of the whole that no step cures, such as prevent_destroy, stops the unit.
//   - The step takes along what its changes replace, destroy or trigger, so that the
//     engine orders all that in one apply, as it would have without steps.
//   - What cannot be planned yet cannot be taken along. The step is refused if it would
//     lose such a resource's triggered replacement, or destroy an object from under it.
//   - Nothing is replaced twice for a step's sake, unless that is pinned (recurring.go).

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack/module"
)

// lookBeforeProviders plans the whole without a refresh: a provider whose settings
// the step has yet to make would read the resources as someone else.
func (p *Planner) lookBeforeProviders(ctx context.Context, step *Plan) (*Plan, error) {
	whole := p.engine.Plan(ctx, site.PlanRequest{SkipRefresh: true})
	defer whole.Discard()
	if failure, failed := whole.Failure(); failed && slices.ContainsFunc(failure.Diagnostics(), engine.Diagnostic.PreventsDestroy) {
		step.Discard()
		return nil, whole.Err
	}
	step, err := p.look(ctx, step, whole, true)
	if err != nil || step.onlyCreates() {
		return step, err
	}
	if err := p.refusalOfNext(ctx, step, whole); err != nil {
		step.Discard()
		return nil, err
	}
	return step, nil
}

// refusalOfNext returns the refusal that a later step, for a count or for_each, would meet after the providers' step.
func (p *Planner) refusalOfNext(ctx context.Context, step, whole *Plan) error {
	targets, _ := p.trace(whole.Err)
	if len(targets) == 0 || whole.Details == nil {
		return nil
	}
	if len(p.pinned) > 0 {
		targets = p.pinned
	}
	next := p.engine.Plan(ctx, site.PlanRequest{Targets: targets, SkipRefresh: true})
	defer next.Discard()
	if !next.HasChanges() { // a failure may be the provider's
		return ctx.Err()
	}
	next.Targets = targets
	c, first := p.compare(next, whole), step.Details.Instances()
	c.changed = slices.DeleteFunc(c.changed, func(i engine.Instance) bool { return first[i.Address].Decided() })
	return c.refusal()
}

// look returns the step as it may be applied, with its outlook. It discards one that may not,
// and returns the whole in place of one that would only be repeated by it.
// blind says that a provider of the whole plan may have lacked its settings.
func (p *Planner) look(ctx context.Context, step, whole *Plan, blind bool) (_ *Plan, err error) {
	defer func() {
		if err != nil {
			step.Discard()
		}
	}()
	if !step.onlyCreates() && !p.mayCure(step, whole) {
		return nil, whole.Err
	}
	// An old engine saves nothing of a plan that fails. Then no instance has a decision.
	if err := p.engine.Read(ctx, whole); err != nil && (whole.Err == nil || ctx.Err() != nil) {
		return nil, err
	}
	var asked []engine.Change
	if slices.Equal(step.Targets, p.Pinned) {
		asked = step.Changes()
	}
	targets := step.Targets
	for {
		along := slices.DeleteFunc(p.compare(step, whole).takeAlong(), func(target string) bool { return slices.Contains(targets, target) })
		if len(along) == 0 {
			break
		}
		targets = slices.Concat(targets, along)
		wider := p.engine.Plan(ctx, site.PlanRequest{Targets: targets})
		if wider.Err != nil {
			wider.Discard()
			if failure, failed := wider.Failure(); whole.Details == nil && failed && Curable(failure) {
				break
			}
			return nil, wider.Err
		}
		step.Discard()
		wider.Targets, step = step.Targets, wider
	}
	if err := p.compare(step, whole).refusal(); err != nil {
		return nil, err
	}
	if twice := p.harmedTwice(step, asked); len(twice) > 0 {
		if blind || !step.covers(whole) {
			return nil, p.refuseTwice(twice, targets)
		}
		step.Discard()
		return whole, nil
	}
	for _, address := range p.replacedAgain(step) {
		p.Warn(address + " would be replaced twice: by a meta-target step, and again by the whole apply. " +
			"Something that it depends on changes with every plan; make that stable, or keep it out of meta_targets")
	}
	if whole.Details == nil {
		return step, nil
	}
	merged, err := whole.Details.Overlaid(step.Details)
	if err == nil {
		merged, err = merged.Adopting(whole.Details, p.replacedOnRequest(whole))
	}
	if err == nil && whole.Err != nil && !blind {
		merged, err = p.Extrapolate(ctx, p.engine, merged)
	}
	if err == nil {
		step.Outlook, err = p.Foresee(merged)
	}
	if err == nil {
		step.Outlook.blind = blind
	}
	return step, err
}

// replacedOnRequest lists what the whole plan replaces, if -replace has a part in that. No step is given that flag.
func (p *Planner) replacedOnRequest(whole *Plan) (addresses []string) {
	for _, change := range whole.Changes() {
		if change.Action == engine.Replace {
			addresses = append(addresses, change.Address)
		}
	}
	if !slices.ContainsFunc(addresses, p.Replaces) {
		return nil
	}
	return addresses
}

// mayCure says whether the whole plan has succeeded, or may once the step is applied.
func (p *Planner) mayCure(step, whole *Plan) bool {
	failure, failed := whole.Failure()
	if !failed {
		return whole.Err == nil
	}
	configuresProvider := slices.ContainsFunc(p.Module.ProviderTargets(), func(target string) bool {
		return slices.ContainsFunc(step.Changes(), func(c engine.Change) bool { return within(module.BlockAddress(c.Address), target) })
	})
	// A provider that lacks its settings may fail at any of its resources.
	return failure.All(func(d engine.Diagnostic) bool {
		return (curable(d) || configuresProvider && d.Address != "" && !d.PreventsDestroy()) && !p.isApart(d, step)
	})
}

// isApart says that a fault is in a resource or a lookup which depends on nothing that goes first, so that it
// will come again after the step. A pin tells of a connection that the code does not show.
func (p *Planner) isApart(d engine.Diagnostic, step *Plan) bool {
	if len(p.Pinned) > 0 || d.AboutUnknown() || d.Address == "" || !p.Module.Has(d.Address) {
		return false
	}
	first := p.Module.ProviderTargets()
	for _, change := range step.Changes() {
		first = append(first, change.Address)
	}
	return !slices.ContainsFunc(first, func(address string) bool { return p.Module.DependsOn(d.Address, address) })
}

// A comparison holds a step against the whole plan.
type comparison struct {
	Unit
	step, whole map[string]engine.Instance
	// pinned says that the user has asked for the step, and so for all that it takes along.
	pinned bool
	// opaque says that the engine has saved nothing of the whole plan.
	opaque bool
	// changed has the existing instances that the step updates or destroys, and
	// outside those that it has no decision for. Both are sorted.
	changed, outside []engine.Instance
}

func (p *Planner) compare(step, whole *Plan) comparison {
	c := comparison{Unit: p.Unit, step: step.Details.Instances(), whole: whole.Details.Instances(), opaque: whole.Details == nil, pinned: slices.Equal(step.Targets, p.Pinned)}
	for _, address := range slices.Sorted(maps.Keys(c.step)) {
		switch i := c.step[address]; {
		case !i.Exists():
		case !i.Decided():
			c.outside = append(c.outside, i)
		case i.Updated() || i.Destroyed():
			c.changed = append(c.changed, i)
		}
	}
	return c
}

// destroys says whether something in the world goes with an instance of the step.
func (c comparison) destroys(i engine.Instance) bool {
	return i.Destroyed() && !c.Module.DestroysNothing(i.Address)
}

// unforeseen says that the whole plan cannot show what follows from a change of the step. Without a refresh, it misses one that undoes drift.
func (c comparison) unforeseen(changed engine.Instance) bool {
	planned := c.whole[changed.Address]
	return c.opaque || planned.Decided() && !planned.Destroyed() && (changed.Destroyed() || !planned.Updated())
}

// dependents calls visit for each instance outside the step, with each changed one that it depends on.
func (c comparison) dependents(visit func(dependent, changed engine.Instance)) {
	byBlock := map[string][]engine.Instance{}
	for _, i := range c.changed {
		for _, address := range []string{i.Address, i.PreviousAddress()} {
			byBlock[module.BlockAddress(address)] = append(byBlock[module.BlockAddress(address)], i)
		}
	}
	for _, dependent := range c.outside {
		for _, block := range dependent.DependsOn() {
			for _, changed := range byBlock[block] {
				visit(dependent, changed)
			}
		}
		// After a move, the state keeps the old name until the dependent itself is applied.
		if slices.ContainsFunc(dependent.DependsOn(), func(block string) bool { return !c.Module.Has(block) }) {
			for _, changed := range c.changed {
				if c.Module.DependsOn(dependent.Address, changed.Address) {
					visit(dependent, changed)
				}
			}
		}
	}
}

// followers calls visit for each instance outside the step whose replace_triggered_by a changed one may fire.
func (c comparison) followers(visit func(follower, trigger engine.Instance)) {
	for _, changed := range c.changed {
		if !changed.Updated() && !changed.Replaced() {
			continue
		}
		for _, trigger := range c.Module.Triggers(changed.Address) {
			for _, i := range c.outside {
				if within(i.Address, trigger.Follower) && (trigger.Attribute == "" || changed.Alters(trigger.Attribute)) {
					visit(i, changed)
				}
			}
		}
	}
}

// rerunsAlways tells a job, such as a migration, that every plan replaces and that destroys nothing. A step would only run it twice.
func (c comparison) rerunsAlways(i engine.Instance) bool {
	return c.Module.DestroysNothing(i.Address) && c.Module.Volatile(i.Address) && c.whole[i.Address].Replaced()
}

// predecessors are the objects that have left the code, of a type that the step creates. One may
// have the same name in the world, and its deletion would then take the new object along.
func (c comparison) predecessors() []engine.Instance {
	created := map[string]bool{}
	for address, i := range c.step {
		created[module.ResourceType(address)] = created[module.ResourceType(address)] || i.Decided() && !i.Exists()
	}
	return slices.DeleteFunc(slices.Clone(c.outside), func(i engine.Instance) bool {
		return !created[module.ResourceType(i.Address)] || c.Module.Has(i.Address)
	})
}

// takeAlong lists the resources that have to be in one apply with the step's changes.
func (c comparison) takeAlong() []string {
	along := map[string]bool{}
	c.dependents(func(dependent, changed engine.Instance) {
		planned := c.whole[dependent.Address]
		var due bool
		if c.destroys(changed) {
			// Even one that stays as it is can impose its create_before_destroy.
			reorders := c.whole[changed.Address].CreatesFirst() && !changed.CreatesFirst()
			due = (c.unforeseen(changed) || planned.Destroyed() || planned.Updated() || planned.Decided() && reorders) && !c.rerunsAlways(dependent)
		} else { // no order is at stake, so one that every plan replaces is better left to the last
			due = planned.Destroyed() && !c.Module.Volatile(dependent.Address)
		}
		if due {
			along[module.ResourceAddress(dependent.Address)] = true
		}
	})
	c.followers(func(follower, trigger engine.Instance) {
		if (c.unforeseen(trigger) || c.whole[follower.Address].Replaced()) && !c.rerunsAlways(follower) {
			along[module.ResourceAddress(follower.Address)] = true
		}
	})
	for _, old := range c.predecessors() {
		if c.whole[old.Address].Destroyed() {
			along[module.ResourceAddress(old.Address)] = true
		}
	}
	return slices.Sorted(maps.Keys(along))
}

// refusal is nil unless the step harms an instance that cannot be planned yet.
func (c comparison) refusal() error {
	var lost, protected, undermined pairs
	c.followers(func(follower, trigger engine.Instance) {
		if !c.whole[follower.Address].Decided() && !c.Replaces(follower.Address) {
			lost.add(trigger, follower)
		}
	})
	c.dependents(func(dependent, changed engine.Instance) {
		switch {
		case !c.destroys(changed) || c.whole[dependent.Address].Decided():
		case c.Module.PreventsDestroy(dependent.Address):
			protected.add(changed, dependent)
		case !c.pinned && !slices.ContainsFunc(c.Pinned, func(pin string) bool { return within(changed.Address, pin) }):
			undermined.add(changed, dependent)
		}
	})
	switch {
	case len(protected.causes) > 0:
		return &gate.Refusal{Guard: gate.Step,
			Reason: fmt.Sprintf("a step would destroy %s under %s, which has prevent_destroy and cannot be planned before that step", some(protected.causes), some(protected.affected)),
			Advice: "Nothing was changed. If that is meant, take the step by hand: " + c.command("-target=", protected.causes)}
	case len(lost.causes) > 0:
		return &gate.Refusal{Guard: gate.Step,
			Reason: fmt.Sprintf("a step would change %s, and so trigger the replacement of %s, which cannot be planned before that step", some(lost.causes), some(lost.affected)),
			Advice: "Nothing was changed, since no later plan would find that replacement. Ask for it: " + c.command("-replace=", lost.affected)}
	case len(undermined.causes) > 0:
		pins := slices.Clone(c.Pinned)
		for _, address := range undermined.causes {
			pins = appendNew(pins, module.ResourceAddress(address))
		}
		return &gate.Refusal{Guard: gate.Step,
			Reason: fmt.Sprintf("a step would destroy %s under %s, which cannot be planned before that step", some(undermined.causes), some(undermined.affected)),
			Advice: "Nothing was changed. Give those instances keys that are known before the apply or, if they can outlive it for a moment, allow the step in stackrun.hcl:\n" + c.Pin(pins)}
	}
	return nil
}

// pairs are the changed instances of a step, and those outside it that they affect.
type pairs struct{ causes, affected []string }

func (p *pairs) add(cause, affected engine.Instance) {
	p.causes, p.affected = appendNew(p.causes, cause.Address), appendNew(p.affected, affected.Address)
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func some(addresses []string) string { return hint.Some(addresses, 3) }

// command is the apply of the unit with an engine flag for each address.
func (u Unit) command(flag string, addresses []string) string {
	words := []string{"apply", u.Path, "--"}
	for _, address := range addresses {
		words = append(words, flag+address)
	}
	return hint.Command(words...)
}
