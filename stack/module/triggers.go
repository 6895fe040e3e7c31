package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// TriggeredBy lists, as -target addresses, the resources whose replace_triggered_by names the one at an address.
func (m *Module) TriggeredBy(target string) []string {
	a, _ := parseAddress(target)
	in, trigger := m.find(a.names)
	if trigger == nil || trigger.kind != "resource" {
		return nil
	}
	// The instance of the module is the same.
	prefix := a.text[:a.ends[len(a.ends)-2]-len(trigger.labels[0])]
	isTrigger := func(ref hcl.Traversal) bool {
		b, _ := in.referent(pathOf(ref))
		return b == trigger
	}
	var followers []string
	for _, b := range in.blocksOf("resource") {
		for _, lifecycle := range b.nested("lifecycle") {
			if list := lifecycle.attrs["replace_triggered_by"]; list != nil && slices.ContainsFunc(list.expr.Variables(), isTrigger) {
				followers = append(followers, prefix+b.address())
			}
		}
	}
	return followers
}
