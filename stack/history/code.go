package history

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// Code is what the files tell of the addresses that a unit declares. Where they do not tell, every answer is false.
type Code struct {
	module *module.Module
	// whole says that no hook or generate block can add to it.
	whole bool
	given module.Given
	hooks []lang.Hook
}

// CodeOf reads a unit's module, and fetches it if it has to.
func CodeOf(ctx context.Context, u *unit.Unit) Code { return codeIn(unit.InspectRemote(ctx, u)) }

// LocalCodeOf fetches nothing, since a deleted unit's source may be gone too.
func LocalCodeOf(ctx context.Context, u *unit.Unit) Code { return codeIn(unit.Inspect(ctx, u)) }

func codeIn(in *unit.Static) Code {
	return Code{in.Module, in.HasAllCode(), in.Given(), in.Config.Hooks}
}

// Module is nil if it could not be read.
func (c Code) Module() *module.Module { return c.module }

// Has reports whether there is a block for the address, or a call of the unread module that it leads into.
func (c Code) Has(address string) bool { return c.module != nil && c.module.Has(address) }

// ResourceTypes are those that a unit's state may hold. The zero value allows any.
type ResourceTypes struct {
	names []string
	known bool
}

// MayInclude is false for a type that the state cannot hold.
func (t ResourceTypes) MayInclude(name string) bool {
	return !t.known || slices.Contains(t.names, name)
}

// ResourceTypes returns those of the module and its children.
func (c Code) ResourceTypes() ResourceTypes {
	if c.module == nil {
		return ResourceTypes{}
	}
	names := c.module.ResourceTypes() // code without any may have lost them on its way out
	return ResourceTypes{names, len(names) > 0 && !c.module.LacksRemoteModules()}
}

// Lacks reports whether there certainly is none.
func (c Code) Lacks(address string) bool { return c.module != nil && c.whole && !c.module.Has(address) }

// RulesOut reports whether a plan would certainly give the address no instance.
func (c Code) RulesOut(a address.Address) bool {
	return c.module != nil && c.whole && c.module.RulesOut(a, &c.given)
}

// Allows reports whether there is a block for an address, which may give it an instance.
func (c Code) Allows(a address.Address) bool { return c.Has(a.String()) && !c.RulesOut(a) }

// HasResources reports whether there is a block for any, or a call of a module that has not been read.
func (c Code) HasResources() bool {
	return c.module != nil && (len(c.module.ResourceTypes()) > 0 || c.module.LacksRemoteModules())
}

func (c Code) resources() []address.Address {
	if c.module == nil {
		return nil
	}
	known, _ := c.module.Resources(&c.given)
	return known
}

// WouldAdd returns an instance that a plan would add to some objects, or else a block of which the files do not tell that; or nil.
// It prefers one of the given type.
func (c Code) WouldAdd(resourceType string, objects []address.Address) (a address.Address, isCertain bool) {
	if c.module == nil {
		return nil, false
	}
	held := map[string]bool{}
	for _, object := range objects {
		held[c.module.Renamed(object).String()] = true
	}
	known, untold := c.module.Resources(&c.given)
	found := slices.DeleteFunc(known, func(a address.Address) bool {
		return held[a.String()] || a.Last().Key == "0" && held[a.WithoutLastKey().String()] // the engine carries an object into a count
	})
	if isCertain = len(found) > 0; !isCertain {
		found = untold
	}
	if len(found) == 0 {
		return nil, false
	}
	return found[max(0, slices.IndexFunc(found, func(a address.Address) bool { return a.Last().Type == resourceType }))], isCertain
}

// A Verdict is what the files tell of an object's future.
type Verdict int

// The verdicts.
const (
	Dropped Verdict = iota
	// Untold says that there is a block for it, whose instances only a plan knows.
	Untold
	Kept
)

// Keeps returns the best verdict for any of some addresses, which it follows through the code's moved blocks.
func (c Code) Keeps(addresses ...address.Address) Verdict {
	verdict, known := Dropped, c.resources()
	for _, a := range addresses {
		if a = c.Renamed(a); slices.ContainsFunc(known, a.Covers) {
			return Kept
		} else if verdict == Dropped && c.Allows(a) {
			verdict = Untold
		}
	}
	return verdict
}

// lacking returns those of some addresses to which the files give no instance. That is all, if they cannot be read.
func (c Code) lacking(addresses []address.Address) []address.Address {
	own := map[string]bool{}
	for _, a := range c.resources() {
		own[a.String()] = true
	}
	return slices.DeleteFunc(addresses, func(a address.Address) bool {
		return own[a.String()] || c.module != nil && !c.module.RulesOut(a, &c.given)
	})
}

// Renamed is that of [module.Module].
func (c Code) Renamed(a address.Address) address.Address {
	if c.module == nil {
		return a
	}
	return c.module.Renamed(a)
}

// Makes reports whether a plan would certainly give the address an instance.
func (c Code) Makes(address string) bool {
	return c.module != nil && c.whole && c.module.Makes(address)
}

// ImportsTo is that of [module.Module].
func (c Code) ImportsTo(a address.Address) bool { return c.module != nil && c.module.ImportsTo(a) }

// PlanRunsPrograms is that of [module.Module].
func (c Code) PlanRunsPrograms() bool { return c.module != nil && c.module.PlanRunsPrograms() }

// PreviewRunsPrograms reports whether the unit cannot be planned without a program of the user's: a data source's, or a hook that sets it up.
func (c Code) PreviewRunsPrograms() bool {
	return c.PlanRunsPrograms() || slices.ContainsFunc(c.hooks, func(hook lang.Hook) bool { return hook.SetsUp() && hook.IsOpaque() })
}

// Imports reports whether a unit's module has an import block.
func Imports(ctx context.Context, u *unit.Unit) bool {
	if facts := unit.FactsOf(ctx, u); facts.HasModule {
		return facts.Imports
	}
	code := CodeOf(ctx, u)
	return code.module != nil && code.module.HasImports()
}
