package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// collectionUses observes which root variables are used in a way that fails for text.
type collectionUses map[string]bool

func (m *Module) variablesUsedAsCollections() map[string]bool {
	uses := collectionUses{}
	f := newFlow(uses)
	for _, each := range m.withChildren() {
		each.eachAttribute(func(top *block, name string, a *attribute) {
			var part valuePath
			if name == "for_each" && top.kind != "locals" {
				part = part.under(every)
			}
			f.attribute(each, top, a, part)
		})
		// The engine converts an argument whether or not the child uses it.
		for _, v := range each.variables {
			if c := each.caller; c != nil && v.isCollection() {
				f.attribute(c.from, c.block, c.block.attrs[v.Name], valuePath{{kind: every}})
			}
		}
	}
	return uses
}

func (u collectionUses) rootVariable(v *Variable, part valuePath) {
	for len(part) > 0 && part[0].kind == flattened {
		part = part[1:]
	}
	if len(part) > 0 && part[0].kind != sizeOnly {
		u[v.Name] = true
	}
}

func (collectionUses) childVariable(v *Variable, part valuePath) valuePath {
	if v.Type.IsPrimitiveType() {
		return nil
	}
	return part
}

func (collectionUses) block(*flow, *Module, *block, valuePath) {}

func (collectionUses) function(f *flow, s *scope, call *hclsyntax.FunctionCallExpr, part valuePath) {
	name := functionName(call)
	if name == "try" || name == "can" {
		// What fails under these does not fail the module, but try hands on a whole value.
		for _, arg := range call.Args {
			if ref, ok := arg.(*hclsyntax.ScopeTraversalExpr); ok && name == "try" && len(ref.Traversal) == 2 {
				f.follow(s, arg, part)
			}
		}
		return
	}
	f.arguments(s, call, func(i int) valuePath {
		switch {
		case name == "coalesce":
			return part
		case takesCollection(name, i):
			return valuePath{{kind: every}}
		}
		return nil
	})
}

// takesCollection reports whether argument i of a function cannot be a string.
func takesCollection(function string, i int) bool {
	switch function {
	case "alltrue", "anytrue", "chunklist", "compact", "contains", "distinct", "element", "index", "lookup",
		"one", "reverse", "slice", "sort", "sum", "toset", "transpose":
		return i == 0
	case "join", "templatefile", "templatestring":
		return i > 0
	}
	return slices.Contains([]string{"coalescelist", "matchkeys", "setintersection", "setproduct", "setsubtract", "setunion"}, function)
}
