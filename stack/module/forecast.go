package module

// A plan leaves existing instances without a true decision in two ways: it fails at
// a count or for_each that is not known and skips all that follows from there, or it
// is made with a producer's present value in place of the one to come. A forecast
// says what the code makes certain about such an instance, by evaluating its keys and
// arguments with the values that the plan did decide. It never predicts an action:
// what it cannot clear, it reports as not known.

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A Fate is what is certain of an existing resource instance.
type Fate int

// The fates, from the mildest.
const (
	// Stays says that nothing doubtful reaches its key or its arguments.
	Stays Fate = iota
	// MayDiffer says that its key stays, but that an argument may be other than the plan had it.
	MayDiffer
	// MayGo says that the keys cannot be told before an apply.
	MayGo
	// Goes says that its key is none of the known ones: it is dropped, or gives way to a value that is yet to be made.
	Goes
)

// Trust says how far a plan's value for an instance holds.
type Trust int

// The degrees of trust.
const (
	// Doubtful is for an instance whose unknown parts the plan took for something else, or never reached.
	Doubtful Trust = iota
	// Conditional is for one whose value holds if its arguments were the true ones.
	Conditional
	// Exact is for one that was planned with the true values.
	Exact
)

// Facts are what a plan has decided.
type Facts struct {
	// Given has the root variables as they will be, with unknowns.
	Given Given
	// Substituted names those for which the plan had another value.
	Substituted []string
	// Instance gives the value of an instance of a resource or a data source.
	Instance func(address string) (cty.Value, Trust)
	// Stale, if set, says whether a file may be another at the apply. It needs Given.Dir.
	Stale      func(FileRead) bool
	staleReads int
}

// A Forecast answers for one plan. It is for one goroutine at a time.
type Forecast struct{ root *moduleInstance }

// Forecast reads the root module in the light of a plan.
func (m *Module) Forecast(facts Facts) *Forecast {
	e := m.evaluator(&facts.Given)
	if facts.Stale != nil {
		e.functions.Functions = facts.watchedFunctions()
	}
	return &Forecast{newModuleInstance(e, &facts)}
}

// Fate tells of the existing instance at an address.
func (f *Forecast) Fate(address string) Fate {
	s := f.root
	_, trust := s.facts.Instance(address)
	for _, step := range addressOf(address) {
		b := s.module.blocks[step.Block()]
		if b == nil {
			return Goes
		}
		keys := s.expand(b)
		in, kept := keys.instances[instanceKey(step)]
		switch {
		case kept:
		case keys.why != 0 && keys.open, keys.why&unreached != 0:
			return MayGo
		case keys.why != 0, keys.complete && trust == Doubtful:
			return Goes
		default: // only the engine computes these keys, from values that it has had
			in = instance{index: step.Index()}
		}
		if b.kind != "module" {
			if s.whyArguments(b, in)&doubted != 0 {
				return MayDiffer
			}
		} else if s = s.child(b, in); s == nil {
			return MayDiffer
		}
	}
	return Stays
}

// DoubtfulOutputs lists the root outputs that something doubtful reaches.
func (f *Forecast) DoubtfulOutputs() []string {
	return slices.DeleteFunc(f.root.module.Outputs(), func(name string) bool { return f.root.output(name).why&doubted == 0 })
}

// A reason is why a value is not known. There is none if only the evaluator falls short, as of a provider's function.
type reason uint8

const (
	// pending values are known after the apply, and the plan has treated them so.
	pending reason = 1 << iota
	// substituted values are known after an apply too, but the plan had others in their place.
	substituted
	// unreached values belong to an instance of which no plan has told the truth.
	unreached

	doubted = substituted | unreached
)

// A finding is a value, and why parts of it are unknown.
type finding struct {
	value cty.Value
	why   reason
}

func (f finding) settled() finding {
	if f.value.IsWhollyKnown() {
		f.why = 0
	}
	return f
}

// A moduleInstance is a module at one address, with the keys of its callers.
type moduleInstance struct {
	*evaluator
	facts  *Facts
	prefix string
	// parent evaluates the call that made it, in the repetition called.
	parent *moduleInstance
	called instance

	findings   map[string]finding // by address
	expansions map[*block]expansion
	children   map[string]*moduleInstance
	// depth counts the nested searches for members.
	depth int
}

func newModuleInstance(e *evaluator, facts *Facts) *moduleInstance {
	s := &moduleInstance{evaluator: e, facts: facts, findings: map[string]finding{}, expansions: map[*block]expansion{}, children: map[string]*moduleInstance{}}
	e.block = func(b *block) cty.Value { return s.ofBlock(b).value }
	return s
}

// child is nil for a module that cannot be read.
func (s *moduleInstance) child(b *block, in instance) *moduleInstance {
	c, prefix := s.module.calls[b.labels[0]], s.prefix+b.address()+in.index+"."
	if s.children[prefix] == nil && c.child() != nil {
		child := newModuleInstance(s.enter(c, in), s.facts)
		child.prefix, child.parent, child.called = prefix, s, in
		s.children[prefix] = child
	}
	return s.children[prefix]
}

// once computes what an address holds. Within a cycle, which two modules that feed each other make, it is unreached.
func (s *moduleInstance) once(address string, compute func() finding) finding {
	if _, seen := s.findings[address]; !seen {
		s.findings[address] = finding{cty.DynamicVal, unreached}
		s.findings[address] = compute().settled()
	}
	return s.findings[address]
}

func (s *moduleInstance) find(a *attribute, in instance) finding {
	if a == nil {
		return finding{value: cty.NullVal(cty.DynamicPseudoType)}
	}
	before := s.facts.staleReads
	found := finding{value: s.evaluate(a.expr, in)}
	if found.value.IsWhollyKnown() {
		return found
	}
	if s.facts.staleReads > before {
		found.why = unreached
	}
	for _, ref := range a.expr.Variables() {
		if !s.evaluate(&hclsyntax.ScopeTraversalExpr{Traversal: ref}, in).IsWhollyKnown() {
			found.why |= s.whyReference(ref, in)
		}
	}
	return found
}

func (s *moduleInstance) whyReference(ref hcl.Traversal, in instance) reason {
	name := secondName(ref)
	switch root := ref.RootName(); {
	case root == "each" || root == "count":
		return in.why
	case root == "local":
		return s.once("local."+name, func() finding { return s.find(s.module.locals[name], instance{}) }).why
	case root == "var" && s.parent != nil:
		return s.once("var."+name, func() finding { return s.parent.find(s.module.caller.block.attrs[name], s.called) }).why
	case root == "var" && slices.Contains(s.facts.Substituted, name):
		return substituted
	case root == "var":
		return pending
	}
	if b := s.module.blockOf(ref); b != nil {
		return s.ofBlock(b).why
	}
	return 0
}

func (s *moduleInstance) output(name string) finding {
	return s.once("output."+name, func() finding { return s.find(s.module.blocks["output."+name].attrs["value"], instance{}) })
}

// ofBlock gives what a reference to a resource, a data source or a module call does: all of its instances.
func (s *moduleInstance) ofBlock(b *block) finding {
	return s.once(b.address(), func() finding {
		keys := s.expand(b)
		if !keys.complete {
			if keys.why != 0 { // no plan has had the instances to come
				keys.why |= unreached
			}
			return finding{cty.DynamicVal, keys.why}
		}
		all, byKey := finding{value: cty.DynamicVal}, map[string]cty.Value{}
		items := make([]cty.Value, len(keys.instances))
		for key, in := range keys.instances {
			one := s.ofInstance(b, in)
			all.value, all.why, byKey[key], items[in.position] = one.value, all.why|one.why, one.value, one.value
		}
		if b.attrs["count"] != nil {
			all.value = cty.TupleVal(items)
		} else if b.attrs["for_each"] != nil {
			all.value = cty.ObjectVal(byKey)
		}
		return all
	})
}

func (s *moduleInstance) ofInstance(b *block, in instance) finding {
	if b.kind == "module" {
		return s.ofCall(b, in)
	}
	value, trust := s.facts.Instance(s.prefix + b.address() + in.index)
	switch {
	case trust == Doubtful:
		return finding{value, unreached}.settled()
	// A data source that a failed plan has not got to keeps the value of the last apply.
	case trust == Conditional && s.whyArguments(b, in)&doubted != 0, b.kind == "data" && value.IsWhollyKnown() && s.whyArguments(b, in) != 0:
		return finding{cty.DynamicVal, unreached}
	case s.whyArguments(b, in)&doubted != 0: // the plan with substitutes gave its readers another value than this one
		return finding{value, substituted}.settled()
	}
	return finding{value, pending}.settled()
}

func (s *moduleInstance) ofCall(b *block, in instance) finding {
	child := s.child(b, in)
	if child == nil {
		return finding{cty.DynamicVal, unreached}
	}
	var why reason
	outputs := map[string]cty.Value{}
	for _, name := range child.module.Outputs() {
		output := child.output(name)
		outputs[name], why = output.value, why|output.why
	}
	return finding{cty.ObjectVal(outputs), why}
}

// whyArguments gathers over all that an instance's plan depends on.
func (s *moduleInstance) whyArguments(b *block, in instance) (why reason) {
	b.eachAttribute(func(within *block, name string, a *attribute) {
		isMeta := within == b && slices.Contains([]string{"count", "for_each", "depends_on", "provider"}, name)
		isCheck := slices.Contains([]string{"provisioner", "connection", "precondition", "postcondition"}, within.kind)
		if !isMeta && !isCheck && name != "ignore_changes" {
			why |= s.find(a, in).why
		}
	})
	return why
}
