package module

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// Terragrunt hands each input to the engine as the text of TF_VAR_name. The engine
// keeps that text if the variable's type is primitive or absent, and else parses it.
// Inputs here reach the same values by another way, so that switching changes nothing.

const envPrefix = "TF_VAR_"

// Given is what a run gives to a root module, besides the variables files in it.
type Given struct {
	// Inputs may be unknown or marked.
	Inputs map[string]cty.Value
	// Env is the engine's environment; TF_VAR_* and TF_WORKSPACE matter.
	Env map[string]string
	// Overridden names the variables that -var or -var-file set.
	Overridden []string
	// Values holds the final values of those of them that are known.
	Values map[string]cty.Value
	// Dir is the absolute folder that the engine runs in; "" leaves file functions and path.cwd unknown.
	Dir string
}

// An Input is a value that the engine has to be given.
type Input struct {
	Variable *Variable
	// Value has no marks, and may be partly or wholly unknown.
	Value cty.Value
	// Flattened says that a collection became text, for want of a type.
	Flattened bool
}

// Inputs lists, by name, the inputs that have a variable and that no other source beats.
// The error is about a variables file.
func (m *Module) Inputs(given Given) ([]Input, error) {
	automatic, err := m.automaticValues()
	if err != nil {
		return nil, err
	}
	var inputs []Input
	for _, v := range m.Variables() {
		value, ok := given.Inputs[v.Name]
		if !ok || slices.Contains(given.Overridden, v.Name) {
			continue
		}
		_, inEnv := given.Env[envPrefix+v.Name]
		inFile, isInFile := automatic[v.Name]
		if inFile.beatsNull || !value.IsNull() && (inEnv || isInFile) {
			continue
		}
		inputs = append(inputs, m.input(v, value))
	}
	return inputs, nil
}

// Missing lists the required variables that nothing sets.
func (m *Module) Missing(given Given) ([]*Variable, error) {
	automatic, err := m.automaticValues()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(m.Variables(), func(v *Variable) bool {
		_, inInputs := given.Inputs[v.Name]
		_, inEnv := given.Env[envPrefix+v.Name]
		_, inFile := automatic[v.Name]
		return !v.Required || inInputs || inEnv || inFile || slices.Contains(given.Overridden, v.Name)
	}), nil
}

// Check says why the engine would certainly refuse the input. The error shows no value.
func (in Input) Check() error {
	v := in.Variable
	if in.Value.IsNull() && v.Required && v.block.says("nullable", false) {
		return errors.New("the variable has nullable = false and no default, but the input is null")
	}
	_, err := v.finalize(in.Value)
	if err == nil {
		return nil
	}
	var where strings.Builder
	if inner, ok := errors.AsType[cty.PathError](err); ok {
		for _, step := range inner.Path {
			switch step := step.(type) {
			case cty.GetAttrStep:
				where.WriteString("." + step.Name)
			case cty.IndexStep:
				if step.Key.IsKnown() && step.Key.Type().IsPrimitiveType() {
					where.WriteString("[" + jsonText(step.Key) + "]")
				}
			}
		}
	}
	return fmt.Errorf("%s%s does not fit the type %s: %w", v.Name, &where, typeexpr.TypeString(v.Type), err)
}

func (m *Module) input(v *Variable, value cty.Value) Input {
	value, _ = value.UnmarkDeep()
	in := Input{Variable: v, Value: value}
	t := value.Type()
	text, isText := knownString(value)
	mayBeCollection := !t.IsPrimitiveType() || !value.IsKnown() || strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")
	switch {
	case value.IsNull():
	case v.Type.IsPrimitiveType(), v.isUntyped() && (!mayBeCollection || !m.tree.collections()[v.Name]):
		in.Flattened = v.isUntyped() && !t.IsPrimitiveType() && t != cty.DynamicPseudoType
		if !value.IsWhollyKnown() {
			in.Value = cty.UnknownVal(cty.String)
		} else if t != v.Type {
			in.Value = cty.StringVal(InputText(value))
		}
	case isText:
		in.Value = parseText(text)
	case t == cty.String:
		in.Value = cty.DynamicVal
	default:
		in.Value = asParsed(value)
	}
	return in
}

// parseText reads text as the engine reads a TF_VAR_ for a collection or for any. Text that
// it would refuse stays text, and so does text that it would damage: 007, 1.10, 2024-01-02.
func parseText(text string) cty.Value {
	if expr, diags := syntax.ParseExpression("input", []byte(text)); !diags.HasErrors() {
		v, diags := expr.Value(nil)
		if !diags.HasErrors() && (v.Type() != cty.Number || isPlainNumber(text, v)) {
			return v
		}
	}
	// JSON that is not HCL: a line break before a colon, \/, or a literal ${.
	var decoded ctyjson.SimpleJSONValue
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{") {
		if _, diags := syntax.Parse("input.json", []byte(text)); !diags.HasErrors() && decoded.UnmarshalJSON([]byte(text)) == nil {
			return decoded.Value
		}
	}
	return cty.StringVal(text)
}

func isPlainNumber(text string, n cty.Value) bool {
	// The first test keeps a hash such as 1e999999 from being written out in full.
	return strings.Trim(text, "-.0123456789") == "" && jsonText(n) == text
}

// asParsed gives what is left of a value after a trip through JSON text and the HCL
// parser: tuples and objects, and strings in which an escaped $${ has lost its escape.
func asParsed(v cty.Value) cty.Value {
	return mapStrings(v, strings.NewReplacer("$${", "${", "%%{", "%{").Replace)
}

func mapStrings(v cty.Value, change func(string) string) cty.Value {
	switch t := v.Type(); {
	case v.IsNull():
		return cty.NullVal(cty.DynamicPseudoType)
	case !v.IsKnown() && !t.IsPrimitiveType(), t.IsSetType() && !v.IsWhollyKnown():
		return cty.DynamicVal
	case !v.IsKnown():
	case t == cty.String:
		return cty.StringVal(change(v.AsString()))
	case t.IsObjectType() || t.IsMapType():
		attrs := make(map[string]cty.Value, v.LengthInt())
		for key, element := range v.Elements() {
			attrs[key.AsString()] = mapStrings(element, change)
		}
		return cty.ObjectVal(attrs)
	case v.CanIterateElements():
		elements := make([]cty.Value, 0, v.LengthInt())
		for _, element := range v.Elements() {
			elements = append(elements, mapStrings(element, change))
		}
		return cty.TupleVal(elements)
	}
	return v
}

// InputText is the text that Terragrunt puts in TF_VAR_name; "" for an unknown value.
func InputText(v cty.Value) string {
	v, _ = v.UnmarkDeep()
	if text, ok := knownString(v); ok {
		return text
	}
	// Each ${ in a nested string is escaped, unless it is already.
	return jsonText(mapStrings(v, strings.NewReplacer("$${", "$${", "${", "$${").Replace))
}

// jsonText is "" for a value that JSON cannot hold: an unknown, or an infinity.
func jsonText(v cty.Value) string {
	raw, _ := ctyjson.SimpleJSONValue{Value: v}.MarshalJSON()
	return string(raw)
}

// encodeInputs writes wholly known inputs as a .tfvars.json file.
func encodeInputs(inputs []Input) ([]byte, error) {
	values := make(map[string]cty.Value, len(inputs))
	for _, in := range inputs {
		values[in.Variable.Name] = mapStrings(in.Value, strings.Clone)
	}
	return ctyjson.SimpleJSONValue{Value: cty.ObjectVal(values)}.MarshalJSON()
}

// RootValues returns the value that each variable will have, from whichever source wins.
func (m *Module) RootValues(given Given) []cty.Value {
	var values []cty.Value
	e := m.evaluator(&given)
	for _, v := range m.Variables() {
		values = append(values, e.variable(v))
	}
	return values
}
