package history

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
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

// EarlierIDs returns a unit's ID, and those from which moved blocks lead to it.
func (h *History) EarlierIDs(id string) []string {
	ids := []string{id}
	for _, earlier := range h.FollowMoves(id, true) {
		ids = append(ids, earlier.Dir)
	}
	return ids
}

// Leads reports whether the moved blocks lead from one ID to another.
func (h *History) Leads(from, to string) bool {
	return slices.ContainsFunc(h.FollowMoves(from, false), func(next unit.Hop) bool { return next.Dir == to })
}

// GoneAt returns the unit that last had an ID, and what the refs had there. Its state's place may differ between them.
func (h *History) GoneAt(ctx context.Context, id string, refs []string) ([]Gone, error) {
	return h.selvesIn(ctx, h.commitsThatHad(ctx, refs, id), id)
}

// GoneAtMark is [History.GoneAt] for a place that a state names. It also finds what a stack has dropped, for which a moved block goes by today's files.
func (h *History) GoneAtMark(ctx context.Context, id string, refs []string) ([]Gone, error) {
	commits := h.commitsThatHad(ctx, refs, id)
	if len(commits) == 0 && declaringDir(id) != id {
		commits = h.lastWithComponent(ctx, refs, id)
	}
	return h.selvesIn(ctx, commits, id)
}

// Heirs lists the units that may be a deleted one under another name, with no block to say so: those that have come
// since it went, and those to which its local state may have gone along with its folder. Only their states can tell more.
func (h *History) Heirs(ctx context.Context, gone Gone) []*unit.Unit {
	isLocal := hasStateInFolder(ctx, gone.Unit)
	return slices.DeleteFunc(slices.Clone(h.AllUnits(ctx)), func(u *unit.Unit) bool {
		return (!isLocal || !hasStateInFolder(ctx, u)) && !h.IsNewSince(ctx, u.ID, gone)
	})
}

// IsNewSince reports whether the last commit that had a deleted unit lacks the one with an ID.
func (h *History) IsNewSince(ctx context.Context, id string, gone Gone) bool {
	if h.folderOf(ctx, id) == id && declaringDir(id) == id && gone.Unit.Instance == "" {
		return !h.hadUnitIn(ctx, gone.Commit, id)
	}
	past, _ := h.unitIn(ctx, gone.Commit, id) // one that does not load is no proof
	return past == nil
}

// lastWithComponent is for a unit that a stack file which remains no longer generates.
func (h *History) lastWithComponent(ctx context.Context, refs []string, id string) []string {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return nil
	}
	changes := checkout.Last(ctx, mostSettingsChanges, git.Changed, declaringDir(id), lang.StackFile)
	if commit := h.firstWith(ctx, checkout, id, h.recentBases(ctx, refs), changes); commit != "" {
		return []string{commit}
	}
	return nil
}

// firstWith returns the first of some commits, or else of those before some changes, that has a unit; or "".
func (h *History) firstWith(ctx context.Context, checkout git.Checkout, id string, commits, changes []string) string {
	for _, change := range changes {
		commits = append(commits, checkout.Commit(ctx, change+"^"))
	}
	for _, commit := range slices.DeleteFunc(commits, func(commit string) bool { return commit == "" }) {
		if u, _ := h.unitIn(ctx, commit, id); u != nil { // one that does not load may be followed by one that does
			return commit
		}
	}
	return ""
}

func (h *History) selvesIn(ctx context.Context, commits []string, id string) (selves []Gone, err error) {
	for _, commit := range commits {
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
