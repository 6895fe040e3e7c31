package owner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// Alike reports whether a planned object has nothing that tells it from one which exists. One of
// which no value is known yet must at least have the same address.
func Alike(planned, existing engine.Fate) bool {
	return planned.Type == existing.Type && (len(planned.Values) > 0 || planned.Address == existing.Address) && planned.Values.Within(existing.Values)
}

// MadeAgain lists the held objects that a plan seems to make a second time, or none. It takes one with both
// the address and the values of a new object, or else most of them with either: a name may follow a unit's path.
func MadeAgain(plan, held []engine.Fate) []string {
	var again []string
	certain := false
	for _, h := range held {
		matched := false
		for _, p := range plan {
			if isNew := p.Created || p.Imported; isNew && p.Type == h.Type {
				same, alike := p.Address == h.Address, p.Created && Alike(p, h) || p.Imported && keyOf(p.ObjectID) == keyOf(h.ObjectID)
				matched, certain = matched || same || alike, certain || same && alike && len(p.Values) > 0
			}
		}
		if matched {
			again = append(again, h.Address)
		}
	}
	if certain || 2*len(again) > len(held) {
		return again
	}
	return nil
}

// Copied is [MadeAgain] for two units that nothing else ties together. They may well be of one module,
// so an address counts for nothing without its values, and an object with another name tells them apart.
func Copied(plan, held []engine.Fate) []string {
	created := slices.DeleteFunc(slices.Clone(plan), func(p engine.Fate) bool { return !p.Created && !p.Imported })
	var again []string
	byValues, unlike := 0, 0
	for _, h := range held {
		same := slices.IndexFunc(created, func(p engine.Fate) bool {
			return p.Created && Alike(p, h) && (p.Address == h.Address || hasText(p)) || p.Imported && keyOf(p.ObjectID) == keyOf(h.ObjectID)
		})
		inPlace := slices.IndexFunc(created, func(p engine.Fate) bool { return p.Address == h.Address })
		switch {
		case same >= 0:
			if again = append(again, h.Address); created[same].Imported || len(created[same].Values) > 0 {
				byValues++
			}
		case inPlace < 0:
		case hasOtherName(created[inPlace], h):
			return nil
		default:
			unlike++
		}
	}
	if unlike > 0 && byValues <= unlike || 2*len(again) <= len(held) && 2*byValues <= len(created) {
		return nil
	}
	return again
}

// hasText is false for an object of only numbers and switches, such as a random password, whose like any unit may have.
func hasText(f engine.Fate) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.Values)), func(v cty.Value) bool { return v.Type() == cty.String })
}

var namingPath = regexp.MustCompile(`(?i)name|identifier`)

// hasOtherName reports whether a planned object differs from one that exists in a name, or in what that one's id is made of.
func hasOtherName(planned, existing engine.Fate) bool {
	for path, value := range planned.Values {
		there, ok := existing.Values[path]
		if ok && there.Type() == cty.String && !there.RawEquals(value) && (namingPath.MatchString(path) || strings.Contains(existing.ID, there.AsString())) {
			return true
		}
	}
	return false
}

// hasSameName says that a plan creates an object with the name of one that exists, or gives it that name as it replaces it.
// Of an existing one that is replaced, only the id tells.
func hasSameName(planned, existing engine.Fate) bool {
	if !planned.Created {
		planned.Values = planned.Changed
	}
	for path, value := range planned.Values {
		there, known := existing.Values[path]
		if value.Type() == cty.String && value.AsString() != "" && namingPath.MatchString(path) &&
			(known && there.RawEquals(value) || strings.HasSuffix(existing.ID, value.AsString())) {
			return !hasOtherName(planned, existing)
		}
	}
	return false
}

// A Likeness is an object that one unit's plan destroys, and its like that another's creates.
type Likeness struct{ From, FromAddress, To, ToAddress string }

// nearness counts what two units have in common: their instance's name, and then the folders that they lie in.
func nearness(a, b string) (count int) {
	folders := func(path string) []string {
		root, instance, _ := strings.Cut(path, "@")
		return append([]string{instance}, strings.Split(root, "/")...)
	}
	one, other := folders(a), folders(b)
	for count < min(len(one), len(other)) && one[count] == other[count] {
		count++
	}
	return count
}

// Likenesses pairs each destroyed object with the one that is most like it, unless several are.
func (l *Ledger) Likenesses() []Likeness {
	l.mu.Lock()
	defer l.mu.Unlock()
	type placed struct {
		unit string
		engine.Fate
	}
	var destroyed []placed
	created := map[string][]placed{} // by type
	for _, unit := range slices.Sorted(maps.Keys(l.units)) {
		for _, f := range l.units[unit].changes {
			if f.Created {
				created[f.Type] = append(created[f.Type], placed{unit, f})
			} else if f.Values != nil {
				destroyed = append(destroyed, placed{unit, f})
			}
		}
	}
	var found []Likeness
	for _, old := range destroyed {
		alike := slices.DeleteFunc(slices.Clone(created[old.Type]), func(p placed) bool { return p.unit == old.unit || !Alike(p.Fate, old.Fate) })
		if len(alike) > 1 {
			alike = slices.DeleteFunc(alike, func(p placed) bool {
				return !strings.HasSuffix(p.Address, old.Address) && !strings.HasSuffix(old.Address, p.Address)
			})
		}
		if len(alike) > 1 { // as when all environments make the same change
			nearest := slices.MaxFunc(alike, func(a, b placed) int { return nearness(old.unit, a.unit) - nearness(old.unit, b.unit) })
			alike = slices.DeleteFunc(alike, func(p placed) bool { return nearness(old.unit, p.unit) < nearness(old.unit, nearest.unit) })
		}
		if len(alike) == 1 {
			found = append(found, Likeness{old.unit, old.Address, alike[0].unit, alike[0].Address})
		}
	}
	return found
}
