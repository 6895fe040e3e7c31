package module

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ProviderTypes lists the types that the code of all readable modules names, sorted,
// and reports whether every module was readable.
func (m *Module) ProviderTypes() (names []string, complete bool) {
	types := map[string]bool{}
	complete = true
	for _, each := range m.withChildren() {
		for _, b := range each.blocksOf("resource", "data", "ephemeral", "action") {
			types[b.labels[0]] = true
		}
		each.eachAttribute(func(top *block, name string, a *attribute) {
			if top.holdsAddress(name) {
				types[typeIn(addressNames(a.expr))] = true
			}
		})
		for _, c := range each.calls {
			complete = complete && c.child() != nil
		}
	}
	delete(types, "")
	return slices.Sorted(maps.Keys(types)), complete
}

// holdsAddress reports whether an attribute of b is the address of a resource or a module.
func (b *block) holdsAddress(name string) bool {
	return (b.kind == "import" || b.kind == "moved" || b.kind == "removed") && (name == "from" || name == "to")
}

// addressNames gives the names in an address, without its instance keys, which an import may compute.
func addressNames(e hclsyntax.Expression) []string {
	var names []string
	var steps hcl.Traversal
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		steps = e.Traversal
	case *hclsyntax.RelativeTraversalExpr:
		names, steps = addressNames(e.Source), e.Traversal
	case *hclsyntax.IndexExpr:
		names = addressNames(e.Collection)
	}
	for _, step := range steps {
		if _, isKey := step.(hcl.TraverseIndex); !isKey {
			names = append(names, stepName(step))
		}
	}
	return names
}

// typeIn is "" for the address of a module.
func typeIn(names []string) string {
	if n := len(names); n >= 2 && names[n-2] != "module" {
		return names[n-2]
	}
	return ""
}

// DataSourceTypes lists the types of the data sources in the module and its readable children, sorted.
func (m *Module) DataSourceTypes() []string { return m.typesOf("data") }

// ResourceTypes lists those of the managed resources.
func (m *Module) ResourceTypes() []string { return m.typesOf("resource") }

func (m *Module) typesOf(kind string) (types []string) {
	for _, each := range m.withChildren() {
		for _, b := range each.blocksOf(kind) {
			types = append(types, b.labels[0])
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}
