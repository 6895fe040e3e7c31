package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/internal/funcs"
)

// Volatile reports whether an argument of the managed resource at an address depends on a function
// such as timestamp, other than through another resource, and is not named in ignore_changes.
func (m *Module) Volatile(target string) bool {
	a, _ := parseAddress(target)
	in, b := m.find(a.names)
	if b == nil || b.kind != "resource" {
		return false
	}
	ignored := b.ignoredChanges()
	if slices.Contains(ignored, "all") {
		return false
	}
	found := &volatileCalls{}
	f := newFlow(found)
	follow := func(_ *block, _ string, a *attribute) { f.attribute(in, b, a, nil) }
	for name, a := range b.attrs {
		if !slices.Contains(ignored, name) && name != "depends_on" {
			follow(b, name, a)
		}
	}
	ignored = append(ignored, "lifecycle", "provisioner", "connection")
	for _, n := range b.blocks {
		kind := n.kind
		if kind == "dynamic" {
			kind = n.labels[0]
		}
		if !slices.Contains(ignored, kind) {
			n.eachAttribute(follow)
		}
	}
	return found.any
}

// ignoredChanges lists the arguments that ignore_changes names, whole or in part, or "all".
func (b *block) ignoredChanges() []string {
	var names []string
	for _, lifecycle := range b.nested("lifecycle") {
		if a := lifecycle.attrs["ignore_changes"]; a != nil {
			for _, ref := range a.expr.Variables() {
				names = append(names, ref.RootName())
			}
		}
	}
	return names
}

// volatileCalls observes whether a value is computed by a function whose result differs in each run.
type volatileCalls struct{ any bool }

func (*volatileCalls) rootVariable(*Variable, valuePath) {}

func (*volatileCalls) childVariable(_ *Variable, part valuePath) valuePath { return part }

func (*volatileCalls) block(*flow, *Module, *block, valuePath) {}

func (v *volatileCalls) function(f *flow, s *scope, call *hclsyntax.FunctionCallExpr, _ valuePath) {
	v.any = v.any || funcs.Volatile(functionName(call))
	f.arguments(s, call, func(int) valuePath { return nil })
}
