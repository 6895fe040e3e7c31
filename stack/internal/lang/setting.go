package lang

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A setting is the evaluated part of a block. Its attributes have the types of
// its schema, and none is null. Its methods accept a nil setting as an empty one.
type setting struct {
	*block
	values   map[string]cty.Value
	children []*setting
	expanded []string // the labels of the blocks with an expansion, which may have no element
	unknown  bool     // the whole block was assigned an unknown value
}

// evaluate computes the wanted attributes and blocks of b.
func (c *scope) evaluate(b *block, want demand) (*setting, error) {
	s := &setting{block: b}
	for _, e := range b.attrs {
		if want.of(e.name) == nil {
			continue
		}
		value, err := c.value(e)
		if err == nil {
			err = s.assign(e.name, value, e.node.Range())
		}
		if err != nil {
			return nil, err
		}
	}
	for _, child := range b.blocks {
		if child.kind == "locals" || child.kind == "include" || child.kind == "expansion" || child.schema.ignored || child.schema.deferred {
			continue
		}
		below := want.of(child.kind)
		if child.schema.labelled {
			below = below.of(child.name)
		}
		if below == nil {
			continue
		}
		if child.schema.assignable && b.attr(child.kind) != nil && s.child(child.kind, child.name) != nil {
			return nil, errorAt(child.at, "Duplicate "+child.title(), "The %s attribute sets it too. Keep one of the two.", child.kind)
		}
		repeated, err := c.elementsOf(child)
		if err != nil {
			return nil, err
		}
		if child.first("expansion") != nil {
			s.expanded = append(s.expanded, child.name)
		}
		for _, one := range repeated {
			evaluated, err := c.evaluate(one, below)
			if err != nil {
				return nil, err
			}
			s.children = append(s.children, evaluated)
		}
	}
	return s, nil
}

func (s *setting) assign(name string, value cty.Value, at hcl.Range) error {
	if value.IsNull() {
		return nil
	}
	if inner := s.schema.blocks[name]; inner != nil {
		return s.assignBlocks(name, inner, value, at)
	}
	want, ok := s.schema.typeOf(name)
	if !ok {
		return nil // in an object that is assigned to a block, a stray key means nothing to Terragrunt either
	}
	if err := checkNumbers(value, at); err != nil { // one that a function has read, as from YAML
		return err
	}
	value, err := conform(value, want)
	if err != nil {
		return errorAt(at, "Invalid value for "+name, "%v.", err)
	}
	if s.values == nil {
		s.values = map[string]cty.Value{}
	}
	s.values[name] = value
	return nil
}

// assignBlocks makes blocks of an object, as in `generate = local.common.generate`.
func (s *setting) assignBlocks(kind string, inner *schema, value cty.Value, at hcl.Range) error {
	bodies := map[string]cty.Value{"": value}
	if inner.labelled && isMap(value) {
		bodies = entries(value)
	}
	for _, name := range slices.Sorted(maps.Keys(bodies)) {
		body := bodies[name]
		child := &setting{block: &block{kind: kind, name: name, schema: inner, at: at}, unknown: !body.IsKnown()}
		s.children = append(s.children, child)
		if child.unknown {
			continue
		}
		if !isMap(body) {
			return errorAt(at, "Invalid value for "+kind, "An object is required.")
		}
		attrs := entries(body)
		for _, attr := range slices.Sorted(maps.Keys(attrs)) {
			if err := child.assign(attr, attrs[attr], at); err != nil {
				return err
			}
		}
		for _, attr := range slices.Sorted(maps.Keys(inner.required)) {
			if !child.has(attr) && attr != "contents" {
				return errorAt(at, "Missing required argument", "The %s needs %q.", child.title(), attr)
			}
		}
	}
	return nil
}

func conform(value cty.Value, want cty.Type) (cty.Value, error) {
	if want == mapping {
		if value.IsKnown() && !isMap(value) {
			return value, fmt.Errorf("a map is required, but this is a %s", value.Type().FriendlyName())
		}
		return value, nil
	}
	value, err := convert.Convert(value, want)
	if err == nil && want == texts && value.IsKnown() && slices.ContainsFunc(elements(value), cty.Value.IsNull) {
		err = fmt.Errorf("the list holds null")
	}
	return value, err
}

func (s *setting) each(kind string) iter.Seq[*setting] {
	return func(yield func(*setting) bool) {
		if s == nil {
			return
		}
		for _, child := range s.children {
			if child.kind == kind && !yield(child) {
				return
			}
		}
	}
}

func (s *setting) child(kind, name string) *setting {
	for child := range s.each(kind) {
		if child.name == name {
			return child
		}
	}
	return nil
}

func (s *setting) has(name string) bool { return !s.attr(name).IsNull() }

// attr returns an attribute with its marks; null if it is not set.
func (s *setting) attr(name string) cty.Value {
	if s != nil {
		if value, ok := s.values[name]; ok {
			return value
		}
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// known reports whether the named attributes, or all, are wholly known.
func (s *setting) known(names ...string) bool {
	if s == nil {
		return true
	}
	for name, value := range s.values {
		if (len(names) == 0 || slices.Contains(names, name)) && !value.IsWhollyKnown() {
			return false
		}
	}
	return !s.unknown
}

// plain returns an attribute without marks, if it is set and wholly known.
func (s *setting) plain(name string) (cty.Value, bool) {
	value, _ := s.attr(name).UnmarkDeep()
	return value, !value.IsNull() && value.IsWhollyKnown()
}

func (s *setting) text(name string) string {
	if value, ok := s.plain(name); ok {
		return value.AsString()
	}
	return ""
}

func (s *setting) flag(name string) bool { return s.flagOr(name, false) }

func (s *setting) flagOr(name string, unset bool) bool {
	if value, ok := s.plain(name); ok {
		return value.True()
	}
	return unset
}

func (s *setting) texts(name string) []string {
	var items []string
	if value, ok := s.plain(name); ok {
		for _, item := range value.Elements() {
			items = append(items, item.AsString())
		}
	}
	return items
}

func (s *setting) textMap(name string) map[string]string {
	items := map[string]string{}
	for key, item := range s.plainMap(name) {
		if !item.IsNull() {
			items[key] = item.AsString()
		}
	}
	return items
}

func (s *setting) plainMap(name string) map[string]cty.Value {
	if value, ok := s.plain(name); ok {
		return entries(value)
	}
	return nil
}

// count returns a whole number that is not negative.
func (s *setting) count(name string, unset int) (int, error) {
	value, ok := s.plain(name)
	if !ok {
		return unset, nil
	}
	n, err := strconv.ParseInt(value.AsBigFloat().Text('f', -1), 10, 32)
	if err != nil || n < 0 {
		return 0, errorAt(s.placeOf(name), "Invalid value for "+name, "A whole number of at least 0 is required.")
	}
	return int(n), nil
}

// choice returns one of the allowed words; the first if the attribute is not set.
func (s *setting) choice(name string, allowed ...string) (string, error) {
	if _, ok := s.plain(name); !ok {
		return allowed[0], nil
	}
	return s.text(name), oneOf(s.placeOf(name), name, s.text(name), allowed)
}

func oneOf(at hcl.Range, name, word string, allowed []string) error {
	if slices.Contains(allowed, word) {
		return nil
	}
	return errorAt(at, "Invalid value for "+name, "%q is none of %s.", word, strings.Join(allowed, ", "))
}

func (s *setting) placeOf(name string) hcl.Range {
	if e := s.block.attr(name); e != nil {
		return e.node.Range()
	}
	return s.at
}
