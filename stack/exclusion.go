package stack

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// Exclusion says in one line why exclude or skip leaves a unit out of an engine
// command; "" if it runs. As in Terragrunt, an exclude block without no_run does
// not stop a command that is given in the unit's own folder, with no selector.
func (s *Selection) Exclusion(ctx context.Context, u *Unit, command string) (string, error) {
	own, err := u.exclusion(ctx, command)
	switch {
	case err != nil:
		return "", err
	case own.Excluded && (own.EvenAlone || !s.alone):
		return "excluded by " + own.At.String(), nil
	}
	return s.excludedBy.get(command, func() map[*Unit]string { return s.excludedDependencies(ctx, command) })[u], nil
}

func (u *Unit) exclusion(ctx context.Context, command string) (lang.Exclusion, error) {
	if u.Plain || !u.declaredEdges(ctx).mayExclude() {
		return lang.Exclusion{}, nil
	}
	return evaluate(ctx, u, Request{Command: command}, (*lang.Unit).Exclusion)
}

func (o declaredEdges) mayExclude() bool { return o.err != nil || o.MayExclude }

func (s *Selection) excludedDependencies(ctx context.Context, command string) map[*Unit]string {
	reasons := map[*Unit]string{}
	for _, u := range s.Units {
		// A unit's fault is reported when it is asked about itself.
		if e, err := u.exclusion(ctx, command); err == nil && e.Dependencies {
			for _, d := range u.Dependencies {
				if d.Kind != RemoteState {
					reasons[d.Unit] = fmt.Sprintf("excluded as a dependency of %s by %s", u.Path, e.At)
				}
			}
		}
	}
	return reasons
}
