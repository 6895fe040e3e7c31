package module

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Secrets say where secrets enter a root module.
type Secrets struct {
	// Variables has values of root variables, whose marked parts are secret.
	Variables map[string]cty.Value
	// RemoteOutput, if set, says whether the terraform_remote_state at an address has a secret output
	// of that name, or for "" any.
	RemoteOutput func(address, output string) bool
	// Literal, if set, says whether a text in the files holds a secret, as a generated one may.
	Literal func(text string) bool
}

// A secretSearch observes flows, and notes whether they arrive at a secret.
type secretSearch struct {
	Secrets
	// marking is the flow that passes over marked variables, as the engine hides what they reach.
	// unmarking takes over where the engine loses that mark. Both are kept while they
	// find nothing, so that what is free of secrets is followed only once.
	// readingBack goes from a data source to the resources that it names, of which it may read any part.
	marking, unmarking, readingBack *flow
	found                           bool
	// variables has the unmarked root variables that it has arrived at.
	variables map[string]bool
	// written has the texts that it has passed in the code, and that are no secrets.
	written map[string]bool
}

// A secretObserver is a search as one of its flows sees it.
type secretObserver struct {
	*secretSearch
	marksAreLost, readsBack bool
}

func (s *secretSearch) finds(follow func(*flow)) bool {
	if s.found || s.marking == nil {
		s.found = false
		s.marking, s.unmarking = newFlow(secretObserver{secretSearch: s}), newFlow(secretObserver{secretSearch: s, marksAreLost: true})
		s.readingBack = newFlow(secretObserver{secretSearch: s, readsBack: true})
		for _, f := range []*flow{s.marking, s.unmarking, s.readingBack} {
			f.followsKeys = true
			f.literal = func(value cty.Value) {
				if text, isText := knownString(value); isText && s.Literal != nil && s.Literal(text) {
					s.found = true
				} else if isText {
					s.written[text] = true
				}
			}
		}
	}
	follow(s.marking)
	return s.found
}

// reach asks first about all at the end of a path, and then about its keys alone.
func (s *secretSearch) reach(path []string, follow func(*flow, valuePath)) Reach {
	var part valuePath
	for _, name := range path {
		if name == AnyElement {
			part = append(part, step{kind: every})
		} else {
			part = append(part, step{name: name})
		}
	}
	switch {
	case !s.finds(func(f *flow) { follow(f, part) }):
		return Unreached
	case !s.finds(func(f *flow) { follow(f, append(part, step{kind: keysOnly})) }):
		return InParts
	}
	return Wholly
}

func (o secretObserver) rootVariable(v *Variable, part valuePath) {
	value, given := o.Variables[v.Name]
	if given && (o.marksAreLost || !v.isMarked()) && isMarkedAt(value, o.childVariable(v, part)) {
		o.found = true
		if !v.isMarked() {
			o.variables[v.Name] = true
		}
	}
}

// childVariable asks for all of a value that is converted to a set, whose elements are its keys.
func (secretObserver) childVariable(v *Variable, part valuePath) valuePath {
	if hasSet(v.Type) {
		return nil
	}
	return part
}

func hasSet(kind cty.Type) bool {
	switch {
	case kind.IsCollectionType():
		return kind.IsSetType() || hasSet(kind.ElementType())
	case kind.IsTupleType():
		return slices.ContainsFunc(kind.TupleElementTypes(), hasSet)
	case kind.IsObjectType():
		for _, attribute := range kind.AttributeTypes() {
			if hasSet(attribute) {
				return true
			}
		}
	}
	return false
}

func isMarkedAt(value cty.Value, part valuePath) bool {
	if len(part) == 0 || value.IsMarked() || part[0].kind == flattened || !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return value.ContainsMarked()
	}
	for key, element := range value.Elements() {
		name, _ := keyText(key)
		if inner, asked := part.inElement(step{name: name}, false); asked && isMarkedAt(element, inner) {
			return true
		}
	}
	return false
}

func (secretObserver) function(f *flow, s *scope, call *hclsyntax.FunctionCallExpr, _ valuePath) {
	f.arguments(s, call, func(int) valuePath { return nil })
}

func (o secretObserver) block(f *flow, m *Module, b *block, part valuePath) {
	if o.readsBack && b.kind == "resource" {
		followArguments(o.marking, m, b, b)
		return
	}
	if b.isRepeated() && (len(part) == 0 || part[0].kind == keysOnly) {
		f.instanceKeys(m, b)
	}
	if part, asked := b.inInstance(part); asked {
		o.inResource(f, m, b, part)
	}
}

// inResource follows a part of one instance. An attribute that is not written is the
// provider's to compute, and may be made from any of those that are.
func (s *secretSearch) inResource(f *flow, m *Module, b *block, part valuePath) {
	name := ""
	if len(part) > 0 && part[0].kind == named {
		name = part[0].name
	}
	switch kind := b.labels[0]; {
	case b.isRemoteState() && (name == "" || name == "outputs"):
		output := ""
		if len(part) > 1 && part[1].kind == named {
			output = part[1].name
		}
		s.found = s.found || s.RemoteOutput != nil && s.RemoteOutput(m.prefix()+b.address(), output)
		f.attribute(m, b, b.attrs["defaults"], nil)
	case b.kind == "module": // one that cannot be read
		followArguments(f, m, b, b)
	case name == "id" && (kind == "terraform_data" || kind == "null_resource"): // it is random
	case name == "output" && kind == "terraform_data": // it is the input, without the mark
		s.unmarking.attribute(m, b, b.attrs["input"], part[1:])
	case name == "" && kind == "terraform_data":
		s.unmarking.attribute(m, b, b.attrs["input"], nil)
		followArguments(f, m, b, b)
	case followWritten(f, m, b, b, part), name != "" && kind == "terraform_data":
	default:
		followArguments(f, m, b, b)
		if b.kind == "data" {
			followArguments(s.readingBack, m, b, b)
			s.readingBack.attribute(m, b, b.attrs["depends_on"], nil)
		}
	}
}

// followWritten follows a part of a resource or of a block in it, and says whether the files have that.
func followWritten(f *flow, m *Module, resource, in *block, part valuePath) bool {
	if len(part) == 0 || part[0].kind != named {
		return false
	}
	name, rest := part[0].name, part[1:]
	if a := in.attrs[name]; a != nil {
		// A plan may show an attribute as blocks, and JSON may have a block as one object or as several.
		if a.file.isJSON() || len(rest) > 0 && rest[0].kind == every {
			rest = nil
		}
		f.attribute(m, resource, a, rest)
		return true
	}
	blocks := in.nested(name)
	for _, dynamic := range in.nested("dynamic") {
		if len(dynamic.labels) == 1 && dynamic.labels[0] == name {
			f.attribute(m, resource, dynamic.attrs["for_each"], nil) // which stands for the iterator
			blocks = append(blocks, dynamic.nested("content")...)
		}
	}
	if len(rest) > 0 && (rest[0].kind == every || isIndex(rest[0])) {
		rest = rest[1:]
	}
	for _, b := range blocks {
		if !rest.isShape() && !followWritten(f, m, resource, b, rest) {
			followArguments(f, m, resource, b)
		}
	}
	return len(blocks) > 0
}

func isIndex(s step) bool {
	_, err := strconv.Atoi(s.name)
	return err == nil
}

// metaArguments are the engine's own, and reach no provider.
var metaArguments = strings.Fields("count for_each depends_on provider providers lifecycle provisioner connection")

func followArguments(f *flow, m *Module, resource, in *block) {
	isMeta := func(name string) bool { return in == resource && slices.Contains(metaArguments, name) }
	for name, a := range in.attrs {
		if !isMeta(name) {
			f.attribute(m, resource, a, nil)
		}
	}
	for _, b := range in.blocks {
		if !isMeta(b.kind) {
			followArguments(f, m, resource, b)
		}
	}
}
