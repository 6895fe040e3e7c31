package differential

import "slices"

// checkMinimalRefresh holds such a plan to the full one. Nothing drifts in a history, so they are to be the same.
func (h *history) checkMinimalRefresh(r request, full outcome) {
	minimal := h.ours.stackrun(withoutTerminal, append([]string{"plan", "--minimal-refresh"}, paths(r.units)...)...)
	for _, u := range r.units {
		got, want := minimal.of(u), full.of(u)
		if got.Status != want.Status || got.NotPlanned != want.NotPlanned || !slices.Equal(got.Changes, want.Changes) {
			h.fail("with --minimal-refresh %s is %s with %v, and without it %s with %v", u.name, got.Status, got.Changes, want.Status, want.Changes)
		}
		h.total.add("plans with --minimal-refresh")
		h.total.addSome("resources that those did not refresh", got.NotRefreshed)
	}
}
