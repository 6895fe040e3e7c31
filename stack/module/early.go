package module

import "slices"

// earlyAttributes are those that the engine evaluates in init, before it has a graph.
func (m *Module) earlyAttributes() []*attribute {
	var early []*attribute
	for _, kind := range []string{"backend", "encryption"} {
		if b := m.terraform[kind]; b != nil {
			b.eachAttribute(func(_ *block, _ string, a *attribute) { early = append(early, a) })
		}
	}
	for _, c := range m.sortedCalls() {
		for _, name := range []string{"source", "version"} {
			if a := c.block.attrs[name]; a != nil {
				early = append(early, a)
			}
		}
	}
	for _, b := range m.providers {
		if a := b.attrs["for_each"]; a != nil {
			early = append(early, a)
		}
	}
	return early
}

// NeedsVariablesEarly reports whether a variable is const, or anything that init evaluates refers to a variable or a local.
func (m *Module) NeedsVariablesEarly() bool {
	for _, each := range m.withChildren() {
		if slices.ContainsFunc(each.Variables(), func(v *Variable) bool { return v.Const }) {
			return true
		}
		for _, a := range each.earlyAttributes() {
			for _, ref := range a.expr.Variables() {
				if root := ref.RootName(); root == "var" || root == "local" {
					return true
				}
			}
		}
	}
	return false
}

// earlyDefinitions gathers all that init evaluates in the given modules.
func earlyDefinitions(modules []*Module) *reach {
	early := newReach(throughVariables)
	for _, m := range modules {
		for _, a := range m.earlyAttributes() {
			early.addAttribute(m, a)
		}
		for _, v := range m.Variables() {
			if v.Const {
				early.addVariable(m, v)
			}
		}
	}
	return early
}

// EarlyVariables lists the root variables that init may evaluate, sorted. A child that
// cannot be read, as before it is fetched, may evaluate any of its arguments.
func (m *Module) EarlyVariables() []string {
	modules := m.withChildren()
	early := earlyDefinitions(modules)
	for _, each := range modules {
		for _, c := range each.sortedCalls() {
			if c.child() == nil {
				early.addAttributes(each, c.block)
			}
		}
	}
	return early.sortedRootVariables()
}

// Encrypted reports whether the module has an encryption block.
func (m *Module) Encrypted() bool { return m.terraform["encryption"] != nil }
