package module

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A Trigger is one entry of a replace_triggered_by.
type Trigger struct {
	// Follower is the -target address of the resource or instance that is replaced.
	Follower string
	// Attribute is the one whose change does that, or "" if any change does.
	Attribute string
}

// Triggers lists the entries of replace_triggered_by that name the instance at an address.
func (m *Module) Triggers(target string) (triggers []Trigger) {
	a := addressOf(target)
	in, resource := m.find(a)
	if resource == nil || resource.kind != "resource" {
		return nil
	}
	// The instance of the module is the same.
	prefix := strings.TrimSuffix(a.WithoutLastKey().String(), a.Last().Block())
	for _, b := range in.blocksOf("resource") {
		for _, lifecycle := range b.nested("lifecycle") {
			if list := lifecycle.attrs["replace_triggered_by"]; list != nil {
				entries, _ := hcl.ExprList(list.expr) // the engine refuses anything but a list
				for _, entry := range entries {
					if key, attribute, fires := in.triggerIn(entry, resource, a.Last().Index()); fires {
						triggers = append(triggers, Trigger{prefix + b.address() + key, attribute})
					}
				}
			}
		}
	}
	return triggers
}

// triggerIn reads one entry of a replace_triggered_by. If that names the instance of a resource which has the key,
// it gives the follower's key in brackets, or "" for all its instances, and the attribute that is followed.
func (m *Module) triggerIn(entry hcl.Expression, resource *block, key string) (followerKey, attribute string, fires bool) {
	var rest hcl.Traversal
	if relative, ok := entry.(*hclsyntax.RelativeTraversalExpr); ok {
		entry, rest = relative.Source, relative.Traversal
	}
	if indexed, ok := entry.(*hclsyntax.IndexExpr); ok {
		by, _ := hcl.AbsTraversalForExpr(indexed.Key)
		if entry = indexed.Collection; len(by) == 2 && (by.RootName() == "each") == strings.HasPrefix(key, `["`) {
			followerKey = key
		}
	}
	refs := entry.Variables()
	if len(refs) == 0 || m.blockOf(refs[0]) != resource {
		return "", "", false
	}
	for _, step := range slices.Concat(refs[0][2:], rest) {
		index, isKey := step.(hcl.TraverseIndex)
		if !isKey {
			return followerKey, stepName(step), true
		}
		if text, _ := keyText(index.Key); key != "["+text+"]" && key != "["+render(cty.StringVal(text))+"]" {
			return "", "", false
		}
	}
	return followerKey, "", true
}

// PreventsDestroy reports whether the resource at an address has prevent_destroy, other than a literal false.
func (m *Module) PreventsDestroy(address string) bool {
	b := m.resourceAt(address)
	return b != nil && b.preventsDestroy()
}

// HasPreventDestroy reports whether any resource of the module or its children has.
func (m *Module) HasPreventDestroy() bool {
	return slices.ContainsFunc(m.withChildren(), func(each *Module) bool {
		return slices.ContainsFunc(each.blocksOf("resource"), (*block).preventsDestroy)
	})
}

func (b *block) preventsDestroy() bool {
	return slices.ContainsFunc(b.nested("lifecycle"), func(lifecycle *block) bool {
		return lifecycle.attrs["prevent_destroy"] != nil && !lifecycle.says("prevent_destroy", false)
	})
}

// DestroysNothing reports whether the resource at an address is certain to exist in
// the state alone: a terraform_data or a null_resource with no destroy provisioner.
func (m *Module) DestroysNothing(address string) bool {
	b := m.resourceAt(address)
	return b != nil && (b.labels[0] == "terraform_data" || b.labels[0] == "null_resource") &&
		!slices.ContainsFunc(b.nested("provisioner"), (*block).runsOnDestroy)
}

func (b *block) runsOnDestroy() bool {
	return b.attrs["when"] != nil && hcl.ExprAsKeyword(b.attrs["when"].expr) != "create"
}

// HasProvisioners reports whether the resource at an address has any.
func (m *Module) HasProvisioners(address string) bool {
	b := m.resourceAt(address)
	return b != nil && len(b.nested("provisioner")) > 0
}

// LocalProvisioners gives the code of the arguments of the local-exec provisioners
// that run as an instance is made, or destroyed, or both; "" if none does.
func (m *Module) LocalProvisioners(address string, made, destroyed bool) string {
	var code strings.Builder
	if b := m.resourceAt(address); b != nil {
		for _, p := range b.nested("provisioner") {
			if slices.Contains(p.labels, "local-exec") && (made && !p.runsOnDestroy() || destroyed && p.runsOnDestroy()) {
				p.eachAttribute(func(_ *block, _ string, a *attribute) { code.WriteString(string(a.text()) + "\n") })
			}
		}
	}
	return code.String()
}

// resourceAt is nil if the code has none, or cannot be read.
func (m *Module) resourceAt(address string) *block {
	if _, b := m.find(addressOf(address)); b != nil && b.kind == "resource" {
		return b
	}
	return nil
}
