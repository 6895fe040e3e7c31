package engine

import "slices"

// Split tells what an apply that ended early did from what it left. The
// engine reports a replacement as its two halves.
func (a Applied) Split(planned []Change) (done, notDone []Change) {
	finished := map[Change]bool{}
	for _, change := range a.Done {
		finished[change] = true
	}
	for _, change := range planned {
		parts := []Change{change}
		if change.Action == Replace && !finished[change] {
			parts = []Change{{Address: change.Address, Action: Delete}, {Address: change.Address, Action: Create}}
		}
		left := slices.DeleteFunc(slices.Clone(parts), func(part Change) bool { return finished[part] })
		switch len(left) {
		case 0:
			done = append(done, change)
		case len(parts):
			notDone = append(notDone, change)
		default:
			done, notDone = append(done, slices.DeleteFunc(parts, func(part Change) bool { return part == left[0] })...), append(notDone, left...)
		}
	}
	return done, notDone
}
