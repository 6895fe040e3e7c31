package module

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/funcs"
)

// A Backend is a backend block, or a cloud block with the Kind "cloud".
type Backend struct {
	Kind string
	// Settings holds nested blocks as objects. What cannot be evaluated is unknown.
	Settings map[string]cty.Value
	Range    hcl.Range
}

// Backend is nil if the module has none. With given nil, all variables are unknown.
func (m *Module) Backend(given *Given) *Backend {
	b := m.terraform["backend"]
	if b == nil {
		return nil
	}
	kind := b.kind
	if kind == "backend" {
		kind = b.labels[0]
	}
	return &Backend{Kind: kind, Settings: m.evaluator(given).settings(b), Range: m.locate(b.rng)}
}

func (e *evaluator) settings(b *block) map[string]cty.Value {
	settings := make(map[string]cty.Value, len(b.attrs))
	for name, a := range b.attrs {
		settings[name] = e.value(a, instance{})
	}
	for _, n := range b.blocks {
		settings[n.kind] = cty.ObjectVal(e.settings(n))
	}
	return settings
}

// WrittenBackend gives the backend's kind: "" for none, "cloud" for a cloud block.
// Settings that depend on a variable are unknown.
func (m *Module) WrittenBackend() (kind string, settings map[string]cty.Value) {
	if b := m.Backend(nil); b != nil {
		return b.Kind, b.Settings
	}
	return "", nil
}

// backendDefinitions gathers the attributes of the backend or cloud block, and all that they are computed from.
func (m *Module) backendDefinitions() *reach {
	r := newReach(throughVariables)
	if b := m.terraform["backend"]; b != nil {
		r.addAttributes(m, b)
	}
	return r
}

// BackendVariables lists the root variables that the backend depends on, sorted.
func (m *Module) BackendVariables() []string { return m.backendDefinitions().sortedRootVariables() }

// BackendReadsFiles reports whether the backend depends on a function whose arguments do not settle its result.
func (m *Module) BackendReadsFiles() bool {
	reads := false
	for _, d := range m.backendDefinitions().definitions {
		visit(d.expr, func(n hclsyntax.Node) {
			if call, ok := n.(*hclsyntax.FunctionCallExpr); ok {
				_, isPure := funcs.Pure()[functionName(call)]
				reads = reads || !isPure
			}
		})
	}
	return reads
}

// BackendDigest identifies the backend's code, less comments and layout; "" if there is none.
func (m *Module) BackendDigest() string {
	b := m.terraform["backend"]
	if b == nil {
		return ""
	}
	h := sha256.New()
	writeOutline(h, b)
	for _, d := range m.backendDefinitions().definitions {
		_ = hclsyntax.Walk(d.expr, treeWriter{h}) // a treeWriter returns no diagnostics
	}
	return hex.EncodeToString(h.Sum(nil))
}

// A treeWriter writes all that a syntax tree means, and nothing of where it stands in its file.
type treeWriter struct{ io.Writer }

func (w treeWriter) Enter(n hclsyntax.Node) hcl.Diagnostics {
	fmt.Fprintf(w, "(%T ", n)
	switch n := n.(type) {
	case *hclsyntax.LiteralValueExpr:
		fmt.Fprintf(w, "%q", jsonText(n.Val))
	case *hclsyntax.ScopeTraversalExpr:
		fmt.Fprint(w, pathOf(n.Traversal))
	case *hclsyntax.RelativeTraversalExpr:
		fmt.Fprint(w, pathOf(n.Traversal))
	case *hclsyntax.ObjectConsKeyExpr:
		fmt.Fprintf(w, "%q %t", hcl.ExprAsKeyword(n.Wrapped), n.ForceNonLiteral)
	case *hclsyntax.FunctionCallExpr:
		fmt.Fprintf(w, "%q %t", n.Name, n.ExpandFinal)
	case *hclsyntax.ForExpr:
		fmt.Fprintf(w, "%q %q %t %t", n.KeyVar, n.ValVar, n.KeyExpr != nil, n.Group)
	case *hclsyntax.BinaryOpExpr:
		fmt.Fprint(w, operatorText(n.Op))
	case *hclsyntax.UnaryOpExpr:
		fmt.Fprint(w, operatorText(n.Op))
	}
	return nil
}

func (w treeWriter) Exit(hclsyntax.Node) hcl.Diagnostics {
	fmt.Fprint(w, ")")
	return nil
}

func operatorText(op *hclsyntax.Operation) string {
	return map[*hclsyntax.Operation]string{
		hclsyntax.OpLogicalOr: "||", hclsyntax.OpLogicalAnd: "&&", hclsyntax.OpLogicalNot: "!",
		hclsyntax.OpEqual: "==", hclsyntax.OpNotEqual: "!=",
		hclsyntax.OpGreaterThan: ">", hclsyntax.OpGreaterThanOrEqual: ">=", hclsyntax.OpLessThan: "<", hclsyntax.OpLessThanOrEqual: "<=",
		hclsyntax.OpAdd: "+", hclsyntax.OpSubtract: "-", hclsyntax.OpNegate: "-",
		hclsyntax.OpMultiply: "*", hclsyntax.OpDivide: "/", hclsyntax.OpModulo: "%",
	}[op]
}
