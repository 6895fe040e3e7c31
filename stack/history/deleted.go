package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// Deleted yields the units whose place a unit may just have taken, however unlike their files: those that went since the
// refs, in the last commit or after it, and in the commit that added the unit or the one before.
func (h *History) Deleted(ctx context.Context, u *unit.Unit, refs []string) iter.Seq2[Rename, error] {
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
				if err != nil {
					old, err = h.inertUnitIn(ctx, base, id)
				}
				if (old != nil || err != nil) && !yield(Rename{Gone{old, base}, id, h.BlockAdvice(id, u.ID)}, err) {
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

func (h *History) changesSince(ctx context.Context, commit string) *git.Changes {
	return h.changes.Get(commit, func() *git.Changes {
		diff, _ := git.Since(context.WithoutCancel(ctx), h.Dir, commit) // git has just named the commit, and the answer is kept
		return cmp.Or(diff, &git.Changes{})
	})
}

func (h *History) removedSince(ctx context.Context, commit string) []string {
	return h.removed.Get(commit, func() []string {
		diff := h.changesSince(ctx, commit)
		h.Loading.Lock()
		defer h.Loading.Unlock()
		return h.RemovedUnits(ctx, diff)
	})
}

// Incomplete says why the checkout's history cannot all be read, and what to do. It is nil too where there is no checkout.
func (h *History) Incomplete(ctx context.Context) error {
	return h.incomplete.Get(func() error {
		switch checkout, err := h.checkout(ctx); {
		case err != nil && h.Lang.RepoRoot(h.Dir) != "":
			return fmt.Errorf("the checkout's history cannot be read: %w", err)
		case err == nil && checkout.IsShallow(context.WithoutCancel(ctx)): // the answer is kept
			return errors.New("this is a shallow clone. Run `git fetch --unshallow`, or check out the whole history in CI")
		}
		return nil
	})
}

// IsBeyondHistory reports whether an incomplete history has no commit with a unit.
func (h *History) IsBeyondHistory(ctx context.Context, id string, refs []string) bool {
	return h.Incomplete(ctx) != nil && len(h.commitsThatHad(ctx, refs, id)) == 0
}
