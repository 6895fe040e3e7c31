package module

import (
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A flow follows parts of values backwards, through expressions, locals, variables
// and module outputs, and tells its observer where they come from.
type flow struct {
	observer
	seen map[flowKey]map[string]bool // the parts that were followed
	// followsKeys goes on from each.key and from a module's instances to the keys of for_each.
	followsKeys bool
	// literal, if set, is told each literal that is reached.
	literal func(cty.Value)
}

// An observer decides what a flow does where it cannot see further by itself.
type observer interface {
	// rootVariable is told the part of a root variable that is reached.
	rootVariable(v *Variable, part valuePath)
	// childVariable gives what to ask of the argument for a variable of a child module.
	childVariable(v *Variable, part valuePath) valuePath
	// block is told the part of a resource, a data source or an unreadable module that is reached.
	block(f *flow, m *Module, b *block, part valuePath)
	// function follows the arguments of a function that may not pass parts through.
	function(f *flow, s *scope, call *hclsyntax.FunctionCallExpr, part valuePath)
}

type flowKey struct {
	module *Module
	expr   hclsyntax.Expression
}

// A scope gives meaning to the names in an expression.
type scope struct {
	module *Module
	block  *block // whose for_each gives each.value; may be nil
	outer  *scope
	// symbol, a name or a splat's *AnonSymbolExpr, stands for an element of collection, or for its key.
	symbol     any
	collection hclsyntax.Expression
}

func (s *scope) bind(symbol any, collection hclsyntax.Expression, isKey bool) *scope {
	inner := &scope{module: s.module, block: s.block, outer: s, symbol: symbol}
	if !isKey {
		inner.collection = collection
	}
	return inner
}

func newFlow(o observer) *flow { return &flow{observer: o, seen: map[flowKey]map[string]bool{}} }

func (f *flow) attribute(m *Module, b *block, a *attribute, part valuePath) {
	if a != nil {
		f.follow(&scope{module: m, block: b}, a.expr, part)
	}
}

func (f *flow) follow(s *scope, e hclsyntax.Expression, part valuePath) {
	key := flowKey{s.module, e}
	part = part[:min(len(part), maxPathLength)]
	if len(f.seen[key]) >= maxPaths {
		part = nil
	}
	if e == nil || f.seen[key][part.String()] {
		return
	}
	if f.seen[key] == nil {
		f.seen[key] = map[string]bool{}
	}
	f.seen[key][part.String()] = true
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		ref := slices.Concat(pathOf(e.Traversal), part)
		if !f.symbol(s, ref[0].name, ref[1:]) {
			f.reference(s, ref)
		}
	case *hclsyntax.LiteralValueExpr:
		if f.literal != nil {
			f.literal(e.Val)
		}
	case *hclsyntax.AnonSymbolExpr:
		f.symbol(s, e, part)
	case *hclsyntax.ParenthesesExpr:
		f.follow(s, e.Expression, part)
	case *hclsyntax.TemplateWrapExpr:
		f.follow(s, e.Wrapped, part)
	case *hclsyntax.RelativeTraversalExpr:
		f.follow(s, e.Source, slices.Concat(pathOf(e.Traversal), part))
	case *hclsyntax.IndexExpr:
		f.follow(s, e.Key, nil)
		f.follow(s, e.Collection, slices.Concat(valuePath{stepFor(e.Key)}, part))
	case *hclsyntax.ConditionalExpr:
		f.follow(s, e.Condition, nil)
		f.follow(s, e.TrueResult, part)
		f.follow(s, e.FalseResult, part)
	case *hclsyntax.TupleConsExpr:
		for i, element := range e.Exprs {
			f.element(s, element, part, step{name: strconv.Itoa(i)}, true)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			f.follow(s, item.KeyExpr, nil)
			f.element(s, item.ValueExpr, part, stepFor(item.KeyExpr), false)
		}
	case *hclsyntax.SplatExpr:
		f.follow(s, e.Source, valuePath{{kind: keysOnly}})
		f.element(s.bind(e.Item, e.Source, false), e.Each, part, step{kind: every}, true)
	case *hclsyntax.ForExpr:
		f.loop(s, e, part)
	case *hclsyntax.FunctionCallExpr:
		f.call(s, e, part)
	default:
		for _, operand := range operands(e) {
			f.follow(s, operand, nil)
		}
	}
}

func (f *flow) element(s *scope, e hclsyntax.Expression, part valuePath, key step, isList bool) {
	if inner, asked := part.inElement(key, isList); asked {
		f.follow(s, e, inner)
	}
}

func (f *flow) loop(s *scope, e *hclsyntax.ForExpr, part valuePath) {
	f.follow(s, e.CollExpr, valuePath{{kind: keysOnly}})
	body := s.bind(e.KeyVar, e.CollExpr, true).bind(e.ValVar, e.CollExpr, false)
	f.follow(body, e.CondExpr, nil)
	f.follow(body, e.KeyExpr, nil)
	inner, asked := part.inElement(step{kind: every}, e.KeyExpr == nil)
	if asked && e.Group {
		inner, asked = inner.inElement(step{kind: every}, true)
	}
	if asked {
		f.follow(body, e.ValExpr, inner)
	}
}

// symbol follows a name that a for expression or a splat binds, if it is one.
func (f *flow) symbol(s *scope, symbol any, part valuePath) bool {
	for ; s.outer != nil; s = s.outer {
		if s.symbol == symbol {
			f.follow(s.outer, s.collection, part.under(every))
			return true
		}
	}
	return false
}

// call follows the functions that hand on the elements of their arguments, known or not.
func (f *flow) call(s *scope, e *hclsyntax.FunctionCallExpr, part valuePath) {
	shape := valuePath{{kind: keysOnly}}
	// collection is part, for an argument that has to be a collection.
	collection := part
	if len(part) == 0 {
		collection = part.under(every)
	} else if part.isShape() {
		collection = shape
	}
	var ask valuePath
	switch functionName(e) {
	case "sensitive", "nonsensitive":
		ask = part
	case "merge", "tomap":
		ask = collection
	case "concat", "tolist", "values":
		ask = collection.anywhere()
	case "keys":
		ask = shape
	case "length":
		ask = valuePath{{kind: sizeOnly}}
	case "flatten":
		// Whether an element is a list has to be known even if none is asked for.
		inner, asked := collection.inElement(step{kind: every}, false)
		if !asked {
			inner = valuePath{{kind: sizeOnly}}
		}
		ask = inner.under(flattened).under(every)
	case "zipmap":
		if len(e.Args) == 2 {
			f.follow(s, e.Args[0], valuePath{{kind: every}})
			f.follow(s, e.Args[1], collection.anywhere())
			return
		}
	default:
		f.function(f, s, e, part)
		return
	}
	f.arguments(s, e, func(int) valuePath { return ask })
}

func (f *flow) arguments(s *scope, e *hclsyntax.FunctionCallExpr, ask func(i int) valuePath) {
	for i, arg := range e.Args {
		if e.ExpandFinal && i == len(e.Args)-1 {
			f.follow(s, arg, ask(i).under(every))
		} else {
			f.follow(s, arg, ask(i))
		}
	}
}

// reference passes over count.index, and unless followsKeys each.key: they are known wherever they can be used.
func (f *flow) reference(s *scope, ref valuePath) {
	m := s.module
	b, part := m.referent(ref)
	switch {
	case ref.startsWith("each") && s.block != nil:
		if inner, asked := ref[1:].inElement(step{name: "value"}, false); asked {
			f.attribute(m, nil, s.block.attrs["for_each"], inner.under(every))
		}
		if f.followsKeys && !ref[1:].startsWith("value") {
			f.instanceKeys(m, s.block)
		}
	case ref.startsWith("local") && len(ref) > 1:
		f.attribute(m, nil, m.locals[ref[1].name], ref[2:])
	case b == nil || b.kind == "output":
	case b.kind == "variable" && m.caller == nil:
		f.rootVariable(m.variables[b.labels[0]], part)
	case b.kind == "variable":
		name, c := b.labels[0], m.caller
		f.attribute(c.from, c.block, c.block.attrs[name], f.childVariable(m.variables[name], part))
	case b.kind == "module" && m.calls[b.labels[0]].child() != nil:
		f.outputs(m.calls[b.labels[0]], part)
	default:
		f.block(f, m, b, part)
	}
}

func (f *flow) instanceKeys(m *Module, b *block) {
	f.attribute(m, nil, b.attrs["for_each"], valuePath{{kind: keysOnly}})
}

func (f *flow) outputs(c *call, part valuePath) {
	if f.followsKeys && (len(part) == 0 || part[0].kind == keysOnly) {
		f.instanceKeys(c.from, c.block)
	}
	part, asked := c.block.inInstance(part)
	if !asked {
		return
	}
	for _, output := range c.child().blocksOf("output") {
		if inner, asked := part.inElement(step{name: output.labels[0]}, false); asked {
			f.attribute(c.child(), nil, output.attrs["value"], inner)
		}
	}
}

// inInstance gives what a path into a block asks of each of its instances.
func (b *block) inInstance(part valuePath) (valuePath, bool) {
	if !b.isRepeated() {
		return part, true
	}
	return part.inElement(step{kind: every}, b.attrs["count"] != nil)
}
