package move

// An object may be destroyed before the unit that has gained its code is planned. Here the code alone holds that back.

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/owner"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/history"
)

// refuseHalfSplit is for a unit whose whole state is about to arrive, with an object whose code a new unit has. This one would destroy it.
func (m *Mover) refuseHalfSplit(ctx context.Context, u *stack.Unit) error {
	pending := m.Pending(u)
	if pending == nil {
		return nil
	}
	h, code := m.Project.History(), history.CodeOf(ctx, u)
	var dropped []string
	for _, o := range m.Borrowed(u).Objects {
		if a := addressOf(o.Address); code.Lacks(code.Renamed(a).String()) {
			dropped = append(dropped, a.WithoutLastKey().String())
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	for _, gain := range h.Gains(ctx, pending.From, "HEAD") {
		for _, a := range gain.Resources {
			at := slices.IndexFunc(dropped, func(old string) bool { return owner.AreNamesakes(old, a.String()) })
			if at < 0 || !gain.IsNew || h.IsDeclaredNew(gain.Unit) || h.AreApart(ctx, gain.Unit, pending.From) {
				continue
			}
			if theirs, err := m.Host.State(ctx, gain.Unit); err != nil || !slices.Contains(theirs.Addresses, a.WithoutLastKey().String()) {
				return &stack.Problem{Unit: u.Path, Summary: fmt.Sprintf("it would get %s from %s and destroy it, while the new unit %s has code for its like", dropped[at], pending.From.Path, gain.Unit.Path),
					Detail: fmt.Sprintf("If it is the same object, move it on: %s\nIf they are two, %s",
						hint.Command("mv", u.Path+":"+dropped[at], gain.Unit.Path+":"+a.WithoutLastKey().String()), m.newAdvice(gain.Unit))}
			}
		}
	}
	return nil
}

// refuseAwaited is for `destroy --removed`. Only a plan can compare values, so it keeps a removed unit until another, which has
// gained code for the like of one of its objects, is applied. It reads that one's state in any case, for the gate to see an import.
func (m *Mover) refuseAwaited(ctx context.Context, removed *stack.Unit, held []engine.ObjectID, gain history.Gain) error {
	u := gain.Unit
	kin := slices.DeleteFunc(slices.Clone(gain.Resources), func(a address.Address) bool {
		return !slices.ContainsFunc(held, func(o engine.ObjectID) bool { return o.Type == a.Last().Type })
	})
	if len(kin) == 0 || m.Project.History().LikenessOf(ctx, gain, removed).Strangers {
		return nil
	}
	_, _ = m.Host.State(ctx, u) // a failure matters only below
	imports := history.Imports(ctx, u)
	if !imports {
		kin = slices.DeleteFunc(kin, func(a address.Address) bool {
			return !slices.ContainsFunc(held, func(o engine.ObjectID) bool { return owner.AreNamesakes(o.Address, a.String()) })
		})
	}
	if len(kin) == 0 || !m.ToBeApplied { // a request's plan comes before any apply
		return nil
	}
	theirs, err := m.read(ctx, "", func(work func(Site) error) error { return m.Host.Open(ctx, u, work) })
	if imports {
		if err := m.refuseImported(ctx, removed, u, theirs.held); err != nil {
			return err
		}
	}
	for _, a := range kin {
		if err != nil || !slices.ContainsFunc(theirs.held, func(f engine.Fate) bool { return f.Address == a.String() }) {
			return &stack.Problem{Unit: removed.Path, Summary: fmt.Sprintf("one of its objects may have gone to %s, which has gained code for %s and is not known to have applied that", u.Path, a),
				Detail: fmt.Sprintf("Run %s first, which compares the two. If they are two, add this unit's path to the command: %s", hint.Command("apply", u.Path), removed.Path)}
		}
	}
	return nil
}

// refuseImported is for an import that is applied, and so in no plan. The gate goes by a real id, but here a bare name is enough.
func (m *Mover) refuseImported(ctx context.Context, removed, importer *stack.Unit, theirs []engine.Fate) error {
	code := history.CodeOf(ctx, importer)
	held, _ := m.leftovers(ctx, importer, removed) // a state that cannot be read fails in the unit's own turn
	for _, imported := range theirs {
		if owner.HasRealID(imported.ObjectID) || !isImported(code, imported) {
			continue
		}
		if at := slices.IndexFunc(held, func(f engine.Fate) bool { f.Address = imported.Address; return f.ObjectID == imported.ObjectID }); at >= 0 {
			return &stack.Problem{Unit: removed.Path, Summary: fmt.Sprintf("%s seems to have imported %s, as %s", importer.Path, held[at].Address, imported.Address),
				Detail: fmt.Sprintf("To leave it there, run %s and apply that unit. If they are of two accounts, add this unit's path to the command: %s",
					hint.Command("mv", removed.Path+":"+held[at].Address, importer.Path+":"+imported.Address), removed.Path)}
		}
	}
	return nil
}

// isImported reports whether the code imports an object, by an id that says which one it is.
func isImported(code history.Code, f engine.Fate) bool {
	return f.ID != "" && f.ID != noID && code.ImportsTo(addressOf(f.Address))
}
