package owner

// This file pairs what a plan makes with what a deleted unit holds, object by object. alike.go compares whole units.

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack/address"
)

// A Copy is a planned object and a held one that it resembles, by their addresses.
type Copy struct {
	Planned, Held string
	Sign          Sign
}

// A Sign says what ties the two. For any but the weakest, all that the held one stands on has a copy too, so a rule of another firewall is none.
type Sign int

// The signs, from the weakest.
const (
	// Slight may well be chance.
	Slight Sign = iota
	// SameValues says that all known values agree, and that a text is among them.
	SameValues
	// SameName says that the blocks have one name, that a text agrees, and that no name or description differs.
	SameName
)

// Copies pairs each created object with the held one that is most like it.
func Copies(created, held []engine.Fate) (copies []Copy) {
	var originals []engine.Fate
	uncopied := map[string]bool{} // by block
	for _, h := range held {
		uncopied[blockOf(h.Address)] = true
	}
	for _, p := range created {
		candidates := slices.DeleteFunc(slices.Clone(held), func(h engine.Fate) bool { return !resembles(p, h) && !isNamesakeCopy(p, h) })
		if len(candidates) == 0 {
			continue
		}
		h := slices.MaxFunc(candidates, func(a, b engine.Fate) int { return cmp.Compare(closeness(p, a), closeness(p, b)) })
		copies, originals = append(copies, Copy{p.Address, h.Address, signOf(p, h)}), append(originals, h)
		delete(uncopied, blockOf(h.Address))
	}
	for i, h := range originals {
		if slices.ContainsFunc(h.DependsOn, func(block string) bool { return uncopied[block] }) {
			copies[i].Sign = Slight
		}
	}
	return copies
}

func signOf(planned, existing engine.Fate) Sign {
	switch {
	case isNamesakeCopy(planned, existing) && !differsIn(description, planned, existing):
		return SameName
	case Alike(planned, existing) && hasText(planned):
		return SameValues
	}
	return Slight
}

// description is the path of what tells objects without a name apart.
const description = `/"description"`

func differsIn(path string, planned, existing engine.Fate) bool {
	value, given := planned.Values[path]
	return given && !engine.Values{path: value}.Within(existing.Values)
}

// resembles is [Alike] with more to go by than numbers and switches: the address, or a text.
func resembles(planned, existing engine.Fate) bool {
	return Alike(planned, existing) && (planned.Address == existing.Address || hasText(planned))
}

// MayCopy is false if a planned object has another name than an existing one or, without a name, other values.
func MayCopy(planned, existing engine.Fate) bool {
	return planned.Type == existing.Type && !hasOtherName(planned, existing) &&
		(len(Names(planned)) > 0 || planned.Values.Within(existing.Values) || isNamesakeCopy(planned, existing))
}

// isNamesakeCopy allows other values to differ, as tags that follow a unit's path do.
func isNamesakeCopy(planned, existing engine.Fate) bool {
	if planned.Type != existing.Type || !AreNamesakes(planned.Address, existing.Address) || hasOtherName(planned, existing) {
		return false
	}
	for path, value := range planned.Values {
		if there, ok := existing.Values[path]; ok && value.Type() == cty.String && there.RawEquals(value) {
			return true
		}
	}
	return false
}

// AreNamesakes reports whether two resources have one type and name, in whichever modules.
func AreNamesakes(a, b string) bool {
	left, errLeft := address.Parse(a)
	right, errRight := address.Parse(b)
	return errLeft == nil && errRight == nil && left.Last().Block() == right.Last().Block()
}

// closeness ranks first by the values, and then by how many letters the addresses have in common at their ends.
func closeness(planned, existing engine.Fate) (rank int) {
	a, b := planned.Address, existing.Address
	for rank < min(len(a), len(b)) && a[len(a)-1-rank] == b[len(b)-1-rank] {
		rank++
	}
	if Alike(planned, existing) {
		rank += len(a) + 1
	}
	return rank
}

func blockOf(text string) string {
	a, _ := address.Parse(text) // the engine has written it
	return a.WithoutKeys().String()
}
