package providers

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
)

// The fields of a provider's answer to GetProviderSchema, in protocols 5 and 6.
const (
	resourcesField    = 2
	dataSourcesField  = 3
	diagnosticsField  = 4
	capabilitiesField = 6
	functionsField    = 7
	ephemeralsField   = 8
	listsField        = 9
	actionsField      = 11
)

// Fields of the messages within, and of the answer to GetResourceIdentitySchemas.
const (
	keyField, valueField     = 1, 2 // of an entry in a map
	versionField, blockField = 1, 2 // of a schema
	actionSchemaField        = 1
	schemaOptionalField      = 2 // of the capabilities
	identitiesField          = 1
	identityDiagnosticsField = 2
)

// A schema is a provider's description, split by type.
type schema struct {
	protocol          int
	parts, identities []part
	hasIdentities     bool
	// types has the names of all resource, data source, ephemeral and action types.
	types map[string]bool
	// optional says that the provider works without being asked for its schema.
	optional bool
}

// A part is a field of an answer.
type part struct {
	proxy.Field
	// name is the key of an entry in a map.
	name string
	// stub, for a type, is the field with an empty block in place of the type's.
	stub []byte
}

func parseSchema(d proxy.Description) (*schema, error) {
	fields, schemaErr := proxy.Fields(d.Schema)
	identities, identitiesErr := proxy.Fields(d.Identities)
	if err := errors.Join(schemaErr, identitiesErr); err != nil {
		return nil, err
	}
	errDiagnostics := errors.New("it comes with warnings or errors")
	s := &schema{protocol: d.Protocol, hasIdentities: d.HasIdentities, types: map[string]bool{}}
	for _, field := range fields {
		p := part{Field: field}
		switch field.Number {
		case resourcesField, dataSourcesField, ephemeralsField, listsField, actionsField:
			p.name, p.stub = string(proxy.Value(field.Value, keyField)), stubOf(field)
			s.types[p.name] = true
		case functionsField:
			p.name = string(proxy.Value(field.Value, keyField))
		case capabilitiesField:
			s.optional = bytes.Equal(proxy.Value(field.Value, schemaOptionalField), []byte{1})
		case diagnosticsField:
			return nil, errDiagnostics
		}
		s.parts = append(s.parts, p)
	}
	for _, field := range identities {
		p := part{Field: field}
		switch field.Number {
		case identitiesField:
			p.name = string(proxy.Value(field.Value, keyField))
		case identityDiagnosticsField:
			return nil, errDiagnostics
		}
		s.identities = append(s.identities, p)
	}
	// Maps come in any order, and equal schemas are to be equal bytes.
	byName := func(a, b part) int { return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.name, b.name)) }
	slices.SortStableFunc(s.parts, byName)
	slices.SortStableFunc(s.identities, byName)
	return s, nil
}

// stubOf keeps a type's name, from which an engine takes its hint for a misspelt
// one, and its version, which an engine compares with the state's before it calls.
func stubOf(entry proxy.Field) []byte {
	stub := appendField(nil, blockField, nil)
	if entry.Number == actionsField {
		stub = appendField(nil, actionSchemaField, stub)
	} else if version := proxy.Value(proxy.Value(entry.Value, valueField), versionField); version != nil {
		stub = append(protowire.AppendTag(stub, versionField, protowire.VarintType), version...)
	}
	key := appendField(nil, keyField, proxy.Value(entry.Value, keyField))
	return appendField(nil, entry.Number, appendField(key, valueField, stub))
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// cut describes the provider with a stub for each type that is not needed, and lists those, sorted.
func (s *schema) cut(needed func(name string) bool) (d proxy.Description, stubs []string) {
	d = proxy.Description{Protocol: s.protocol, HasIdentities: s.hasIdentities}
	for _, p := range s.parts {
		if p.stub == nil || needed(p.name) {
			d.Schema = append(d.Schema, p.Whole...)
		} else {
			d.Schema = append(d.Schema, p.stub...)
			stubs = append(stubs, p.name)
		}
	}
	for _, p := range s.identities {
		if p.name == "" || needed(p.name) {
			d.Identities = append(d.Identities, p.Whole...)
		}
	}
	slices.Sort(stubs)
	return d, slices.Compact(stubs)
}

func (s *schema) whole() proxy.Description {
	d, _ := s.cut(func(string) bool { return true })
	return d
}
