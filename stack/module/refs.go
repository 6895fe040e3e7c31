package module

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

func visit(e hclsyntax.Expression, f func(hclsyntax.Node)) {
	_ = hclsyntax.VisitAll(e, func(n hclsyntax.Node) hcl.Diagnostics {
		f(n)
		return nil
	})
}

// operands lists the expressions that lie directly in e.
func operands(e hclsyntax.Expression) []hclsyntax.Expression {
	var c operandCollector
	_ = hclsyntax.Walk(e, &c)
	return c.found
}

type operandCollector struct {
	depth int
	found []hclsyntax.Expression
}

func (c *operandCollector) Enter(n hclsyntax.Node) hcl.Diagnostics {
	if c.depth++; c.depth != 2 {
		return nil
	}
	switch n := n.(type) {
	case hclsyntax.ChildScope:
		c.found = append(c.found, n.Expr)
	case hclsyntax.Expression:
		c.found = append(c.found, n)
	}
	return nil
}

func (c *operandCollector) Exit(hclsyntax.Node) hcl.Diagnostics {
	c.depth--
	return nil
}

func keyText(key cty.Value) (string, bool) {
	text, err := convert.Convert(key, cty.String)
	if err != nil {
		return "", false
	}
	return knownString(text)
}

// literalKey gives an index or an object key that refers to nothing.
func literalKey(e hclsyntax.Expression) (string, bool) {
	v, diags := e.Value(nil)
	if diags.HasErrors() {
		return "", false
	}
	return keyText(v)
}

func stepName(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		return step.Name
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		text, _ := keyText(step.Key)
		return text
	}
	return ""
}

// secondName is the x of var.x or var["x"].
func secondName(ref hcl.Traversal) string {
	if len(ref) < 2 {
		return ""
	}
	return stepName(ref[1])
}

func functionName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, "core::")
}

// A SelfReference is a count or for_each that refers to its own block. One engine
// refuses it at plan; the other may create and destroy the resource on alternate runs.
type SelfReference struct {
	Address  string // of the block, from the root module
	Argument string // "count" or "for_each"
	Range    hcl.Range
}

// SelfReferences lists those of the module and its local children, whether direct or through locals.
func (m *Module) SelfReferences() []SelfReference {
	var found []SelfReference
	for _, each := range m.withLocalChildren() {
		for _, b := range each.blocksOf("resource", "data", "ephemeral", "module") {
			for _, argument := range []string{"count", "for_each"} {
				a := b.attrs[argument]
				if a == nil || !each.reachOf(a, throughLocals).blocks[placedBlock{each, b}] {
					continue
				}
				rng := each.locate(a.rng)
				if !slices.ContainsFunc(found, func(s SelfReference) bool { return s.Range == rng }) {
					found = append(found, SelfReference{each.prefix() + b.address(), argument, rng})
				}
			}
		}
	}
	return found
}

// referent finds the block that a reference starts with, and the rest of the reference.
func (m *Module) referent(ref valuePath) (*block, valuePath) {
	if ref.startsWith("resource") {
		ref = ref[1:]
	}
	length := 2
	if ref.startsWith("data") || ref.startsWith("ephemeral") {
		length = 3
	}
	if len(ref) < length {
		return nil, nil
	}
	names := make([]string, length)
	for i := range names {
		names[i] = ref[i].name
	}
	return m.blocks[strings.Join(names, ".")], ref[length:]
}
