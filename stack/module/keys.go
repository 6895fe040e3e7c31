package module

// An engine gives up on a count or for_each of which any key is unknown. This file
// finds the keys that are known all the same, as "kept" is in toset(["kept", x.id]).

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// An expansion is the instances that a block is known to have.
type expansion struct {
	instances map[string]instance // by key; "" for a block that is not repeated
	// complete says that there are no others, and open that not even the number of the others is known.
	complete, open bool
	why            reason
}

func (s *moduleInstance) expand(b *block) expansion {
	if known, seen := s.expansions[b]; seen {
		return known
	}
	s.expansions[b] = expansion{open: true, why: unreached} // for a block that refers to itself
	x := expansion{instances: map[string]instance{}, complete: true}
	switch {
	case b.attrs["for_each"] != nil:
		x.why = s.find(b.attrs["for_each"], instance{}).why
		x.addMembers(place{s, b.attrs["for_each"].expr, instance{}}.members())
	case b.attrs["count"] != nil:
		x.why = s.find(b.attrs["count"], instance{}).why
		x.addIndexes(place{s, b.attrs["count"].expr, instance{}}.atLeast())
	default:
		enabled := s.find(b.enabled(), instance{})
		if x.why, x.open = enabled.why, !enabled.value.IsKnown(); !x.open && !enabled.value.RawEquals(cty.False) {
			x.instances[""] = instance{}
		}
	}
	x.complete = x.complete && !x.open
	s.expansions[b] = x
	return x
}

func (x *expansion) addMembers(all members) {
	x.open = all.open
	for _, m := range all.items {
		if !all.keyed {
			m.key = m.value
		}
		key, known := keyText(m.key)
		if !known {
			x.complete = false
			continue
		}
		each := cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(key), "value": m.value})
		x.instances[key] = instance{index: "[" + render(cty.StringVal(key)) + "]", scope: map[string]cty.Value{"each": each}, why: x.why}
	}
}

func (x *expansion) addIndexes(count int, exact bool) {
	x.open = !exact
	for i := range count {
		index := cty.NumberIntVal(int64(i))
		key, _ := keyText(index)
		x.instances[key] = instance{index: "[" + key + "]", position: i, scope: map[string]cty.Value{"count": cty.ObjectVal(map[string]cty.Value{"index": index})}}
	}
}

// members are those of a collection that are certain to be in it. A key or a value may be unknown.
type members struct {
	items []member
	// keyed tells a map or an object from a list or a set, and open says that there may be any more.
	keyed, open bool
}

type member struct{ key, value cty.Value }

func membersOf(v cty.Value) members {
	if !v.IsKnown() || v.IsNull() || !v.CanIterateElements() {
		return members{open: true}
	}
	all := members{keyed: v.Type().IsMapType() || v.Type().IsObjectType()}
	for key, value := range v.Elements() {
		all.items = append(all.items, member{key, value})
	}
	return all
}

// A place is an expression where it is evaluated.
type place struct {
	*moduleInstance
	expr hclsyntax.Expression
	in   instance
}

func (p place) at(expr hclsyntax.Expression) place { return place{p.moduleInstance, expr, p.in} }

func (p place) result() cty.Value { return p.evaluate(p.expr, p.in) }

// maxSteps bounds the way from a reference to its definition, which locals can make a cycle of.
const maxSteps = 100

// definition follows references, and conditions that are known, to the expression that makes the value.
func (p place) definition() place {
	for range maxSteps {
		next := p.step()
		if next.expr == nil {
			break
		}
		p = next
	}
	return p
}

func (p place) step() place {
	of := func(s *moduleInstance, a *attribute, in instance) place {
		if a == nil {
			return place{}
		}
		return place{s, a.expr, in}
	}
	switch e := p.expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return p.at(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return p.at(e.Wrapped)
	case *hclsyntax.ConditionalExpr:
		if condition := p.at(e.Condition).result(); condition.RawEquals(cty.True) {
			return p.at(e.TrueResult)
		} else if condition.RawEquals(cty.False) {
			return p.at(e.FalseResult)
		}
	case *hclsyntax.ScopeTraversalExpr:
		root, name, b := e.Traversal.RootName(), secondName(e.Traversal), p.module.blockOf(e.Traversal)
		switch {
		case len(e.Traversal) == 2 && root == "local":
			return of(p.moduleInstance, p.module.locals[name], instance{})
		case len(e.Traversal) == 2 && root == "var" && p.parent != nil:
			return of(p.parent, p.module.caller.block.attrs[name], p.called)
		case len(e.Traversal) == 3 && root == "module" && b != nil && !b.isRepeated() && p.child(b, instance{}) != nil:
			child := p.child(b, instance{})
			if output := child.module.blocks["output."+stepName(e.Traversal[2])]; output != nil {
				return of(child, output.attrs["value"], instance{})
			}
		}
	}
	return place{}
}

// unions are the functions whose result has each member of their arguments.
var unions = []string{"toset", "tolist", "tomap", "distinct", "compact", "sort", "concat", "setunion", "merge", "sensitive", "nonsensitive"}

func (p place) members() members {
	if p.depth > maxSteps {
		return members{open: true}
	}
	p.depth++
	defer func(s *moduleInstance) { s.depth-- }(p.moduleInstance)
	if v := p.result(); v.IsKnown() {
		return membersOf(v)
	}
	switch p = p.definition(); e := p.expr.(type) {
	case *hclsyntax.ForExpr:
		return p.membersOfFor(e)
	case *hclsyntax.FunctionCallExpr:
		if slices.Contains(unions, e.Name) && !e.ExpandFinal {
			return p.membersOfUnion(e)
		}
		if e.Name == "keys" && len(e.Args) == 1 {
			return p.at(e.Args[0]).members().list(func(m member) cty.Value { return m.key })
		}
		if e.Name == "values" && len(e.Args) == 1 {
			return p.at(e.Args[0]).members().list(func(m member) cty.Value { return m.value })
		}
	case *hclsyntax.SplatExpr:
		if each, ok := e.Each.(*hclsyntax.RelativeTraversalExpr); ok && each.Source == e.Item {
			return p.at(e.Source).members().list(func(m member) cty.Value {
				value, _ := each.Traversal.TraverseRel(m.value) // unknown, if it fails
				return value
			})
		}
	case *hclsyntax.ScopeTraversalExpr:
		if b := p.module.blockOf(e.Traversal); b != nil && b.attrs["for_each"] != nil && len(e.Traversal) == strings.Count(b.address(), ".")+1 {
			return p.membersOfBlock(b)
		}
		// The conversion of an input to the variable's type may have lost its known parts.
		if v := p.module.variables[secondName(e.Traversal)]; v != nil && len(e.Traversal) == 2 && e.Traversal.RootName() == "var" {
			return membersOf(p.variable(v))
		}
	}
	return membersOf(p.result())
}

func (all members) list(item func(member) cty.Value) members {
	list := members{open: all.open}
	for _, m := range all.items {
		list.items = append(list.items, member{cty.DynamicVal, item(m)})
	}
	return list
}

func (s *moduleInstance) membersOfBlock(b *block) members {
	keys := s.expand(b)
	all := members{keyed: true, open: !keys.complete}
	for key, in := range keys.instances {
		all.items = append(all.items, member{cty.StringVal(key), s.ofInstance(b, in).value})
	}
	return all
}

func (p place) membersOfUnion(call *hclsyntax.FunctionCallExpr) (all members) {
	for _, argument := range call.Args {
		more := p.at(argument).members()
		for i := range all.items {
			if call.Name == "merge" && more.open { // it may overrule any value
				all.items[i].value = cty.DynamicVal
			}
		}
		all.keyed, all.open = all.keyed || more.keyed, all.open || more.open
		for _, m := range more.items {
			if !more.keyed {
				m.key = cty.DynamicVal
			}
			if call.Name != "compact" || !m.value.IsNull() && !m.value.RawEquals(cty.StringVal("")) {
				all.items = append(all.items, m)
			}
		}
	}
	return all
}

func (p place) membersOfFor(e *hclsyntax.ForExpr) members {
	over := p.at(e.CollExpr).members()
	all := members{keyed: e.KeyExpr != nil, open: over.open}
	for _, m := range over.items {
		inner := p
		inner.in.scope = map[string]cty.Value{}
		maps.Copy(inner.in.scope, p.in.scope)
		inner.in.scope[e.KeyVar], inner.in.scope[e.ValVar] = m.key, m.value
		if e.CondExpr != nil {
			condition := inner.at(e.CondExpr).result()
			if all.open = all.open || !condition.IsKnown(); !condition.RawEquals(cty.True) {
				continue
			}
		}
		made := member{cty.DynamicVal, cty.DynamicVal}
		if e.KeyExpr != nil {
			made.key = inner.at(e.KeyExpr).result()
		}
		if !e.Group {
			made.value = inner.at(e.ValExpr).result()
		}
		all.items = append(all.items, made)
	}
	return all
}

// maxCount bounds a count that is expanded.
const maxCount = 100_000

// atLeast gives the lower bound of a count.
func (p place) atLeast() (count int, exact bool) {
	if n, err := convert.Convert(p.result(), cty.Number); err == nil && n.IsKnown() && !n.IsNull() {
		whole, _ := n.AsBigFloat().Int64()
		return int(min(whole, maxCount)), whole <= maxCount
	}
	p = p.definition()
	call, ok := p.expr.(*hclsyntax.FunctionCallExpr)
	if !ok || call.Name != "length" || len(call.Args) != 1 {
		return 0, false
	}
	all, distinct := p.at(call.Args[0]).members(), map[string]bool{}
	for _, m := range all.items {
		if all.keyed {
			m.value = m.key
		}
		if m.value.IsWhollyKnown() {
			distinct[m.value.GoString()] = true
		}
	}
	return len(distinct), false
}
