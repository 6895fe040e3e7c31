package history

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Gone is a unit that is not in the files, as a commit had it.
type Gone struct {
	// Unit is as in [Former].
	Unit   *unit.Unit
	Commit string
}

func (h *History) unitFor(ctx context.Context, id string) *unit.Unit {
	if u := h.LiveAt(ctx, id); u != nil {
		return u
	}
	return h.MovedTo(ctx, id)
}

// UnitFor returns the unit that has an ID, or to which the moved blocks lead from it, with its edges; or nil.
func (h *History) UnitFor(ctx context.Context, id string) *unit.Unit {
	h.Loading.Lock()
	defer h.Loading.Unlock()
	u := h.unitFor(ctx, id)
	if u != nil {
		_, _ = h.Load(ctx, []*unit.Unit{u}) // a fault in it shows when it is read
	}
	return u
}

// PresentID returns the ID of [History.UnitFor], or the given one if there is no such unit or the path has had a later one.
func (h *History) PresentID(ctx context.Context, id string) string {
	if u := h.unitFor(ctx, id); u != nil && !h.WasReused(ctx, id) {
		return u.ID
	}
	return id
}

// Leads reports whether the moved blocks lead from one ID to another.
func (h *History) Leads(from, to string) bool {
	return slices.ContainsFunc(h.FollowMoves(from, false), func(next unit.Hop) bool { return next.Dir == to })
}

// GoneAt returns the unit that last had an ID, and what the refs had there. Its state's place may differ between them.
func (h *History) GoneAt(ctx context.Context, id string, refs []string) (selves []Gone, err error) {
	for _, commit := range h.commitsThatHad(ctx, refs, id) {
		u, err := h.unitIn(ctx, commit, id)
		if err != nil {
			return nil, err
		}
		if u != nil {
			selves = append(selves, Gone{u, commit})
		}
	}
	return selves, nil
}

// GoneWithFormers adds the units from which blocks lead to that one, as it may have been deleted before its state was carried.
func (h *History) GoneWithFormers(ctx context.Context, id string, refs []string) (selves []Gone, err error) {
	for _, earlier := range h.EarlierIDs(id) {
		if h.LiveAt(ctx, earlier) != nil || earlier != id && h.WasReused(ctx, earlier) {
			break
		}
		found, err := h.GoneAt(ctx, earlier, refs)
		if err != nil {
			return nil, err
		}
		selves = append(selves, found[:min(len(found), 1)]...)
	}
	return selves, nil
}

func (h *History) unitIn(ctx context.Context, commit, id string) (*unit.Unit, error) {
	past, err := h.atCommit(ctx, commit)
	if err != nil {
		return nil, err
	}
	return formerAt(ctx, past, id)
}

// JustGone yields the units that were deleted when a unit may have taken their place: since the refs, in the last
// commit or after it, and in the commit that added the unit or the one before. Their files need not be alike.
func (h *History) JustGone(ctx context.Context, u *unit.Unit, refs []string) iter.Seq2[Rename, error] {
	return func(yield func(Rename, error) bool) {
		checkout, err := h.checkout(ctx)
		if unit.ProjectOf(u).Present != nil || err != nil {
			return
		}
		var seen []string
		// since yields what a commit had and the files do not, unless the commit until still had it.
		since := func(base, until string) bool {
			for _, id := range h.removedSince(ctx, base) {
				if slices.Contains(seen, id) || until != "" && slices.ContainsFunc(checkout.Entries(ctx, until, declaringDir(id)), h.Declares) {
					continue
				}
				seen = append(seen, id)
				old, err := h.unitIn(ctx, base, id)
				if (old != nil || err != nil) && !yield(Rename{Gone: Gone{old, base}, Advice: h.BlockAdvice(id, u.ID), Recent: until == ""}, err) {
					return false
				}
			}
			return true
		}
		for _, ref := range slices.Concat([]string{"HEAD"}, refs, []string{"HEAD^"}) {
			if base, err := h.BaseOf(ctx, ref); err == nil && !since(base, "") {
				return
			}
		}
		additions := checkout.Last(ctx, 1, git.Added, declaringDir(u.Dir), h.Declaring()...)
		if u.Instance != "" { // which comes with a name in the settings, or with a file
			additions = slices.Concat(additions, checkout.Last(ctx, mostSettingsChanges, git.Changed, h.Root, settings.FileName), checkout.Last(ctx, 2, git.Deleted, u.Dir, "**"))
		}
		for _, addition := range additions {
			parent := checkout.Commit(ctx, addition+"^")
			if parent != "" && (!since(parent, addition) || !since(cmp.Or(checkout.Commit(ctx, parent+"^"), parent), addition)) {
				return
			}
		}
	}
}

func (h *History) removedSince(ctx context.Context, commit string) []string {
	return h.removed.Get(commit, func() []string {
		diff, err := git.Since(ctx, h.Dir, commit)
		if err != nil {
			return nil // git has just named the commit, so only an interrupt fails
		}
		h.Loading.Lock()
		defer h.Loading.Unlock()
		return h.RemovedUnits(ctx, diff)
	})
}

// Newcomers lists the units of the files that the commit of a past unit did not have, and that no block leads to.
func (h *History) Newcomers(ctx context.Context, old *unit.Unit) []*unit.Unit {
	past := unit.ProjectOf(old)
	past.Loading.Lock()
	defer past.Loading.Unlock()
	h.Loading.Lock()
	defer h.Loading.Unlock()
	added := slices.DeleteFunc(slices.Clone(h.AllUnits(ctx)), func(u *unit.Unit) bool {
		return h.LiveAt(ctx, u.ID) == nil || slices.ContainsFunc(h.EarlierIDs(u.ID), func(id string) bool { return past.LiveAt(ctx, past.Prefix+id) != nil })
	})
	_, _ = h.Load(ctx, added) // a fault shows when the unit is read
	return added
}
