// Package supply decides what a consumer gets for each output of a producer: the
// planned value, the present one, an unknown, a mock, or an error. It reads
// nothing: where it lacks a fact it says which, and is asked again.
package supply

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

// Rules are those by which one evaluation gets its producers' outputs.
type Rules struct {
	// Command is the one whose rule for mocks holds.
	Command    string
	AllowMocks bool
	// StateOnly ignores what producers have planned.
	StateOnly bool
	// Verify demands that producers are wholly applied.
	Verify bool
	// Lenient gives an unknown where there would be a fault.
	Lenient bool
	// Substitutes says what takes the place of values that are known only after apply.
	Substitutes Substitutes
	// Absent says what becomes of an output that is declared, but in no state.
	Absent Absent
}

// Absent is a way to treat declared outputs that a state lacks. Engines drop null
// outputs, so only a plan of the producer tells null from not applied yet.
type Absent int

// The ways, from the cheapest.
const (
	// AbsentUnknown gives an unknown for one that the consumer may turn out not to use.
	AbsentUnknown Absent = iota
	// AbsentProbed has the plan made, and gives that unknown only for one that is not null.
	AbsentProbed
	// AbsentOmitted gives no such unknown. It leaves out a null that is read under try,
	// which then gives what it does under Terragrunt.
	AbsentOmitted
	// AbsentNull gives every null.
	AbsentNull
)

// An Edge is what a consumer asks of one producer.
type Edge struct {
	*stack.Dependency
	Mocks stack.Mocks
}

// Reads says whether a consumer may read an output along an edge.
func Reads(d *stack.Dependency, output string) bool {
	return d.ReadsAll || slices.ContainsFunc(d.Reads, func(ref stack.OutputRef) bool { return ref.Name == output })
}

func (e Edge) reads(output string) bool { return Reads(e.Dependency, output) }

// missing returns the references that must have a value and have none.
func (e Edge) missing(values map[string]cty.Value) []stack.OutputRef {
	return slices.DeleteFunc(slices.Clone(e.Reads), func(ref stack.OutputRef) bool {
		_, present := values[ref.Name]
		return present || ref.Optional
	})
}

// place returns where an output is read.
func (e Edge) place(output string) stack.Position {
	if i := slices.IndexFunc(e.Reads, func(ref stack.OutputRef) bool { return ref.Name == output }); i >= 0 {
		return e.Reads[i].At
	}
	return e.At
}

// A Producer is what is known of one. A nil part has not been looked up.
type Producer struct {
	Planned *Planned
	State   *State
	Probe   *Probe
}

// Planned is what a producer has for its consumers after its turn in this pass.
type Planned struct {
	// Outputs are those that an apply will leave or has left, without nulls. If
	// it is nil, the state has them.
	Outputs  map[string]cty.Value
	Declared []string
	// Changed names those that will differ from the state's, or leave it.
	Changed []string
	// New says that the unit has no state yet.
	New bool
	// Unread says that not even the unit's module is known.
	Unread bool
	// Partial says that the turn covered some or none of the unit, and so vouches
	// for no output beyond those in Outputs.
	Partial bool
	// Ignored says that the turn failed in a way that the unit lets pass.
	Ignored bool
}

// A State is what a producer's state tells.
type State struct {
	// Outputs has no nulls.
	Outputs map[string]cty.Value
	// Declared names the module's outputs, unless ModuleUnread.
	Declared     []string
	ModuleUnread bool
	Exists       bool
	Empty        bool
	// Tainted has the resources with a tainted or a deposed object.
	Tainted []string
	// Unfinished says that the last apply here did not get to its end.
	Unfinished bool
	// IgnoresErrors says that the unit lets some failures pass, which may leave an object tainted for good.
	IgnoresErrors bool
}

// A Probe is a plan of the producer that is made to learn what its state does not tell.
type Probe struct {
	Err        error
	HasChanges bool
	// Outputs are the planned ones, without nulls. It is nil without changes.
	Outputs map[string]cty.Value
}

func (p *Probe) gives(output string) bool {
	_, ok := p.Outputs[output]
	return ok
}

// A Need is a fact that a decision lacks.
type Need int

// The needs.
const (
	NeedNothing Need = iota
	NeedState
	NeedProbe
)

// A Decision is a need, a fault, or what the consumer gets.
type Decision struct {
	Need  Need
	Fault *Fault
	// Value is an object of outputs, or wholly unknown.
	Value cty.Value

	// Awaited names the outputs read that are not final, and AwaitsAll says that
	// none is.
	Awaited   []string
	AwaitsAll bool
	// Present names those that were given with their present value instead.
	Present []string
	// Mocked says that mocks stood in where an apply would not take them.
	Mocked bool
	// Unsettled says that a later [Absent] would give something else.
	Unsettled bool
}

// Decide returns what the consumer gets along an edge.
func Decide(rules Rules, edge Edge, producer Producer) Decision {
	planned := producer.Planned
	if rules.StateOnly {
		planned = nil
	}
	// Planned outputs that are neither partial nor unread have every output that is not null.
	vouched := planned != nil && !planned.Partial && !planned.Unread
	if producer.State == nil && (!vouched && !planned.unread() || vouched && planned.Outputs == nil || rules.Substitutes != NoSubstitutes && planned.hasUnknowns()) {
		return Decision{Need: NeedState}
	}
	if planned.unread() {
		return decideUnread(rules, edge, producer.State)
	}

	c := &choice{Rules: rules, edge: edge, planned: planned, state: producer.State, probe: producer.Probe, vouched: vouched}
	c.gather()
	d := c.vet()
	if d.Fault != nil {
		return c.recover(d.Fault)
	}
	if d.Need != NeedNothing {
		return d
	}
	c.await(&d)
	d.Value = cty.ObjectVal(c.values)
	return d
}

func (o *Planned) unread() bool { return o != nil && o.Unread }

func (o *Planned) hasUnknowns() bool {
	return o != nil && (o.Unread || !cty.ObjectVal(o.Outputs).IsWhollyKnown())
}

// A choice is one decision in the making.
type choice struct {
	Rules
	edge    Edge
	planned *Planned
	state   *State
	probe   *Probe
	vouched bool

	// real has the producer's own outputs, and values those that the consumer gets.
	real, values map[string]cty.Value
	declared     []string
	use          mockUse
	whollyMocked bool
}

func (c *choice) gather() {
	c.real = map[string]cty.Value{}
	if !c.vouched || c.planned.Outputs == nil {
		maps.Copy(c.real, c.state.Outputs)
		c.declared = c.state.Declared
	}
	if c.planned != nil && c.planned.Outputs != nil {
		for _, name := range c.planned.Changed {
			delete(c.real, name)
		}
		maps.Copy(c.real, c.planned.Outputs)
		c.declared = c.planned.Declared
	}
	c.use = mockUseFor(c.Command, c.edge.Mocks, c.AllowMocks)
	c.whollyMocked = c.use >= mockIfUnapplied && len(c.real) == 0
	c.values = maps.Clone(c.real)
	if c.whollyMocked || c.use == mockAsReal {
		c.values = maps.Clone(c.edge.Mocks.Merge(c.real))
	}
}

// recover gives what may take the place of outputs that cannot be had.
func (c *choice) recover(fault *Fault) Decision {
	mocks := c.edge.Mocks
	substitutes := mocks.Merge(c.real)
	_, filled := substitutes[fault.Output]
	fills := len(c.edge.missing(substitutes)) == 0 && (filled || fault.Output == "" && (len(c.real) == 0 || len(c.edge.missing(c.real)) > 0))
	switch {
	case fault.Kind == ProbeFailed && !c.Lenient:
	case fills && c.use == mockIfUnapplied:
		return Decision{Value: cty.ObjectVal(substitutes)}
	case fills && (c.use == mockForPlan || c.Substitutes != NoSubstitutes && mayMockPlan(mocks)):
		return Decision{Value: cty.ObjectVal(substitutes), Mocked: true}
	case c.Lenient:
		return Decision{Value: cty.DynamicVal}
	}
	return Decision{Fault: fault}
}

// await notes the outputs that the consumer reads and that are not final, and
// gives them their substitutes.
func (c *choice) await(d *Decision) {
	if c.planned == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.planned.Outputs)) {
		if c.values[name].IsWhollyKnown() || !c.edge.reads(name) {
			continue
		}
		d.Awaited = append(d.Awaited, name)
		if c.Substitutes != NoSubstitutes {
			c.values[name] = substitute(c.Rules, c.edge, c.state, name, c.values[name], d)
		}
	}
	// The engine reads a remote state itself, so every change is yet to come.
	if c.edge.Kind == stack.RemoteState {
		d.Awaited = slices.DeleteFunc(slices.Clone(c.planned.Changed), func(name string) bool { return !c.edge.reads(name) })
		d.AwaitsAll = c.planned.New && len(d.Awaited) == 0
	}
}
