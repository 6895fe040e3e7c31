package module

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A valuePath leads to the part of a value that matters. The empty path is all of it.
type valuePath []step

// Locals that refer to each other would make paths grow and multiply without end.
const (
	maxPathLength = 16
	maxPaths      = 1000 // into one expression; past it, all of the value matters
)

type step struct {
	kind stepKind
	name string
}

type stepKind byte

const (
	named     stepKind = iota // one attribute or element
	every                     // any element
	keysOnly                  // the keys of a collection, and no element; it ends a path
	sizeOnly                  // the length of a collection or a string; it ends a path
	flattened                 // any element, through all levels of lists
)

func pathOf(traversal hcl.Traversal) valuePath {
	path := make(valuePath, len(traversal))
	for i, t := range traversal {
		path[i] = step{name: stepName(t)}
	}
	return path
}

func stepFor(key hclsyntax.Expression) step {
	if name, ok := literalKey(key); ok {
		return step{name: name}
	}
	return step{kind: every}
}

func (p valuePath) startsWith(name string) bool { return len(p) > 0 && p[0] == step{name: name} }

// under is the path p, within the part that a step of that kind leads to.
func (p valuePath) under(kind stepKind) valuePath { return slices.Concat(valuePath{{kind: kind}}, p) }

// isShape reports whether p asks for no element.
func (p valuePath) isShape() bool {
	return len(p) > 0 && (p[0].kind == keysOnly || p[0].kind == sizeOnly)
}

// anywhere is p for a collection whose elements are the same, but may have other keys.
func (p valuePath) anywhere() valuePath {
	if len(p) > 0 && p[0].kind == named {
		return p[1:].under(every)
	}
	return p
}

// inElement gives what p asks of the element with the given key, and whether it asks for that element.
func (p valuePath) inElement(key step, isList bool) (valuePath, bool) {
	switch {
	case len(p) == 0:
		return nil, true
	case p.isShape():
		return nil, false
	case p[0].kind == flattened && isList:
		return p, true
	case p[0].kind == flattened:
		return p[1:].inElement(key, false)
	}
	return p[1:], p[0].kind != named || key.kind != named || p[0].name == key.name
}

func (p valuePath) String() string {
	var text strings.Builder
	for _, s := range p {
		text.WriteString(strconv.Itoa(int(s.kind)) + strconv.Quote(s.name))
	}
	return text.String()
}
