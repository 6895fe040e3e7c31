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
		additions := checkout.Last(ctx, 1, git.Added, declaringDir(u.Dir), h.Declaring()...)
		if u.Instance != "" { // which comes with a name in the settings, or with a file
			additions = slices.Concat(additions, checkout.Last(ctx, mostSettingsChanges, git.Changed, h.Root, settings.FileName), checkout.Last(ctx, 2, git.Deleted, u.Dir, "**"))
		}
		var spans []span
		for _, addition := range additions {
			for _, back := range []string{"^", "^^"} {
				if start := checkout.Commit(ctx, addition+back); start != "" {
					spans = append(spans, span{start, addition})
				}
			}
		}
		for id, commit := range h.goneLately(ctx, refs, spans) {
			old, err := h.unitIn(ctx, commit, id)
			if err != nil {
				old, err = h.inertUnitIn(ctx, commit, id)
			}
			if (old != nil || err != nil) && !yield(Rename{Gone{old, commit}, id, h.BlockAdvice(id, u.ID)}, err) {
				return
			}
		}
	}
}

// recentCommits is how far back a deletion counts as just made, so that it may lie anywhere among the commits of one request.
const recentCommits = 20

// A Lookalike is a unit that has just gone, as a present one compares with it.
type Lookalike struct {
	Gone
	Likeness
}

// JustDeleted lists the units that went since the refs or in the recent commits, and whose states a run of u should be able to read.
func (h *History) JustDeleted(ctx context.Context, u *unit.Unit, refs []string) (all []Lookalike) {
	checkout, err := h.checkout(ctx)
	if unit.ProjectOf(u).Present != nil || err != nil {
		return nil
	}
	var spans []span
	for _, deletion := range h.recentDeletions(ctx, checkout) {
		spans = append(spans, span{start: deletion.Base()})
	}
	for id, commit := range h.goneLately(ctx, refs, spans) {
		old, _ := h.inertUnitIn(ctx, commit, id)
		if old == nil {
			continue
		}
		gone := Gone{old, commit}
		if likeness := h.likenessSince(ctx, u, gone); !likeness.Strangers && h.UsesStore(ctx, h.placeOf(ctx, old).Location) {
			all = append(all, Lookalike{gone, likeness})
		}
	}
	return all
}

func (h *History) recentDeletions(ctx context.Context, checkout git.Checkout) []*git.Changes {
	return h.deletedLately.Get(func() []*git.Changes {
		deletions, _ := h.fileDeletions(ctx, checkout) // [History.LongGone] reports a failure
		recent := h.recentAncestors(ctx, checkout)
		return slices.DeleteFunc(slices.Clone(deletions), func(deletion *git.Changes) bool { return !slices.Contains(recent, deletion.Base()) })
	})
}

func (h *History) recentAncestors(ctx context.Context, checkout git.Checkout) []string {
	return h.ancestors.Get(func() []string { return checkout.Ancestors(context.WithoutCancel(ctx), recentCommits) }) // the answer is kept
}

// A span is the time between two commits. Without an end, it lasts until today's files.
type span struct{ start, end string }

// goneLately yields the ID of each unit that went since the recent bases or in other spans, and a commit that had it.
func (h *History) goneLately(ctx context.Context, refs []string, others []span) iter.Seq2[string, string] {
	return func(yield func(id, commit string) bool) {
		var recent []span
		for _, base := range h.recentBases(ctx, refs) {
			recent = append(recent, span{start: base})
		}
		seen := map[string]bool{}
		for _, s := range slices.Concat(recent, others) {
			for _, id := range h.removedSince(ctx, s.start) {
				if seen[id] || s.end != "" && h.hadUnitIn(ctx, s.end, id) {
					continue
				}
				if seen[id] = true; !yield(id, s.start) {
					return
				}
			}
		}
	}
}

// recentBases lists the last commit, the merge bases of the refs, and the commit before the last, as far as git has them.
func (h *History) recentBases(ctx context.Context, refs []string) (bases []string) {
	for _, ref := range slices.Concat([]string{"HEAD"}, refs, []string{"HEAD^"}) {
		if base, err := h.BaseOf(ctx, ref); err == nil && !slices.Contains(bases, base) {
			bases = append(bases, base)
		}
	}
	return bases
}

// hadUnitIn reports whether a commit has a file that may declare a unit in dir. It copies nothing.
func (h *History) hadUnitIn(ctx context.Context, commit, dir string) bool {
	checkout, _ := h.checkout(ctx) // it has given the commit
	return slices.ContainsFunc(checkout.Entries(ctx, commit, declaringDir(dir)), h.Declares)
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
