package runner

import (
	"maps"

	"github.com/stackrun/stackrun/runner/internal/planner"
	"github.com/stackrun/stackrun/stack/module"
)

// upstream is what the units before one do in a pass, at any distance.
type upstream struct {
	// changes says that one has changes, destroys that it may destroy something, and hooks that one has hooks which run after it was previewed.
	changes, destroys, hooks bool
	// pending has the types of the resources that plans are about to change.
	pending planner.Pending
	// writes has the changes to files that go with them.
	writes map[planner.Write]bool
}

// acts says that the world may be another by the unit's turn in an apply.
func (up upstream) acts() bool { return up.changes || up.hooks }

// with returns both together, and whether that is more than up. It changes neither.
func (up upstream) with(news upstream) (_ upstream, grown bool) {
	both := upstream{up.changes || news.changes, up.destroys || news.destroys, up.hooks || news.hooks, planner.Pending{}, map[planner.Write]bool{}}
	maps.Copy(both.writes, news.writes)
	maps.Copy(both.writes, up.writes)
	maps.Copy(both.pending, news.pending)
	maps.Copy(both.pending, up.pending)
	return both, both.changes != up.changes || both.destroys != up.destroys || both.hooks != up.hooks || len(both.pending) > len(up.pending) || len(both.writes) > len(up.writes)
}

func (u *unit) earlier() upstream {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.upstream
}

// tellWaiters adds to the upstream of all that wait for u. If it is being
// applied, their plans ahead are void, and are stopped.
func (r *Run) tellWaiters(u *unit, news upstream, applying bool) {
	r.eachWaiter(u, func(waiter *unit) (grown bool) {
		waiter.mu.Lock()
		defer waiter.mu.Unlock()
		waiter.upstream, grown = waiter.upstream.with(news)
		if applying && waiter.ahead != nil {
			waiter.ahead.cancel()
		}
		return grown
	})
}

// pending gives the types of the resources that a unit's plan changes, or may.
func (d *draft) pending(unit string) planner.Pending {
	pending := planner.Pending{}
	for _, change := range d.Changes() {
		pending[module.ResourceType(change.Address)] = unit
	}
	for _, resourceType := range d.unplannedTypes {
		pending[resourceType] = unit
	}
	return pending
}
