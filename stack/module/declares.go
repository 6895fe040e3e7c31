package module

import (
	"slices"
	"strings"

	addresses "github.com/stackrun/stackrun/stack/address"
)

// HasImports reports whether the root module has an import block.
func (m *Module) HasImports() bool { return m.hasBlock("import") }

func (m *Module) hasBlock(kind string) bool {
	return slices.ContainsFunc(m.files, func(f *file) bool {
		return slices.ContainsFunc(f.blocks, func(b *block) bool { return b.kind == kind })
	})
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
