package contents

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
)

// A markedPath leads to a sensitive part of an instance.
type markedPath []struct {
	// Value is an attribute's name, or an object with a key or an index as its "value".
	Value any
}

// marks are what is sensitive at and below one value, by the state and by the provider's schema.
type marks struct {
	paths  []markedPath
	schema *shape
}

func (m marks) whole() bool {
	return m.schema != nil && m.schema.sensitive || slices.ContainsFunc(m.paths, func(p markedPath) bool { return len(p) == 0 })
}

// into follows a name, a key or an index.
func (m marks) into(step any) marks {
	if m.whole() {
		return m
	}
	inner := marks{schema: m.schema.into(step)}
	for _, path := range m.paths {
		first := path[0].Value
		if index, ok := first.(map[string]any); ok {
			first = index["value"]
		}
		_, named := first.(string)
		_, numbered := first.(json.Number)
		// An element of a set is its own index, so a mark in one counts for all.
		if !named && !numbered || fmt.Sprint(first) == fmt.Sprint(step) {
			inner.paths = append(inner.paths, path[1:])
		}
	}
	return inner
}

// unwrapped is for the "value" beside a "type". That is no step in a path, unless it is a block that only looks so.
func (m marks) unwrapped() marks {
	inner := m.into("value")
	inner.paths = slices.Concat(inner.paths, m.paths)
	return inner
}

// A shape is the part of a schema that leads to sensitive attributes. It is nil if there are none.
type shape struct {
	sensitive bool
	members   map[string]*shape
	// element is set for a map of blocks or objects.
	element *shape
}

func (s *shape) into(step any) *shape {
	name, named := step.(string)
	switch {
	case s == nil || !named:
		return s
	case s.element != nil:
		return s.element
	}
	return s.members[name]
}

// Schemas say what providers mark as sensitive, by a resource's type, or "data." and a data source's.
type Schemas map[string]*shape

// ParseSchemas reads what `providers schema -json` prints.
func ParseSchemas(text []byte) (Schemas, error) {
	var printed tfjson.ProviderSchemas
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&printed); err != nil {
		return nil, fmt.Errorf("the providers' schemas cannot be read: %w", err)
	}
	schemas := Schemas{}
	for _, provider := range printed.Schemas {
		for prefix, kinds := range map[string]map[string]*tfjson.Schema{"": provider.ResourceSchemas, "data.": provider.DataSourceSchemas} {
			for kind, schema := range kinds {
				if found := shapeOf(schema.Block, tfjson.SchemaNestingModeSingle); found != nil {
					schemas[prefix+kind] = found
				}
			}
		}
	}
	return schemas, nil
}

func shapeOf(block *tfjson.SchemaBlock, nesting tfjson.SchemaNestingMode) *shape {
	if block == nil {
		return nil
	}
	members := map[string]*shape{}
	add := func(name string, member *shape) {
		if member != nil {
			members[name] = member
		}
	}
	for name, attribute := range block.Attributes {
		if attribute.Sensitive {
			add(name, &shape{sensitive: true})
		} else if nested := attribute.AttributeNestedType; nested != nil {
			add(name, shapeOf(&tfjson.SchemaBlock{Attributes: nested.Attributes}, nested.NestingMode))
		}
	}
	for name, nested := range block.NestedBlocks {
		add(name, shapeOf(nested.Block, nested.NestingMode))
	}
	switch {
	case len(members) == 0:
		return nil
	case nesting == tfjson.SchemaNestingModeMap:
		return &shape{element: &shape{members: members}}
	}
	return &shape{members: members}
}
