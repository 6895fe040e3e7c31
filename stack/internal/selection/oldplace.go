package selection

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// ReadsOfOldPlaces finds each terraform_remote_state of a unit that names the place which a moved unit's state leaves.
func (s *Selection) ReadsOfOldPlaces(ctx context.Context, u *unit.Unit) (problems diag.Problems) {
	h := s.History
	if len(h.Moves) == 0 || s.Project != h.Project {
		return nil
	}
	reads := slices.DeleteFunc(statesRead(ctx, u), func(read placeRead) bool {
		return slices.ContainsFunc(u.Dependencies, func(d *unit.Dependency) bool { return d.Kind == unit.RemoteState && d.At == read.at })
	})
	if len(reads) == 0 {
		return nil
	}
	for _, moved := range h.AllUnits(ctx) {
		for former, err := range h.Formers(ctx, moved, nil) {
			if err != nil || former.Reused { // the moved unit's own run reports the one, and the other has a state again
				continue
			}
			old := unit.RealLocation(ctx, former.Unit)
			for _, read := range reads {
				if backend.Compare(read.Location, old) == backend.Same && backend.Compare(old, unit.FactsOf(ctx, moved).State.Location) == backend.Different {
					problems = append(problems, h.Problem(u.Path, read.at, fmt.Sprintf("The unit reads the state of %s, which moves to %s", former.Unit.Path, moved.Path),
						"Give it the new place: "+unit.FactsOf(ctx, moved).State.Location.State().Name))
				}
			}
		}
	}
	return problems
}
