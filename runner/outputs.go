package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/runner/internal/tracing"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
)

// plannedOutputs are what a unit has for its consumers once it has had its turn in a
// pass. The zero value is that of a unit which is as its state says.
type plannedOutputs struct {
	saved.Outputs
	// secret names outputs that pass on a secret without being marked.
	secret []string
	// doubtful names those that follow from a lookup of something that is about to change.
	doubtful []string
	// ignored says that its apply failed in a way that its errors block lets pass.
	ignored bool
}

// makeUnknown replaces the outputs of which a plan tells nothing for certain.
func (o *plannedOutputs) makeUnknown(names []string) {
	planned := map[string]engine.Output{}
	maps.Copy(planned, o.Planned)
	for _, name := range names {
		planned[name] = engine.Output{Value: cty.DynamicVal, Sensitive: planned[name].Sensitive}
	}
	o.Planned, o.Changed = planned, slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.Changed, names))))
}

func (u *unit) publishOutputs(o *plannedOutputs) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.outputs = o
}

// withdrawOutputs takes the unit back to before its turn, between a look ahead and the apply.
func (u *unit) withdrawOutputs() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.outputs, u.upstream = nil, upstream{}
}

func (u *unit) doubtfulOutputs() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.outputs == nil {
		return nil
	}
	return u.outputs.doubtful
}

func (u *unit) published() *supply.Planned {
	u.mu.Lock()
	o := u.outputs
	u.mu.Unlock()
	if o == nil {
		return nil
	}
	planned := &supply.Planned{Declared: o.Declared, Changed: o.Changed, New: o.New, Unread: o.Unread, Partial: o.Partial, Ignored: o.ignored}
	if o.Planned != nil {
		planned.Outputs = tracing.Marked(o.Planned, o.secret)
	}
	return planned
}

// outputs gives an evaluation what it gets along one edge.
func (r *Run) outputs(ctx context.Context, consumer *unit, e *evaluation, along supply.Edge) (cty.Value, error) {
	producer := r.unit(along.Unit)
	d, err := supply.Decision{Value: cty.DynamicVal}, error(nil)
	if !e.preflight || !producer.runs {
		done := consumer.activity.Await("the outputs of " + producer.Path)
		d, err = r.decide(ctx, consumer, e.Rules, along)
		if ctx.Err() != nil {
			return cty.NilVal, ctx.Err()
		}
		done()
	}
	if err != nil && e.preflight {
		e.faults = append(e.faults, err)
		d, err = supply.Decision{Value: cty.DynamicVal}, nil
	}
	if err != nil {
		return cty.NilVal, err
	}
	if !e.preflight && !d.Mocked {
		d.Value = r.tracing.Mark(ctx, along.Dependency, d.Value)
	}
	e.note(along.Dependency, d)
	for _, name := range producer.doubtfulOutputs() {
		if output := "output " + name + " of " + producer.Path; supply.Reads(along.Dependency, name) && !slices.Contains(e.doubtful, output) {
			e.doubtful = append(e.doubtful, output)
		}
	}
	return d.Value, nil
}

func (e *evaluation) note(along *stack.Dependency, d supply.Decision) {
	producer := along.Unit.Path
	add := func(list *[]string, item string) {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	e.consumed[edge{along.Name, along.Unit}] = d.Value
	e.unsettled = e.unsettled || d.Unsettled
	if d.AwaitsAll {
		add(&e.awaited, producer)
	}
	for _, name := range d.Awaited {
		add(&e.awaited, "output "+name+" of "+producer)
	}
	for _, name := range d.Present {
		add(&e.present, "output "+name+" of "+producer)
	}
	if d.Mocked {
		add(&e.mocked, producer)
	}
	if along.Kind == stack.RemoteState && (d.AwaitsAll || len(d.Awaited) > 0) {
		e.awaitedStates = append(e.awaitedStates, along)
	}
}

// decide looks up what the decision needs of the producer, and no more.
func (r *Run) decide(ctx context.Context, consumer *unit, rules supply.Rules, along supply.Edge) (supply.Decision, error) {
	producer := r.unit(along.Unit)
	known := supply.Producer{Planned: producer.published()}
	fault := func(at stack.Position, summary, detail string) error {
		return &stack.Problem{Unit: consumer.Path, Position: at, Summary: summary, Detail: detail}
	}
	for {
		d := supply.Decide(rules, along, known)
		var err error
		switch {
		case d.Fault != nil:
			summary, detail := r.wordFault(producer, known, d.Fault)
			return d, fault(d.Fault.At, summary, detail)
		case d.Need == supply.NeedNothing:
			return d, nil
		case d.Need == supply.NeedProbe:
			known.Probe, err = r.probe(ctx, producer)
		default:
			known.State, err = r.stateForSupply(ctx, producer)
		}
		// A producer that has yet to get a place for its state has no present value either.
		if errors.Is(err, state.ErrNotLocated) && rules.Substitutes != supply.NoSubstitutes && known.Planned != nil {
			known.State, err = &supply.State{}, nil
		}
		if errors.Is(err, state.ErrNotLocated) && rules.Lenient {
			return supply.Decision{Value: cty.DynamicVal}, nil
		}
		if err != nil {
			return d, fault(along.At, "cannot read the outputs of "+producer.Path, err.Error())
		}
	}
}

func (r *Run) wordFault(producer *unit, known supply.Producer, fault *supply.Fault) (summary, detail string) {
	path := producer.Path
	switch fault.Kind {
	case supply.Undeclared:
		return fmt.Sprintf("%s declares no output %q", path, fault.Output), "Declare it there, or see which it has with " + hint.Command("output", path) + "."
	case supply.OutputNotApplied:
		return fmt.Sprintf("output %q of %s is declared, but not applied yet%s", fault.Output, path, producer.inWorkspace()), r.howToApply(producer) + producer.workspaceAdvice(r.project.Root)
	case supply.OutputNotKnown:
		return "cannot read the outputs of " + path, fmt.Sprintf("Its state has no output %q, and without its module nothing tells whether that is null. Mend its source.", fault.Output)
	case supply.ProbeFailed:
		return "cannot read the outputs of " + path, fmt.Sprintf("its state has no output %q, and the plan that would tell whether that is null failed: %v", fault.Output, known.Probe.Err)
	case supply.NoOutputs:
		return path + " has no outputs, and no mock may stand in", "With --allow-mocks that is an error, as under Terragrunt. Set skip_outputs = true if only the order matters."
	}
	return fmt.Sprintf("needs %s, which %s%s", path, howUnapplied(fault.Kind, known.State), producer.inWorkspace()), r.howToApply(producer) + producer.workspaceAdvice(r.project.Root)
}

func howUnapplied(kind supply.FaultKind, state *supply.State) string {
	switch kind {
	case supply.Tainted:
		return "was left half-applied: its state has a tainted or deposed object of " + hint.Some(state.Tainted, 3)
	case supply.HalfApplied:
		return "was left half-applied by an apply that failed, was stopped or had -target"
	}
	return "is not applied"
}

// inWorkspace names that of the state which was read, unless it is the default one.
func (u *unit) inWorkspace() string {
	if known := u.state.Known(); known != nil && cmp.Or(known.Identity.Workspace, backend.DefaultWorkspace) != backend.DefaultWorkspace {
		return fmt.Sprintf(" in the workspace %q", known.Identity.Workspace)
	}
	return ""
}

// workspaceAdvice warns that a workspace which was meant for some units holds for a shared one too.
func (u *unit) workspaceAdvice(root string) string {
	if known := u.state.Known(); u.inWorkspace() == "" || u.Workspace != "" || known == nil || known.Exists() {
		return ""
	}
	return fmt.Sprintf("\nThat builds another %s in this workspace. To share the one in the default workspace instead, add to stackrun.hcl: unit %q { workspace = \"default\" }",
		u.Path, hint.Relative(root, u.ID))
}

// howToApply says how a producer that is not ready gets applied.
func (r *Run) howToApply(producer *unit) string {
	alone := hint.Command("apply", producer.Path, "--with-deps")
	switch {
	case producer.exclusion != "":
		return fmt.Sprintf("It is left out of this run (%s). Apply it first: %s.", producer.exclusion, alone)
	case r.mode.destroys:
		return "Apply it again with " + alone + ", or give the dependency block mock_outputs that are allowed for \"destroy\"."
	case producer.runs || !r.mode.reading.Verify:
		return "Run " + alone + " first."
	}
	return "Add --with-deps to this command, or run " + alone + " first."
}
