package history

// This file finds the terms that have passed between the units which were edited since a commit.

import (
	"context"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// A revision has what an edited unit's files said and say.
type revision struct {
	Edited
	was, is wording
	// lost has the terms and settings that it has less often now.
	lost Terms
}

func (h *History) revisionOf(ctx context.Context, commit string, u *unit.Unit) *revision {
	r := &revision{Edited: Edited{u, h.selfIn(ctx, commit, u)}, is: h.wordingOf(ctx, u)}
	if r.Past != nil {
		r.was = h.wordingOf(ctx, r.Past)
		r.lost = r.was.all.with(r.was.settings)
		maps.DeleteFunc(r.lost, func(one term, count int) bool { return r.is.count(one) >= count })
	}
	return r
}

func (w wording) count(one term) int { return w.all[one] + w.settings[one] }

// A pass is a [Handover] before its terms are worked out.
type pass struct {
	giver, taker *revision
	isPromotion  bool
}

// handed returns what the one has lost and the other has gained.
func (p pass) handed() Terms {
	terms := Terms{}
	for one, count := range p.giver.lost {
		if min(count, p.taker.is.count(one)) > p.taker.was.count(one) {
			terms[one] = 1
		}
	}
	return terms
}

func (h *History) passesAmong(ctx context.Context, commit string, units []*unit.Unit) (passes []pass) {
	revisions := parallel.Map(units, func(u *unit.Unit) *revision { return h.revisionOf(ctx, commit, u) })
	for _, taker := range slices.DeleteFunc(slices.Clone(revisions), func(r *revision) bool { return h.IsDeclaredNew(r.Unit) }) {
		for _, giver := range revisions {
			if p := (pass{giver: giver, taker: taker}); len(p.handed()) > 0 {
				passes = append(passes, p)
			}
		}
	}
	// A chain of promotions is found from its end, where a unit gives nothing on.
	for found := true; found; {
		givesOn := map[*revision]bool{}
		for _, p := range passes {
			givesOn[p.giver] = givesOn[p.giver] || !p.isPromotion
		}
		found = false
		for i, p := range passes {
			if !p.isPromotion && p.taker.Past != nil && !givesOn[p.taker] {
				passes[i].isPromotion, found = true, true
			}
		}
	}
	return passes
}

func (p pass) handover() Handover {
	was, is, theirs := p.giver.was, p.giver.is, p.taker.is
	// A text that the taker has only under other keys is another setting.
	setOtherwise := was.settings.texts().sharedWith(theirs.settings.texts()).without(was.settings.sharedWith(theirs.settings).texts())
	retained := was.all.sharedWith(is.all).without(theirs.all, theirs.path)
	return Handover{Giver: p.giver.Edited, Taker: p.taker.Edited, IsPromotion: p.isPromotion,
		Handed: p.handed().texts(), Lacked: was.own.without(theirs.all).with(setOtherwise), Distinct: was.all.with(was.path).without(theirs.all, theirs.path),
		Retained: retained, Placed: retained.without(was.own.without(was.path)), Written: retained.sharedWith(was.own).sharedWith(is.own),
		Foreign: theirs.all.without(was.all), Folders: was.folder.with(theirs.folder)}
}
