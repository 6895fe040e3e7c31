package values

import (
	"encoding/json"
	"io"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

// documentVersion is that of each JSON form but the outputs'.
const documentVersion = 1

// WriteOutputsJSON writes {"unit": {"name": value}}, secrets included.
func WriteOutputsJSON(w io.Writer, outputs map[string]map[string]cty.Value) error {
	units := make(map[string]any, len(outputs))
	for unit, values := range outputs {
		units[unit] = revealed(cty.ObjectVal(values))
	}
	return encode(w, units)
}

// WriteJSON writes one value, even a secret.
func WriteJSON(w io.Writer, value cty.Value) error { return encode(w, revealed(value)) }

// WriteRaw is [WriteJSON], but writes a string without quotes or escapes.
func WriteRaw(w io.Writer, value cty.Value) error {
	if s, ok := revealed(value).(string); ok {
		_, err := io.WriteString(w, s+"\n")
		return err
	}
	return WriteJSON(w, value)
}

// WriteConfigJSON writes the attributes of an object, with secrets masked.
func WriteConfigJSON(w io.Writer, config cty.Value) error {
	document := map[string]any{"version": documentVersion}
	for name, value := range config.Elements() {
		document[name.AsString()] = plain(value)
	}
	return encode(w, document)
}

func revealed(value cty.Value) any {
	value, _ = value.UnmarkDeep()
	return plain(value)
}

// plain keeps every digit of a number, which a float64 would not.
func plain(value cty.Value) any {
	if value.HasMark(stack.Sensitive) {
		return masked
	}
	value, _ = value.Unmark()
	switch {
	case !value.IsKnown():
		return unknown
	case value.IsNull():
		return nil
	case value.Type() == cty.String:
		return value.AsString()
	case value.Type() == cty.Bool:
		return value.True()
	case value.Type() == cty.Number:
		return json.Number(value.AsBigFloat().Text('f', -1))
	case hasNames(value):
		object := map[string]any{}
		for name, element := range value.Elements() {
			object[name.AsString()] = plain(element)
		}
		return object
	}
	list := []any{}
	for _, element := range value.Elements() {
		list = append(list, plain(element))
	}
	return list
}

func encode(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// WriteList writes a document whose one field is a list.
func WriteList[T any](w io.Writer, name string, items []T) error {
	return encode(w, map[string]any{"version": documentVersion, name: append([]T{}, items...)})
}

// WriteConfigsJSON writes {"units": {"unit": configuration}}, with secrets masked.
func WriteConfigsJSON(w io.Writer, configs map[string]cty.Value) error {
	units := map[string]any{}
	for unit, config := range configs {
		units[unit] = plain(config)
	}
	return encode(w, map[string]any{"version": documentVersion, "units": units})
}
