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

// A definitionSet gathers the attributes that others are computed from, in the order found.
type definitionSet struct {
	seen  map[definition]bool
	found []definition
	// rootVariables are those that the attributes reach.
	rootVariables []string
}

type definition struct {
	in *Module
	*attribute
}

// add follows the locals and variables that a refers to.
func (s *definitionSet) add(m *Module, a *attribute) {
	d := definition{m, a}
	if a == nil || s.seen[d] {
		return
	}
	if s.seen == nil {
		s.seen = map[definition]bool{}
	}
	s.seen[d] = true
	s.found = append(s.found, d)
	for _, ref := range a.expr.Variables() {
		switch name := secondName(ref); {
		case ref.RootName() == "local":
			s.add(m, m.locals[name])
		case ref.RootName() == "var" && m.variables[name] != nil:
			s.addVariable(m, m.variables[name])
		}
	}
}

func (s *definitionSet) addVariable(m *Module, v *Variable) {
	s.add(m, v.block.attrs["default"])
	if m.caller == nil {
		s.rootVariables = append(s.rootVariables, v.Name)
	} else {
		s.add(m.caller.from, m.caller.block.attrs[v.Name])
	}
}

func (s *definitionSet) sortedRootVariables() []string {
	return slices.Compact(slices.Sorted(slices.Values(s.rootVariables)))
}

// earlyDefinitions gathers all that init evaluates in the given modules.
func earlyDefinitions(modules []*Module) *definitionSet {
	set := &definitionSet{}
	for _, m := range modules {
		for _, a := range m.earlyAttributes() {
			set.add(m, a)
		}
		for _, v := range m.Variables() {
			if v.Const {
				set.addVariable(m, v)
			}
		}
	}
	return set
}

// EarlyVariables lists the root variables that init may evaluate, sorted. A child that
// cannot be read, as before it is fetched, may evaluate any of its arguments.
func (m *Module) EarlyVariables() []string {
	modules := m.withChildren()
	set := earlyDefinitions(modules)
	for _, each := range modules {
		for _, c := range each.sortedCalls() {
			if c.child() == nil {
				c.block.eachAttribute(func(_ *block, _ string, a *attribute) { set.add(each, a) })
			}
		}
	}
	return set.sortedRootVariables()
}

// Encrypted reports whether the module has an encryption block.
func (m *Module) Encrypted() bool { return m.terraform["encryption"] != nil }
