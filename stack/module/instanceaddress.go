package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// An addressPart is one module call on the way to a resource instance, or the resource.
type addressPart struct {
	// block is its address within its module. If it is repeated, index is the key in its brackets.
	block, key, index string
}

func addressParts(address string) (parts []addressPart) {
	expr, diags := syntax.ParseExpression("address", []byte(address))
	if diags.HasErrors() {
		return nil
	}
	steps, _ := hcl.AbsTraversalForExpr(expr)
	var names []string
	for _, step := range steps {
		if index, isKey := step.(hcl.TraverseIndex); isKey && len(parts) > 0 {
			last := &parts[len(parts)-1]
			last.key, _ = keyText(index.Key)
			last.index = "[" + render(index.Key) + "]"
			continue
		}
		if names = append(names, stepName(step)); len(names) == 3 || len(names) == 2 && names[0] != "data" {
			parts, names = append(parts, addressPart{block: strings.Join(names, ".")}), nil
		}
	}
	return parts
}

// BlockAddress drops every key from an address. That is how a state names what an object depends on.
func BlockAddress(address string) string {
	a, _ := parseAddress(address)
	return strings.Join(a.names, ".")
}

// ResourceAddress drops the instance's own key from an address, and keeps those of its modules.
func ResourceAddress(address string) string {
	if a, ok := parseAddress(address); ok {
		return address[:a.ends[len(a.ends)-1]]
	}
	return address
}

// ResourceType gives the type in the address of a resource or a data source.
func ResourceType(address string) string {
	if a, ok := parseAddress(address); ok && len(a.names) >= 2 {
		return a.names[len(a.names)-2]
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
