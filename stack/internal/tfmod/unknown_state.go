package tfmod

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// ReadsOneState reports whether address is a terraform_remote_state, in the root module
// or a local child, whose instances all read the same state.
func (m *Module) ReadsOneState(address string) bool {
	in, b := m.find(strings.Split(address, "."))
	if b == nil || !b.isRemoteState() {
		return false
	}
	choosing := []*attribute{b.attrs["backend"], b.attrs["config"], b.attrs["workspace"]}
	for c := in.caller; c != nil; c = c.from.caller {
		if !c.isLocal() {
			return false
		}
		choosing = slices.AppendSeq(choosing, maps.Values(c.block.attrs))
	}
	varies := func(ref hcl.Traversal) bool { return ref.RootName() == "each" || ref.RootName() == "count" }
	return !slices.ContainsFunc(choosing, func(a *attribute) bool { return a != nil && slices.ContainsFunc(a.expr.Variables(), varies) })
}

// ConfiguresProviderFrom reports whether a provider block in any readable module may depend on the block at address.
func (m *Module) ConfiguresProviderFrom(address string) bool {
	r := newReach()
	for _, each := range m.withChildren() {
		for _, b := range each.providers {
			r.addBlock(each, b)
		}
	}
	in, b := m.find(strings.Split(address, "."))
	return r.blocks[placedBlock{in, b}]
}

func (m *Module) stateStandIns(outputs map[string]cty.Value) standIns {
	replaced := standIns{}
	for _, b := range m.blocksOf("data") {
		if given, ok := outputs[m.prefix()+b.address()]; ok && b.isRemoteState() {
			replaced[b.address()] = b.withOutputs(given)
		}
	}
	return replaced
}

// copyWithOutputs gives all files of a local child that reads some of these outputs, and otherwise none.
func (m *Module) copyWithOutputs(outputs map[string]cty.Value) map[string][]byte {
	replaced := m.stateStandIns(outputs)
	if len(replaced) == 0 {
		return nil
	}
	// The copy lies elsewhere, but has to give the same values and find the same files.
	dir := ""
	for c := m.caller; c != nil; c = c.from.caller {
		dir = path.Join(c.source, dir)
	}
	replaced["path.module"] = render(cty.StringVal(dir))
	files, folder := map[string][]byte{}, strings.TrimSuffix(m.prefix(), ".")
	for _, f := range m.files {
		files[folder+"/"+f.name] = f.raw
	}
	for name, text := range m.editedFor(replaced) {
		files[folder+"/"+name] = text
	}
	return files
}

// withOutputs writes an expression that has the value of a terraform_remote_state,
// but for these outputs. If the object itself is unknown, all of them are.
func (b *block) withOutputs(outputs cty.Value) string {
	one := "merge(s, { outputs = " + anyUnknown + " })"
	if outputs.IsKnown() {
		one = "merge(s, { outputs = merge(s.outputs, " + render(outputs) + ") })"
	}
	switch {
	case b.attrs["count"] != nil:
		return fmt.Sprintf("[for s in %s : %s]", b.address(), one)
	case b.attrs["for_each"] != nil:
		return fmt.Sprintf("{ for key, s in %s : key => %s }", b.address(), one)
	}
	// One that is not enabled is null.
	return fmt.Sprintf("one([for s in [%s] : %s if s != null])", b.address(), one)
}
