package proxy

// For a plan that refreshes only some objects, the proxy answers the reads of all others with
// what the state has. A provider is told no address, so an object is known by its attributes.

import (
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

const readMethod = "ReadResource"

// The fields of a read's request that its response repeats, by their numbers there: the state, its private part and its identity.
var echoedFields = map[protowire.Number]protowire.Number{2: 1, 3: 3, 6: 5}

// mayBe is false only if a state is certain to be another object's.
func mayBe(o engine.Object, resourceType string, state map[string]any) bool {
	if o.Type != resourceType {
		return false
	}
	for name, want := range o.Attributes {
		if got, isText := state[name].(string); isText && got != want {
			return false
		}
	}
	return true
}

// answerFromState returns the response to a read which says that nothing has changed, unless it may be a read of one of the objects.
func answerFromState(request []byte, except []engine.Object) (response []byte, answered bool) {
	var state map[string]any
	fields, err := Fields(request)
	if err != nil || msgpack.Unmarshal(Value(Value(request, 2), 1), &state) != nil {
		return nil, false
	}
	resourceType := string(Value(request, 1))
	if slices.ContainsFunc(except, func(o engine.Object) bool { return mayBe(o, resourceType, state) }) {
		return nil, false
	}
	for _, field := range fields {
		if number, echoed := echoedFields[field.Number]; echoed {
			response = protowire.AppendBytes(protowire.AppendTag(response, number, protowire.BytesType), field.Value)
		}
	}
	return response, true
}
