package stack

import (
	"fmt"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/tfmod"
)

// Variables is what an engine is given for a unit's inputs.
type Variables struct {
	// JSON is the content of a .tfvars.json file for -var-file. It may hold secrets.
	JSON []byte
	// Unknown names the inputs that are left out because they are not wholly known.
	Unknown  []string
	Warnings []string
}

// Variables gives the module's variables the values that they have under Terragrunt. It leaves out
// inputs without a variable, and those that another source beats: TF_VAR_* in env, the variables
// files that the engine loads unasked, and -var or -var-file, whose names are in overridden.
func (m *Module) Variables(inputs map[string]cty.Value, env map[string]string, overridden []string) (Variables, error) {
	all, err := m.module.Inputs(tfmod.Given{Inputs: inputs, Env: env, Overridden: overridden})
	if err != nil {
		return Variables{}, moduleError(m.dir, err)
	}
	var result Variables
	var known []tfmod.Input
	for _, in := range all {
		v := in.Variable
		if in.Flattened {
			result.Warnings = append(result.Warnings, fmt.Sprintf(
				"%s:%d: variable %q has no type, so it gets its input as JSON text; add `type = any` to get the collection",
				filepath.Base(v.Range.Filename), v.Range.Start.Line, v.Name))
		}
		if in.Value.IsWhollyKnown() {
			known = append(known, in)
		} else {
			result.Unknown = append(result.Unknown, v.Name)
		}
	}
	if result.JSON, err = tfmod.EncodeInputs(known); err != nil {
		return Variables{}, fmt.Errorf("inputs cannot be written as JSON: %w", err)
	}
	return result, nil
}

// VariableNames lists the names that a .tfvars or .tfvars.json file sets, sorted.
func VariableNames(file string) ([]string, error) { return tfmod.VariableNames(file) }

// VariableValues gives the values that such a file sets.
func VariableValues(file string) (map[string]cty.Value, error) { return tfmod.VariableValues(file) }

// InputText is the text that Terragrunt puts in TF_VAR_name for a known value.
func InputText(v cty.Value) string { return tfmod.InputText(v) }
