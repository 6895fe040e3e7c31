package supply

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

// A Fault is why a producer cannot serve a consumer.
type Fault struct {
	Kind FaultKind
	At   stack.Position
	// Output is set where the fault is about one.
	Output string
}

// A FaultKind is what is wrong.
type FaultKind int

// The kinds of fault.
const (
	NoFault FaultKind = iota
	NotApplied
	// HalfApplied is known from the record of an apply here, and Tainted from the state.
	HalfApplied
	Tainted
	Undeclared
	OutputNotApplied
	// OutputNotKnown is absent from the state of a producer whose module cannot be read.
	OutputNotKnown
	ProbeFailed
	// NoOutputs is a fault only with AllowMocks, as it is under Terragrunt, which leaves such a unit of a stack out.
	NoOutputs
)

// Applied says whether a state counts as applied. With verify it must be wholly
// so, and a plan decides where the state cannot.
func Applied(state *State, probe *Probe, verify bool) (FaultKind, Need) {
	switch {
	case !state.Exists, state.Empty && !verify:
		return NotApplied, NeedNothing
	case verify && len(state.Tainted) > 0 && (state.Unfinished || !state.IgnoresErrors):
		return Tainted, NeedNothing
	case !verify, !state.Empty && !state.Unfinished:
		return NoFault, NeedNothing
	case probe == nil: // it may have nothing to hold, or another tool may have finished it
		return NoFault, NeedProbe
	case probe.Err == nil && !probe.HasChanges:
		return NoFault, NeedNothing
	case state.Empty:
		return NotApplied, NeedNothing
	}
	return HalfApplied, NeedNothing
}

// vet finds a fault unless the producer is applied far enough, and each output
// that the consumer reads is there or truly null.
func (c *choice) vet() Decision {
	missing := c.edge.missing(c.values)
	if c.whollyMocked && len(missing) == 0 {
		return Decision{}
	}
	if !c.vouched && (c.planned == nil || !c.planned.Ignored) {
		switch kind, need := Applied(c.state, c.probe, c.Verify); {
		case need != NeedNothing:
			return Decision{Need: need}
		case kind != NoFault:
			return Decision{Fault: &Fault{Kind: kind, At: c.edge.At}}
		}
	}
	if !c.vouched && c.state.ModuleUnread {
		return c.vetWithoutModule()
	}
	for _, ref := range missing {
		if !slices.Contains(c.declared, ref.Name) {
			return Decision{Fault: &Fault{Kind: Undeclared, At: ref.At, Output: ref.Name}}
		}
	}
	if c.AllowMocks && c.Verify && c.edge.Kind == stack.Outputs && !c.edge.OnStack() && !c.whollyMocked && len(c.declared) == 0 {
		return Decision{Fault: &Fault{Kind: NoOutputs, At: c.edge.At}}
	}
	return c.settleAbsent(missing)
}

func (c *choice) vetWithoutModule() Decision {
	for _, ref := range c.edge.Reads {
		if _, present := c.values[ref.Name]; !present {
			return Decision{Fault: &Fault{Kind: OutputNotKnown, At: ref.At, Output: ref.Name}}
		}
	}
	return Decision{}
}

// settleAbsent gives a value to each declared output that is read and has none.
func (c *choice) settleAbsent(missing []stack.OutputRef) (d Decision) {
	for _, name := range c.declared {
		if _, present := c.values[name]; present || !c.edge.reads(name) {
			continue
		}
		required := slices.ContainsFunc(missing, func(ref stack.OutputRef) bool { return ref.Name == name })
		mayGoUnused := !required && !c.edge.ReadsAll && c.edge.Kind == stack.Outputs
		fault := &Fault{At: c.edge.place(name), Output: name}
		switch {
		case c.vouched:
		case c.Lenient:
			c.values[name] = cty.DynamicVal
			continue
		case c.Absent == AbsentUnknown && mayGoUnused:
			c.values[name], d.Unsettled = cty.DynamicVal, true
			continue
		case c.probe == nil:
			return Decision{Need: NeedProbe}
		case c.probe.Err != nil:
			fault.Kind = ProbeFailed
			return Decision{Fault: fault}
		case c.probe.gives(name) && c.Absent == AbsentProbed && mayGoUnused:
			c.values[name], d.Unsettled = cty.DynamicVal, true
			continue
		case c.probe.gives(name):
			fault.Kind = OutputNotApplied
			return Decision{Fault: fault}
		}
		if required || c.Absent == AbsentNull {
			c.values[name] = cty.NullVal(cty.DynamicPseudoType)
		} else {
			d.Unsettled = true
		}
	}
	return d
}
