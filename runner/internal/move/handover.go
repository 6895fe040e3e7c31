package move

// A unit's files may go to another path without a block, while their old path gets other files. The states stay
// where they are, so the one unit would destroy or rename its objects, and the other make them again.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/history"
)

// A plan reads the states of the closest givers only, and waits for them only so long. Their own runs are refused too.
const (
	mostGivers       = 3
	handoverPatience = 30 * time.Second
)

// refuseHandover refuses both units, since either may run first or alone.
func (m *Mover) refuseHandover(ctx context.Context, u *stack.Unit, plan []engine.Fate) error {
	becomesAnother := owner.BecomesAnother(plan)
	if !becomesAnother && !slices.ContainsFunc(plan, owner.MayTurn) {
		return nil
	}
	isEmptied := !slices.ContainsFunc(plan, func(f engine.Fate) bool { return !f.Destroyed || f.After != nil }) // as one of a pair that take turns is
	handovers := m.Project.History().Handovers(ctx, u, m.Refs, history.Signs{OnlyToNew: !becomesAnother || isEmptied, Holds: owner.FindsAny(plan)})
	if len(handovers) == 0 {
		return ctx.Err()
	}
	before, after := owner.BeforeAndAfter(plan)
	limited, cancel := context.WithTimeout(ctx, handoverPatience)
	defer cancel()
	givers := map[*stack.Unit]bool{}
	for _, o := range handovers {
		finding := ""
		if u == o.Giver.Unit {
			if lost := owner.Lost(plan, m.handedIn(ctx, o, before)); lost != "" && !m.hasTakenOver(limited, u, o) {
				finding = fmt.Sprintf("its files seem to have gone to %s, while its state has stayed, and its plan would destroy or rename %s", o.Taker.Unit.Path, lost)
			}
		} else if len(givers) < mostGivers && mayHaveTaken(ctx, o, after) {
			givers[o.Giver.Unit] = true
			old, _ := m.readIfAny(limited, u, o.Giver.Past) // the giver's own run can read it
			if taken := owner.Taken(plan, renamedBy(history.CodeOf(ctx, u), m.handedIn(ctx, o, old.held))); taken != "" {
				finding = fmt.Sprintf("its files seem to be those that %s had, whose state still holds %s, which its plan would make again", o.Giver.Unit.Path, taken)
			}
		}
		if finding != "" {
			return refusal(finding, takeoverAdvice+"If it is meant, "+m.newAdvice(o.Taker.Unit))
		}
	}
	return ctx.Err()
}

// mayHaveTaken spares the reading of the giver's state where the taker's objects show nothing of it, or have names of their own.
func mayHaveTaken(ctx context.Context, o history.Handover, planned []engine.Fate) bool {
	giver := history.CodeOf(ctx, o.Giver.Unit)
	return slices.ContainsFunc(planned, func(f engine.Fate) bool {
		return !isPromoted(ctx, o, f) && !o.Foreign.OccurIn(owner.OwnNames(f)) && (o.Handed.OccurIn(f.Values) || giver.Lacks(f.Address))
	})
}

// isPromoted says that the taker has only a new value for an object that it had code for.
func isPromoted(ctx context.Context, o history.Handover, f engine.Fate) bool {
	return o.IsPromotion && isIn(history.CodeOf(ctx, o.Taker.Past), f)
}

func isIn(code history.Code, f engine.Fate) bool {
	return !code.Lacks(code.Renamed(addressOf(f.Address)).String())
}

// handedIn lists the giver's objects of which the taker's files now speak. It leaves out code that has
// moved from a unit which keeps other code, for which a plan suggests the move.
func (m *Mover) handedIn(ctx context.Context, o history.Handover, held []engine.Fate) []engine.Fate {
	// Two units that were both there may well trade a setting, so any sign that the giver is still itself counts.
	if o.Taker.Past != nil && tellApart(o.Retained, o.Folders, held...) {
		return nil
	}
	giver, taker := history.CodeOf(ctx, o.Giver.Unit), history.CodeOf(ctx, o.Taker.Unit)
	var isHanded func(f engine.Fate) bool
	switch {
	case !slices.ContainsFunc(held, func(f engine.Fate) bool { return isIn(giver, f) }): // another module is in its place
		isHanded = func(f engine.Fate) bool {
			isGained := o.Taker.Past == nil || !isIn(history.CodeOf(ctx, o.Taker.Past), f) || o.Handed.OccurIn(owner.OwnNames(f))
			return isGained && giver.HasResources() && (len(owner.OwnNames(f)) > 0 || !o.Lacked.OccurIn(f.Values))
		}
	case slices.ContainsFunc(held, func(f engine.Fate) bool { return o.Written.OccurIn(owner.OwnNames(f)) }):
		return nil
	case o.Taker.Past == nil && !tellApart(o.Distinct, o.Folders, held...) && len(sharedWith(ctx, o.Taker.Unit, held)) == len(held) &&
		!m.Project.History().AreApart(ctx, o.Taker.Unit, o.Giver.Past): // nothing tells the new unit from what the giver was
		isHanded = func(f engine.Fate) bool { return isIn(giver, f) && o.Handed.OccurIn(f.Values) }
	default:
		isHanded = func(f engine.Fate) bool { return isIn(giver, f) && o.Handed.OccurIn(owner.OwnNames(f)) }
	}
	return slices.DeleteFunc(slices.Clone(held), func(f engine.Fate) bool {
		return !isIn(taker, f) || isPromoted(ctx, o, f) || o.Lacked.OccurIn(owner.OwnNames(f)) || tellApart(o.Placed, o.Folders, f) || !isHanded(f)
	})
}

// hasTakenOver reports whether the taker has been applied with its files, and so has objects of its own.
func (m *Mover) hasTakenOver(ctx context.Context, u *stack.Unit, o history.Handover) bool {
	taker := o.Taker.Past
	if taker == nil {
		if taker = m.Project.History().AsCommitted(ctx, o.Taker.Unit); taker == nil {
			return false
		}
	}
	theirs, _ := m.readIfAny(ctx, u, taker) // one that cannot be read shows nothing
	return slices.ContainsFunc(theirs.held, func(f engine.Fate) bool { return o.Taker.Past == nil || o.Handed.OccurIn(owner.OwnNames(f)) })
}
