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

// FindsAny reports whether a plan starts from any object.
func FindsAny(plan []engine.Fate) bool {
	return slices.ContainsFunc(plan, func(f engine.Fate) bool { return !f.Created })
}

// ByAddress indexes the objects of one state.
func ByAddress(held []engine.Fate) map[string]engine.Fate {
	index := make(map[string]engine.Fate, len(held))
	for _, h := range held {
		index[h.Address] = h
	}
	return index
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
	isAmong := map[[2]string]bool{}
	for _, o := range objects {
		isAmong[[2]string{o.Type, o.ID}] = true
	}
	for _, f := range plan {
		if isAmong[[2]string{f.Type, f.ID}] && (f.Destroyed && f.After == nil || MayTurn(f) || losesName(f)) {
			return f.Address
		}
	}
	return ""
}

// Taken returns one of another unit's objects that a plan makes again at its address, or whose name it gives to the one there; or "".
func Taken(plan, held []engine.Fate) (address string) {
	theirs := ByAddress(held)
	for _, f := range plan {
		h, shared := theirs[f.Address]
		if !shared || !f.Created && !losesName(f) {
			continue
		}
		after := engine.Fate{Values: withoutLabels(engine.ValuesOf(f.After))}
		if after.Values.Within(h.Values) || len(OwnNames(h)) > 0 && !differsInIdentity(after, h) {
			return f.Address
		}
	}
	return ""
}
