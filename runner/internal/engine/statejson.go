package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// A stateReader holds one instance of a state at a time.
type stateReader struct {
	stream
	state     State
	version   int
	encrypted string
	content   hash.Hash
	// open has the JSON of each output that is neither sensitive nor found to be revealing. Engines write the outputs first.
	open map[string][]byte
	// dependents has those of each terraform_remote_state.
	dependents map[string][]string
}

// ParseState reads the text of a state, and only the first document: an engine may print warnings after it.
func ParseState(from io.Reader) (_ *State, err error) {
	defer recoverFromCty(&err)
	r := &stateReader{stream: stream{json.NewDecoder(from)}, content: sha256.New(), open: map[string][]byte{}, dependents: map[string][]string{}}
	r.state.Outputs = map[string]Output{}
	r.UseNumber()
	switch err := r.object(r.field); {
	case errors.Is(err, io.EOF) && r.InputOffset() == 0:
		return nil, ErrEmptyFile
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("is garbled: %w", io.ErrUnexpectedEOF)
	case err != nil:
		return nil, fmt.Errorf("is garbled: %w", err)
	case r.encrypted != "":
		return nil, ErrEncrypted
	case r.version != 4:
		return nil, fmt.Errorf("is garbled, or older than Terraform 0.12: its format version is %d, not 4", r.version)
	}
	state := r.state
	for _, name := range slices.Sorted(maps.Keys(state.Outputs)) {
		output := state.Outputs[name]
		fmt.Fprintf(r.content, "%q %t %#v", name, output.Sensitive, output.Value.Type())
		_ = cty.Walk(output.Value, func(path cty.Path, part cty.Value) (bool, error) {
			if part.IsNull() || !part.CanIterateElements() || part.LengthInt() == 0 {
				fmt.Fprintf(r.content, "%#v %#v", path, part)
			}
			return true, nil
		})
	}
	r.content.Sum(state.Content[:0])
	slices.Sort(state.Revealing)
	for i, read := range state.Reads {
		state.Reads[i].Dependents = r.dependents[read.Address]
	}
	return &state, nil
}

func (r *stateReader) field(name string) error {
	switch name {
	case "version":
		return r.Decode(&r.version)
	case "lineage":
		return r.Decode(&r.state.Lineage)
	case "serial":
		return r.Decode(&r.state.Serial)
	case "encryption_version":
		return r.Decode(&r.encrypted)
	case "resources":
		return r.array(r.resource)
	case "outputs":
		return r.object(r.output)
	}
	return r.skip()
}

func (r *stateReader) output(name string) error {
	var output storedValue
	var value any
	err := r.object(func(field string) (err error) {
		switch field {
		case "value":
			value, err = r.value()
			return err
		case "type":
			return r.Decode(&output.Type)
		case "sensitive":
			return r.Decode(&output.Sensitive)
		}
		return r.skip()
	})
	if err != nil {
		return err
	}
	var kind cty.Type
	if err := kind.UnmarshalJSON(output.Type); err != nil {
		return fmt.Errorf("output %q: %w", name, err)
	}
	typed := typedValue(plannedValue(value, nil), kind)
	if faults := typed.Type().TestConformance(kind); faults != nil {
		return fmt.Errorf("output %q: %w", name, faults[0])
	}
	r.state.Outputs[name] = Output{Value: typed, Sensitive: output.Sensitive}
	if !output.Sensitive {
		r.open[name], _ = json.Marshal(value) // it was JSON
	}
	return nil
}

type storedInstance struct {
	Status, Deposed string
	Key             any `json:"index_key"`
	Dependencies    []string
	Attributes      json.RawMessage
	Sensitive       json.RawMessage `json:"sensitive_attributes"`
}

func (r *stateReader) resource() error {
	fields, content := map[string]any{}, json.NewEncoder(r.content)
	text := func(name string) string { value, _ := fields[name].(string); return value }
	isNotes := func() bool { return text("mode")+"."+text("type")+"."+text("name") == NotesAddress }
	block := func() string {
		kind := text("type")
		if text("mode") == "data" {
			kind = "data." + kind
		}
		return strings.TrimPrefix(text("module")+"."+kind+"."+text("name"), ".")
	}
	var ids []identifiers
	var keys []any
	unfinished := false
	err := r.object(func(name string) (err error) {
		if name != "instances" {
			fields[name], err = r.value()
			return err
		}
		if isNotes() { // whoever writes them puts the instances last
			return r.array(r.note)
		}
		return r.array(func() error {
			var text json.RawMessage
			var instance storedInstance
			if err := r.Decode(&text); err != nil {
				return err
			}
			if err := json.Unmarshal(text, &instance); err != nil {
				return err
			}
			var id identifiers
			_ = json.Unmarshal(instance.Attributes, &id) // a very old state has them in another form
			ids, unfinished = append(ids, id), unfinished || instance.Status == "tainted" || instance.Deposed != ""
			keys = append(keys, instance.Key)
			r.noteRevealing(instance)
			r.noteReads(block(), instance)
			return content.Encode(text)
		})
	})
	if err != nil || isNotes() {
		return err
	}
	s, address := &r.state, block()
	s.Resources += min(len(ids), 1) // an interrupted engine may leave a block without an instance
	if text("mode") == "managed" && len(ids) > 0 {
		s.Addresses, s.Instances = append(s.Addresses, address), s.Instances+len(ids)
		s.keys = append(s.keys, keys...)
		for _, id := range ids {
			s.Objects = append(s.Objects, id.object(address, text("provider"), text("type")))
		}
		if unfinished {
			s.Unfinished = append(s.Unfinished, address)
		}
	}
	return content.Encode(fields)
}

// noteRevealing looks for an instance's sensitive strings in the outputs. What it cannot read is the engine's to refuse.
func (r *stateReader) noteRevealing(instance storedInstance) {
	var paths [][]struct{ Value any }
	var attributes any
	if len(r.open) == 0 || json.Unmarshal(instance.Sensitive, &paths) != nil || len(paths) == 0 || json.Unmarshal(instance.Attributes, &attributes) != nil {
		return
	}
	for _, path := range paths {
		value := attributes
		for _, step := range path {
			value = storedPart(value, step.Value)
		}
		r.lookFor(value)
	}
}

// storedPart takes one step: a name, or a key with its type.
func storedPart(value, step any) any {
	if typed, ok := step.(map[string]any); ok {
		step = typed["value"]
	}
	fields, _ := value.(map[string]any)
	if _, isDynamic := fields["type"]; isDynamic && len(fields) == 2 && fields["value"] != nil && step != "value" && step != "type" {
		return storedPart(fields["value"], step)
	}
	if name, ok := step.(string); ok && fields != nil {
		return fields[name]
	}
	items, _ := value.([]any)
	if index, ok := step.(float64); ok && index >= 0 && index < float64(len(items)) {
		return items[int(index)]
	}
	return nil
}

func (r *stateReader) lookFor(value any) {
	const shortest = 4
	switch value := value.(type) {
	case string:
		encoded, _ := json.Marshal(value) // as the engine has written it
		maps.DeleteFunc(r.open, func(name string, output []byte) bool {
			found := len(value) >= shortest && bytes.Contains(output, encoded[1:len(encoded)-1])
			if found {
				r.state.Revealing = append(r.state.Revealing, name)
			}
			return found
		})
	case []any:
		for _, item := range value {
			r.lookFor(item)
		}
	case map[string]any:
		for name, item := range value {
			if name != "type" || len(value) != 2 || value["value"] == nil { // which says what a dynamic value is
				r.lookFor(item)
			}
		}
	}
}
