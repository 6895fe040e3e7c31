package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"

	addresses "github.com/stackrun/stackrun/stack/address"
)

// addressOf is nil for what is no address.
func addressOf(address string) addresses.Address {
	a, _ := addresses.Parse(address)
	return a
}

// instanceKey is a step's key as [instance] has it.
func instanceKey(step addresses.Step) string {
	if step.Key == "" {
		return ""
	}
	key, _ := keyText(step.KeyValue())
	return key
}

// BlockAddress drops every key from an address. That is how a state names what an object depends on.
func BlockAddress(address string) string { return addressOf(address).WithoutKeys().String() }

// ResourceAddress drops the instance's own key from an address, and keeps those of its modules.
func ResourceAddress(address string) string {
	if a := addressOf(address); a != nil {
		return a.WithoutLastKey().String()
	}
	return address
}

// ResourceType gives the type in the address of a resource or a data source.
func ResourceType(address string) string {
	if a := addressOf(address); a != nil {
		return strings.TrimPrefix(a.Last().Type, "data.")
	}
	return ""
}

// blockOf gives the resource, data source or module call that a reference starts with, or nil.
func (m *Module) blockOf(ref hcl.Traversal) *block {
	address := ref.RootName() + "." + secondName(ref)
	if ref.RootName() == "data" && len(ref) > 2 {
		address += "." + stepName(ref[2])
	}
	if b := m.blocks[address]; b != nil && (b.kind == "resource" || b.kind == "data" || b.kind == "module") {
		return b
	}
	return nil
}
