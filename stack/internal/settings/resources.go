package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack/address"
)

// A ResourceMove is one entry in the resources of a moved block.
type ResourceMove struct {
	// Move has the units, and the place of the block.
	Move
	FromAddress, ToAddress address.Address
}

func (m ResourceMove) source() string { return m.From + ":" + m.FromAddress.String() }

func (m ResourceMove) target() string { return m.To + ":" + m.ToAddress.String() }

func (s *Settings) addResourceMoves(units Move, resources map[string]string, at hcl.Range) error {
	switch {
	case len(resources) == 0:
		return fault(at, "The moved block has no resources", "Name some, or leave the attribute out to move the whole unit.")
	case units.From == units.To:
		return fault(at, "The resources stay in their unit", "Write a moved block in the module's own code for that.")
	}
	var errs []error
	for _, text := range slices.Sorted(maps.Keys(resources)) {
		from, fromErr := parseMovable(text, at)
		to, toErr := parseMovable(resources[text], at)
		switch {
		case fromErr != nil || toErr != nil:
			errs = append(errs, fromErr, toErr)
		case from.Last().Type != to.Last().Type:
			errs = append(errs, fault(at, fmt.Sprintf("%.200s cannot become %.200s", from, to), "A module stays a module, and a resource keeps its type."))
		default:
			s.ResourceMoves = append(s.ResourceMoves, ResourceMove{units, from, to})
		}
	}
	return errors.Join(errs...)
}

func parseMovable(text string, at hcl.Range) (address.Address, error) {
	a, err := address.Parse(text)
	switch {
	case err != nil:
		return nil, fault(at, fmt.Sprintf("Invalid address %.200q", text), "Please %v.", err)
	case a.IsData():
		return nil, fault(at, fmt.Sprintf("%.200s is a data source", a), "It is read anew, so move only its code.")
	}
	return a, nil
}

// checkResourceMoves refuses entries that leave it open where a resource belongs.
func (s *Settings) checkResourceMoves() error {
	var errs []error
	var chains dag.Graph
	bySource := map[string]ResourceMove{}
	for _, m := range s.ResourceMoves {
		if first, twice := bySource[m.source()]; twice {
			errs = append(errs, fault(m.At, fmt.Sprintf("%.200s is moved twice", m.source()), "The block on line %d moves it to %s. If that is applied anywhere, move it on from there, or rename it by a moved block in that unit's code. If not, remove one of the two.", first.At.Start.Line, first.target()))
		}
		bySource[m.source()] = m
		chains.Add(m.source())
		chains.Wait(m.source(), m.target())
	}
	return errors.Join(append(errs, cycleFault(&chains, func(source string) hcl.Range { return bySource[source].At }))...)
}
