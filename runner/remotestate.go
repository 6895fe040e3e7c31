package runner

import (
	"encoding/json"
	"os"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

// remoteStates point a scratch copy's terraform_remote_state data sources at the
// outputs that their producers will have, so that its plan shows what follows from them.
// With the zero value, they read the present states.
type remoteStates struct {
	files map[string][]byte
	// awaited has, by each such data source's address, the outputs that are known only after apply.
	awaited     map[string]cty.Value
	hasUnknowns bool
	// exact says that all that they read is as it will be, or unknown.
	exact bool
}

// remoteStateAttempts lists the ways to plan the unit's remote states, the truest
// first: with unknowns, with present values in their place, and as they are.
func (m *planner) remoteStateAttempts() ([]remoteStates, error) {
	var attempts []remoteStates
	for _, withUnknowns := range []bool{true, false} {
		attempt, err := m.plannedRemoteStates(withUnknowns)
		if err != nil {
			return nil, err
		}
		if len(attempt.files) > 0 {
			attempts = append(attempts, attempt)
		}
		if !attempt.hasUnknowns {
			break
		}
	}
	return append(attempts, remoteStates{}), nil
}

func (m *planner) plannedRemoteStates(withUnknowns bool) (remoteStates, error) {
	inputs := m.site.inputs
	planned := remoteStates{files: map[string][]byte{}, awaited: map[string]cty.Value{}, exact: true}
	for _, d := range inputs.truth.awaitedStates {
		if !m.site.Module.ReadsOneState(d.Name) { // a block cannot be overridden for one instance alone
			planned.exact = false
			continue
		}
		known, awaited := readOutputs(d, inputs.truth)
		switch {
		case awaited.RawEquals(cty.EmptyObjectVal):
		// A provider may take an unknown setting for none, and read as someone else.
		case withUnknowns && !m.site.Module.ConfiguresProviderWith([]string{d.Name}):
			planned.hasUnknowns = true
		default:
			planned.exact = false
			if len(inputs.standIns) > 0 {
				known, awaited = readOutputs(d, inputs.standIns[0])
			}
			if !awaited.RawEquals(cty.EmptyObjectVal) {
				continue
			}
		}
		state, err := m.writeState(known)
		if err != nil {
			return remoteStates{}, err
		}
		planned.redirect(d.Name, state, awaited)
	}
	return planned, nil
}

// redirect makes the data source at an address read a state file, and the awaited outputs beside those in it.
func (r *remoteStates) redirect(address, state string, awaited cty.Value) {
	module, name, _ := strings.Cut("."+address, ".data.terraform_remote_state.")
	file := hclwrite.NewFile()
	body := file.Body().AppendNewBlock("data", []string{"terraform_remote_state", name}).Body()
	body.SetAttributeValue("backend", cty.StringVal("local"))
	body.SetAttributeValue("workspace", cty.StringVal("default"))
	body.SetAttributeValue("config", cty.ObjectVal(map[string]cty.Value{"path": cty.StringVal(state)}))
	r.files[path.Join(strings.TrimPrefix(module, "."), "zzz_stackrun_"+name+"_override.tf")], r.awaited[address] = file.Bytes(), awaited
}

// readOutputs returns the outputs along an edge that are wholly known, and an object of
// the others that the unit reads. That is itself unknown if not even their names are known.
func readOutputs(d *stack.Dependency, e *evaluation) (map[string]cty.Value, cty.Value) {
	all := e.consumed[edge{d.Name, d.Unit}]
	if all.Type() == cty.NilType || !all.IsKnown() {
		return nil, cty.DynamicVal
	}
	known, awaited := map[string]cty.Value{}, map[string]cty.Value{}
	for name, value := range all.AsValueMap() {
		switch {
		case value.IsWhollyKnown() && !value.IsNull():
			known[name] = value
		case value.IsWhollyKnown() || !supply.Reads(d, name):
		case value.ContainsMarked(): // its known parts would show in the plan
			awaited[name] = cty.DynamicVal
		default:
			awaited[name] = value
		}
	}
	return known, cty.ObjectVal(awaited)
}

// writeState writes a private state that has nothing but outputs.
func (m *planner) writeState(outputs map[string]cty.Value) (string, error) {
	stored := map[string]any{}
	for name, value := range outputs {
		value, marks := value.UnmarkDeep()
		encoded, err := ctyjson.Marshal(value, value.Type())
		if err != nil {
			return "", err
		}
		stored[name] = map[string]any{"value": json.RawMessage(encoded), "type": value.Type(), "sensitive": len(marks) > 0}
	}
	text, err := json.Marshal(map[string]any{"version": 4, "serial": 1, "lineage": "planned", "outputs": stored})
	if err != nil {
		return "", err
	}
	file := m.run.services.PrivatePath(".tfstate")
	return file, os.WriteFile(file, text, 0o600)
}
