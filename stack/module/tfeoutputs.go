package module

import "github.com/zclconf/go-cty/cty"

// readsState is true of the data sources that read another root module's outputs.
func (b *block) readsState() bool {
	return b.isRemoteState() || b.kind == "data" && b.labels[0] == "tfe_outputs"
}

// tfeOutputs describes an instance of tfe_outputs as the terraform_remote_state that reads the same
// workspace. Its outputs have another shape, so no planned ones can be given to it.
func (e *evaluator) tfeOutputs(b *block, in instance, conditional bool) RemoteState {
	// The provider may choose the server and the organization.
	config := map[string]cty.Value{"hostname": cty.DynamicVal, "organization": cty.DynamicVal,
		"workspaces": cty.ObjectVal(map[string]cty.Value{"name": e.value(b.attrs["workspace"], in)})}
	if a := b.attrs["organization"]; a != nil {
		config["organization"] = e.value(a, in)
	}
	none := cty.NullVal(cty.DynamicPseudoType)
	return RemoteState{Address: e.module.prefix() + b.address(), Range: e.module.locate(b.rng), Backend: "remote",
		Config: cty.ObjectVal(config), Workspace: none, Defaults: none, Conditional: conditional, ReadsAll: true}
}
