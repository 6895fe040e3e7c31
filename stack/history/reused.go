package history

// A path from which a block moves a unit may get another unit while the block stays. The block does not
// speak of that one, even after it has been deleted in turn. Only the states can confirm what git shows here.

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// mostAdditions is how many commits that added files to a folder are searched for the one that made it a unit.
const mostAdditions = 20

// WasReused reports whether the last unit at a path has gone, and came after the block that moves one from there.
func (h *History) WasReused(ctx context.Context, id string) bool {
	if len(h.FollowMoves(id, false)) == 0 || h.LiveAt(ctx, id) != nil {
		return false
	}
	return h.reused.Get(id, func() bool {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		checkout, err := h.checkout(ctx)
		if err != nil {
			return false
		}
		for _, addition := range checkout.Last(ctx, mostAdditions, git.Added, id, h.Declaring()...) {
			parent := checkout.Commit(ctx, addition+"^")
			if parent == "" { // a shallow clone does not tell which came first
				return false
			}
			if !h.hadUnitIn(ctx, parent, id) {
				return h.hadBlock(ctx, checkout, addition, id) && !h.tookTheSameWay(ctx, id)
			}
		}
		return false
	})
}

// tookTheSameWay reports whether the blocks lead from a path to a unit that was not there beside the path's last one.
// The first that they moved has then gone, and they speak of the last one.
func (h *History) tookTheSameWay(ctx context.Context, id string) bool {
	commits := h.commitsThatHad(ctx, nil, id)
	return len(commits) > 0 && h.MovedTo(ctx, id) != nil && !slices.ContainsFunc(h.FollowMoves(id, false), func(next unit.Hop) bool {
		return h.hadUnitIn(ctx, commits[0], h.folderOf(ctx, next.Dir))
	})
}

// IsReuser reports whether the unit that a commit had at a path is the one of which [History.WasReused] tells.
func (h *History) IsReuser(ctx context.Context, commit, id string) bool {
	checkout, err := h.checkout(ctx)
	return err == nil && h.WasReused(ctx, id) && h.hadBlock(ctx, checkout, commit, id)
}

// HadTwoUnits reports whether the commits may show a unit that came to a path after another had left it.
func (h *History) HadTwoUnits(ctx context.Context, id string) bool {
	checkout, err := h.checkout(ctx)
	if err != nil || h.folderOf(ctx, id) != id || declaringDir(id) != id {
		return true // commits do not tell of these
	}
	deletions := checkout.Last(ctx, 2, git.Deleted, id, h.Declaring()...)
	return len(deletions) == 2 || len(deletions) == 1 && h.hadUnitIn(ctx, "HEAD", id)
}

// ShowsTwoUnits is [History.HadTwoUnits] for certain. A file that is deleted from a unit which stays is no sign of that.
func (h *History) ShowsTwoUnits(ctx context.Context, id string) bool {
	if h.folderOf(ctx, id) != id || declaringDir(id) != id {
		return false
	}
	departures := h.departures(ctx, id)
	return departures > 1 || departures == 1 && h.hadUnitIn(ctx, "HEAD", id)
}

// HasReturned reports whether a commit has taken a unit from the folder of one that is there.
func (h *History) HasReturned(ctx context.Context, u *unit.Unit) bool {
	return h.departures(ctx, declaringDir(u.Dir)) > 0
}

// MayHaveHadAnother is false if the commits show that a unit's path has always had its state. One in its folder goes along unseen.
func (h *History) MayHaveHadAnother(ctx context.Context, u *unit.Unit) bool {
	if _, err := h.checkout(ctx); err != nil || h.Incomplete(ctx) != nil || hasStateInFolder(ctx, u) || h.HasReturned(ctx, u) {
		return true
	}
	edits, err := h.backendEdits(ctx, u, u.Dir)
	return err != nil || len(edits.commits) > 0
}

// departures counts the commits that have left a folder without a unit.
func (h *History) departures(ctx context.Context, dir string) int {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return 0
	}
	return len(slices.DeleteFunc(checkout.Last(ctx, git.All, git.Deleted, dir, h.Declaring()...), func(commit string) bool { return h.hadUnitIn(ctx, commit, dir) }))
}

// hadBlock reports whether a commit had the block that now moves a unit from a path.
func (h *History) hadBlock(ctx context.Context, checkout git.Checkout, commit, id string) bool {
	if text, _ := checkout.Text(ctx, commit, filepath.Join(h.Root, settings.FileName)); !bytes.Contains(text, []byte("moved")) {
		return false // which spares a copy of the commit
	}
	past, err := h.atCommit(ctx, commit)
	if err != nil {
		return false // the unit then counts as the one that has moved, and its state is found to differ
	}
	first := h.FollowMoves(id, false)[0]
	block := h.Moves[slices.IndexFunc(h.Moves, func(m unit.Move) bool { return m.At == first.At })]
	return slices.ContainsFunc(past.Settings.Moves, func(m settings.Move) bool { return m.From == block.From && m.To == block.To })
}
