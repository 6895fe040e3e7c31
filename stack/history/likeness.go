package history

// A unit's files may be moved over another's and edited on the way, so that git shows only a deletion and a change.
// What gives that away is the terms which the one has come to take from the other.

import (
	"context"
	"maps"

	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A Likeness says how a unit has changed, since a past one went, in the terms that set the two apart.
type Likeness struct {
	// Taken are the past unit's terms that it has gained, and Lacked those that it has nowhere.
	Taken, Lacked Terms
	// Distinct are those that speak for two units: what the past one had from its path or from shared files,
	// and, if the unit has kept a term of its own, what it lacks of the past one's files.
	Distinct Terms
	// Own are the unit's that the past one did not have, and Folders those of the two folders' names.
	Own, Folders Terms
	// Overwritten says that the unit's files are now nearer to the past one's than to what they were, and read the same producers.
	Overwritten bool
	// Strangers is [History.AreApart], unless the files have evidently gone from the one to the other within an account.
	Strangers bool
}

// LikenessOf compares a unit with a past one of the project that the gain was measured against.
func (h *History) LikenessOf(ctx context.Context, g Gain, old *unit.Unit) Likeness {
	self := g.self
	if g.IsNew {
		self = h.selfBeforeGap(ctx, g.Unit)
	}
	if self == nil {
		return Likeness{Strangers: h.AreApart(ctx, g.Unit, old)}
	}
	now, before, theirs := h.wordingOf(ctx, g.Unit), h.wordingOf(ctx, self), h.wordingOf(ctx, old)
	l := Likeness{Taken: now.all.takenFrom(theirs.all, before.all), Lacked: theirs.all.without(now.all)}
	l.Own, l.Folders = now.all.without(theirs.all), now.folder.with(theirs.folder)
	l.Distinct = theirs.path.with(l.Lacked).without(theirs.own, now.all, now.path)
	if own := now.own.without(theirs.own); len(own.without(before.own)) < len(own) {
		maps.Copy(l.Distinct, theirs.own.without(now.all))
	}
	taken := len(now.own.takenFrom(theirs.own, before.own))
	if taken == 0 || InOtherAccounts(ctx, g.Unit, old) {
		l.Strangers = h.AreApart(ctx, g.Unit, old)
		return l
	}
	l.Overwritten = now.own.distanceTo(theirs.own) < now.own.distanceTo(before.own) && !h.readApart(ctx, g.Unit, old)
	l.Strangers = !l.Overwritten && taken <= len(theirs.own.without(now.own)) && h.AreApart(ctx, g.Unit, old)
	return l
}

// selfBeforeGap returns what a unit's path had before a recent commit emptied it, or nil. Its state may have stayed all along.
func (h *History) selfBeforeGap(ctx context.Context, u *unit.Unit) *unit.Unit {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return nil
	}
	for _, deletion := range h.recentDeletions(ctx, checkout) {
		if len(deletion.Below(declaringDir(u.Dir)).Paths) > 0 {
			self, _ := h.inertUnitIn(ctx, deletion.Base(), u.ID) // what does not load has taken nothing
			return self
		}
	}
	return nil
}

// likenessSince is [History.LikenessOf] for a unit that has not been compared with that commit.
func (h *History) likenessSince(ctx context.Context, u *unit.Unit, old Gone) Likeness {
	var self *unit.Unit
	if h.isEdited(ctx, u, old.Commit) {
		self = h.selfIn(ctx, old.Commit, u)
	}
	return h.LikenessOf(ctx, Gain{Unit: u, IsNew: self == nil, self: self}, old.Unit)
}

// selfIn returns what a unit was in a commit that nobody has asked for, or nil.
func (h *History) selfIn(ctx context.Context, commit string, u *unit.Unit) *unit.Unit {
	return h.selfAmong(u, func(id string) *unit.Unit {
		past, _ := h.inertUnitIn(ctx, commit, id) // what does not load has taken nothing
		return past
	})
}
