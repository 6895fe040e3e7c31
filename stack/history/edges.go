package history

import (
	"context"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// SelvesAt returns the unit as a commit had it, with the producers of that commit; several if moved blocks lead to it.
func (h *History) SelvesAt(ctx context.Context, u *unit.Unit, commit string) (selves []*unit.Unit, err error) {
	// Not the copy of atCommit, whose edges come to lead to today's producers.
	past, err := h.past("whole "+commit, h.exporter(ctx, commit))
	if err != nil {
		return nil, err
	}
	past.Loading.Lock()
	defer past.Loading.Unlock()
	for _, id := range h.EarlierIDs(u.ID) {
		if old := past.LiveAt(ctx, past.Prefix+id); old != nil {
			selves = append(selves, old)
		}
	}
	_, _ = past.Load(ctx, selves) // the edges that can be read still count
	return selves, nil
}

// RecentEdits is [git.Checkout.Recent]. There are none outside a checkout.
func (h *History) RecentEdits(ctx context.Context, limit int, line string, globs ...string) ([]git.Edit, error) {
	if checkout, err := h.checkout(ctx); err == nil {
		return checkout.Recent(ctx, limit, line, globs...)
	}
	return nil, ctx.Err()
}

// EarlierIDs returns a unit's ID, and those from which moved blocks lead to it.
func (h *History) EarlierIDs(id string) []string {
	ids := []string{id}
	for _, earlier := range h.FollowMoves(id, true) {
		ids = append(ids, earlier.Dir)
	}
	return ids
}
