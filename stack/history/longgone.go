package history

// A unit may come back at another path long after it went, and nothing in git then ties the two. So all deleted units are
// looked at, once in a run. A history may have hundreds, so each commit's copy is removed as soon as its code has been read.

import (
	"context"
	"iter"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A deletedUnit is what is kept of one: the last commit that had it, and what it may have made.
type deletedUnit struct {
	id, commit string
	types      ResourceTypes
}

// LongGone yields, the latest first, every deleted unit whose resource types are wanted. They are loaded inert.
func (h *History) LongGone(ctx context.Context, u *unit.Unit, wanted func(ResourceTypes) bool) iter.Seq2[Rename, error] {
	return func(yield func(Rename, error) bool) {
		checkout, err := h.checkout(ctx)
		if unit.ProjectOf(u).Present != nil || err != nil {
			return
		}
		for _, gone := range h.longGone.Get(func() []deletedUnit { return h.deletedUnits(ctx, checkout) }) {
			if !wanted(gone.types) {
				continue
			}
			old, err := h.inertUnitIn(ctx, gone.commit, gone.id)
			if (old != nil || err != nil) && !yield(Rename{Gone{old, gone.commit}, gone.id, h.BlockAdvice(gone.id, u.ID)}, err) {
				return
			}
		}
	}
}

func (h *History) deletedUnits(ctx context.Context, checkout git.Checkout) (all []deletedUnit) {
	ctx = context.WithoutCancel(ctx) // the answer is kept
	declaring := []string{"**/" + lang.StackFile, "**/" + settings.FileName}
	var instanceFiles []string
	for _, rule := range h.Settings.Rules {
		if rule.Instances != nil && rule.Instances.From != "" {
			instanceFiles = append(instanceFiles, "**/"+filepath.Base(rule.Instances.From))
		}
	}
	diffs := slices.Concat(h.fileDeletions(ctx, checkout), checkout.Commits(ctx, git.Changed, h.Area, declaring...))
	if len(instanceFiles) > 0 {
		diffs = append(diffs, checkout.Commits(ctx, git.Deleted, checkout.Top, instanceFiles...)...)
	}
	seen := map[string]bool{}
	for _, some := range parallel.Map(diffs, func(diff *git.Changes) []deletedUnit { return h.deletedBy(ctx, diff) }) {
		for _, gone := range some {
			if !seen[gone.id] {
				seen[gone.id], all = true, append(all, gone)
			}
		}
	}
	return all
}

// fileDeletions lists the commits that deleted a file which can make a folder a unit.
func (h *History) fileDeletions(ctx context.Context, checkout git.Checkout) []*git.Changes {
	return h.deletingCommits.Get(func() []*git.Changes {
		return checkout.Commits(context.WithoutCancel(ctx), git.Deleted, checkout.Top, h.declaringAnywhere()...) // the answer is kept
	})
}

// deletedBy returns the units that a commit has taken away for good.
func (h *History) deletedBy(ctx context.Context, diff *git.Changes) (found []deletedUnit) {
	isGone := func(id string) bool {
		return h.LiveAt(ctx, id) == nil && (h.MovedTo(ctx, id) == nil || h.IsReuser(ctx, diff.Base(), id))
	}
	h.Loading.Lock()
	ids := slices.DeleteFunc(h.removedFolders(ctx, diff.Below(h.Area)), func(dir string) bool { return !isGone(dir) || len(h.InstancesIn(ctx, dir)) > 0 })
	h.Loading.Unlock()
	hadInstances := h.mayDropInstances(ctx, diff)
	if len(ids) == 0 && !hadInstances {
		return nil
	}
	past, err := h.openInert(ctx, diff.Base())
	if err == nil {
		defer h.closePast(past)
	}
	if err == nil && hadInstances {
		h.Loading.Lock()
		ids = slices.DeleteFunc(withDroppedInstances(ctx, past, ids), func(id string) bool { return !isGone(id) })
		h.Loading.Unlock()
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		gone := deletedUnit{id: id, commit: diff.Base()}
		if err == nil {
			if old, _ := formerAt(ctx, past, id); old != nil { // or else it may have made anything
				gone.types = CodeOf(ctx, old).ResourceTypes()
			}
		}
		found = append(found, gone)
	}
	return found
}
