package engine

import (
	"encoding/json"
	"fmt"
)

// A stream reads a JSON document piece by piece. A plan has each value of its state four
// times, so that to decode all of it at once takes many times the size of a large state.
type stream struct{ *json.Decoder }

// object calls field for each name, which must read the value. It takes null for no fields.
func (s stream) object(field func(name string) error) error {
	return s.within('{', func() error {
		name, err := s.Token()
		if err != nil {
			return err
		}
		return field(name.(string)) // the decoder allows nothing else there
	})
}

// array calls element to read each.
func (s stream) array(element func() error) error { return s.within('[', element) }

func (s stream) within(opening json.Delim, next func() error) error {
	token, err := s.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("%q is missing at byte %d", opening, s.InputOffset())
	}
	for err == nil && s.More() {
		err = next()
	}
	if err == nil {
		_, err = s.Token()
	}
	return err
}

// skip passes over a value, of which it holds no more than one string at a time.
func (s stream) skip() error {
	for depth := 0; ; {
		token, err := s.Token()
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if err != nil || depth == 0 {
			return err
		}
	}
}

// value reads any value as Decode would, but holds no more of its text than one string at a time.
func (s stream) value() (any, error) {
	token, err := s.Token()
	if _, opens := token.(json.Delim); !opens {
		return token, err
	}
	items, fields := []any{}, map[string]any{}
	for s.More() {
		var name, item any
		if token == json.Delim('{') {
			name, err = s.Token()
		}
		if err == nil {
			item, err = s.value()
		}
		if err != nil {
			return nil, err
		}
		if key, isField := name.(string); isField {
			fields[key] = item
		} else {
			items = append(items, item)
		}
	}
	if _, err = s.Token(); token == json.Delim('{') {
		return fields, err
	}
	return items, err
}
