package history

import (
	"context"

	"github.com/stackrun/stackrun/stack/internal/unit"
)

// EdgesAt returns the edges that the unit had at the merge base with ref, to today's units where those remain.
func (h *History) EdgesAt(ctx context.Context, u *unit.Unit, ref string) ([]*unit.Dependency, error) {
	base, err := h.BaseOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	past, err := h.atCommit(ctx, base)
	if err != nil {
		return nil, err
	}
	past.Loading.Lock()
	defer past.Loading.Unlock()
	var edges []*unit.Dependency
	for _, dir := range h.EarlierIDs(u.ID) {
		old := past.LiveAt(ctx, past.Prefix+dir)
		if old == nil {
			continue
		}
		_, _ = past.Load(ctx, []*unit.Unit{old}) // the edges that can be read still count
		for _, d := range old.Dependencies {
			edges = append(edges, &unit.Dependency{Name: d.Name, Kind: d.Kind, Unit: d.Unit, Reads: d.Reads, ReadsAll: d.ReadsAll})
		}
	}
	for _, d := range edges {
		if unit.ProjectOf(d.Unit) == h.Project {
			continue
		}
		today := PresentSelf(ctx, d.Unit)
		if today == nil {
			UsePresentProducers(ctx, d.Unit)
			continue
		}
		d.Unit = today
		h.Loading.Lock()
		_, _ = h.Load(ctx, []*unit.Unit{today}) // a fault in it shows when it is read
		h.Loading.Unlock()
	}
	return edges, nil
}

// EarlierIDs returns a unit's ID, and those from which moved blocks lead to it.
func (h *History) EarlierIDs(id string) []string {
	ids := []string{id}
	for _, earlier := range h.FollowMoves(id, true) {
		ids = append(ids, earlier.Dir)
	}
	return ids
}
