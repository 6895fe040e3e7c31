package history

// A unit's files may go to another path while their old one gets other files, as by a swap, or a rename whose path is
// reused at once. No unit is deleted then, and git shows only edits. What gives that away is the terms which change hands.

import (
	"context"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// An Edited is a unit whose files have changed since some commit.
type Edited struct {
	Unit *unit.Unit
	// Past is as in [Former], or nil for a unit that is new.
	Past *unit.Unit
}

// A Handover is a pair of units of which one has gained terms that the other has lost.
type Handover struct {
	Giver, Taker Edited
	// Handed are those terms, and Lacked the others of the giver's past files that the taker does not have.
	Handed, Lacked Terms
	// Distinct adds to Lacked what the giver had from its path or from shared files.
	Distinct Terms
	// Retained are those by which the giver is still itself. Its path counts only against a taker
	// that was there before, since two such units may well trade a setting.
	Retained Terms
}

// mostEdits is how many commits to a unit's folder are looked behind, as a request may have some fixes after the move.
const mostEdits = 5

// Handovers lists those that a unit has had a part in, since the refs or in the recent commits.
// With onlyToNew, it leaves out the commits since which no unit has come.
func (h *History) Handovers(ctx context.Context, u *unit.Unit, refs []string, onlyToNew bool) (found []Handover) {
	for _, base := range h.beforeEdits(ctx, u, refs) {
		e := h.editsSince(ctx, base)
		if len(e.units) < 2 || !e.someStayed || onlyToNew && !e.someCame {
			continue
		}
		all := e.withPasts.Get(func() []Edited {
			return parallel.Map(e.units, func(u *unit.Unit) Edited { return Edited{u, h.selfIn(context.WithoutCancel(ctx), base, u)} }) // the answer is kept
		})
		at := slices.Index(e.units, u)
		for _, other := range all {
			if at >= 0 && other.Unit != u {
				found = append(append(found, h.handover(ctx, all[at], other)...), h.handover(ctx, other, all[at])...)
			}
		}
	}
	return found
}

// beforeEdits lists the bases and recent commits since which a present unit's folder has changed.
func (h *History) beforeEdits(ctx context.Context, u *unit.Unit, refs []string) []string {
	checkout, err := h.checkout(ctx)
	if unit.ProjectOf(u).Present != nil || err != nil {
		return nil
	}
	bases := h.recentBases(ctx, refs)
	if recent := h.recentAncestors(ctx, checkout); len(recent) > 1 {
		for _, edit := range checkout.Last(ctx, mostEdits, git.Changed+git.Deleted, declaringDir(u.Dir), "**") {
			if base := checkout.Commit(ctx, edit+"^"); slices.Contains(recent, base) && !slices.Contains(bases, base) {
				bases = append(bases, base)
			}
		}
	}
	return slices.DeleteFunc(bases, func(base string) bool { return !h.isEdited(ctx, u, base) })
}

func (h *History) isEdited(ctx context.Context, u *unit.Unit, commit string) bool {
	return len(h.changesSince(ctx, commit).Below(declaringDir(u.Dir)).Paths) > 0
}

// edits are what git tells of the units that have changed since a commit. Only their pasts take a copy of it.
type edits struct {
	units                []*unit.Unit
	someStayed, someCame bool
	withPasts            lazy.Value[[]Edited]
}

func (h *History) editsSince(ctx context.Context, commit string) *edits {
	return h.edits.Get(commit, func() *edits {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		units := slices.DeleteFunc(h.AllUnits(ctx), func(u *unit.Unit) bool { return !h.isEdited(ctx, u, commit) })
		had := parallel.Map(units, func(u *unit.Unit) bool { return h.hadUnitIn(ctx, commit, u.Dir) })
		ofStack := slices.ContainsFunc(units, func(u *unit.Unit) bool { return declaringDir(u.Dir) != u.Dir })
		return &edits{units: units, someStayed: slices.Contains(had, true), someCame: ofStack || slices.Contains(had, false)}
	})
}

// handover returns one, or none.
func (h *History) handover(ctx context.Context, giver, taker Edited) []Handover {
	if giver.Past == nil || h.IsDeclaredNew(taker.Unit) {
		return nil
	}
	was, is, theirs := h.wordingOf(ctx, giver.Past), h.wordingOf(ctx, giver.Unit), h.wordingOf(ctx, taker.Unit)
	var theirsBefore Terms
	if taker.Past != nil {
		theirsBefore = h.wordingOf(ctx, taker.Past).all
	}
	handed := theirs.all.takenFrom(was.all, theirsBefore)
	maps.DeleteFunc(handed, func(one term, _ int) bool { return is.all[one] >= was.all[one] })
	if len(handed) == 0 || inOtherAccounts(ctx, taker.Unit, giver.Past) {
		return nil
	}
	retained := was.own.sharedWith(is.own)
	if taker.Past != nil {
		retained = was.all.sharedWith(is.all).with(is.path)
	}
	return []Handover{{Giver: giver, Taker: taker, Handed: handed, Lacked: was.own.without(theirs.all),
		Distinct: was.all.with(was.path).without(theirs.all, theirs.path), Retained: retained.without(theirs.all, theirs.path)}}
}
