package state

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack/address"
)

// A Mark is what a state remembers of a move, so that files from before it, or a revert, do no harm.
type Mark struct {
	Version int      `json:"version"`
	Kind    MarkKind `json:"kind"`
	// Address is in this state. A Vacated or Bound mark has none.
	Address address.Address `json:"address,omitempty"`
	// Unit is the path that the unit of a Left mark had then, and by which the Came mark knows it.
	Unit string `json:"unit,omitempty"`
	// Others has where it went; or all the places that it has been in, or that this one's units have gone to, the latest first.
	Others []Place `json:"others"`
	// Settled says that an apply has found code for what came.
	Settled bool `json:"settled,omitempty"`
	// Spent says that what came has no code any more, so that its absence is no sign of a `state mv`.
	Spent bool `json:"spent,omitempty"`
	// Unmade says that what has left was never in this state.
	Unmade bool `json:"unmade,omitempty"`
}

const markVersion = 1

// A MarkKind says which way a move went.
type MarkKind string

// The kinds of mark.
const (
	Left MarkKind = "left"
	Came MarkKind = "came"
	// Vacated says that the units which had this place before have moved.
	Vacated MarkKind = "vacated"
	// Bound is in a state that is on its way to such a place. It has that, and then the places of its Vacated mark.
	Bound MarkKind = "bound"
)

// A Place is a unit, by its path from the project's root, and perhaps an address in it.
type Place struct {
	Unit    string          `json:"unit"`
	Address address.Address `json:"address,omitempty"`
}

func (m Mark) name() string {
	if m.Address == nil {
		return string(m.Kind)
	}
	return string(m.Kind) + ":" + m.Address.String()
}

// Answers reports whether a Came mark tells of the same move as a Left one.
func (m Mark) Answers(left Mark) bool {
	return m.Kind == Came && slices.ContainsFunc(m.Others, func(p Place) bool { return p.Unit == left.Unit && left.Address.Covers(p.Address) })
}

// StateAddress is how `state rm` takes the mark.
func (m Mark) StateAddress() string { return engine.NotesAddress + "[" + strconv.Quote(m.name()) + "]" }

// Marks are those of one state, sorted by name.
type Marks []Mark

// MarksOf reads them.
func MarksOf(s *engine.State) (Marks, error) {
	var marks Marks
	for name, text := range s.Notes {
		var m Mark
		if err := json.Unmarshal([]byte(text), &m); err != nil || m.Version != markVersion || len(m.Others) == 0 {
			return nil, fmt.Errorf("the state has a record of a move (%.200s) that this version cannot read. Upgrade stackrun", name)
		}
		marks = marks.With(m)
	}
	return marks, nil
}

// With adds a mark, in place of one of its kind and address.
func (marks Marks) With(m Mark) Marks {
	m.Version = markVersion
	marks = marks.Without(func(old Mark) bool { return old.name() == m.name() })
	at := slices.IndexFunc(marks, func(old Mark) bool { return old.name() > m.name() })
	if at < 0 {
		at = len(marks)
	}
	return slices.Insert(marks, at, m)
}

// Without drops marks.
func (marks Marks) Without(drop func(Mark) bool) Marks {
	return slices.DeleteFunc(slices.Clone(marks), drop)
}

// Find returns the narrowest mark of a kind that covers an address. For Vacated and Bound that is nil.
func (marks Marks) Find(kind MarkKind, a address.Address) (Mark, bool) {
	for _, m := range slices.Backward(marks) {
		if m.Kind == kind && (kind == Vacated || kind == Bound || m.Address.Covers(a)) {
			return m, true
		}
	}
	return Mark{}, false
}

// Of lists those of a kind.
func (marks Marks) Of(kind MarkKind) Marks {
	return marks.Without(func(m Mark) bool { return m.Kind != kind })
}

// Within lists those of a kind at an address, or of its instances.
func (marks Marks) Within(kind MarkKind, a address.Address) Marks {
	return marks.Without(func(m Mark) bool { return m.Kind != kind || !a.Covers(m.Address) })
}

// Notes returns them as a state stores them.
func (marks Marks) Notes() map[string]string {
	notes := map[string]string{}
	for _, m := range marks {
		text, _ := json.Marshal(m) // it has only strings
		notes[m.name()] = string(text)
	}
	return notes
}
