package engine

import (
	"archive/zip"
	"encoding/json"

	tfjson "github.com/hashicorp/terraform-json"
)

// DataStrings returns the strings in the arguments and results of the data sources that
// the plan has read. It is not ok for a file that is encrypted, or was never finished.
func (p *Plan) DataStrings() (found []string, ok bool) {
	archive, err := zip.OpenReader(p.File)
	if err != nil {
		return nil, false
	}
	defer archive.Close()
	file, err := archive.Open(refreshedEntry)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	var state struct {
		Resources []struct {
			Mode      tfjson.ResourceMode
			Instances []struct{ Attributes any }
		}
	}
	if json.NewDecoder(file).Decode(&state) != nil {
		return nil, false
	}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			if resource.Mode == tfjson.DataResourceMode {
				found = appendStrings(found, instance.Attributes)
			}
		}
	}
	return found, true
}

// DataStrings is [Plan.DataStrings] for a plan that the engine has shown.
func (d *Details) DataStrings() (found []string) {
	for _, r := range d.dataSources() {
		found = appendStrings(found, r.AttributeValues)
	}
	return found
}

// RemoteOutput returns a terraform_remote_state that has read a string by this name, and that string.
func (d *Details) RemoteOutput(name string) (address, value string) {
	for _, r := range d.dataSources() {
		outputs, _ := r.AttributeValues["outputs"].(map[string]any)
		if value, ok := outputs[name].(string); ok && r.Type == "terraform_remote_state" {
			return r.Address, value
		}
	}
	return "", ""
}

// dataSources lists those that the plan has read, in all modules.
func (d *Details) dataSources() (found []*tfjson.StateResource) {
	if d.plan == nil || d.plan.PriorState == nil {
		return nil
	}
	for modules := []*tfjson.StateModule{d.plan.PriorState.Values.RootModule}; len(modules) > 0; modules = append(modules[1:], modules[0].ChildModules...) {
		for _, r := range modules[0].Resources {
			if r.Mode == tfjson.DataResourceMode {
				found = append(found, r)
			}
		}
	}
	return found
}

// AppliedStrings returns the strings that a plan gives the resources which it changes.
func (d *Details) AppliedStrings() (found []string) {
	for _, r := range d.resources {
		if !r.Change.Actions.NoOp() {
			found = appendStrings(found, r.Change.After)
		}
	}
	return found
}

// appendStrings adds the strings at any depth of decoded JSON.
func appendStrings(found []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(found, value)
	case []any:
		for _, element := range value {
			found = appendStrings(found, element)
		}
	case map[string]any:
		for _, element := range value {
			found = appendStrings(found, element)
		}
	}
	return found
}
