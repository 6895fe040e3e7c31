package secrets

import "github.com/zclconf/go-cty/cty"

// RedactValue is [Set.Redact] for a value, which also loses its marked parts. It gives collections
// as objects and tuples, since a mask is a string whatever it hides.
func (s *Set) RedactValue(value cty.Value) cty.Value {
	kind := value.Type()
	switch {
	case value.IsMarked():
		return cty.StringVal(Mask)
	case !value.IsKnown() || value.IsNull():
		return value
	case kind == cty.String:
		return cty.StringVal(s.Redact(value.AsString()))
	case kind.IsObjectType() || kind.IsMapType():
		attributes := map[string]cty.Value{}
		for name, attribute := range value.AsValueMap() {
			attributes[s.Redact(name)] = s.RedactValue(attribute)
		}
		return cty.ObjectVal(attributes)
	case value.CanIterateElements():
		items := value.AsValueSlice()
		for i, item := range items {
			items[i] = s.RedactValue(item)
		}
		return cty.TupleVal(items)
	}
	return value
}
