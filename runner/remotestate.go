package runner

import (
	"encoding/json"
	"os"
	"strings"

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
	// unknown has, by the data source's address, the outputs that are known only after apply.
	unknown map[string]cty.Value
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
		if attempt.files != nil {
			attempts = append(attempts, attempt)
		}
		if len(attempt.unknown) == 0 {
			break
		}
	}
	return append(attempts, remoteStates{}), nil
}

func (m *planner) plannedRemoteStates(withUnknowns bool) (remoteStates, error) {
	inputs := m.site.inputs
	planned := remoteStates{unknown: map[string]cty.Value{}, exact: true}
	overrides := map[string]any{}
	for _, d := range inputs.truth.awaitedStates {
		// Only the root module's blocks can be overridden, and not for one instance alone.
		if !m.site.Module.ReadsOneState(d.Name) {
			planned.exact = false
			continue
		}
		known, unknown := readOutputs(d, inputs.truth)
		switch {
		case unknown.RawEquals(cty.EmptyObjectVal):
		// A provider may take an unknown setting for none, and read as someone else.
		case withUnknowns && !m.site.Module.ConfiguresProviderWith([]string{d.Name}):
			planned.unknown[d.Name] = unknown
		default:
			planned.exact = false
			if len(inputs.standIns) > 0 {
				known, unknown = readOutputs(d, inputs.standIns[0])
			}
			if !unknown.RawEquals(cty.EmptyObjectVal) {
				continue
			}
		}
		path, err := m.writeState(known)
		if err != nil {
			return remoteStates{}, err
		}
		name := strings.TrimPrefix(d.Name, "data.terraform_remote_state.")
		overrides[name] = map[string]any{"backend": "local", "workspace": "default", "config": map[string]string{"path": path}}
	}
	if len(overrides) == 0 {
		return remoteStates{}, nil
	}
	text, err := json.Marshal(map[string]any{"data": map[string]any{"terraform_remote_state": overrides}})
	planned.files = map[string][]byte{"zzz_stackrun_remote_states_override.tf.json": text}
	return planned, err
}

// readOutputs returns the outputs along an edge that are wholly known, and an object of
// the others that the unit reads. That is itself unknown if not even their names are known.
func readOutputs(d *stack.Dependency, e *evaluation) (known map[string]cty.Value, unknown cty.Value) {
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
	path := m.run.services.PrivatePath(".tfstate")
	return path, os.WriteFile(path, text, 0o600)
}
