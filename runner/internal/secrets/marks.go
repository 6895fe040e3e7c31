package secrets

import "encoding/json"

// AddSensitive learns what an engine marks in a value. Both are as in the JSON of a plan,
// where marks has the shape of the value, with true for each sensitive part.
func (s *Set) AddSensitive(value, marks any) {
	switch marks := marks.(type) {
	case bool:
		if marks {
			s.mu.Lock()
			defer s.mu.Unlock()
			eachText(value, func(text string) {
				if text != "true" && text != "false" {
					s.add(text)
				}
			})
		}
	case []any:
		items, _ := value.([]any)
		for i := range min(len(items), len(marks)) {
			s.AddSensitive(items[i], marks[i])
		}
	case map[string]any:
		attributes, _ := value.(map[string]any)
		for name, mark := range marks {
			s.AddSensitive(attributes[name], mark)
		}
	}
}

// eachText visits the strings and numbers in a value from JSON.
func eachText(value any, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case json.Number:
		visit(value.String())
	case []any:
		for _, item := range value {
			eachText(item, visit)
		}
	case map[string]any:
		for _, item := range value {
			eachText(item, visit)
		}
	}
}
