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
func CodeOf(ctx context.Context, u *unit.Unit) Code {
	in := unit.InspectRemote(ctx, u)
	return Code{in.Module, in.HasAllCode(), in.Given(), in.Config.Hooks}
}

// IsRead reports whether the module could be read.
func (c Code) IsRead() bool { return c.module != nil }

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

// Protects reports whether the resource at an address has prevent_destroy.
func (c Code) Protects(address string) bool {
	return c.module != nil && c.module.PreventsDestroy(address)
}

// HasProtected reports whether any has.
func (c Code) HasProtected() bool { return c.module != nil && c.module.HasPreventDestroy() }

// DataSourceTypes is that of [module.Module].
func (c Code) DataSourceTypes() []string {
	if c.module == nil {
		return nil
	}
	return c.module.DataSourceTypes()
}

// Lacks reports whether there certainly is none.
func (c Code) Lacks(address string) bool { return c.module != nil && c.whole && !c.module.Has(address) }

// RulesOut reports whether a plan would certainly give the address no instance.
func (c Code) RulesOut(a address.Address) bool {
	return c.module != nil && c.whole && c.module.RulesOut(a, &c.given)
}

// Makes reports whether a plan would certainly give the address an instance.
func (c Code) Makes(address string) bool {
	return c.module != nil && c.whole && c.module.Makes(address)
}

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
