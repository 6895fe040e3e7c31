package module

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	addresses "github.com/stackrun/stackrun/stack/address"
)

// HasImports reports whether the root module has an import block.
func (m *Module) HasImports() bool { return m.hasBlock("import") }

// ImportsTo reports whether an import block leads to the block at an address, or by a computed key to a module around it.
func (m *Module) ImportsTo(a addresses.Address) bool {
	for _, f := range m.files {
		for _, b := range f.blocks {
			if b.kind != "import" || b.attrs["to"] == nil {
				continue
			}
			to, err := addresses.Of(b.attrs["to"].expr)
			if known := b.attrs["to"].expr.Variables(); err != nil && len(known) > 0 {
				to, err = addresses.Of(&hclsyntax.ScopeTraversalExpr{Traversal: known[0]})
			}
			if err == nil && to.Covers(a) {
				return true
			}
		}
	}
	return false
}

func (m *Module) hasBlock(kind string) bool {
	return slices.ContainsFunc(m.files, func(f *file) bool {
		return slices.ContainsFunc(f.blocks, func(b *block) bool { return b.kind == kind })
	})
}

// Renamed passes an address through the module's moved blocks, in any order and each at most once, and then through those of its child.
func (m *Module) Renamed(a addresses.Address) addresses.Address {
	var unused [][2]addresses.Address
	for _, f := range m.files {
		for _, b := range f.blocks {
			if b.kind != "moved" || b.attrs["from"] == nil || b.attrs["to"] == nil {
				continue
			}
			from, errFrom := addresses.Of(b.attrs["from"].expr)
			to, errTo := addresses.Of(b.attrs["to"].expr)
			if errFrom == nil && errTo == nil { // the engine reports any other
				unused = append(unused, [2]addresses.Address{from, to})
			}
		}
	}
	for i := 0; i < len(unused); i++ {
		if moved, ok := a.Moved(unused[i][0], unused[i][1]); ok {
			a, unused, i = moved, slices.Delete(unused, i, i+1), -1
		}
	}
	if len(a) > 1 && a[:1].IsModule() {
		if c := m.calls[a[0].Name]; c != nil && c.child() != nil {
			return slices.Concat(a[:1], c.child().Renamed(a[1:]))
		}
	}
	return a
}

// Makes reports whether an address certainly has an instance: no count or for_each lies on the way to it.
func (m *Module) Makes(target string) bool {
	a := addressOf(target)
	if a == nil || a.IsData() || strings.Contains(target, "[") {
		return false
	}
	for i, step := range a {
		_, b := m.find(a[:i+1])
		if b == nil || b.isRepeated() || b.address() != step.Block() || b.enabled() != nil {
			return false
		}
	}
	return true
}

// RulesOut reports whether an address certainly has no instance, by its count and for_each as far as the given values tell.
func (m *Module) RulesOut(a addresses.Address, given *Given) bool {
	return m.evaluator(given).rulesOut(a)
}

func (e *evaluator) rulesOut(a addresses.Address) bool {
	step := a[0]
	_, b := e.module.find(a[:1])
	if b == nil {
		return true
	}
	instances, certain := e.instances(b)
	key := instanceKey(step)
	return certain && !slices.ContainsFunc(instances, func(in instance) bool {
		if step.Key != "" && in.keyed && in.key != key {
			return false
		}
		c := e.module.calls[step.Name]
		return len(a) == 1 || c.child() == nil || !e.enter(c, in).rulesOut(a[1:])
	})
}

// Resources lists the instances of the managed resources in the module and its readable children.
// untold has the blocks whose instances the given values do not tell, and the modules that have not been read.
func (m *Module) Resources(given *Given) (known, untold []addresses.Address) {
	return m.evaluator(given).resources(nil)
}

func (e *evaluator) resources(within addresses.Address) (known, untold []addresses.Address) {
	for _, b := range e.module.blocksOf("resource", "module") {
		instances, certain := e.instances(b)
		if !certain || slices.ContainsFunc(instances, func(in instance) bool { return in.keyed && in.index == "" }) {
			untold = append(untold, slices.Concat(within, addressOf(b.address())))
			continue
		}
		for _, in := range instances {
			a := slices.Concat(within, addressOf(b.address()+in.index))
			if b.kind == "resource" {
				known = append(known, a)
			} else if c := e.module.calls[b.labels[0]]; c.child() == nil {
				untold = append(untold, a)
			} else {
				inner, innerUntold := e.enter(c, in).resources(a)
				known, untold = append(known, inner...), append(untold, innerUntold...)
			}
		}
	}
	return known, untold
}
