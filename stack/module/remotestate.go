package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const remoteStateType = "terraform_remote_state"

// A RemoteState is one instance of a terraform_remote_state data source, or of tfe_outputs.
type RemoteState struct {
	// Address is that of the block, from the root module, without instance keys.
	Address string
	// Instance is Address with the instance's key, or without it if all instances read the same
	// state. It is "" if the instances that read this state have no address of their own.
	Instance string
	Range    hcl.Range
	// Backend is "" if it is unknown.
	Backend string
	// Config, Workspace and Defaults are null when absent, and may be partly or wholly unknown.
	// Relative paths in Config start at the folder that the engine runs in.
	Config, Workspace, Defaults cty.Value
	// Conditional says that a count, for_each or enabled that cannot be evaluated may leave it out.
	Conditional bool
	Reads       []Read
	// ReadsAll says that the outputs are also used whole, or with a computed name.
	ReadsAll bool
}

// A Read is a reference to one output of a remote state.
type Read struct {
	Name  string
	Range hcl.Range
	// Optional says that it may not fail if the output is absent: it lies under try, can,
	// a lookup with a default, a conditional or a repetition, or the data source has a default for it.
	Optional bool
}

// RemoteStates lists the remote states that the module and its readable children read.
// With given nil, all variables are unknown.
func (m *Module) RemoteStates(given *Given) []RemoteState {
	if !m.readsRemoteState() {
		return nil
	}
	return m.evaluator(given).remoteStates(false)
}

func (m *Module) readsRemoteState() bool {
	for _, each := range m.withChildren() {
		for _, b := range each.blocks {
			if b.readsState() {
				return true
			}
		}
	}
	return false
}

func (b *block) isRemoteState() bool { return b.kind == "data" && b.labels[0] == remoteStateType }

func (e *evaluator) remoteStates(conditional bool) []RemoteState {
	m := e.module
	var all []RemoteState
	uses := m.remoteStateUses()
	for _, b := range m.blocksOf("data") {
		if !b.readsState() {
			continue
		}
		instances, certain := e.instances(b)
		for _, in := range instances {
			if !b.isRemoteState() {
				all = append(all, e.tfeOutputs(b, in, conditional || !certain))
				continue
			}
			state := RemoteState{
				Address: m.prefix() + b.address(), Instance: m.instanceAddress(b, in), Range: m.locate(b.rng), Conditional: conditional || !certain,
				Config:    e.value(b.attrs["config"], in),
				Workspace: e.value(b.attrs["workspace"], in),
				Defaults:  e.value(b.attrs["defaults"], in),
			}
			state.Backend, _ = knownString(e.value(b.attrs["backend"], in))
			for _, u := range uses[b] {
				state.add(u, in, len(instances))
			}
			all = append(all, state)
		}
	}
	for _, c := range m.sortedCalls() {
		if c.child() == nil || !c.child().readsRemoteState() {
			continue
		}
		instances, certain := e.instances(c.block)
		for _, in := range instances {
			all = append(all, e.enter(c, in).remoteStates(conditional || !certain)...)
		}
	}
	return all
}

// A use is a reference to a remote state.
type use struct {
	rest    valuePath // after the block's address
	rng     hcl.Range
	guarded bool
}

func (s *RemoteState) add(u use, in instance, instances int) {
	rest, optional := u.rest, u.guarded || s.Conditional
	if len(rest) > 0 && !rest.startsWith("outputs") && (in.keyed || s.Conditional) {
		if in.keyed && rest[0].kind == named && rest[0].name != in.key {
			return
		}
		optional = optional || rest[0].kind != named && instances > 1
		rest = rest[1:]
	}
	switch {
	case len(rest) > 0 && !rest.startsWith("outputs"):
	case len(rest) < 2 || rest[1].kind != named:
		s.ReadsAll = true
	default:
		name := rest[1].name
		s.Reads = append(s.Reads, Read{name, u.rng, optional || mayHave(s.Defaults, name)})
	}
}

func mayHave(v cty.Value, key string) bool {
	if !v.IsKnown() {
		return true
	}
	_, diags := hcl.Index(v, cty.StringVal(key), nil)
	return !diags.HasErrors()
}

func (m *Module) remoteStateUses() map[*block][]use {
	uses := map[*block][]use{}
	var scan func(e hclsyntax.Expression, guarded, isAlias bool)
	scan = func(e hclsyntax.Expression, guarded, isAlias bool) {
		if ref, keys := m.reference(e, 0); ref != nil {
			call, isLookup := e.(*hclsyntax.FunctionCallExpr)
			// A local that only names the outputs reads nothing itself.
			if b, rest := m.referent(ref); b != nil && b.isRemoteState() && (!isAlias || namesOutput(rest)) {
				uses[b] = append(uses[b], use{rest, m.locate(e.Range()), guarded || isLookup && len(call.Args) > 2})
			}
			for _, key := range keys {
				scan(key, guarded, false)
			}
			return
		}
		for i, operand := range operands(e) {
			scan(operand, guarded || guards(e, i), false)
		}
	}
	m.eachAttribute(func(top *block, name string, a *attribute) {
		if name != "depends_on" {
			mayBeAbsent := (top.isRepeated() || top.enabled() != nil) && name != "count" && name != "for_each"
			scan(a.expr, mayBeAbsent && top.kind != "locals", top.kind == "locals")
		}
	})
	return uses
}

func namesOutput(rest valuePath) bool {
	i := slices.Index(rest, step{name: "outputs"})
	return i >= 0 && i < len(rest)-1
}

// guards reports whether e may succeed though its operand i would fail.
func guards(e hclsyntax.Expression, i int) bool {
	switch e := e.(type) {
	case *hclsyntax.FunctionCallExpr:
		return functionName(e) == "try" || functionName(e) == "can"
	case *hclsyntax.ConditionalExpr, *hclsyntax.ForExpr:
		return i > 0
	case *hclsyntax.BinaryOpExpr:
		return e.Op == hclsyntax.OpLogicalAnd || e.Op == hclsyntax.OpLogicalOr
	}
	return false
}

// reference flattens a chain of attributes, indexes and lookups, and of locals that are such chains.
// It gives nil for any other expression. The operands are the other expressions in the chain.
func (m *Module) reference(e hclsyntax.Expression, depth int) (ref valuePath, operands []hclsyntax.Expression) {
	extend := func(source hclsyntax.Expression, steps valuePath, others ...hclsyntax.Expression) (valuePath, []hclsyntax.Expression) {
		ref, operands := m.reference(source, depth)
		if ref == nil {
			return nil, nil
		}
		return slices.Concat(ref, steps), append(operands, others...)
	}
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		ref = pathOf(e.Traversal)
		if local := m.locals[secondName(e.Traversal)]; ref.startsWith("local") && local != nil && depth < maxPathLength {
			if alias, _ := m.reference(local.expr, depth+1); alias != nil && !namesOutput(alias) {
				return slices.Concat(alias, ref[2:]), nil
			}
		}
		return ref, nil
	case *hclsyntax.ParenthesesExpr:
		return extend(e.Expression, nil)
	case *hclsyntax.TemplateWrapExpr:
		return extend(e.Wrapped, nil)
	case *hclsyntax.RelativeTraversalExpr:
		return extend(e.Source, pathOf(e.Traversal))
	case *hclsyntax.IndexExpr:
		return extend(e.Collection, valuePath{stepFor(e.Key)}, e.Key)
	case *hclsyntax.FunctionCallExpr:
		if functionName(e) == "lookup" && len(e.Args) >= 2 {
			return extend(e.Args[0], valuePath{stepFor(e.Args[1])}, e.Args[1:]...)
		}
	}
	return nil, nil
}
