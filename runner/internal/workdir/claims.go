package workdir

import (
	"context"
	"slices"
)

// A claim stands for one engine that is running. Units may share the user's folders, such as
// that of a module, so a file that changes there is this engine's only if no other was at work.
type claim struct {
	// folders are those that the engine may use, and exclusive those of them that no other may.
	folders, exclusive []string
	// shared are the folders that another engine has used meanwhile.
	shared []string
}

// overlap returns those of the folders that lie in one of the others, or hold one.
func overlap(folders, others []string) []string {
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		return !slices.ContainsFunc(others, func(other string) bool { return isBelow(folder, other) || isBelow(other, folder) })
	})
}

// acquire waits until c conflicts with no other claim. It takes all its folders at once, so claims cannot deadlock.
func (r *Run) acquire(ctx context.Context, c *claim) error {
	for {
		r.mu.Lock()
		released := r.released
		conflict := slices.ContainsFunc(r.claims, func(other *claim) bool {
			return len(overlap(c.exclusive, other.folders))+len(overlap(other.exclusive, c.folders)) > 0
		})
		if !conflict {
			for _, other := range r.claims {
				c.shared = append(c.shared, overlap(c.folders, other.folders)...)
				other.shared = append(other.shared, overlap(other.folders, c.folders)...)
			}
			r.claims = append(r.claims, c)
			r.mu.Unlock()
			return nil
		}
		r.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Run) release(c *claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claims = slices.DeleteFunc(r.claims, func(other *claim) bool { return other == c })
	close(r.released)
	r.released = make(chan struct{})
}

func (r *Run) sharedOf(c *claim) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(c.shared)
}
