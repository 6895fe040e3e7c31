package runner

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

// remoteStates point a scratch copy's terraform_remote_state data sources at the
// outputs that their producers will have, so that its plan shows what follows from them.
type remoteStates struct {
	// files is nil if the data sources read the present states.
	files map[string][]byte
	// exact says that all that they read is as it will be.
	exact bool
}

var rootRemoteState = regexp.MustCompile(`^data\.terraform_remote_state\.([\w-]+)$`)

func (m *planner) plannedRemoteStates() (remoteStates, error) {
	inputs := m.site.inputs
	overrides := map[string]any{}
	exact := true
	for _, d := range inputs.truth.awaitedStates {
		outputs, known := readOutputs(d, inputs.truth)
		if !known && len(inputs.standIns) > 0 {
			outputs, _ = readOutputs(d, inputs.standIns[0])
		}
		// Only the root module's blocks can be overridden, and one that repeats reads several states.
		name := rootRemoteState.FindStringSubmatch(d.Name)
		repeats := slices.ContainsFunc(m.unit.Dependencies, func(other *stack.Dependency) bool { return other != d && other.Name == d.Name })
		usable := outputs != nil && name != nil && !repeats
		exact = exact && usable && known
		if !usable {
			continue
		}
		path, err := m.writeState(outputs)
		if err != nil {
			return remoteStates{}, err
		}
		overrides[name[1]] = map[string]any{"backend": "local", "workspace": "default", "config": map[string]string{"path": path}}
	}
	if len(overrides) == 0 {
		return remoteStates{}, nil
	}
	text, err := json.Marshal(map[string]any{"data": map[string]any{"terraform_remote_state": overrides}})
	return remoteStates{files: map[string][]byte{"zzz_stackrun_remote_states_override.tf.json": text}, exact: exact}, err
}

// readOutputs returns the outputs along an edge, or nil if one that the unit reads is not known.
func readOutputs(d *stack.Dependency, e *evaluation) (map[string]cty.Value, bool) {
	all := e.consumed[edge{d.Name, d.Unit}]
	if all.Type() == cty.NilType || !all.IsKnown() {
		return nil, false
	}
	outputs := map[string]cty.Value{}
	for name, value := range all.AsValueMap() {
		read := supply.Reads(d, name)
		switch {
		case !value.IsWhollyKnown() && read:
			return nil, false
		case value.IsWhollyKnown() && !value.IsNull():
			outputs[name] = value
		}
	}
	return outputs, true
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
	path := m.run.services.PrivatePath(".tfstate")
	return path, os.WriteFile(path, text, 0o600)
}
