// Package secrets masks known secret values in text.
//
// Engines mask what their own configuration marks as sensitive. A value that
// crosses from one unit to another loses that mark, and adding it would change
// the consumer's state, so such values are found by their text instead.
package secrets

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// Mask stands in for a secret.
const Mask = "(sensitive)"

// shortest is the least length masked wherever it stands. A shorter secret is
// masked only as a whole quoted string, or it would blot out ordinary words.
const shortest = 4

// A Set is the secrets of a run. The zero value is empty, and it is safe for
// concurrent use. Neither learning a secret nor masking text costs more for the
// number of secrets that it has.
type Set struct {
	mu sync.RWMutex
	// values are masked wherever they stand, and keys only where a key can.
	values, keys trie
}

// Add learns secrets, in each form in which an engine prints a string.
func (s *Set) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		s.add(secret)
	}
}

var escapeTemplates = strings.NewReplacer("${", "$${", "%{", "%%{")

func (s *Set) add(secret string) {
	if strings.TrimSpace(secret) == "" {
		return
	}
	quoted := strconv.Quote(secret)
	if len(flatten(secret).text) < shortest {
		s.learn(quoted)
		return
	}
	inJSON, _ := json.Marshal(secret) // a string cannot fail
	for _, form := range []string{quoted, string(inJSON), escapeTemplates.Replace(quoted)} {
		s.learn(form[1 : len(form)-1])
	}
	// JSON within other text, such as a script, is escaped again when that is shown.
	twice := escapeTemplates.Replace(strconv.Quote(string(inJSON[1 : len(inJSON)-1])))
	s.learn(twice[1 : len(twice)-1])
	s.learn(secret)
	// A plan shows a JSON document field by field, and other text line by line.
	var document any
	decoder := json.NewDecoder(strings.NewReader(secret))
	decoder.UseNumber()
	if strings.ContainsAny(secret, "{[") && decoder.Decode(&document) == nil {
		s.addJSON(document)
	}
	for line := range strings.Lines(secret) {
		if len(flatten(line).text) >= shortest {
			s.learn(line)
		}
	}
}

func (s *Set) learn(form string) { s.values.insert(flatten(form).text) }

func (s *Set) addJSON(node any) {
	switch node := node.(type) {
	case string:
		s.add(node)
	case json.Number:
		s.add(node.String())
	case []any:
		for _, item := range node {
			s.addJSON(item)
		}
	case map[string]any:
		for key, item := range node {
			s.addKey(key, false)
			s.addJSON(item)
		}
	}
}

// AddMarked learns the strings, numbers and keys in the marked parts of a value.
func (s *Set) AddMarked(value cty.Value) {
	if !value.ContainsMarked() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addValue(value, false)
}

func (s *Set) addValue(value cty.Value, secret bool) {
	secret = secret || value.IsMarked()
	value, _ = value.Unmark()
	switch kind := value.Type(); {
	case !value.IsKnown() || value.IsNull():
	case value.CanIterateElements():
		keyed, mapLike := kind.IsMapType() || kind.IsObjectType(), isMapLike(kind)
		for key, element := range value.Elements() {
			if secret && keyed {
				s.addKey(key.AsString(), mapLike)
			}
			s.addValue(element, secret)
		}
	case secret && kind == cty.String:
		s.add(value.AsString())
	case secret && kind == cty.Number:
		s.add(value.AsBigFloat().Text('f', -1))
	}
}

// Holds says whether a string or a key in value contains a secret, or a number is one.
func (s *Set) Holds(value cty.Value) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.holds(value)
}

func (s *Set) holds(value cty.Value) bool {
	value, _ = value.Unmark()
	switch kind := value.Type(); {
	case !value.IsKnown() || value.IsNull():
	case value.CanIterateElements():
		keyed := kind.IsMapType() || kind.IsObjectType()
		for key, element := range value.Elements() {
			if keyed && s.holds(key) || s.holds(element) {
				return true
			}
		}
	case kind == cty.String:
		return len(s.find(flatten(value.AsString()).text, false)) > 0
	case kind == cty.Number:
		digits := value.AsBigFloat().Text('f', -1)
		return s.values.longest(digits, nil) == len(digits)
	}
	return false
}

// Redact masks every secret in text, wherever its lines are broken. The result
// has as many lines.
func (s *Set) Redact(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.values.empty() && s.keys.empty() {
		return text
	}
	flat := flatten(text)
	return flat.mask(s.find(flat.text, true))
}

// A span is a range of bytes, without its end.
type span struct{ start, end int }

// find returns the secret parts of flattened text, in order. Secrets that
// overlap make one span, or the end of the second would show.
func (s *Set) find(text string, withKeys bool) []span {
	var spans []span
	for at := range len(text) {
		length := s.values.longest(text[at:], nil)
		if withKeys {
			length = max(length, s.keyAt(text, at))
		}
		switch last := len(spans) - 1; {
		case length == 0:
		case last >= 0 && at < spans[last].end:
			spans[last].end = max(spans[last].end, at+length)
		default:
			spans = append(spans, span{at, at + length})
		}
	}
	return spans
}
