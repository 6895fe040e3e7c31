package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// OutputsComputedFrom lists the outputs whose own expressions refer to one of these variables,
// directly or through locals, sorted. If the variable were sensitive, they would have to be too.
func (m *Module) OutputsComputedFrom(variables []string) []string {
	return slices.DeleteFunc(m.Outputs(), func(name string) bool {
		return !m.computesFrom(m.blocks["output."+name].attrs["value"], variables, map[*attribute]bool{})
	})
}

func (m *Module) computesFrom(a *attribute, variables []string, seen map[*attribute]bool) bool {
	if a == nil || seen[a] {
		return false
	}
	seen[a] = true
	return slices.ContainsFunc(a.expr.Variables(), func(ref hcl.Traversal) bool {
		if ref.RootName() == "local" {
			return m.computesFrom(m.locals[secondName(ref)], variables, seen)
		}
		return ref.RootName() == "var" && slices.Contains(variables, secondName(ref))
	})
}
