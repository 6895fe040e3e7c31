package contents

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/module"
)

// A Match is a string, a number, a key or an address that has the text.
type Match struct {
	// Address is an instance's, or "" for an output, whose name then starts Path.
	Address string
	// Path has a string for each name and key, and an int for each index. It is empty if Value is the address.
	Path  []any
	Value string
}

// Attribute words the path, as in tags["a b"] or ingress[0].id.
func (m Match) Attribute() string {
	var text strings.Builder
	for _, step := range m.Path {
		switch name, named := step.(string); {
		case !named:
			fmt.Fprintf(&text, "[%d]", step)
		case hclsyntax.ValidIdentifier(name):
			text.WriteString("." + name)
		default:
			text.WriteString("[" + quoted(name) + "]")
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Names gives the path as a [module.Exposure] takes it.
func (m Match) Names() (names []string) {
	for _, step := range m.Path {
		name, named := step.(string)
		if !named {
			name = module.AnyElement
		}
		names = append(names, name)
	}
	return names
}

// Search returns the places that have the text, and the values that it passed over as sensitive.
// schemas may be nil.
func (s *State) Search(text string, schemas Schemas) (matches []Match, sensitive []string) {
	search := &search{text: text}
	for _, r := range s.Resources {
		if r.Type == "terraform_remote_state" { // it copies another state's outputs, and drops their marks
			continue
		}
		for _, i := range r.Instances {
			search.address = r.address(i)
			search.leaf(nil, search.address, false)
			attributes := i.Attributes
			if attributes == nil {
				attributes = i.Flat
			}
			for _, name := range slices.Sorted(maps.Keys(attributes)) {
				if r.Type == "terraform_data" && name == "output" { // it copies input, and drops its marks
					continue
				}
				first, _, _ := strings.Cut(name, ".") // of a flat attribute
				search.walk([]any{name}, attributes[name], marks{i.Sensitive, schemas[r.kind()]}.into(first))
			}
		}
	}
	search.address = ""
	for _, name := range slices.Sorted(maps.Keys(s.Outputs)) {
		if output := s.Outputs[name]; !output.Sensitive {
			search.walk([]any{name}, output.Value, marks{})
		}
	}
	return search.matches, search.sensitive
}

type search struct {
	text, address string
	matches       []Match
	sensitive     []string
}

func (s *search) walk(path []any, value any, m marks) {
	switch value := value.(type) {
	case string:
		s.leaf(path, value, m.whole())
	case json.Number:
		s.leaf(path, value.String(), m.whole())
	case []any:
		for i, item := range value {
			s.walk(append(path, i), item, m.into(i))
		}
	case map[string]any:
		if s.address != "" && isTyped(value) {
			s.walk(path, value["value"], m.unwrapped())
			return
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !m.whole() {
				s.leaf(append(path, key), key, false)
			}
			s.walk(append(path, key), value[key], m.into(key))
		}
	}
}

func (s *search) leaf(path []any, value string, sensitive bool) {
	if sensitive {
		s.sensitive = append(s.sensitive, value)
	} else if Has(value, s.text) {
		s.matches = append(s.matches, Match{s.address, slices.Clone(path), value})
	}
}

var asInJSON = strings.NewReplacer("&", `\u0026`, "<", `\u003c`, ">", `\u003e`)

// Has says whether a value has the text, as it is or as jsonencode writes it into a policy.
func Has(value, text string) bool {
	return strings.Contains(value, text) || strings.ContainsAny(text, "&<>") && strings.Contains(value, asInJSON.Replace(text))
}

// isTyped recognises an attribute that may have any type, which a state keeps beside the value.
func isTyped(object map[string]any) bool {
	if _, has := object["value"]; !has || len(object) != 2 {
		return false
	}
	text, _ := json.Marshal(object["type"]) // it was JSON
	return new(cty.Type).UnmarshalJSON(text) == nil
}
