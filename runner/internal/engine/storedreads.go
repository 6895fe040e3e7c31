package engine

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/module"
)

const remoteStateBlock, tfeOutputsBlock = "data.terraform_remote_state.", "data.tfe_outputs."

// noteReads notes an instance of a block if it reads another state, or depends on one that does. What it cannot read is the engine's to refuse.
func (r *stateReader) noteReads(block string, instance storedInstance) {
	isRead := func(block string) bool {
		return strings.Contains(block, remoteStateBlock) || strings.Contains(block, tfeOutputsBlock)
	}
	if !isRead(block) && !slices.ContainsFunc(instance.Dependencies, isRead) {
		return
	}
	parsed, _ := address.Parse(block)
	block = parsed.WithoutKeys().String()
	for _, read := range instance.Dependencies {
		if known := r.dependents[read]; isRead(read) && (len(known) == 0 || known[len(known)-1] != block) {
			r.dependents[read] = append(known, block)
		}
	}
	var stored struct {
		Backend, Organization, Workspace string
		Config                           json.RawMessage
		Outputs                          struct{ Value map[string]json.RawMessage }
	}
	if !isRead(block) || json.Unmarshal(instance.Attributes, &stored) != nil {
		return
	}
	config, err := ctyjson.Unmarshal(stored.Config, cty.DynamicPseudoType)
	if err != nil {
		config = cty.EmptyObjectVal
	}
	read := module.RemoteState{Backend: stored.Backend, Config: config, Workspace: cty.StringVal(stored.Workspace), ReadsAll: true} // a state does not tell which outputs were used
	if strings.Contains(block, tfeOutputsBlock) {
		read = module.TFEOutputs(cty.StringVal(stored.Organization), cty.StringVal(stored.Workspace))
	}
	read.Address = block
	r.state.Reads = append(r.state.Reads, module.StoredRead{RemoteState: read, Outputs: slices.Collect(maps.Keys(stored.Outputs.Value))})
}
