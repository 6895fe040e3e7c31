package module

import (
	"iter"
	"slices"
	"strings"
)

// Earlier is what secrets reached in a module's earlier code, and so may still reach in its state.
type Earlier struct {
	Exposures []*Exposure
	// Unread says that secrets entered code that cannot be read, so that any old value may be one.
	Unread bool
	// Blocks says the same of only some resources and module calls, and for [AnyOutput] of the outputs.
	Blocks []string
	// Missing says why some of the code that may have been applied is not at hand; "" if all is. A secret may have entered that too.
	Missing string
}

// AnyOutput stands among addresses for all outputs.
const AnyOutput = ""

// A StoredRead is what a state keeps of an instance of a terraform_remote_state.
type StoredRead struct {
	RemoteState
	// Outputs are the names of those that it gave, and Dependents the resources that depended on it.
	Outputs, Dependents []string
}

// IsUnread says whether any old value at an address may be secret.
func (e Earlier) IsUnread(address string, present *Exposure) bool {
	if e.Unread || len(e.Blocks) == 0 || address == AnyOutput {
		return e.Unread || slices.Contains(e.Blocks, AnyOutput)
	}
	asked := addressOf(address).WithoutKeys().String() + "."
	return slices.ContainsFunc(e.Blocks, func(block string) bool {
		if block == AnyOutput {
			return false
		}
		// A call's keys are in the addresses below it, and a moved block may have given an object any address.
		return strings.HasPrefix(asked, block+".") || strings.HasPrefix(block, asked) || !present.Declares(block) && present.moves()
	})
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

// HasMoves says whether the module or a child has a moved block.
func (m *Module) HasMoves() bool {
	return slices.ContainsFunc(m.withChildren(), func(each *Module) bool { return each.hasBlock("moved") })
}
