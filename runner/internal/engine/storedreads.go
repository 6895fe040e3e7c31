package engine

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/module"
)

const remoteStateBlock = "data.terraform_remote_state."

// noteReads notes an instance of a block if it is a terraform_remote_state, or depends on one. What it cannot read is the engine's to refuse.
func (r *stateReader) noteReads(block string, instance storedInstance) {
	isRead := func(block string) bool { return strings.Contains(block, remoteStateBlock) }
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
		Backend, Workspace string
		Config             json.RawMessage
		Outputs            struct{ Value map[string]any }
	}
	if !isRead(block) || json.Unmarshal(instance.Attributes, &stored) != nil {
		return
	}
	config, err := ctyjson.Unmarshal(stored.Config, cty.DynamicPseudoType)
	if err != nil {
		config = cty.EmptyObjectVal
	}
	r.state.Reads = append(r.state.Reads, module.StoredRead{Outputs: stored.Outputs.Value,
		RemoteState: module.RemoteState{Address: block, Backend: stored.Backend, Config: config, Workspace: cty.StringVal(stored.Workspace)}})
}
