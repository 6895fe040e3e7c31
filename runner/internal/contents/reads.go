package contents

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/module"
)

// RemoteStates lists the other states that the last apply has read, with all their settings known.
// A state does not tell which outputs were used.
func (s *State) RemoteStates() (reads []module.RemoteState) {
	for _, r := range s.Resources {
		for _, i := range r.Instances {
			var read module.RemoteState
			switch r.kind() {
			case "data.terraform_remote_state":
				config, _ := i.Attributes["config"].(map[string]any) // a value of any type is stored beside that
				read = module.RemoteState{Config: valueOf(config["value"]), Workspace: valueOf(i.Attributes["workspace"]), ReadsAll: true}
				read.Backend, _ = i.Attributes["backend"].(string)
			case "data.tfe_outputs":
				read = module.TFEOutputs(valueOf(i.Attributes["organization"]), valueOf(i.Attributes["workspace"]))
			default:
				continue
			}
			read.Address = r.address(i)
			if parsed, err := address.Parse(read.Address); err == nil {
				read.Address = parsed.WithoutKeys().String()
			}
			reads = append(reads, read)
		}
	}
	return reads
}

func valueOf(stored any) cty.Value {
	var value ctyjson.SimpleJSONValue
	if text, err := json.Marshal(stored); err != nil || value.UnmarshalJSON(text) != nil {
		return cty.DynamicVal
	}
	return value.Value
}
