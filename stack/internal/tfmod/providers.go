package tfmod

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ProviderVariables lists the root variables that a provider block in any readable module may depend on.
func (m *Module) ProviderVariables() []string {
	reached := reachedVariables{}
	f := newFlow(reached)
	for _, each := range m.withChildren() {
		for _, b := range each.providers {
			reached.block(f, each, b, nil)
		}
	}
	return slices.Sorted(maps.Keys(reached))
}

// ProviderTargets lists, as sorted -target addresses, the managed resources that a provider
// block in any readable module depends on. A child that cannot be read is targeted whole.
func (m *Module) ProviderTargets() []string {
	t := providerTracer{newTracer(true)}
	f := newFlow(t)
	for _, each := range m.withChildren() {
		for _, b := range each.providers {
			b.eachAttribute(func(_ *block, _ string, a *attribute) { f.attribute(each, b, a, nil) })
		}
	}
	return outermost(t.targets(nil))
}

// A providerTracer also waits for a resource whose attribute is known at plan
// time: a provider can use a role or a cluster only once it exists.
type providerTracer struct{ *tracer }

func (t providerTracer) block(f *flow, m *Module, b *block, _ valuePath) { t.await(f, m, b) }

// reachedVariables observes every root variable that may affect a value.
type reachedVariables map[string]bool

func (r reachedVariables) rootVariable(v *Variable, _ valuePath) { r[v.Name] = true }

func (reachedVariables) childVariable(*Variable, valuePath) valuePath { return nil }

func (reachedVariables) block(f *flow, m *Module, b *block, _ valuePath) {
	b.eachAttribute(func(_ *block, _ string, a *attribute) { f.attribute(m, b, a, nil) })
}

func (reachedVariables) function(f *flow, s *scope, call *hclsyntax.FunctionCallExpr, _ valuePath) {
	f.arguments(s, call, func(int) valuePath { return nil })
}
