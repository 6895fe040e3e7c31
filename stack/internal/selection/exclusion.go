package selection

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/stack/internal/unit"
)

// Exclusion says in one line why exclude or skip leaves a unit out of an engine
// command; "" if it runs. As in Terragrunt, an exclude block without no_run does
// not stop a command that is given in the unit's own folder, with no selector.
func (s *Selection) Exclusion(ctx context.Context, u *unit.Unit, command string) (string, error) {
	own, err := unit.Exclusion(ctx, u, command)
	switch {
	case err != nil:
		return "", err
	case own.Excluded && (own.EvenAlone || !s.alone):
		return "excluded by " + own.At.String(), nil
	}
	return s.excludedBy.Get(command, func() map[*unit.Unit]string { return s.excludedDependencies(ctx, command) })[u], nil
}

func (s *Selection) excludedDependencies(ctx context.Context, command string) map[*unit.Unit]string {
	reasons := map[*unit.Unit]string{}
	for _, u := range s.Units {
		// A unit's fault is reported when it is asked about itself.
		if e, err := unit.Exclusion(ctx, u, command); err == nil && e.Dependencies {
			for _, d := range u.Dependencies {
				if d.Kind != unit.RemoteState {
					reasons[d.Unit] = fmt.Sprintf("excluded as a dependency of %s by %s", u.Path, e.At)
				}
			}
		}
	}
	return reasons
}
