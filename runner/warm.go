package runner

import (
	"context"
	"time"

	"github.com/stackrun/stackrun/runner/internal/site"
)

// A plan made ahead waits a second for so many megabytes of its providers, at most.
const megabytesPerSecond = 200

// warmUp starts the providers of a unit that cannot be planned ahead, so that its turn need not.
func (r *Run) warmUp(ctx context.Context, u *unit) error {
	if r.services.Providers == nil || !r.services.Applying.Load() {
		return nil
	}
	return r.visitState(ctx, u, false, u.lockSite(ctx), func(s *site.Site) error {
		_, err := s.Warm(ctx)
		return err
	})
}

// holdBack comes before a plan made ahead in an apply. That plan uses up a start
// of each provider, and is void if the first unit has changes. So with large
// providers it only starts them, and waits a little to hear of that unit.
func (p *pass) holdBack(ctx context.Context, s *site.Site) error {
	if !p.applies {
		return nil
	}
	bytes, err := s.Warm(ctx)
	if err != nil {
		return err
	}
	select {
	case <-p.firstPlan.Done():
	case <-time.After(time.Duration(bytes>>20) * time.Second / megabytesPerSecond):
	case <-ctx.Done():
	}
	return ctx.Err()
}
