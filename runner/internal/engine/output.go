package engine

import (
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
)

// An Output is a root module's output. Its value may be partly or wholly
// unknown when it comes from a plan.
type Output struct {
	Value     cty.Value
	Sensitive bool
}

// packedOutput holds the value as MessagePack, since JSON has no unknowns.
type packedOutput struct {
	Value     []byte `json:"value"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

// MarshalJSON keeps the value's type and its unknown parts.
func (o Output) MarshalJSON() ([]byte, error) {
	packed, err := msgpack.Marshal(o.Value, cty.DynamicPseudoType)
	if err != nil {
		return nil, err
	}
	return json.Marshal(packedOutput{packed, o.Sensitive})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (o *Output) UnmarshalJSON(text []byte) (err error) {
	defer recoverFromCty(&err)
	var packed packedOutput
	if err := json.Unmarshal(text, &packed); err != nil {
		return err
	}
	o.Sensitive = packed.Sensitive
	o.Value, err = msgpack.Unmarshal(packed.Value, cty.DynamicPseudoType)
	return err
}

// recoverFromCty turns into an error cty's panic on a type that no engine writes.
func recoverFromCty(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("an output has an impossible type: %v", fault)
	}
}

// typedValue turns the tuples and objects of a known value from JSON into the collections that
// its type has. It copies no string, and panics as cty does if the two do not fit.
func typedValue(value cty.Value, kind cty.Type) cty.Value {
	if value.IsNull() {
		return cty.NullVal(kind)
	}
	if !value.CanIterateElements() || kind == cty.DynamicPseudoType {
		return value
	}
	var items []cty.Value
	fields := map[string]cty.Value{}
	for key, item := range value.Elements() {
		switch {
		case kind.IsObjectType():
			fields[key.AsString()] = typedValue(item, kind.AttributeType(key.AsString()))
		case kind.IsMapType():
			fields[key.AsString()] = typedValue(item, kind.ElementType())
		case kind.IsTupleType():
			items = append(items, typedValue(item, kind.TupleElementType(len(items))))
		default:
			items = append(items, typedValue(item, kind.ElementType()))
		}
	}
	switch empty := value.LengthInt() == 0; {
	case kind.IsObjectType():
		return cty.ObjectVal(fields)
	case kind.IsTupleType():
		return cty.TupleVal(items)
	case kind.IsMapType() && empty:
		return cty.MapValEmpty(kind.ElementType())
	case kind.IsMapType():
		return cty.MapVal(fields)
	case kind.IsSetType() && empty:
		return cty.SetValEmpty(kind.ElementType())
	case kind.IsSetType():
		return cty.SetVal(items)
	case empty:
		return cty.ListValEmpty(kind.ElementType())
	}
	return cty.ListVal(items)
}
