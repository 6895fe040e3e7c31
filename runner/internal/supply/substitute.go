package supply

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Substitutes says what takes the place of values that are known only after apply,
// in a plan that cannot be made with unknowns. A mock stands in only for an
// output that has no present value: it would invent deletions.
type Substitutes int

// The kinds of substitute, from the truest.
const (
	NoSubstitutes Substitutes = iota
	// PresentParts keeps what is known of a value. An unknown part is as it is
	// now, or is left out if it is new.
	PresentParts
	// PresentValues gives the whole output as it is now.
	PresentValues
)

func substitute(rules Rules, edge Edge, state *State, name string, planned cty.Value, d *Decision) cty.Value {
	if present, ok := state.Outputs[name]; ok {
		d.Present = append(d.Present, name)
		if rules.Substitutes == PresentValues {
			return present
		}
		bare, marks := planned.Unmark()
		present, presentMarks := present.Unmark()
		filled, _ := fill(bare, present)
		return filled.WithMarks(marks, presentMarks)
	}
	if mock, ok := edge.Mocks.Values[name]; ok && mayMockPlan(edge.Mocks) {
		d.Mocked = true
		return mock
	}
	return planned
}

// fill replaces the unknown parts of planned with those of present, which is
// NilVal where there is none. It fails for a part that is unknown and new.
func fill(planned, present cty.Value) (filled cty.Value, ok bool) {
	exists := present.Type() != cty.NilType
	switch {
	case planned.IsWhollyKnown():
		return planned, true
	case !planned.IsKnown():
		return present, exists
	}
	iterable := exists && !present.IsNull() && present.CanIterateElements()
	if keyed(planned) {
		var before map[string]cty.Value
		if iterable && keyed(present) {
			before = present.AsValueMap()
		}
		attributes := map[string]cty.Value{}
		for name, part := range planned.AsValueMap() {
			part, ok := fill(part, before[name])
			if ok {
				attributes[name] = part
			} else if !exists {
				return cty.NilVal, false // a new object goes whole, not without an attribute
			}
		}
		return cty.ObjectVal(attributes), true
	}
	// Items have no names, so each unknown one takes the next that the plan does not keep.
	parts := planned.AsValueSlice()
	var spare, items []cty.Value
	if iterable && !keyed(present) {
		spare = slices.DeleteFunc(present.AsValueSlice(), func(old cty.Value) bool { return slices.ContainsFunc(parts, old.RawEquals) })
	}
	for _, part := range parts {
		var old cty.Value
		if !part.IsWhollyKnown() && len(spare) > 0 {
			old, spare = spare[0], spare[1:]
		}
		if part, ok := fill(part, old); ok {
			items = append(items, part)
		}
	}
	return cty.TupleVal(items), exists
}

func keyed(value cty.Value) bool { return value.Type().IsObjectType() || value.Type().IsMapType() }

// decideUnread serves the consumer of a producer whose outputs have not even names yet.
func decideUnread(rules Rules, edge Edge, state *State) Decision {
	unknown := Decision{Value: cty.DynamicVal, AwaitsAll: true}
	if rules.Substitutes == NoSubstitutes {
		return unknown
	}
	values := map[string]cty.Value{}
	d := Decision{AwaitsAll: true}
	names := slices.Concat(slices.Collect(maps.Keys(state.Outputs)), slices.Collect(maps.Keys(edge.Mocks.Values)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if edge.reads(name) {
			values[name] = substitute(rules, edge, state, name, cty.DynamicVal, &d)
		}
	}
	if len(values) == 0 {
		return unknown
	}
	for _, ref := range edge.Reads {
		if _, ok := values[ref.Name]; !ok {
			values[ref.Name] = cty.DynamicVal
		}
	}
	d.Value = cty.ObjectVal(values)
	return d
}
