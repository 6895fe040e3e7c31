package lang

// An expansion block repeats the unit, stack or dependency block around it. Each repetition is a block
// of its own, named as in cell["north"], whose expressions see each or count. So the rest of the package
// evaluates and merges it like any other, and only what users read by key puts them together again.

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

const maxElements = 1_000_000

var expansionSchema = &schema{blind: onlyDependency, optional: types{"count": number, "for_each": anything}}

// An element is one repetition of a block.
type element struct {
	label, key string
	variables  map[string]cty.Value // each or count
}

func elementName(label, key string) string { return fmt.Sprintf("%s[%q]", label, key) }

// label is the block's name as it is written.
func (b *block) label() string {
	if b.isElement() {
		return b.element.label
	}
	return b.name
}

// isElement is false for a block that only lies within one.
func (b *block) isElement() bool {
	return b.element != nil && b.name == elementName(b.element.label, b.element.key)
}

// elementsOf returns the repetitions of a block, or the block itself if it has no expansion.
func (c *scope) elementsOf(b *block) ([]*block, error) {
	expansion := b.first("expansion")
	if expansion == nil {
		return []*block{b}, nil
	}
	if blocks, done := c.elements[b]; done {
		return blocks, nil
	}
	s, err := c.evaluate(expansion, everything)
	if err != nil {
		return nil, err
	}
	found, err := s.elements()
	if err != nil {
		return nil, err
	}
	var blocks []*block
	for _, e := range found {
		e.label = b.name
		repeated := b.with(e)
		repeated.name = elementName(b.name, e.key)
		repeated.blocks = slices.DeleteFunc(repeated.blocks, func(inner *block) bool { return inner.kind == "expansion" })
		blocks = append(blocks, repeated)
	}
	if c.elements == nil {
		c.elements = map[*block][]*block{}
	}
	c.elements[b] = blocks
	return blocks, nil
}

// with copies a block for one element. The copy's expressions are new ones, so each has its own result.
func (b *block) with(e *element) *block {
	copied := *b
	copied.element, copied.attrs, copied.named, copied.blocks = e, nil, nil, nil
	for _, attr := range b.attrs {
		own := *attr
		own.in = &copied
		copied.attrs = append(copied.attrs, &own)
	}
	for _, inner := range b.blocks {
		copied.blocks = append(copied.blocks, inner.with(e))
	}
	return &copied
}

// elements lists those of an evaluated expansion block.
func (s *setting) elements() ([]*element, error) {
	switch {
	case len(s.attrs) != 1 || len(s.values) != 1:
		return nil, errorAt(s.at, "Invalid expansion block", "Give it either count or for_each, with a value that is not null.")
	case s.has("count"):
		return s.counted()
	}
	at, all := s.placeOf("for_each"), s.attr("for_each")
	switch t := all.Type(); {
	case !all.IsKnown() || t.IsSetType() && !all.IsWhollyKnown():
		return nil, errNotKnown(at, "for_each")
	case all.IsMarked():
		return nil, errorAt(at, "for_each is sensitive", "Its keys are shown, as names and in paths. If they are no secret, use nonsensitive.")
	case !t.IsSetType() && !isMap(all):
		return nil, errorAt(at, "Invalid for_each", "It takes a set, a map or an object, and this is a %s. For a list of names, use toset.", t.FriendlyName())
	case all.LengthInt() > maxElements:
		return nil, errorAt(at, "Invalid for_each", "It has more than the limit of %d elements.", maxElements)
	}
	var found []*element
	for key, value := range all.Elements() {
		name, err := convert.Convert(key, text)
		if err != nil || name.IsNull() {
			return nil, errorAt(at, "Invalid for_each", "The elements of a set must be strings or numbers, and not null.")
		}
		found = append(found, &element{key: name.AsString(), variables: map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": name, "value": value})}})
	}
	return found, nil
}

func (s *setting) counted() (found []*element, _ error) {
	count, _ := s.attr("count").Unmark()
	if !count.IsKnown() {
		return nil, errNotKnown(s.placeOf("count"), "count")
	}
	n, accuracy := count.AsBigFloat().Int64()
	if accuracy != big.Exact || n < 0 || n > maxElements {
		return nil, errorAt(s.placeOf("count"), "Invalid count", "It takes a whole number from 0 to %d.", maxElements)
	}
	for i := range n {
		found = append(found, &element{key: strconv.FormatInt(i, 10), variables: map[string]cty.Value{"count": cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(i)})}})
	}
	return found, nil
}

// byLabel gathers a value for each block as users read them: an element's lies under its label and its key.
type byLabel struct {
	single map[string]cty.Value
	keyed  map[string]map[string]cty.Value
}

func newByLabel() byLabel { return byLabel{map[string]cty.Value{}, map[string]map[string]cty.Value{}} }

func (g byLabel) set(b *block, value cty.Value) {
	if !b.isElement() {
		g.single[b.name] = value
		return
	}
	if g.keyed[b.label()] == nil {
		g.keyed[b.label()] = map[string]cty.Value{}
	}
	g.keyed[b.label()][b.element.key] = value
}

func (g byLabel) object() cty.Value {
	all := maps.Clone(g.single)
	for label, elements := range g.keyed {
		all[label] = cty.ObjectVal(elements)
	}
	return cty.ObjectVal(all)
}

// ofBlock returns what is needed of a block, given what is needed of all of its kind.
func (d demand) ofBlock(b *block) demand {
	if !b.isElement() {
		return d.of(b.name)
	}
	return d.of(b.label()).of(b.element.key)
}

// withElements widens a demand on a file's view, where a key may stand between a dependency's label and its attribute.
func (d demand) withElements() demand {
	wider := slices.Clone(d)
	for _, path := range d {
		if len(path) < 3 || path[0] != "dependency" || path[2] == "outputs" {
			continue
		}
		if _, isAttribute := unitSchema.blocks["dependency"].optional[path[2]]; !isAttribute {
			wider = append(wider, slices.Concat(path[:2], path[3:]))
		}
	}
	return wider
}
