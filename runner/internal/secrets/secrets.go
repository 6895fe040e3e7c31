// Package secrets keeps secrets out of what a run shows.
//
// Engines mask what their own configuration marks as sensitive. A value that crosses from one
// unit to another loses that mark, and adding it would change the consumer's state. So a
// [Set] hides it in two other ways:
//
//   - By flow. A unit's set knows what its secrets may reach in its module. It takes those values out
//     of a plan (diff.go), and out of addresses and progress (inflow.go), messages (prose.go) and
//     what policies print (values.go), whatever their form. old.go adds what they reached before.
//   - By text. Known secrets, and the values that a plan marks (marks.go), are masked
//     wherever they stand. That is all there is for a hook's output.
package secrets

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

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
	// added has the secrets as they were given, and encoded counts those whose encodings are known too.
	added   map[string]bool
	encoded int

	// A run's set has one for each unit, which masks all that the run's does.
	units sync.Map
	run   *Set
	// These are a unit's: where its secrets go, and the values that a plan has there.
	exposure atomic.Pointer[exposure]
	planned  trie
	// prose has the lines of messages that may quote a secret in any form, and quotedWords the words of the code that they show.
	prose       trie
	quotedWords map[string]bool
}

// For returns the set of a unit, or for "" the run's own. What it learns is masked in that unit
// alone: a provider marks values such as a user's name, which mean nothing in another.
func (s *Set) For(unit string) *Set {
	if s == nil || unit == "" {
		return s
	}
	set, known := s.units.Load(unit)
	if !known {
		set, _ = s.units.LoadOrStore(unit, &Set{run: s})
	}
	return set.(*Set)
}

// Add learns secrets, in each form in which an engine prints a string.
func (s *Set) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		s.add(secret)
	}
}

func (s *Set) add(secret string) {
	if strings.TrimSpace(secret) == "" || s.added[secret] {
		return
	}
	if s.added == nil {
		s.added = map[string]bool{}
	}
	s.added[secret] = true
	if len(secret) > longestEscaped {
		for stretch := range strings.FieldsFuncSeq(secret, isEscaped) {
			if len(stretch) >= 2*shortest {
				s.learn(stretch)
			}
		}
	} else if len(flatten(secret).text) < shortest {
		s.learn(strconv.Quote(secret))
		return
	} else {
		for _, form := range formsOf(secret) {
			s.learn(form)
		}
	}
	if len(secret) >= 2*shortest && len(secret) <= longestEncoded && s.encoded < mostEncoded {
		s.encoded++
		for _, encoding := range encodingsOf(secret) {
			s.learn(encoding)
		}
	}
	// A plan shows a JSON document field by field, and other text line by line.
	if strings.ContainsAny(secret, "{[") {
		var document any
		decoder := json.NewDecoder(strings.NewReader(secret))
		decoder.UseNumber()
		if decoder.Decode(&document) == nil {
			s.addJSON(document)
		}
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

// AddSecret is AddMarked for a value that is secret as a whole.
func (s *Set) AddSecret(value cty.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addValue(value, true)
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
		return len(find([]*Set{s}, flatten(value.AsString()).text, false)) > 0
	case kind == cty.Number:
		digits := value.AsBigFloat().Text('f', -1)
		return s.values.longest(digits, nil) == len(digits)
	}
	return false
}

// Redact masks every secret in text, wherever its lines are broken. The result
// has as many lines.
func (s *Set) Redact(text string) string {
	if e := s.exposure.Load(); e != nil {
		text = e.redact(s.withoutProse(text))
		if e.Unmarked() && strings.Contains(text, "│ ") {
			text = s.withoutEvaluated(text)
		}
	}
	return s.withoutSpans(text, nil)
}

// withoutSpans masks the known secrets, and the spans that more, if set, finds in the flat text.
// It changes nothing if more finds none.
func (s *Set) withoutSpans(text string, more func(flat string) []span) string {
	var sets []*Set
	for set := s; set != nil; set = set.run {
		set.mu.RLock()
		defer set.mu.RUnlock()
		if !set.values.empty() || !set.keys.empty() {
			sets = append(sets, set)
		}
	}
	if len(sets) == 0 && more == nil {
		return text
	}
	flat := flatten(text)
	if more == nil {
		return flat.mask(find(sets, flat.text, true))
	}
	if spans := more(flat.text); len(spans) > 0 {
		return flat.mask(joined(flat.text, append(spans, find(sets, flat.text, true)...)))
	}
	return text
}

// A span is a range of bytes, without its end.
type span struct{ start, end int }

// find returns the secret parts of flattened text, in order. Secrets that
// overlap make one span, or the end of the second would show.
func find(sets []*Set, text string, withKeys bool) []span {
	var spans []span
	for at := range len(text) {
		length := 0
		for _, s := range sets {
			length = max(length, s.values.longest(text[at:], nil))
			if withKeys {
				length = max(length, s.keyAt(text, at))
			}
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
