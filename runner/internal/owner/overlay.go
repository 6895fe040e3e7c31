package owner

// A unit whose files have become another's keeps its own state. Its plan then creates nothing, but turns its objects into that one's.

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// MayTurn is false for a change that turns its object into no other, so that no state need be read.
func MayTurn(f engine.Fate) bool {
	return len(f.Changed) > 0 && (f.Destroyed || slices.ContainsFunc(slices.Collect(maps.Keys(f.Changed)), namingPath.MatchString))
}

// Turned returns an object that a plan gives the name of the held one at its address, or replaces with a copy of that; or "".
// Two units of one module come to agree in many values, and in the names of what they refer to. So short of
// an object's own name, any object that keeps another name tells them apart.
func Turned(plan, held []engine.Fate) (address string) {
	theirs, areApart := ByAddress(held), false
	for _, f := range plan {
		h, shared := theirs[f.Address]
		if !shared || f.Created {
			continue
		}
		after := engine.Fate{ObjectID: f.ObjectID, Created: true, Values: withoutLabels(engine.ValuesOf(f.After))}
		changed, kept := withoutLabels(f.Changed), keptBy(f)
		kept.Values = withoutLabels(kept.Values)
		switch {
		case changed.Overlap(OwnNames(h)) && !differsInIdentity(after, h):
			return f.Address
		case hasOtherName(kept, h), keepsPartOfName(f, h):
			areApart = true
		case address != "" || !changed.Overlap(h.Values) || hasOtherName(after, h):
		case hasSameName(engine.Fate{Changed: changed}, h), f.Destroyed && hasText(after) && Alike(after, h):
			address = f.Address
		}
	}
	if areApart {
		return ""
	}
	return address
}

// keepsPartOfName reports whether an object's new name has a word of its old one that the held object's lacks, as prod-v2 has beside stage-v2.
func keepsPartOfName(f, held engine.Fate) bool {
	words := func(values engine.Values, path string) []string {
		if value, ok := values[path]; ok && value.Type() == cty.String {
			return strings.FieldsFunc(value.AsString(), func(r rune) bool { return !unicode.IsLetter(r) })
		}
		return nil
	}
	before := engine.ValuesOf(f.Before)
	for path := range OwnNames(held) {
		for _, word := range words(f.Changed, path) {
			if slices.Contains(words(before, path), word) && !slices.Contains(words(held.Values, path), word) {
				return true
			}
		}
	}
	return false
}

// KeepsName reports whether a plan leaves an object of its unit the name that it has.
func KeepsName(plan []engine.Fate) bool {
	return slices.ContainsFunc(plan, func(f engine.Fate) bool {
		return !f.Created && !losesName(f) && len(textsOf(keptBy(f), func(path, _ string) bool { return ownNamePath.MatchString(path) })) > 0
	})
}

// Telling returns the texts that may tell an object from its like. A label that follows its unit's path does not, unless it is its Name.
func Telling(values engine.Values, followsPath func(map[string]cty.Value) bool) engine.Values {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(path string, value cty.Value) bool {
		return value.Type() != cty.String || mereSetting.MatchString(value.AsString()) ||
			labelPath.MatchString(path) && !strings.HasSuffix(path, `/"Name"`) && followsPath(engine.Values{path: value})
	})
	return values
}

// mereSetting matches the numbers and switches that a variable without a type turns into texts. A longer number is an id.
var mereSetting = regexp.MustCompile(`^(\d{0,6}|true|false)$`)

// keptBy returns an object with the values that its plan leaves as they are.
func keptBy(f engine.Fate) engine.Fate {
	kept := engine.ValuesOf(f.After)
	maps.DeleteFunc(kept, func(path string, _ cty.Value) bool { _, is := f.Changed[path]; return is })
	return engine.Fate{ObjectID: f.ObjectID, Values: kept}
}

// ownNamePath matches a name that is in no nested block, where it would be that of something else.
var ownNamePath = regexp.MustCompile(`^(/"[^"]*")*/"(name|identifier)"$`)

// OwnNames returns the values that name an existing object itself.
func OwnNames(f engine.Fate) engine.Values {
	return textsOf(f, func(path, text string) bool {
		return ownNamePath.MatchString(path) || text == f.ID || namingPath.MatchString(path) && strings.HasSuffix(f.ID, "/"+text)
	})
}

// differsInIdentity is [hasOtherName] without the names of what an object refers to.
func differsInIdentity(planned, existing engine.Fate) bool {
	existing.Values = textsOf(existing, func(path, text string) bool {
		return ownNamePath.MatchString(path) || strings.Contains(existing.ID, text)
	})
	return hasOtherName(planned, existing)
}

// Names returns the values by which [Turned] tells an object from its like.
func Names(f engine.Fate) engine.Values {
	return textsOf(f, func(path, text string) bool { return namingPath.MatchString(path) || text == f.ID })
}

func textsOf(f engine.Fate, counts func(path, text string) bool) engine.Values {
	texts := withoutLabels(f.Values)
	maps.DeleteFunc(texts, func(path string, value cty.Value) bool {
		return value.Type() != cty.String || value.AsString() == "" || !counts(path, value.AsString())
	})
	return texts
}

// labelPath matches what the cloud has given an object, and the tags, which may follow its unit's path.
var labelPath = regexp.MustCompile(`^/"(id|arn)"$|/"(tags|tags_all|labels)"/`)

func withoutLabels(values engine.Values) engine.Values {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(path string, _ cty.Value) bool { return labelPath.MatchString(path) })
	return values
}
