package history

// Code that leaves with a deleted unit may have come up in another. This file says what the units that remain have gained.

import (
	"context"

	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Gain is what a unit declares today, and did not in some commit.
type Gain struct {
	Unit *unit.Unit
	// IsNew says that the commit did not have the unit, nor one from which a block leads to it.
	IsNew     bool
	Resources []address.Address
	self      *unit.Unit
}

// Gains compares the new units, and those that have changed since a ref, with their selves in the project of a past unit.
func (h *History) Gains(ctx context.Context, old *unit.Unit, ref string) []Gain {
	past := unit.ProjectOf(old)
	if past.Present == nil {
		return nil
	}
	return h.gains.Get(past, func() []Gain {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		units, selves := h.changedUnits(ctx, past, ref)
		return parallel.Map(units, func(u *unit.Unit) Gain {
			gain := Gain{u, selves[u] == nil, CodeOf(ctx, u).resources(), selves[u]}
			if !gain.IsNew {
				gain.Resources = CodeOf(ctx, selves[u]).lacking(gain.Resources)
			}
			return gain
		})
	})
}

// changedUnits also returns the self that each had in the past project, if any.
func (h *History) changedUnits(ctx context.Context, past *unit.Project, ref string) (units []*unit.Unit, selves map[*unit.Unit]*unit.Unit) {
	base, _ := h.BaseOf(ctx, ref) // the selection has reported a ref that is wrong
	changed := changes.NewSetSince(ctx, h.Project, h.changesSince(ctx, base))
	past.Loading.Lock()
	defer past.Loading.Unlock()
	h.Loading.Lock()
	defer h.Loading.Unlock()
	selves = map[*unit.Unit]*unit.Unit{}
	for _, u := range h.AllUnits(ctx) {
		selves[u] = h.selfAmong(u, func(id string) *unit.Unit { return past.LiveAt(ctx, past.Prefix+id) })
		if h.LiveAt(ctx, u.ID) != nil && (selves[u] == nil || changed.Affecting(ctx, u) != "") {
			units = append(units, u)
		}
	}
	_, _ = h.Load(ctx, units) // a fault shows when the unit is read
	return units, selves
}

// selfAmong returns what a unit was among those of a past project, or nil.
func (h *History) selfAmong(u *unit.Unit, at func(id string) *unit.Unit) *unit.Unit {
	for _, id := range h.EarlierIDs(u.ID) {
		if self := at(id); self != nil {
			return self
		}
	}
	return nil
}
