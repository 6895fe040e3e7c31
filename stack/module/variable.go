package module

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A Variable is a variable block.
type Variable struct {
	Name  string
	Range hcl.Range
	// Type is cty.DynamicPseudoType for any, for no type, and for a type that cannot be read.
	Type      cty.Type
	Required  bool
	Sensitive bool
	Ephemeral bool
	// Const is Terraform's mark on a variable that init evaluates.
	Const bool

	block    *block
	defaults *typeexpr.Defaults
}

// Variables lists the module's variables by name.
func (m *Module) Variables() []*Variable {
	all := make([]*Variable, 0, len(m.variables))
	for _, name := range slices.Sorted(maps.Keys(m.variables)) {
		all = append(all, m.variables[name])
	}
	return all
}

func (m *Module) readVariable(b *block) *Variable {
	v := &Variable{
		Name: b.labels[0], Range: m.locate(b.rng), Type: cty.DynamicPseudoType, block: b,
		Required:  b.attrs["default"] == nil,
		Sensitive: b.says("sensitive", true),
		Ephemeral: b.says("ephemeral", true),
		Const:     b.says("const", true),
	}
	if a := b.attrs["type"]; a != nil {
		v.Type, v.defaults = readType(a.expr)
	}
	return v
}

// says reports whether the named attribute is written with that value.
func (b *block) says(name string, want bool) bool {
	v, err := convert.Convert(b.attrs[name].literal(), cty.Bool)
	return err == nil && v.RawEquals(cty.BoolVal(want))
}

func readType(e hclsyntax.Expression) (cty.Type, *typeexpr.Defaults) {
	switch hcl.ExprAsKeyword(e) {
	case "list":
		return cty.List(cty.DynamicPseudoType), nil
	case "map":
		return cty.Map(cty.DynamicPseudoType), nil
	}
	t, defaults, diags := typeexpr.TypeConstraintWithDefaults(e)
	if diags.HasErrors() {
		return cty.DynamicPseudoType, nil
	}
	return t, defaults
}

func (v *Variable) isUntyped() bool { return v.block.attrs["type"] == nil }

func (v *Variable) isCollection() bool {
	return v.Type != cty.DynamicPseudoType && !v.Type.IsPrimitiveType()
}

// finalize gives what var.NAME is once the engine has received given.
func (v *Variable) finalize(given cty.Value) (cty.Value, error) {
	if given.IsNull() && !v.Required && v.block.says("nullable", false) {
		given = v.block.attrs["default"].literal()
	}
	if v.defaults != nil && !given.IsNull() {
		given = v.defaults.Apply(given)
	}
	return convert.Convert(given, v.Type)
}

// nullsFile is where Terragrunt puts null inputs. The engine loads it among
// the other automatic files, so its name decides which of them beat a null.
const nullsFile = ".terragrunt-null-vars.auto.tfvars.json"

// An assignment is a value in a variables file.
type assignment struct {
	expr      hcl.Expression
	beatsNull bool
}

// IsLoadedUnasked reports whether the engine loads a variables file of that name by itself.
func IsLoadedUnasked(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

// automaticValues reads the variables files that the engine loads unasked.
func (m *Module) automaticValues() (map[string]assignment, error) {
	var first, rest []string
	for name := range m.paths {
		switch stem := strings.TrimSuffix(name, ".json"); {
		case stem == "terraform.tfvars":
			first = append(first, name)
		case IsLoadedUnasked(name) && name != nullsFile:
			rest = append(rest, name)
		}
	}
	slices.Sort(first)
	slices.Sort(rest)
	values := map[string]assignment{}
	for i, name := range append(first, rest...) {
		raw, err := m.read(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a link to a file that is kept out of the repository
		}
		if err != nil {
			return nil, err
		}
		attrs, err := parseVariablesFile(m.paths[name], raw)
		if err != nil {
			return nil, err
		}
		for variable, a := range attrs {
			values[variable] = assignment{a.Expr, i >= len(first) && name > nullsFile}
		}
	}
	return values, nil
}

func parseVariablesFile(path string, raw []byte) (hcl.Attributes, error) {
	f, diags := parseForEngine(path, raw)
	if diags.HasErrors() {
		return nil, diags
	}
	attrs, diags := f.Body.JustAttributes()
	if diags.HasErrors() {
		return nil, diags
	}
	return attrs, nil
}

// VariableNames lists the names that a .tfvars or .tfvars.json file sets, sorted.
func VariableNames(path string) ([]string, error) {
	raw, err := syntax.ReadFile(path)
	if err != nil {
		return nil, err
	}
	attrs, err := parseVariablesFile(path, raw)
	return slices.Sorted(maps.Keys(attrs)), err
}

// VariableValues gives the values that a .tfvars or .tfvars.json file sets.
func VariableValues(path string) (map[string]cty.Value, error) {
	raw, err := syntax.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return VariablesIn(path, raw)
}

// VariablesIn is VariableValues for the content of such a file.
func VariablesIn(path string, raw []byte) (map[string]cty.Value, error) {
	attrs, err := parseVariablesFile(path, raw)
	values := make(map[string]cty.Value, len(attrs))
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		value, diags := attrs[name].Expr.Value(nil)
		if diags.HasErrors() {
			return nil, diags
		}
		values[name] = value
	}
	return values, err
}

// Declares reports whether the module has a variable of that name.
func (m *Module) Declares(variable string) bool { return m.variables[variable] != nil }

// HasEphemeralVariables reports whether a saved plan needs variables again when it is applied.
func (m *Module) HasEphemeralVariables() bool { return len(m.LastingVariables()) < len(m.variables) }

// LastingVariables lists the root variables that a plan holds, which are all but the ephemeral ones, sorted.
func (m *Module) LastingVariables() []string {
	var names []string
	for _, v := range m.Variables() {
		if !v.Ephemeral {
			names = append(names, v.Name)
		}
	}
	return names
}
