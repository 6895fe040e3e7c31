package owner

// This file reads the plans of two units between which files may have changed hands.

import (
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// BecomesAnother reports whether a plan changes an object's name, or keeps no object at its address.
func BecomesAnother(plan []engine.Fate) bool {
	return slices.ContainsFunc(plan, losesName) || !slices.ContainsFunc(plan, func(f engine.Fate) bool { return f.Before != nil && f.After != nil })
}

func losesName(f engine.Fate) bool {
	if len(f.Changed) == 0 {
		return false
	}
	for path := range OwnNames(engine.Fate{ObjectID: f.ObjectID, Values: engine.ValuesOf(f.Before)}) {
		if _, changes := f.Changed[path]; changes {
			return true
		}
	}
	return false
}

// BeforeAndAfter lists the objects that a plan finds and those that it leaves, with their values.
func BeforeAndAfter(plan []engine.Fate) (before, after []engine.Fate) {
	for _, f := range plan {
		if f.Before != nil {
			before = append(before, engine.Fate{ObjectID: f.ObjectID, Values: engine.ValuesOf(f.Before)})
		}
		if f.After != nil || f.Created {
			after = append(after, engine.Fate{ObjectID: engine.ObjectID{Address: f.Address}, Values: engine.ValuesOf(f.After)})
		}
	}
	return before, after
}

// Lost returns one of a unit's objects that its plan destroys, replaces with other values or gives another name; or "".
func Lost(plan, objects []engine.Fate) (address string) {
	for _, f := range plan {
		isAmong := slices.ContainsFunc(objects, func(h engine.Fate) bool { return h.Type == f.Type && h.ID == f.ID })
		if isAmong && (f.Destroyed && f.After == nil || MayTurn(f) || losesName(f)) {
			return f.Address
		}
	}
	return ""
}

// Taken returns one of another unit's objects that a plan makes again at its address, or whose name it gives to the one there; or "".
func Taken(plan, held []engine.Fate) (address string) {
	for _, f := range plan {
		at := slices.IndexFunc(held, func(h engine.Fate) bool { return h.Address == f.Address })
		if at < 0 || !f.Created && !losesName(f) {
			continue
		}
		h, after := held[at], engine.Fate{Values: withoutLabels(engine.ValuesOf(f.After))}
		if after.Values.Within(h.Values) || len(OwnNames(h)) > 0 && !differsInIdentity(after, h) {
			return f.Address
		}
	}
	return ""
}
