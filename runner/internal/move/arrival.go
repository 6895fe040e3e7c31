package move

import (
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack/address"
)

// An arrival is what has come by one mark, or with isGuess one object that may have.
type arrival struct {
	came    state.Mark
	objects []address.Address
	// hasBlock says that a plan destroys them though the files have their block, by which their old unit may go.
	hasBlock bool
}

// isGuess says that the object of the mark is not at its address. It may have become this one by `state mv`.
func (o arrival) isGuess() bool { return !o.came.Address.Covers(o.objects[0]) }

// whole is the address of all that has come.
func (o arrival) whole() address.Address {
	if o.isGuess() {
		return o.objects[0]
	}
	return o.came.Address
}

func hasComeFrom(came state.Mark, a address.Address) bool {
	return slices.ContainsFunc(came.Others, func(p state.Place) bool { return a.Covers(p.Address) })
}

// originOf is the same for the marks that renames have added for one object.
func originOf(came state.Mark) string { return fmt.Sprint(came.Others[0]) }

// originsOf has those of the marks by which some objects have come.
func originsOf(marks state.Marks, objects []address.Address) map[string]bool {
	found := map[string]bool{}
	for _, mark := range marks {
		if mark.Kind == state.Came && slices.ContainsFunc(objects, mark.Address.Covers) {
			found[originOf(mark)] = true
		}
	}
	return found
}

// arrivalsIn has the objects of a state that have come from other units, or may have.
func arrivalsIn(s *engine.State, marks state.Marks) (arrivals []arrival) {
	if marks = marks.Of(state.Came); len(marks) == 0 {
		return nil
	}
	objects := s.InstanceAddresses()
	found, places := originsOf(marks, objects), map[string]int{}
	for _, a := range objects {
		if came, isMarked := marks.Find(state.Came, a); isMarked {
			name := came.Address.String()
			if at, isKnown := places[name]; isKnown {
				arrivals[at].objects = append(arrivals[at].objects, a)
			} else {
				places[name] = len(arrivals)
				arrivals = append(arrivals, arrival{came: came, objects: []address.Address{a}})
			}
			continue
		}
		for _, mark := range marks {
			if !mark.Spent && !found[originOf(mark)] && (mark.Address.IsModule() || mark.Address.Last().Type == a.Last().Type) {
				arrivals = append(arrivals, arrival{came: mark, objects: []address.Address{a}})
			}
		}
	}
	return arrivals
}
