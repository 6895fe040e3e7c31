package lang

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A demand is the set of paths into a value that someone needs. The empty path
// needs the whole value, and the step "*" stands for every name. Evaluating by
// demand is what keeps a command from running programs or reading states that
// it has no use for.
type demand [][]string

var everything = demand{{}}

func (d demand) whole() bool {
	return slices.ContainsFunc(d, func(path []string) bool { return len(path) == 0 })
}

// of returns what is needed below name; nil if nothing is.
func (d demand) of(name string) demand {
	var below demand
	for _, path := range d {
		switch {
		case len(path) == 0:
			return everything
		case path[0] == name || path[0] == "*":
			below = append(below, path[1:])
		}
	}
	return below
}

// An expr is the expression of one attribute, with what it refers to.
type expr struct {
	name  string
	node  hclsyntax.Expression
	in    *block
	needs demand   // paths from the variables down
	calls []string // functions
	// requires are the variables without which it is certain to fail.
	requires []string
	// triesRead is set if it calls read_terragrunt_config under try or can.
	triesRead bool
}

// A use is a reference to the outputs of a dependency.
type use struct {
	dependency string   // its label, or an element's name; "" if that is computed
	path       []string // the names after outputs; none for all of them
	at         hcl.Range
	optional   bool // its failure need not fail the expression
	indirect   bool // through an exposed include or a file that was read
}

func (e *expr) analyze(f *file) {
	_ = hclsyntax.Walk(e.node, &analysis{expr: e, file: f}) // analysis reports nothing
	if slices.Contains(e.calls, "read_terragrunt_config") {
		f.readers = append(f.readers, e)
	}
	f.requiresValues = f.requiresValues || slices.Contains(e.requires, "values")
}

type analysis struct {
	expr      *expr
	file      *file
	ancestors []hclsyntax.Node
}

func (a *analysis) Enter(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		if !slices.Contains(a.expr.calls, node.Name) {
			a.expr.calls = append(a.expr.calls, node.Name)
		}
		if node.Name == "read_terragrunt_config" && slices.ContainsFunc(a.ancestors, catchesErrors) {
			a.expr.triesRead = true
		}
	case *hclsyntax.LiteralValueExpr:
		if a.file.fault == nil {
			a.file.fault = checkNumbers(node.Val, node.SrcRange)
		}
	case *hclsyntax.ScopeTraversalExpr:
		if path := namesIn(node.Traversal); !a.bound(path[0]) {
			a.expr.needs = append(a.expr.needs, path)
			a.noteUse(node, path)
			if !slices.Contains(a.expr.requires, path[0]) && !a.guarded(node) {
				a.expr.requires = append(a.expr.requires, path[0])
			}
		}
	}
	a.ancestors = append(a.ancestors, node)
	return nil
}

func (a *analysis) Exit(hclsyntax.Node) hcl.Diagnostics {
	a.ancestors = a.ancestors[:len(a.ancestors)-1]
	return nil
}

// bound reports whether name belongs to an enclosing for expression.
func (a *analysis) bound(name string) bool {
	return slices.ContainsFunc(a.ancestors, func(node hclsyntax.Node) bool {
		child, _ := node.(hclsyntax.ChildScope)
		_, ok := child.LocalNames[name]
		return ok
	})
}

// namesIn returns the steps of a traversal up to the first that is no name.
func namesIn(traversal hcl.Traversal) []string {
	names := make([]string, 0, len(traversal))
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		case hcl.TraverseIndex:
			if step.Key.Type() != cty.String || step.Key.IsNull() {
				return names
			}
			names = append(names, step.Key.AsString())
		}
	}
	return names
}

func (a *analysis) noteUse(node *hclsyntax.ScopeTraversalExpr, path []string) {
	start := slices.Index(path, "dependency")
	if start < 0 {
		return
	}
	path = path[start+1:]
	u := use{at: node.SrcRange, optional: a.guarded(node), indirect: start > 0}
	if len(path) > 1 && path[1] != "outputs" { // a key, if the dependency is expanded
		path = append([]string{elementName(path[0], path[1])}, path[2:]...)
	}
	switch {
	case len(path) > 1 && path[1] != "outputs":
		return
	case len(path) > 2:
		u.dependency, u.path = path[0], path[2:]
	case len(path) == 2:
		u.dependency = path[0]
		if key, hasDefault, ok := a.lookupIn(node); ok {
			u.path, u.optional = []string{key}, u.optional || hasDefault
		}
	case len(path) == 1:
		u.dependency = path[0]
	}
	a.file.uses = append(a.file.uses, u)
}

// lookupIn recognises lookup(node, "key") and lookup(node, "key", default).
func (a *analysis) lookupIn(node hclsyntax.Expression) (key string, hasDefault, ok bool) {
	if len(a.ancestors) == 0 {
		return "", false, false
	}
	call, _ := a.ancestors[len(a.ancestors)-1].(*hclsyntax.FunctionCallExpr)
	if call == nil || call.Name != "lookup" || len(call.Args) < 2 || call.Args[0] != node {
		return "", false, false
	}
	literal, _ := call.Args[1].(*hclsyntax.TemplateExpr)
	if literal == nil || !literal.IsStringLiteral() {
		return "", false, false
	}
	value, _ := literal.Value(nil) // a literal cannot fail
	return value.AsString(), len(call.Args) > 2, true
}

func catchesErrors(node hclsyntax.Node) bool {
	call, _ := node.(*hclsyntax.FunctionCallExpr)
	return call != nil && (call.Name == "try" || call.Name == "can")
}

// guarded reports whether an error in node may go unseen.
func (a *analysis) guarded(node hclsyntax.Node) bool {
	for i, parent := range slices.Backward(a.ancestors) {
		switch parent := parent.(type) {
		case *hclsyntax.FunctionCallExpr:
			if catchesErrors(parent) {
				return true
			}
		case *hclsyntax.ConditionalExpr:
			if node != hclsyntax.Node(parent.Condition) {
				return true
			}
		case *hclsyntax.BinaryOpExpr:
			if parent.Op == hclsyntax.OpLogicalAnd || parent.Op == hclsyntax.OpLogicalOr {
				return true
			}
		case hclsyntax.ChildScope: // the body of a for expression, which may never run
			if i == 0 || !alwaysRuns(a.ancestors[i-1]) {
				return true
			}
		}
		node = parent
	}
	return false
}

// alwaysRuns reports whether node is a for expression with no condition, over a list that is written out and not empty.
func alwaysRuns(node hclsyntax.Node) bool {
	loop, ok := node.(*hclsyntax.ForExpr)
	if !ok || loop.CondExpr != nil {
		return false
	}
	list, ok := loop.CollExpr.(*hclsyntax.TupleConsExpr)
	return ok && len(list.Exprs) > 0
}
