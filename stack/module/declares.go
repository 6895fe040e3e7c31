package module

import (
	"slices"
	"strings"
)

// HasImports reports whether the root module has an import block.
func (m *Module) HasImports() bool {
	return slices.ContainsFunc(m.files, func(f *file) bool {
		return slices.ContainsFunc(f.blocks, func(b *block) bool { return b.kind == "import" })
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
		if b == nil || b.isRepeated() || b.labels[len(b.labels)-1] != a.names[end-1] || slices.ContainsFunc(b.blocks, setsEnabled) {
			return false
		}
	}
	return true
}

func setsEnabled(b *block) bool { return b.kind == "lifecycle" && b.attrs["enabled"] != nil }
