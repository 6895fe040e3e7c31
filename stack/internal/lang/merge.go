package lang

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// mergeSettings lays child over parent. It may reuse the parts of both.
func mergeSettings(parent, child *setting, deep bool) *setting {
	if parent.values == nil && parent.children == nil && parent.kind == "" {
		return child
	}
	// Each attribute keeps its place in the file that gave it.
	place := *child.block
	place.attrs = slices.Concat(child.attrs, parent.attrs)
	merged := &setting{block: &place, values: map[string]cty.Value{}, expanded: slices.Concat(parent.expanded, child.expanded)}
	// An expanded dependency replaces its namesake, and is replaced, with all its elements.
	inherited := slices.DeleteFunc(slices.Clone(parent.children), func(s *setting) bool {
		return s.kind == "dependency" && (slices.Contains(child.expanded, s.label()) || s.element != nil && child.child(s.kind, s.label()) != nil)
	})
	merged.children = slices.Clone(inherited)
	maps.Copy(merged.values, parent.values)
	for name, value := range child.values {
		if !deep && (name == "include_in_copy" || name == "exclude_from_copy") {
			continue // Terragrunt copies by the parent's terraform block alone, and other files would show as a diff
		}
		if under, both := parent.values[name]; both {
			value = mergeAttribute(name, under, value, deep)
		}
		merged.values[name] = value
	}
	for _, over := range child.children {
		i := slices.IndexFunc(inherited, func(s *setting) bool { return s.kind == over.kind && s.name == over.name })
		switch {
		case i < 0:
			merged.children = append(merged.children, over)
		case mergesByAttribute(over.kind, deep):
			merged.children[i] = mergeSettings(inherited[i], over, deep)
		default:
			merged.children[i] = over
		}
	}
	return merged
}

// mergesByAttribute is false for the blocks that replace their parent's whole.
func mergesByAttribute(kind string, deep bool) bool {
	switch kind {
	case "terraform", "dependencies":
		return true
	case "dependency", "feature", "errors", "retry", "ignore":
		return deep
	}
	return false
}

func mergeAttribute(name string, parent, child cty.Value, deep bool) cty.Value {
	switch {
	case child.RawEquals(cty.StringVal("")) && name != "default" && name != "source":
		return parent
	case deep, name == "paths":
		return mergeValues(parent, child, concatenate)
	case name != "inputs":
		return child
	case !parent.IsKnown() || !child.IsKnown():
		return cty.DynamicVal.WithSameMarks(parent, child)
	}
	inputs := entries(parent)
	maps.Copy(inputs, entries(child))
	return cty.ObjectVal(inputs)
}

// listRule says what a deep merge does with two lists.
type listRule int

const (
	keepLast listRule = iota
	concatenate
)

// mergeMaps merges over into base, recursing where both sides hold maps.
func mergeMaps(base, over map[string]cty.Value, lists listRule) map[string]cty.Value {
	merged := make(map[string]cty.Value, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		if under, both := base[key]; both {
			value = mergeValues(under, value, lists)
		}
		merged[key] = value
	}
	return merged
}

func mergeValues(base, over cty.Value, lists listRule) cty.Value {
	switch {
	case isMap(base) && isMap(over):
		return cty.ObjectVal(mergeMaps(entries(base), entries(over), lists))
	case lists == concatenate && isList(base) && isList(over):
		return cty.TupleVal(slices.Concat(elements(base), elements(over)))
	case !base.IsKnown() && (isMap(over) || lists == concatenate && isList(over)):
		return cty.DynamicVal.WithSameMarks(base, over) // base may add to it
	}
	return over
}

func isMap(v cty.Value) bool {
	return v.IsKnown() && !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}

func isList(v cty.Value) bool {
	t := v.Type()
	return v.IsKnown() && !v.IsNull() && (t.IsTupleType() || t.IsListType() || t.IsSetType())
}

// entries returns the members of a map or object, each with the marks of the whole.
func entries(v cty.Value) map[string]cty.Value {
	v, marks := v.Unmark()
	members := make(map[string]cty.Value, v.LengthInt())
	for key, member := range v.Elements() {
		members[key.AsString()] = member.WithMarks(marks)
	}
	return members
}

// elements returns the members of a list, set or tuple, each with the marks of the whole.
func elements(v cty.Value) []cty.Value {
	v, marks := v.Unmark()
	members := v.AsValueSlice()
	for i, member := range members {
		members[i] = member.WithMarks(marks)
	}
	return members
}
