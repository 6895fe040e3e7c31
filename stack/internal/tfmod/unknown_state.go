package tfmod

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// ReadsOneState reports whether address is a terraform_remote_state of m itself whose instances all read the same state.
func (m *Module) ReadsOneState(address string) bool {
	b := m.blocks[address]
	if b == nil || !b.isRemoteState() {
		return false
	}
	varies := func(ref hcl.Traversal) bool { return ref.RootName() == "each" || ref.RootName() == "count" }
	return !slices.ContainsFunc([]string{"backend", "config", "workspace"}, func(name string) bool {
		return b.attrs[name] != nil && slices.ContainsFunc(b.attrs[name].expr.Variables(), varies)
	})
}

// ConfiguresProviderFrom reports whether a provider block in any readable module may depend on the block of m at address.
func (m *Module) ConfiguresProviderFrom(address string) bool {
	r := newReach()
	for _, each := range m.withChildren() {
		for _, b := range each.providers {
			r.addBlock(each, b)
		}
	}
	return r.blocks[placedBlock{m, m.blocks[address]}]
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
