package ci

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack"
)

// refuseCrossings fails if a change since one of the bases would let a job of one environment,
// or of none, write a state that another guards. No job has both identities, or asks both approvers.
func (p *push) refuseCrossings(ctx context.Context, project *stack.Project, bases []string) error {
	if !slices.ContainsFunc(project.Layers(), func(layer stack.Layer) bool { return layer.Environment != "" }) {
		return nil
	}
	for _, base := range bases {
		// Both layers and moves are in that file, so most runs need no copy of the commit.
		if differs, err := p.repository.Differs(ctx, base, project.File); err != nil {
			return err
		} else if !differs {
			continue
		}
		crossings, err := project.History().Crossings(ctx, base)
		if err != nil {
			return err
		}
		if len(crossings) > 0 {
			return fmt.Errorf("%s: the change to stackrun.hcl takes the unit, or resources of it, across the edge of the environment %q, and so round its approval\n"+
				"Apply it yourself, with an identity that may write the states on both sides, and merge it with [skip ci].\n%s with the input since: that merge",
				crossings[0].Path, crossings[0].Environment, howToStart(p.System))
		}
	}
	return nil
}
