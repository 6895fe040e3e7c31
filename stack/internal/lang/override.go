package lang

import (
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// autoincludeBeside returns the autoinclude of a unit's file or a stack file; nil if there is none.
func (s *session) autoincludeBeside(f *file) (*file, error) {
	l, name := s.loader, unitAutoincludeFile
	switch base := filepath.Base(f.path); {
	case base == StackFile:
		name = stackAutoincludeFile
	case base == unitAutoincludeFile, f.path != s.unit.path && !slices.Contains(l.UnitFiles(), base):
		return nil, nil
	}
	path := filepath.Join(filepath.Dir(f.path), name)
	if given, ok := l.autoincludes.Load(path); ok {
		s.secrets = append(s.secrets, given.(*file).secrets...)
		return given.(*file), nil
	}
	s.trace.probes = append(s.trace.probes, path)
	if !l.exists(path) {
		return nil, nil
	}
	return l.file(path)
}

// without returns f less the dependency blocks and the inputs that an autoinclude replaces.
// They must not be evaluated: a catalog's unit may build them from values that it is not given.
func (f *file) without(autoinclude *file) *file {
	if autoinclude == nil || f.root.schema != unitSchema {
		return f
	}
	pruned, root := *f, *f.root
	pruned.root = &root
	root.blocks = slices.DeleteFunc(slices.Clone(root.blocks), func(b *block) bool {
		return b.kind == "dependency" && slices.ContainsFunc(autoinclude.root.blocks, func(o *block) bool { return o.kind == b.kind && o.name == b.name })
	})
	own, over := root.attr("inputs"), autoinclude.root.attr("inputs")
	if own == nil || over == nil {
		return &pruned
	}
	replaced := map[string]bool{}
	filterMembers(over.node, func(key string) bool {
		replaced[key] = true
		return true
	})
	rest := &expr{name: own.name, in: own.in, node: filterMembers(own.node, func(key string) bool { return !replaced[key] })}
	root.attrs = slices.Clone(root.attrs)
	root.attrs[slices.Index(root.attrs, own)] = rest
	pruned.readers = slices.DeleteFunc(slices.Clone(f.readers), func(e *expr) bool { return e == own })
	pruned.uses = slices.DeleteFunc(slices.Clone(f.uses), func(u use) bool { return own.node.Range().Overlaps(u.at) })
	rest.analyze(&pruned)
	return &pruned
}

// filterMembers copies an object that is written out, or a merge of such, and asks keep about each fixed key.
func filterMembers(node hclsyntax.Expression, keep func(key string) bool) hclsyntax.Expression {
	switch node := node.(type) {
	case *hclsyntax.ParenthesesExpr:
		return filterMembers(node.Expression, keep)
	case *hclsyntax.ObjectConsExpr:
		object := *node
		object.Items = slices.DeleteFunc(slices.Clone(node.Items), func(item hclsyntax.ObjectConsItem) bool {
			key, fixed := fixedText(item.KeyExpr)
			return fixed && !keep(key)
		})
		return &object
	case *hclsyntax.FunctionCallExpr:
		if node.Name != "merge" {
			return node
		}
		call := *node
		call.Args = nil
		for _, argument := range node.Args {
			call.Args = append(call.Args, filterMembers(argument, keep))
		}
		return &call
	}
	return node
}

// fixedText returns the value of an expression that is a string with no variables or calls.
func fixedText(node hcl.Expression) (string, bool) {
	value, diags := node.Value(nil)
	if diags.HasErrors() || value.Type() != text || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}
