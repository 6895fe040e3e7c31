package module

import (
	"iter"
	"slices"
)

// Earlier is what secrets reached in a module's earlier code, and so may still reach in its state.
type Earlier struct {
	Exposures []*Exposure
	// Unread says that secrets entered code that cannot be read, so that any old value may be one.
	Unread bool
}

// Of yields the exposures that tell of the object at an address of the present module. Code that lacks
// the address tells nothing, unless a moved block may have brought the object from one that it has.
func (e Earlier) Of(address string, present *Exposure) iter.Seq[*Exposure] {
	return func(yield func(*Exposure) bool) {
		for _, past := range e.Exposures {
			if (past.Declares(address) || present.moves()) && !yield(past) {
				return
			}
		}
	}
}

// Declares says whether there is a block for the address, or a call of the unread module that it leads into.
func (e *Exposure) Declares(address string) bool {
	_, b, _ := e.find(address)
	return b != nil
}

// hasMoves says whether the module or a child has a moved block.
func (m *Module) hasMoves() bool {
	return slices.ContainsFunc(m.withChildren(), func(each *Module) bool { return each.hasBlock("moved") })
}
