package module

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// An address names a module or a resource, or an instance of one.
type address struct {
	text string
	// names leaves out the instance keys.
	names []string
	// ends has the offset in text at which each name ends.
	ends []int
}

func parseAddress(text string) (address, bool) {
	expr, diags := syntax.ParseExpression("address", []byte(text))
	if diags.HasErrors() {
		return address{}, false
	}
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	a := address{text: text}
	for _, step := range traversal {
		if _, isKey := step.(hcl.TraverseIndex); !isKey {
			a.names = append(a.names, stepName(step))
			a.ends = append(a.ends, step.SourceRange().End.Byte)
		}
	}
	return a, !diags.HasErrors()
}

// Has reports whether a -target address may exist: it is false only if it certainly does not.
func (m *Module) Has(target string) bool {
	a, ok := parseAddress(target)
	if !ok {
		return false
	}
	_, b := m.find(a.names)
	return b != nil && b.kind != "variable" && b.kind != "output"
}

// find gives the block at an address, or the call of the unreadable module that it leads into; else nil.
func (m *Module) find(names []string) (in *Module, b *block) {
	for len(names) >= 2 && names[0] == "module" {
		c := m.calls[names[1]]
		if c == nil {
			return nil, nil
		}
		if len(names) == 2 || c.child() == nil {
			return m, c.block
		}
		m, names = c.child(), names[2:]
	}
	return m, m.blocks[strings.TrimPrefix(strings.Join(names, "."), "resource.")]
}

// A placedBlock is a block as one call of its module has it.
type placedBlock struct {
	module *Module
	block  *block
}

// targets gives the -target addresses that cover b. One that passes through a repeated
// module matches nothing without that module's key, which only the planned instances tell.
func (b placedBlock) targets(planned []address) []string {
	keyless := b.module.prefix() + b.block.address()
	if len(planned) == 0 {
		for c := b.module.caller; c != nil; c = c.from.caller {
			if c.block.isRepeated() {
				keyless = c.from.prefix() + c.block.address()
			}
		}
		return []string{keyless}
	}
	var found []string
	names := strings.Split(keyless, ".")
	for _, a := range planned {
		if len(a.names) >= len(names) && slices.Equal(a.names[:len(names)], names) {
			found = append(found, a.text[:a.ends[len(names)-1]])
		}
	}
	return found
}

// outermost sorts targets, and drops those that lie in another.
func outermost(targets []string) []string {
	var kept []string
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		if !slices.ContainsFunc(kept, func(module string) bool { return strings.HasPrefix(target, module+".") }) {
			kept = append(kept, target)
		}
	}
	return kept
}
