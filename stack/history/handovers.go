package history

// A unit's files may go to another path while their old one gets other files, as by a swap, or a rename whose path is
// reused at once. No unit is deleted then, and git shows only edits. What gives that away is the terms which change hands.

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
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
	// Retained are those that the giver still has and the taker has not. Placed are the ones among them
	// that follow from where it lies, and Written the ones in its own files.
	Retained, Placed, Written Terms
	// Foreign are the taker's that the giver did not have, and Folders those of the two folders' names.
	Foreign, Folders Terms
	// IsPromotion says that the taker was there before, and its own former terms have gone to no new unit and round no ring.
	IsPromotion bool
}

// mostEdits is how many commits to a unit's folder are looked behind, as a request may have some fixes after the move.
const mostEdits = 5

// Signs are what a unit's plan shows of a handover. They spare the copies of commits that can have none.
type Signs struct {
	// OnlyToNew says that the taker can only be a unit that has come since.
	OnlyToNew bool
	// Holds says that the unit has objects, without which it has nothing to give.
	Holds bool
}

// Handovers lists those that a unit has had a part in, since the refs or in the recent commits, the closest pairs first.
func (h *History) Handovers(ctx context.Context, u *unit.Unit, refs []string, signs Signs) (found []Handover) {
	mayGive := func(stayed *unit.Unit) bool { return signs.Holds || stayed != u }
	for _, base := range h.beforeEdits(ctx, u, refs) {
		e := h.editsSince(ctx, base)
		if len(e.units) < 2 || !slices.ContainsFunc(e.stayed, mayGive) || signs.OnlyToNew && !e.someCame {
			continue
		}
		for _, p := range e.passes.Get(func() []pass { return h.passesAmong(context.WithoutCancel(ctx), base, e.units) }) { // the answer is kept
			if (p.giver.Unit == u || p.taker.Unit == u) && !InOtherAccounts(ctx, p.taker.Unit, p.giver.Past) && !h.readApart(ctx, p.taker.Unit, p.giver.Past) {
				found = append(found, p.handover())
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Handover) int { return len(a.Distinct) - len(b.Distinct) })
	return found
}

// AsCommitted returns a unit as the last commit has it, whose state can be read without its hooks; or nil.
func (h *History) AsCommitted(ctx context.Context, u *unit.Unit) *unit.Unit {
	head, err := h.BaseOf(ctx, "HEAD")
	if err != nil {
		return nil
	}
	return h.selfIn(ctx, head, u)
}

// beforeEdits lists the bases and recent commits since which a present unit has been edited.
func (h *History) beforeEdits(ctx context.Context, u *unit.Unit, refs []string) []string {
	checkout, err := h.checkout(ctx)
	if unit.ProjectOf(u).Present != nil || err != nil {
		return nil
	}
	bases := h.recentBases(ctx, refs)
	if recent := h.recentAncestors(ctx, checkout); len(recent) > 1 {
		// A change may begin with the other unit, whose files come or go.
		ofAny := h.cameOrWent.Get(func() []string {
			return checkout.Last(context.WithoutCancel(ctx), mostEdits, git.Added+git.Deleted, h.Root, h.declaringAnywhere()...) // the answer is kept
		})
		for _, edit := range slices.Concat(checkout.Last(ctx, mostEdits, git.Changed+git.Deleted, declaringDir(u.Dir), "**"), ofAny) {
			if base := checkout.Commit(ctx, edit+"^"); slices.Contains(recent, base) && !slices.Contains(bases, base) {
				bases = append(bases, base)
			}
		}
	}
	return slices.DeleteFunc(bases, func(base string) bool { return !h.isEdited(ctx, u, base) })
}

// isEdited covers the unit's folder, its variable files, and such files as an env.hcl between it and the root.
func (h *History) isEdited(ctx context.Context, u *unit.Unit, commit string) bool {
	own := declaringDir(u.Dir)
	return slices.ContainsFunc(h.changesSince(ctx, commit).Paths, func(path string) bool {
		dir := filepath.Dir(path)
		_, isWithin := glob.Within(own, path)
		return isWithin || slices.Contains(u.VarFiles, path) || len(dir) > len(h.Root) && strings.HasPrefix(own, dir+"/") && isWorded(filepath.Base(path))
	})
}

// edits are what git tells of the units that have changed since a commit. Only their pasts take a copy of it.
type edits struct {
	units, stayed []*unit.Unit
	someCame      bool
	passes        lazy.Value[[]pass]
}

func (h *History) editsSince(ctx context.Context, commit string) *edits {
	return h.edits.Get(commit, func() *edits {
		ctx := context.WithoutCancel(ctx) // the answer is kept
		units := slices.DeleteFunc(h.AllUnits(ctx), func(u *unit.Unit) bool { return !h.isEdited(ctx, u, commit) })
		had := parallel.Map(units, func(u *unit.Unit) bool { return h.hadUnitIn(ctx, commit, u.Dir) })
		ofStack := slices.ContainsFunc(units, func(u *unit.Unit) bool { return declaringDir(u.Dir) != u.Dir })
		e := &edits{units: units, someCame: ofStack || slices.Contains(had, false)}
		for i, u := range units {
			if had[i] {
				e.stayed = append(e.stayed, u)
			}
		}
		return e
	})
}
