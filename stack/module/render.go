package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// anyUnknown has no value and no type until apply, on both engines, and adds no resource.
const anyUnknown = "jsondecode(uuid())"

// render writes an expression that has v's value and type when it is planned.
func render(v cty.Value) string {
	t := v.Type()
	// The language cannot name a type, but it can borrow one from a sample.
	borrows := !t.HasDynamicTypes()
	switch {
	case !v.IsKnown() && borrows:
		return "tolist([" + render(sample(t)) + "])[tonumber(" + anyUnknown + ")]"
	case !v.IsKnown():
		return anyUnknown
	case v.IsNull() && borrows:
		return "(true ? null : " + render(sample(t)) + ")"
	case v.IsNull() || t.IsPrimitiveType():
		return string(hclwrite.TokensForValue(v).Bytes())
	}
	keyed := t.IsMapType() || t.IsObjectType()
	var items []string
	for key, element := range v.Elements() {
		if keyed {
			items = append(items, render(key)+" = "+render(element))
		} else {
			items = append(items, render(element))
		}
	}
	literal := "[" + strings.Join(items, ", ") + "]"
	if keyed {
		literal = "{" + strings.Join(items, ", ") + "}"
	}
	if len(items) == 0 && borrows && t.IsCollectionType() {
		like := cty.List(t.ElementType())
		if keyed {
			like = t
		}
		literal = "true ? " + literal + " : " + render(sample(like))
	}
	switch {
	case t.IsSetType():
		return "toset(" + literal + ")"
	case !borrows && len(items) > 0:
		// Converting elements of no type would make the known ones unknown.
	case t.IsListType():
		return "tolist(" + literal + ")"
	case t.IsMapType():
		return "tomap(" + literal + ")"
	}
	return literal
}

// sample is a value of a type that has no dynamic part, with no null and nothing empty in it.
func sample(t cty.Type) cty.Value {
	switch {
	case t == cty.String:
		return cty.StringVal("")
	case t == cty.Number:
		return cty.Zero
	case t.IsListType():
		return cty.ListVal([]cty.Value{sample(t.ElementType())})
	case t.IsSetType():
		return cty.SetVal([]cty.Value{sample(t.ElementType())})
	case t.IsMapType():
		return cty.MapVal(map[string]cty.Value{"key": sample(t.ElementType())})
	case t.IsObjectType():
		attrs := map[string]cty.Value{}
		for name, attr := range t.AttributeTypes() {
			attrs[name] = sample(attr)
		}
		return cty.ObjectVal(attrs)
	case t.IsTupleType():
		var elements []cty.Value
		for _, element := range t.TupleElementTypes() {
			elements = append(elements, sample(element))
		}
		return cty.TupleVal(elements)
	}
	return cty.False
}
