package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/tracing"
)

// Outputs reads the outputs of the selected units from their states, by the
// units' paths. Secrets carry the mark [stack.Sensitive].
func (r *Run) Outputs(ctx context.Context) (map[string]map[string]cty.Value, error) {
	all := map[string]map[string]cty.Value{}
	err := r.within(func() error {
		var mu sync.Mutex
		var found findings
		inParallel(r, r.selected, func(u *unit) {
			state, err := r.state(ctx, u)
			if err != nil {
				found.addError(u, err)
				return
			}
			passedOn := r.tracing.PassedOn(ctx, u.Unit, tracing.Marked(state.Outputs, nil))
			mu.Lock()
			defer mu.Unlock()
			all[u.Path] = tracing.Marked(state.Outputs, slices.Concat(state.Record.SecretOutputs, state.Revealing, passedOn))
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return found.sorted().Err()
	})
	return all, err
}

func (r *Run) single(command string) (*unit, error) {
	if len(r.selected) != 1 {
		return nil, fmt.Errorf("%s takes one unit, and %d are selected. `stackrun list` names them", command, len(r.selected))
	}
	return r.selected[0], nil
}

// Render evaluates the one selected unit. Secrets are masked, and outputs that
// do not exist yet are unknown.
func (r *Run) Render(ctx context.Context) (cty.Value, error) {
	u, err := r.single("render")
	if err != nil {
		return cty.NilVal, err
	}
	all, err := r.RenderAll(ctx)
	return all[u.Path], err
}

// RenderAll is [Run.Render] for every selected unit, by path.
func (r *Run) RenderAll(ctx context.Context) (map[string]cty.Value, error) {
	all := map[string]cty.Value{}
	err := r.within(func() error {
		var mu sync.Mutex
		var found findings
		inParallel(r, r.selected, func(u *unit) {
			var rendered cty.Value
			request, err := r.request(ctx, u, &evaluation{reading: r.inspecting("render")})
			if err == nil {
				rendered, err = u.Render(ctx, request)
			}
			if found.addError(u, err); err == nil {
				r.secrets.AddMarked(rendered)
				mu.Lock()
				defer mu.Unlock()
				all[u.Path] = rendered
			}
		})
		for path, rendered := range all { // one unit may repeat another's secret
			all[path] = r.secrets.RedactValue(rendered)
		}
		return cmp.Or(ctx.Err(), found.sorted().Err())
	})
	return all, err
}

// A Lock is a backend's lock on a unit's state.
type Lock struct {
	ID, Holder, Operation string
	// Created is zero if the backend does not say.
	Created time.Time
}

// Unlock releases the backend's lock on the state of the one selected unit, if
// confirm agrees or is nil. It returns the lock, or nil if none was held.
func (r *Run) Unlock(ctx context.Context, confirm func(Lock) (bool, error)) (found *Lock, err error) {
	u, err := r.single("unlock")
	if err != nil {
		return nil, err
	}
	err = r.within(func() error {
		unlockAt := func(u *unit) error {
			return stateVisit{run: r, unit: u, withInputs: true}.atState(ctx, func(s *site.Site) (err error) {
				found, err = unlock(ctx, s, confirm)
				return err
			})
		}
		if err := unlockAt(u); found != nil || err != nil {
			return err
		}
		// A move that was cut short may hold the lock at the unit's former place.
		former, err := r.moves.Survey(ctx, u.Unit, true)
		if former != nil && err == nil {
			err = unlockAt(r.unit(former))
		}
		return err
	})
	return found, err
}

func unlock(ctx context.Context, s *site.Site, confirm func(Lock) (bool, error)) (*Lock, error) {
	held, err := s.FindLock(ctx)
	if held == nil {
		return nil, err
	}
	found := &Lock{ID: held.ID, Holder: held.Who, Operation: held.Operation, Created: held.Created}
	if confirm != nil {
		if agreed, err := confirm(*found); err != nil || !agreed {
			return found, cmp.Or(err, ErrDeclined)
		}
	}
	return found, s.ForceUnlock(ctx, found.ID)
}
