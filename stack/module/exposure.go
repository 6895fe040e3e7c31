package module

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Reach says how much of a value may be made from a secret.
type Reach int

// The reaches.
const (
	// Unreached holds no secret.
	Unreached Reach = iota
	// InParts is a block or a map whose keys are no secrets, though some of its values may be.
	InParts
	// Wholly may be secret in any part.
	Wholly
)

// AnyElement stands in a path for one of several blocks of a kind.
const AnyElement = ""

// An Exposure tells which values of a module its [Secrets] may reach. Addresses start at the root
// module, and may have keys. What the files do not declare counts as reached, since nothing
// tells what went into it. It is safe for concurrent use.
type Exposure struct {
	root *Module
	// unmarked says that a secret enters of which the engine does not know.
	unmarked bool
	// unmarkedVariables names those through which one does.
	unmarkedVariables []string
	moves             func() bool

	mu      sync.Mutex
	search  secretSearch
	answers map[string]answer
}

type answer struct {
	reach     Reach
	variables []string
}

// Exposure follows secrets through the module and its children.
func (m *Module) Exposure(secrets Secrets) *Exposure {
	e := &Exposure{root: m, moves: sync.OnceValue(m.HasMoves), search: secretSearch{Secrets: secrets, written: map[string]bool{}}, answers: map[string]answer{}}
	for name, value := range secrets.Variables {
		if v := m.variables[name]; v != nil && !v.isMarked() && value.ContainsMarked() {
			e.unmarkedVariables = append(e.unmarkedVariables, name)
		}
		e.unmarked = e.unmarked || value.ContainsMarked() && (m.variables[name] == nil || !m.variables[name].isMarked())
	}
	slices.Sort(e.unmarkedVariables)
	if !e.unmarked && secrets.RemoteOutput != nil {
		e.unmarked = slices.ContainsFunc(m.RemoteStates(nil), func(s RemoteState) bool {
			return s.ReadsAll && secrets.RemoteOutput(s.Address, "") || slices.ContainsFunc(s.Reads, func(r Read) bool { return secrets.RemoteOutput(s.Address, r.Name) })
		})
	}
	return e
}

// Any says whether a secret enters the module at all.
func (e *Exposure) Any() bool {
	return e.unmarked || len(e.search.Variables) > 0 || e.search.Literal != nil
}

// Unmarked says whether a secret enters the module without the engine's mark.
func (e *Exposure) Unmarked() bool { return e.unmarked }

// UnmarkedVariables names the root variables that get a secret and lack the mark.
func (e *Exposure) UnmarkedVariables() []string { return e.unmarkedVariables }

// UnmarkedWays is [Exposure.UnmarkedVariables], or "" alone if a secret enters unmarked by no variable.
func (e *Exposure) UnmarkedWays() []string {
	if e.unmarked && len(e.unmarkedVariables) == 0 {
		return []string{""}
	}
	return e.unmarkedVariables
}

// Written says whether a text stands in the code of a value that has been asked about, for anyone to read.
func (e *Exposure) Written(text string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.search.written[text]
}

func (v *Variable) isMarked() bool { return v.Sensitive || v.Ephemeral }

// ask answers each question once.
func (e *Exposure) ask(question []string, reach func(*secretSearch) Reach) (Reach, []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := strings.Join(question, "\x00")
	known, ok := e.answers[key]
	if !ok {
		e.search.variables = map[string]bool{}
		known.reach = reach(&e.search)
		known.variables = slices.Sorted(maps.Keys(e.search.variables))
		e.answers[key] = known
	}
	return known.reach, known.variables
}

func (e *Exposure) untold() Reach {
	if e.unmarked {
		return Wholly
	}
	return Unreached
}

// find returns the block at an address, or nil. Within a child that cannot be read, it returns the call of that.
func (e *Exposure) find(address string) (m *Module, b *block, exact bool) {
	a := addressOf(address)
	m, b = e.root.find(a)
	return m, b, b != nil && (b.kind != "module" || m.prefix()+b.address() == a.WithoutKeys().String())
}

// Value tells of the part of a resource or a data source that a path of names and keys
// leads to. It also names the root variables which would have to be marked.
func (e *Exposure) Value(address string, path []string) (reach Reach, variables []string) {
	m, b, exact := e.find(address)
	if !exact {
		return e.untold(), nil
	}
	return e.ask(append([]string{m.prefix() + b.address()}, path...), func(s *secretSearch) Reach {
		return s.reach(path, func(f *flow, part valuePath) { s.inResource(f, m, b, part) })
	})
}

// Output is as Value, for an output of the root module, whose name starts the path.
func (e *Exposure) Output(path []string) (reach Reach, variables []string) {
	b := e.root.blocks["output."+path[0]]
	if b == nil {
		return e.untold(), nil
	}
	return e.ask(append([]string{"output"}, path...), func(s *secretSearch) Reach {
		return s.reach(path[1:], func(f *flow, part valuePath) { f.attribute(e.root, nil, b.attrs["value"], part) })
	})
}

// Reference says whether a secret may reach what some names, such as local and a, stand for in the module or in a child.
func (e *Exposure) Reference(names []string) bool {
	var ref valuePath
	for _, name := range names {
		ref = append(ref, step{name: name})
	}
	reach, _ := e.ask(append([]string{"reference"}, names...), func(s *secretSearch) Reach {
		return s.reach(nil, func(f *flow, _ valuePath) {
			for _, m := range e.root.withChildren() {
				f.reference(&scope{module: m}, ref)
			}
		})
	})
	return reach != Unreached
}

// Identifier says whether the attribute by which an engine names an instance as it works on
// it may be secret. Marked variables count too, since the engine's marks do not hold there.
func (e *Exposure) Identifier(address, name string) bool {
	m, b, exact := e.find(address)
	if !exact {
		return e.unmarked
	}
	reach, _ := e.ask([]string{"identifier", m.prefix() + b.address(), name}, func(s *secretSearch) Reach {
		return s.reach([]string{name}, func(_ *flow, part valuePath) { s.inResource(s.unmarking, m, b, part) })
	})
	return reach != Unreached
}

// Keys says whether those of the instances of a resource or a module call may be secret.
func (e *Exposure) Keys(address string) bool {
	m, b, exact := e.find(address)
	if !exact {
		return e.unmarked
	}
	reach, _ := e.ask([]string{"keys", m.prefix() + b.address()}, func(s *secretSearch) Reach {
		return s.reach(nil, func(f *flow, _ valuePath) { f.instanceKeys(m, b) })
	})
	return reach != Unreached
}

// Provisioners says whether those of a resource may be given a secret.
func (e *Exposure) Provisioners(address string) bool {
	m, b, exact := e.find(address)
	if !exact {
		return e.unmarked
	}
	reach, _ := e.ask([]string{"provisioners", m.prefix() + b.address()}, func(s *secretSearch) Reach {
		return s.reach(nil, func(f *flow, _ valuePath) {
			for _, provisioner := range b.nested("provisioner") {
				provisioner.eachAttribute(func(_ *block, _ string, a *attribute) { s.withSelf(f, m, b, a) })
			}
		})
	})
	return reach != Unreached
}

// ProvisionsOnDestroy says whether a resource may have a provisioner that is given its old values.
func (e *Exposure) ProvisionsOnDestroy(address string) bool {
	_, b, exact := e.find(address)
	return !exact || slices.ContainsFunc(b.nested("provisioner"), (*block).runsOnDestroy)
}

// Messages says whether the error_message of any condition may be made from a secret.
func (e *Exposure) Messages() bool {
	reach, _ := e.ask([]string{"messages"}, func(s *secretSearch) Reach {
		return s.reach(nil, func(f *flow, _ valuePath) {
			for _, m := range e.root.withChildren() {
				for _, file := range m.files {
					for _, b := range file.blocks {
						b.eachAttribute(func(_ *block, name string, a *attribute) {
							if name == "error_message" {
								s.withSelf(f, m, b, a)
							}
						})
					}
				}
			}
		})
	})
	return reach != Unreached
}

// withSelf follows an attribute in which self stands for the resource.
func (s *secretSearch) withSelf(f *flow, m *Module, b *block, a *attribute) {
	f.attribute(m, b, a, nil)
	for _, ref := range a.expr.Variables() {
		if ref.RootName() == "self" && len(b.labels) > 0 {
			s.inResource(f, m, b, pathOf(ref)[1:])
		}
	}
}
