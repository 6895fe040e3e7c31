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
	a, ok := parseAddress(target)
	if !ok || strings.Contains(target, "[") {
		return false
	}
	for end := 2; end <= len(a.names); end += 2 {
		_, b := m.find(a.names[:end])
		if b == nil || b.isRepeated() || b.labels[len(b.labels)-1] != a.names[end-1] || b.enabled() != nil {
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
	_, b := e.module.find([]string{step.Type, step.Name})
	if b == nil {
		return true
	}
	instances, certain := e.instances(b)
	key := ""
	if step.Key != "" {
		key, _ = keyText(step.KeyValue())
	}
	return certain && !slices.ContainsFunc(instances, func(in instance) bool {
		if step.Key != "" && in.keyed && in.key != key {
			return false
		}
		c := e.module.calls[step.Name]
		return len(a) == 1 || c.child() == nil || !e.enter(c, in).rulesOut(a[1:])
	})
}
