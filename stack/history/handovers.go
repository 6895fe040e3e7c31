package history

// A unit's files may go to another path while their old one gets other files, as by a swap, or a rename whose path is
// reused at once. No unit is deleted then, and git shows only edits. What gives that away is the terms which change hands.

import (
	"context"
	"maps"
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
	// Retained are those of the giver's files that it still has and the taker has not, and Placed those of its path and of shared files.
	Retained, Placed Terms
	// Foreign are the taker's that the giver did not have.
	Foreign Terms
	// Paths are those in which their paths differ. It has none where terms go one way to a unit that was there, as in a promotion.
	Paths Terms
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
		all := e.revisions.Get(func() []revision {
			return parallel.Map(e.units, func(u *unit.Unit) revision { return h.revisionOf(context.WithoutCancel(ctx), base, u) }) // the answer is kept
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

// beforeEdits lists the bases and recent commits since which a present unit has been edited.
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
	units                []*unit.Unit
	someStayed, someCame bool
	revisions            lazy.Value[[]revision]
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

// A revision has what an edited unit's files said and say.
type revision struct {
	Edited
	was, is wording
	// lost has the terms and settings that it has less often now.
	lost Terms
}

func (h *History) revisionOf(ctx context.Context, commit string, u *unit.Unit) revision {
	r := revision{Edited: Edited{u, h.selfIn(ctx, commit, u)}, is: h.wordingOf(ctx, u)}
	if r.Past != nil {
		r.was = h.wordingOf(ctx, r.Past)
		r.lost = r.was.all.with(r.was.settings)
		maps.DeleteFunc(r.lost, func(one term, count int) bool { return r.is.count(one) >= count })
	}
	return r
}

func (w wording) count(one term) int { return w.all[one] + w.settings[one] }

// handedTo returns what it has lost and another has gained.
func (r revision) handedTo(taker revision) Terms {
	handed := Terms{}
	for one, count := range r.lost {
		switch {
		case min(count, taker.is.count(one)) <= taker.was.count(one):
		case one.key == "":
			handed[one] = 1
		default: // the text itself may have stayed, under another key
			handed[term{text: one.text}], handed[term{text: one.text, isWhole: true}] = 1, 1
		}
	}
	return handed
}

// handover returns one, or none.
func (h *History) handover(ctx context.Context, giver, taker revision) []Handover {
	handed := giver.handedTo(taker)
	if len(handed) == 0 || h.IsDeclaredNew(taker.Unit) || inOtherAccounts(ctx, taker.Unit, giver.Past) || readApart(ctx, giver.Unit, taker.Unit) {
		return nil
	}
	was, is, theirs := giver.was, giver.is, taker.is
	distinct := was.all.with(was.path).without(theirs.all, theirs.path)
	o := Handover{Giver: giver.Edited, Taker: taker.Edited, Handed: handed, Lacked: was.own.without(theirs.all), Distinct: distinct,
		Retained: distinct.sharedWith(was.own).sharedWith(is.own), Placed: distinct.sharedWith(is.all.without(was.own).with(is.path)),
		Foreign: theirs.all.with(theirs.path).without(was.all, was.path)}
	if taker.Past == nil || len(taker.handedTo(giver)) > 0 {
		o.Paths = was.path.differingFrom(theirs.path)
	}
	return []Handover{o}
}

// readApart reports whether two units have a dependency of one name on different producers, whose outputs no term shows.
// If those have changed hands too, they are refused first.
func readApart(ctx context.Context, a, b *unit.Unit) bool {
	for _, ours := range unit.Declared(ctx, a).Dependencies {
		for _, theirs := range unit.Declared(ctx, b).Dependencies {
			if !ours.OrderOnly && ours.Name == theirs.Name && ours.Path != theirs.Path && ours.Path != b.ID {
				return true
			}
		}
	}
	return false
}
