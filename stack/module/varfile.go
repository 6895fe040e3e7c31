package module

import (
	"fmt"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"
)

// A VarFile is what an engine is given for a unit's inputs.
type VarFile struct {
	// JSON is the content of a .tfvars.json file for -var-file. It may hold secrets.
	JSON []byte
	// Unknown names the inputs that are left out because they are not wholly known.
	Unknown  []string
	Warnings []string
}

// VarFile gives the module's variables the values that they have under Terragrunt. It leaves out
// inputs without a variable, and those that another source beats: TF_VAR_* in env, the variables
// files that the engine loads unasked, and -var or -var-file, whose names are in overridden.
func (m *Module) VarFile(inputs map[string]cty.Value, env map[string]string, overridden []string) (VarFile, error) {
	all, err := m.Inputs(Given{Inputs: inputs, Env: env, Overridden: overridden})
	if err != nil {
		return VarFile{}, firstFault(m.source.Dirs[0], err)
	}
	var result VarFile
	var known []Input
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
	if result.JSON, err = encodeInputs(known); err != nil {
		return VarFile{}, fmt.Errorf("inputs cannot be written as JSON: %w", err)
	}
	return result, nil
}
