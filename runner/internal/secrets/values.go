package secrets

import (
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/module"
)

// This file says of the values in a state, or in the JSON of a plan, what diff.go says of those in a plan's text.

// MayHide says whether a plan may hide a value of the state: a part of a resource, or for the address "" of the
// output whose name starts the path. isCurrent says that the unit is still given it, so that it is no old value.
func (s *Set) MayHide(address string, path []string, value string, isCurrent bool) bool {
	f := s.exposure.Load()
	if f == nil {
		return false
	}
	reach, _ := reachIn(f.Exposure, address, path)
	return reach != module.Unreached || f.reachBefore(address, path) != module.Unreached || f.Unmarked() && !isCurrent && f.mayTell(value)
}

// A Change has a resource's values as JSON has them. For the address "" they are outputs, by name.
type Change struct {
	Address       string
	Before, After any
}

// HideQuoted masks, in what a program has printed of a plan, the values that the plan's own text hides.
func (s *Set) HideQuoted(text string, changes []Change) string {
	f := s.exposure.Load()
	if f == nil || text == "" {
		return text
	}
	q := quoter{exposure: f, found: Set{run: s}, longest: len(text)}
	for _, change := range changes {
		q.address, q.stays = change.Address, map[string]bool{}
		eachText(change.After, func(value string) { q.stays[value] = true })
		q.walk(nil, change.After, false)
		q.walk(nil, change.Before, true)
		if f.withoutSecretKeys(change.Address) == change.Address {
			continue
		}
		for _, key := range stringKey.FindAllString(change.Address, -1) {
			unquoted, _ := strconv.Unquote(key[1 : len(key)-1]) // the address is masked anyway
			q.add(unquoted)
		}
	}
	return q.found.Redact(text)
}

// A quoter collects the hidden values of one change after another. It has a set of its own, which no other goroutine sees.
type quoter struct {
	*exposure
	found   Set
	longest int

	address string
	// stays has the texts that the resource has after the change.
	stays map[string]bool
}

func (q *quoter) add(value string) {
	if len(value) <= max(q.longest, longestEscaped) && value != "true" && value != "false" && !q.Written(value) {
		q.found.add(value)
	}
}

func (q *quoter) walk(path []string, value any, isOld bool) {
	reach := module.InParts
	if len(path) > 0 {
		if reach, _ = reachIn(q.Exposure, q.address, path); isOld {
			reach = max(reach, q.reachBefore(q.address, path))
		}
	}
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case reach == module.Unreached && isOld && q.doubts():
		eachText(value, func(text string) {
			if !q.stays[text] && q.mayTell(text) {
				q.add(text)
			}
		})
	case reach == module.Unreached:
	case reach == module.InParts && (isMap || isList):
		for name, field := range fields {
			q.walk(append(path, name), field, isOld)
		}
		for _, item := range items {
			q.walk(append(path, module.AnyElement), item, isOld)
		}
	default:
		q.addWhole(value)
	}
}

func (q *quoter) addWhole(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			q.found.addKey(key, true)
			q.addWhole(field)
		}
	case []any:
		for _, item := range value {
			q.addWhole(item)
		}
	default:
		eachText(value, q.add)
	}
}

// RedactValue is [Set.Redact] for a value, which also loses its marked parts. It gives collections
// as objects and tuples, since a mask is a string whatever it hides.
func (s *Set) RedactValue(value cty.Value) cty.Value {
	kind := value.Type()
	switch {
	case value.IsMarked():
		return cty.StringVal(Mask)
	case !value.IsKnown() || value.IsNull():
		return value
	case kind == cty.String:
		return cty.StringVal(s.Redact(value.AsString()))
	case kind.IsObjectType() || kind.IsMapType():
		attributes := map[string]cty.Value{}
		for name, attribute := range value.AsValueMap() {
			attributes[s.Redact(name)] = s.RedactValue(attribute)
		}
		return cty.ObjectVal(attributes)
	case value.CanIterateElements():
		items := value.AsValueSlice()
		for i, item := range items {
			items[i] = s.RedactValue(item)
		}
		return cty.TupleVal(items)
	}
	return value
}
