package history

import (
	"cmp"
	"context"
	"iter"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// Deleted yields the units whose place a unit may have taken, however unlike their files. First come those that went since the
// refs, in the last commit or after it, and in the commit that added the unit or the one before. Then come the distant ones.
func (h *History) Deleted(ctx context.Context, u *unit.Unit, refs []string) iter.Seq2[Rename, error] {
	return func(yield func(Rename, error) bool) {
		checkout, err := h.checkout(ctx)
		if unit.ProjectOf(u).Present != nil || err != nil {
			return
		}
		var seen []string
		offer := func(id string, r Rename) bool {
			if slices.Contains(seen, id) {
				return true
			}
			seen = append(seen, id)
			var err error
			if !r.Distant {
				r.Unit, err = h.unitIn(ctx, r.Commit, id)
			}
			if r.Distant || err != nil {
				r.Unit, err = h.inertUnitIn(ctx, r.Commit, id)
			}
			r.Advice = h.BlockAdvice(id, u.ID)
			return r.Unit == nil && err == nil || yield(r, err)
		}
		// since yields what a commit had and the files do not, unless the commit until still had it.
		since := func(base, until string) bool {
			for _, id := range h.removedSince(ctx, base) {
				if slices.Contains(seen, id) || until != "" && slices.ContainsFunc(checkout.Entries(ctx, until, declaringDir(id)), h.Declares) {
					continue
				}
				if !offer(id, Rename{Gone: Gone{Commit: base}}) {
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
		for _, d := range h.deletions(ctx, checkout) {
			for _, id := range d.ids {
				if !offer(id, Rename{Gone: Gone{Commit: d.parent}, Distant: true}) {
					return
				}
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

// How far back deleted units are looked for. Each commit that has deleted one may have to be copied.
const (
	mostFileDeletions = 500
	mostUnitDeletions = 20
)

// A deletion is the units that one commit has taken away for good, and its parent.
type deletion struct {
	ids    []string
	parent string
}

// deletions lists the latest that deleted units' files, and then those that took units out of a stack file or the settings.
func (h *History) deletions(ctx context.Context, checkout git.Checkout) []deletion {
	return h.longGone.Get(func() (found []deletion) {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		lists := [][]*git.Changes{
			checkout.Commits(ctx, mostFileDeletions, git.Deleted, h.Area, h.declaringAnywhere()...),
			checkout.Commits(ctx, mostUnitDeletions, git.Changed, h.Area, "**/"+lang.StackFile),
			checkout.Commits(ctx, mostSettingsChanges, git.Changed, h.Root, settings.FileName),
		}
		h.Loading.Lock()
		defer h.Loading.Unlock()
		isLive := func(id string) bool { return h.LiveAt(ctx, id) != nil }
		for _, commits := range lists {
			most := len(found) + mostUnitDeletions
			for _, diff := range commits {
				diff.Paths = slices.DeleteFunc(diff.Paths, func(path string) bool {
					dir := filepath.Dir(path)
					return filepath.Base(path) != settings.FileName && (isLive(dir) || len(h.InstancesIn(ctx, dir)) > 0)
				})
				if ids := slices.DeleteFunc(h.RemovedUnits(ctx, diff), isLive); len(ids) > 0 {
					found = append(found, deletion{slices.Compact(slices.Sorted(slices.Values(ids))), diff.Base()})
				}
				if len(found) == most {
					break
				}
			}
		}
		return found
	})
}

// IsShallow reports whether the checkout lacks commits, and so cannot know of all deleted units.
func (h *History) IsShallow(ctx context.Context) bool {
	checkout, err := h.checkout(ctx)
	return err == nil && h.shallow.Get(func() bool { return checkout.IsShallow(context.WithoutCancel(ctx)) })
}

// IsBeyondHistory reports whether a shallow clone has no commit with a unit.
func (h *History) IsBeyondHistory(ctx context.Context, id string, refs []string) bool {
	return h.IsShallow(ctx) && len(h.commitsThatHad(ctx, refs, id)) == 0
}
