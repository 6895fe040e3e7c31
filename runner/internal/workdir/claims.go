package workdir

import (
	"context"
	"slices"
	"time"
)

// A claim stands for one engine that is running. Units may share the user's folders, such as
// that of a module, so a file that changes there is this engine's only if no other was at work.
type claim struct {
	// folders are those that the engine may use, and exclusive those of them that no other may. A file counts as one.
	folders, exclusive []string
	// plans is false for an apply. firstPlan says that it is not known yet which external files the plan writes.
	// appliesExternal says that the engine reads some, so that no such plan may run meanwhile.
	plans, firstPlan, appliesExternal bool

	started time.Time
	// beside has the plans that have run meanwhile, and shared the folders that any other engine has used too.
	beside []*claim
	shared []string

	// released is closed when the engine has ended. Then external has the files
	// that its unit's plans are known to write, which if this one has failed may not be all.
	released chan struct{}
	external []string
	failed   bool
}

// overlap returns those of the folders that lie in one of the others, or hold one.
func overlap(folders, others []string) []string {
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		return !slices.ContainsFunc(others, func(other string) bool { return isBelow(folder, other) || isBelow(other, folder) })
	})
}

func (c *claim) excludes(other *claim) bool {
	return len(overlap(c.exclusive, other.folders)) > 0 || c.appliesExternal && other.firstPlan
}

func (c *claim) meet(other *claim) {
	c.shared = append(c.shared, overlap(c.folders, other.folders)...)
	if other.plans {
		c.beside = append(c.beside, other)
	}
}

// acquire waits until c conflicts with no other claim. It takes all its folders at once, so claims cannot deadlock.
func (r *Run) acquire(ctx context.Context, c *claim) error {
	for {
		r.mu.Lock()
		at := slices.IndexFunc(r.claims, func(other *claim) bool { return c.excludes(other) || other.excludes(c) })
		if at < 0 {
			c.started, c.released = time.Now(), make(chan struct{})
			for _, other := range r.claims {
				c.meet(other)
				other.meet(c)
			}
			r.claims = append(r.claims, c)
			r.mu.Unlock()
			return nil
		}
		obstacle := r.claims[at]
		r.mu.Unlock()
		select {
		case <-obstacle.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Run) release(c *claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claims = slices.DeleteFunc(r.claims, func(other *claim) bool { return other == c })
	close(c.released)
}

func (r *Run) sharedOf(c *claim) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(c.shared)
}
