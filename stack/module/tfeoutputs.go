package module

import "github.com/zclconf/go-cty/cty"

// readsState is true of the data sources that read another root module's outputs.
func (b *block) readsState() bool {
	return b.isRemoteState() || b.kind == "data" && b.labels[0] == "tfe_outputs"
}

// tfeOutputs describes an instance of tfe_outputs as the terraform_remote_state that reads the same
// workspace. Its outputs have another shape, so no planned ones can be given to it.
func (e *evaluator) tfeOutputs(b *block, in instance, conditional bool) RemoteState {
	organization := cty.DynamicVal // the provider may choose it
	if a := b.attrs["organization"]; a != nil {
		organization = e.value(a, in)
	}
	read := TFEOutputs(organization, e.value(b.attrs["workspace"], in))
	read.Address, read.Range, read.Conditional = e.module.prefix()+b.address(), e.module.locate(b.rng), conditional
	return read
}

// TFEOutputs describes a read of a workspace's outputs, on a server that the provider chooses.
func TFEOutputs(organization, workspace cty.Value) RemoteState {
	config := map[string]cty.Value{"hostname": cty.DynamicVal, "organization": organization, "workspaces": cty.ObjectVal(map[string]cty.Value{"name": workspace})}
	none := cty.NullVal(cty.DynamicPseudoType)
	return RemoteState{Backend: "remote", Config: cty.ObjectVal(config), Workspace: none, Defaults: none, ReadsAll: true}
}
