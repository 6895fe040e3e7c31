package runner

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// A planner gives out a unit's plans: each step of meta-targets, and then the whole.
type planner struct {
	*turn
	site *prepared
	// ready is a whole plan that was shown or made ahead, and still holds.
	ready *draft
	// providers has the resources that configure providers, in rounds, and pinned
	// the meta-targets of stackrun.hcl. Each is dropped once it is planned.
	providers [][]string
	pinned    []string
	// inferred has each set of targets that was given out for a count or for_each.
	// Needing one again means that it made no progress.
	inferred [][]string
	// triggered has the instances whose replacement the steps have left to the whole plan.
	triggered []string
	// blockingMoves has the resources whose pending moves have made a step fail.
	blockingMoves []string
	movesRecorded bool
	// remote is how a speculative plan reads remote states.
	remote remoteStates
}

func (t *turn) newPlanner(p *prepared, ready *draft) *planner {
	m := &planner{turn: t, site: p, ready: ready, pinned: t.pinnedTargets(p)}
	// Whoever made a plan that is ready has seen to its providers.
	if ready == nil && m.infers() {
		m.providers = p.Module.ProviderTargetRounds()
	}
	return m
}

// takesSteps is false for a destroy, which needs none, and where the user's own -target takes their place.
func (t *turn) takesSteps(p *prepared) bool { return !p.Partial() && !t.run.mode.destroys }

func (m *planner) infers() bool { return m.run.project.InferMetaTargets && m.takesSteps(m.site) }

func (t *turn) pinnedTargets(p *prepared) []string {
	if !t.takesSteps(p) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.unit.MetaTargets), func(target string) bool { return !p.Module.Has(target) })
}

// readyPlan returns the plan that was made ahead or shown, if it is the one that would be made now.
func (t *turn) readyPlan(p *prepared, ahead *draft) *draft {
	if ahead != nil && ahead.generation == p.generation && ahead.fingerprint == p.fingerprint {
		return ahead
	}
	ahead.discard()
	shown := t.unit.shown
	if !t.pass.applies || shown == nil || shown.deferred != "" || shown.spent || shown.fingerprint.State != p.identity.Key {
		return nil
	}
	// Hooks and the applies before it may change what a plan reads, so one that was only previewed is
	// made again after them. A saved one is what was reviewed, and the engine refuses it if it is stale.
	if !t.run.gates.Saved && (shown.generation != p.generation || p.HasBeforeHooks(t.pass.hooks) || t.unit.hasUpstreamChanges()) {
		return nil
	}
	if shown.from.sameOutputs(p.inputs.truth) || shown.fingerprint == p.fingerprint {
		return shown
	}
	return nil
}

// next returns the next plan to apply or, in a pass that only plans, the one to show.
func (m *planner) next(ctx context.Context) (*draft, error) {
	if !m.pass.applies {
		return m.speculate(ctx)
	}
	step, err := m.providerStep(ctx)
	if step != nil {
		m.carryTriggers(ctx, step, true)
	}
	if step != nil || err != nil {
		m.run.signalChanges(m.unit, true)
		return step, err
	}
	whole := m.whole(ctx)
	if whole.err != nil || whole.hasChanges() {
		m.run.signalChanges(m.unit, true)
	}
	step, err = m.step(ctx, whole)
	// A step must not begin what the gate would keep from being finished.
	if step != nil && whole.hasChanges() {
		if _, err = m.checkGuards(ctx, m.site, whole); err != nil {
			m.showText(whole)
			m.out.notDone = whole.changes()
			step.discard()
			step = nil
		}
	}
	if step != nil {
		m.carryTriggers(ctx, step, false)
	}
	if step != nil || err != nil {
		if whole != m.unit.shown { // that one is compared with the plans that take its place
			whole.discard()
		}
		return step, err
	}
	m.suggestPin()
	if whole.hasChanges() {
		m.out.addMetaTargets(m.pinnedTargets(m.site))
	}
	return whole, nil
}

func (m *planner) whole(ctx context.Context) *draft {
	if ready := m.ready; ready != nil {
		m.ready = nil
		return ready
	}
	return m.run.draft(ctx, m.unit, m.site, site.PlanRequest{Replace: m.triggered})
}

// providerStep comes before any other plan: a provider whose configuration is
// unknown may go on with its defaults, and read or make things as someone else.
func (m *planner) providerStep(ctx context.Context) (*draft, error) {
	for len(m.providers) > 0 {
		step := m.planStep(ctx, m.providers[0])
		if step.err != nil {
			step.discard()
			return m.inferredStep(ctx, step.err)
		}
		m.providers = m.providers[1:]
		if at := slices.IndexFunc(step.changes(), m.isReplacedEveryTime); at >= 0 {
			m.unit.activity.Warn(step.changes()[at].Address + " goes into a provider's configuration, but is replaced by every apply, so it cannot go first. " +
				"That provider is planned with unknown settings, and may use its defaults")
		} else if len(step.changes()) > 0 {
			return step, nil
		}
		step.discard()
	}
	return nil, nil
}

// triggerType matches the resource types that exist to be replaced when an argument changes.
var triggerType = regexp.MustCompile(`(^|\.)(terraform_data|null_resource|random_\w+|time_\w+)\.`)

func (m *planner) isReplacedEveryTime(c engine.Change) bool {
	return m.site.Module.Volatile(c.Address) && (c.Action == engine.Replace || triggerType.MatchString(c.Address))
}

// step returns what to apply before the unit is planned again. If there is
// none, the error is what still keeps the whole from being applied.
func (m *planner) step(ctx context.Context, whole *draft) (*draft, error) {
	cause := whole.err
	if len(m.pinned) > 0 && (cause != nil || whole.hasChanges()) {
		step := m.planStep(ctx, m.pinned)
		if step.err != nil {
			cause = step.err // the pinned targets may need a step of their own
		} else {
			m.pinned = nil
		}
		if step.hasChanges() && (whole.err != nil || !step.onlyCarriesMoves()) {
			return step, nil
		}
		step.discard()
	}
	return m.inferredStep(ctx, cause)
}

func (m *planner) inferredStep(ctx context.Context, cause error) (*draft, error) {
	for tried := slices.Clone(m.inferred); cause != nil; {
		targets, awaited := m.trace(cause)
		// With an input that is not known, it may be a producer that is awaited, and no resource here.
		if !m.infers() || len(targets) == 0 || len(awaited) > 0 || slices.ContainsFunc(tried, func(set []string) bool { return slices.Equal(set, targets) }) {
			break
		}
		tried = append(tried, targets)
		step := m.planStep(ctx, targets)
		if step.hasChanges() {
			m.inferred = append(m.inferred, targets)
			return step, nil
		}
		step.discard()
		if step.err == nil {
			break
		}
		cause = step.err
	}
	if cause != nil {
		if step := m.movesStep(ctx); step != nil {
			return step, nil
		}
	}
	return nil, cause
}

// trace follows each unknown count and for_each in the engine's error to the resources
// that it depends on, and to the unknown variables and outputs of remote states.
func (m *planner) trace(err error) (targets, awaited []string) {
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok || !failure.All(engine.Diagnostic.AboutUnknown) {
		return nil, nil
	}
	var variables, outputs []string
	for _, d := range failure.Diagnostics() {
		if d.UnknownInstances() {
			resources, inputs := m.site.Module.Trace(d.File, d.Line, failure.Planned)
			targets, variables = append(targets, resources...), append(variables, inputs...)
			outputs = append(outputs, m.site.Module.TraceOutputs(d.File, d.Line)...)
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets), slices.Concat(intersection(variables, m.site.UnknownVariables()), m.remote.among(outputs))
}

func intersection(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !slices.Contains(b, item) })
}

// suggestPin prints the stackrun.hcl block that would spare the next run its inference.
func (m *planner) suggestPin() {
	inferred := slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.inferred...))))
	if len(inferred) == 0 {
		return
	}
	quote := func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
	quoted := make([]string, len(inferred))
	for i, target := range inferred {
		quoted[i] = quote(target)
	}
	glob := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(m.unit.rootPath)
	m.run.notice(m.unit.Path, "a count or for_each needed %s applied first. To pin that, add to stackrun.hcl:\nunit %s { meta_targets = [%s] }",
		strings.Join(inferred, ", "), quote(glob), strings.Join(quoted, ", "))
}

// warnOfDoubleReplacement tells of what the pinned step would replace, only for the whole apply to do so again.
func (m *planner) warnOfDoubleReplacement(ctx context.Context, whole *draft) {
	recurs := func(c engine.Change) bool { return m.site.Module.Volatile(c.Address) || m.site.Replaces(c.Address) }
	if len(m.pinned) == 0 || !slices.ContainsFunc(whole.changes(), recurs) {
		return
	}
	step := m.planStep(ctx, m.pinned)
	defer step.discard()
	triggered := slices.ContainsFunc(step.changes(), func(c engine.Change) bool { return m.site.Module.Volatile(c.Address) })
	for _, change := range step.changes() {
		switch {
		case change.Action == engine.Replace && (triggered || recurs(change)):
			m.run.warn(m.unit.Path, "%s would be replaced twice: by the pinned meta-target step, and again by the whole apply. "+
				"Something that it depends on changes with every plan; take it out of meta_targets, or make that stable", change.Address)
		case change.Action == engine.Create && recurs(change):
			m.run.warn(m.unit.Path, "%s would be made by the pinned meta-target step, and then changed or replaced again by the whole apply. "+
				"One of its arguments changes with every plan; take it out of meta_targets, or make that stable", change.Address)
		}
	}
}
