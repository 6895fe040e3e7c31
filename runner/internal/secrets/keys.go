package secrets

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// A secret's keys may be data, such as users' names or tokens, or only the names
// of fields, and to mask "name" everywhere would make plans unreadable.
var (
	fieldName  = regexp.MustCompile(`^([A-Za-z]+|[A-Za-z]+[0-9]*(_[A-Za-z]+[0-9]*)+)$`)
	fieldWord  = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	usualWords = strings.Fields(`access account address admin api arn ca cert certificate client connection database db endpoint
		host hostname id key name pass password pem port private public region secret session string token type uri url user username value`)
)

// addKey learns a key of a secret. One that could be a field's name counts only
// in a map, and is masked only where a key can stand.
func (s *Set) addKey(key string, ofMap bool) {
	unusual := func(word string) bool { return !slices.Contains(usualWords, strings.ToLower(word)) }
	switch {
	case !fieldName.MatchString(key):
		s.add(key)
	case ofMap && slices.ContainsFunc(fieldWord.FindAllString(key, -1), unusual):
		s.keys.insert(key)
	}
}

// isMapLike is true too of an object that could be a map, as a `for` expression
// or a literal gives.
func isMapLike(kind cty.Type) bool {
	if !kind.IsObjectType() {
		return kind.IsMapType()
	}
	first := cty.NilType
	for _, attribute := range kind.AttributeTypes() {
		if first == cty.NilType {
			first = attribute
		}
		if !attribute.Equals(first) {
			return false
		}
	}
	return true
}

// keyAt returns the length of the key that stands there in quotes, or before an
// equals sign; 0 if none does.
func (s *Set) keyAt(text string, at int) int {
	after := " ="
	switch {
	case at > 0 && text[at-1] == '"':
		after = `"`
	case at > 0 && text[at-1] != ' ':
		return 0
	}
	return s.keys.longest(text[at:], func(rest string) bool { return strings.HasPrefix(rest, after) })
}
