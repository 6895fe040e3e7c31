package move

import "github.com/stackrun/stackrun/stack/address"

// A grain is how much of an instance's address an entry or a mark leaves open, and so is the same at each place on its way.
// It counts from the end: the last key, its resource, the key of its module, that module, and so on.
type grain int

// grainOf is that of an entry, or a mark, whose first address covers an instance.
func grainOf(instance, from, to address.Address) grain {
	g := grain(2 * (len(instance) - len(from)))
	if from.Last().Key == "" && to.Last().Key == "" {
		g++
	}
	return g
}

// of returns what names an instance at this grain.
func (g grain) of(instance address.Address) address.Address {
	a := instance[:len(instance)-int(g/2)]
	if g%2 == 1 {
		return a.WithoutLastKey()
	}
	return a
}
