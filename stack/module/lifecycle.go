package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A Trigger is one entry of a replace_triggered_by.
type Trigger struct {
	// Follower is the -target address of the resource that is replaced.
	Follower string
	// Attribute is the one whose change does that, or "" if any change does.
	Attribute string
}

// Triggers lists the entries of replace_triggered_by that name the resource at an address.
func (m *Module) Triggers(target string) (triggers []Trigger) {
	a, _ := parseAddress(target)
	in, resource := m.find(a.names)
	if resource == nil || resource.kind != "resource" {
		return nil
	}
	// The instance of the module is the same.
	prefix := a.text[:a.ends[len(a.ends)-2]-len(resource.labels[0])]
	for _, b := range in.blocksOf("resource") {
		for _, lifecycle := range b.nested("lifecycle") {
			if list := lifecycle.attrs["replace_triggered_by"]; list != nil {
				for _, attribute := range in.attributesNamed(list.expr, resource) {
					triggers = append(triggers, Trigger{prefix + b.address(), attribute})
				}
			}
		}
	}
	return triggers
}

// attributesNamed has an entry for each reference to a resource: the attribute that it names, or "".
func (m *Module) attributesNamed(expr hclsyntax.Expression, resource *block) (names []string) {
	for _, ref := range expr.Variables() {
		if m.blockOf(ref) != resource {
			continue
		}
		name := ""
		if at := slices.IndexFunc(ref[2:], func(step hcl.Traverser) bool { _, is := step.(hcl.TraverseAttr); return is }); at >= 0 {
			name = stepName(ref[2+at])
		}
		names = append(names, name)
	}
	return names
}

// PreventsDestroy reports whether the resource at an address has prevent_destroy, other than a literal false.
func (m *Module) PreventsDestroy(address string) bool {
	b := m.resourceAt(address)
	return b != nil && slices.ContainsFunc(b.nested("lifecycle"), func(lifecycle *block) bool {
		return lifecycle.attrs["prevent_destroy"] != nil && !lifecycle.says("prevent_destroy", false)
	})
}

// DestroysNothing reports whether the resource at an address is certain to exist in
// the state alone: a terraform_data or a null_resource with no destroy provisioner.
func (m *Module) DestroysNothing(address string) bool {
	b := m.resourceAt(address)
	return b != nil && (b.labels[0] == "terraform_data" || b.labels[0] == "null_resource") &&
		!slices.ContainsFunc(b.nested("provisioner"), func(p *block) bool {
			return p.attrs["when"] != nil && hcl.ExprAsKeyword(p.attrs["when"].expr) != "create"
		})
}

// resourceAt is nil if the code has none, or cannot be read.
func (m *Module) resourceAt(address string) *block {
	a, _ := parseAddress(address)
	if _, b := m.find(a.names); b != nil && b.kind == "resource" {
		return b
	}
	return nil
}
