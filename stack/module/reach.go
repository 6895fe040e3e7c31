package module

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A reach is all that something may depend on, by any path. Unlike a flow it
// takes values whole, and goes through resources, repetition and providers.
type reach struct {
	attributes    map[definition]bool
	blocks        map[placedBlock]bool
	rootVariables map[string]bool
	// unreadable says that it includes a module that could not be read.
	unreadable bool
}

func newReach() *reach {
	return &reach{attributes: map[definition]bool{}, blocks: map[placedBlock]bool{}, rootVariables: map[string]bool{}}
}

// OutputsFrom lists the outputs that may depend on one of these root variables
// or, with remoteStates, on any terraform_remote_state, sorted.
func (m *Module) OutputsFrom(variables []string, remoteStates bool) []string {
	return slices.DeleteFunc(m.Outputs(), func(name string) bool {
		r := newReach()
		r.addAttribute(m, m.blocks["output."+name].attrs["value"])
		fromVariable := slices.ContainsFunc(variables, func(name string) bool { return r.rootVariables[name] })
		return !fromVariable && (!remoteStates || !r.mayReadRemoteState())
	})
}

func (r *reach) mayReadRemoteState() bool {
	for b := range r.blocks {
		if b.block.kind == "data" && b.block.labels[0] == "terraform_remote_state" {
			return true
		}
	}
	return r.unreadable
}

func (r *reach) addAttribute(m *Module, a *attribute) {
	if a == nil || r.attributes[definition{m, a}] {
		return
	}
	r.attributes[definition{m, a}] = true
	for _, ref := range a.expr.Variables() {
		r.addReference(m, pathOf(ref))
	}
}

func (r *reach) addReference(m *Module, ref valuePath) {
	b, part := m.referent(ref)
	switch {
	case ref.startsWith("local") && len(ref) > 1:
		r.addAttribute(m, m.locals[ref[1].name])
	case b == nil || b.kind == "output":
	case b.kind == "variable" && m.caller == nil:
		r.rootVariables[b.labels[0]] = true
	case b.kind == "variable":
		r.addAttribute(m.caller.from, m.caller.block.attrs[b.labels[0]])
	case b.kind == "module" && m.calls[b.labels[0]].child() != nil:
		r.addOutputs(m.calls[b.labels[0]], part)
	default:
		r.addBlock(m, b)
	}
}

func (r *reach) addOutputs(c *call, part valuePath) {
	r.addInstances(c)
	part, _ = c.block.inInstance(part)
	for _, output := range c.child().blocksOf("output") {
		if len(part) == 0 || part[0].name == output.labels[0] {
			r.addAttribute(c.child(), output.attrs["value"])
		}
	}
}

// addInstances adds what decides which instances of a module exist, and when they are read.
func (r *reach) addInstances(c *call) {
	for ; c != nil; c = c.from.caller {
		for _, a := range []*attribute{c.block.attrs["count"], c.block.attrs["for_each"], c.block.attrs["depends_on"], c.block.enabled()} {
			r.addAttribute(c.from, a)
		}
	}
}

// addBlock adds a resource, a data source, a provider, or the call of a module that cannot be read.
func (r *reach) addBlock(m *Module, b *block) {
	if r.blocks[placedBlock{m, b}] {
		return
	}
	r.blocks[placedBlock{m, b}] = true
	b.eachAttribute(func(_ *block, _ string, a *attribute) { r.addAttribute(m, a) })
	r.addInstances(m.caller)
	switch b.kind {
	case "provider":
	case "module":
		r.unreadable = true
		r.addProvidersOfCall(m, b)
	default:
		r.addProvider(m, b.providerName())
	}
}

func (r *reach) addProvidersOfCall(m *Module, call *block) {
	passed := call.passedProviders()
	for _, name := range passed {
		r.addProvider(m, name)
	}
	for above := m; len(passed) == 0 && above != nil; above = above.parent() {
		for _, p := range above.providers {
			r.addProvider(m, p.labels[0])
		}
	}
}

func (m *Module) parent() *Module {
	if m.caller == nil {
		return nil
	}
	return m.caller.from
}

// addProvider adds the blocks that configure what m calls "aws" or "aws.alias".
func (r *reach) addProvider(m *Module, name string) {
	own := false
	for _, p := range m.providers {
		alias, _ := knownString(p.attrs["alias"].literal())
		if strings.TrimSuffix(p.labels[0]+"."+alias, ".") == name {
			own = own || len(p.attrs)+len(p.blocks) > strings.Count(name, ".") // an empty block only asks for the caller's
			r.addBlock(m, p)
		}
	}
	if own || m.caller == nil {
		return
	}
	if passed, ok := m.caller.block.passedProviders()[name]; ok {
		name = passed
	}
	r.addProvider(m.caller.from, name)
}

// providerName is the provider of a resource or a data source: "aws" or "aws.alias".
func (b *block) providerName() string {
	if a := b.attrs["provider"]; a != nil {
		return providerIn(a.expr)
	}
	name, _, _ := strings.Cut(b.labels[0], "_")
	return name
}

// passedProviders maps a child's names for providers to those of its caller.
func (b *block) passedProviders() map[string]string {
	passed := map[string]string{}
	if a := b.attrs["providers"]; a != nil {
		pairs, _ := hcl.ExprMap(a.expr) // anything else is the engine's to refuse
		for _, pair := range pairs {
			passed[providerIn(pair.Key)] = providerIn(pair.Value)
		}
	}
	return passed
}

func providerIn(e hcl.Expression) string {
	if key, ok := e.(*hclsyntax.ObjectConsKeyExpr); ok {
		e = key.Wrapped
	}
	native, _ := e.(hclsyntax.Expression)
	if names := addressNames(native); len(names) > 0 {
		return strings.Join(names, ".")
	}
	quoted, _ := e.Value(nil)
	name, _ := knownString(quoted)
	return name
}
