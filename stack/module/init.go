package module

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// InitDigest changes when init may be needed, and on no other edit.
func (m *Module) InitDigest() string {
	h := sha256.New()
	modules := m.withLocalChildren()
	for _, each := range modules {
		fmt.Fprintf(h, "module %q %q\n", each.prefix(), slices.Sorted(maps.Keys(each.calls)))
		for _, kind := range []string{"backend", "encryption"} {
			writeOutline(h, each.terraform[kind])
		}
		for _, r := range each.requirements() {
			fmt.Fprintf(h, "provider %q %q\n", r.source, r.version)
		}
	}
	for _, d := range earlyDefinitions(modules).definitions {
		fmt.Fprintf(h, "%q\n", d.text())
	}
	return hex.EncodeToString(h.Sum(nil))
}

// writeOutline writes all of a block but its expressions.
func writeOutline(w io.Writer, b *block) {
	if b == nil {
		return
	}
	fmt.Fprintf(w, "%s %q %q %d\n", b.kind, b.labels, slices.Sorted(maps.Keys(b.attrs)), len(b.blocks))
	for _, n := range b.blocks {
		writeOutline(w, n)
	}
}

type requirement struct{ source, version string }

// Providers maps the source of each provider that any readable module needs to its version constraints.
func (m *Module) Providers() map[string]string {
	constraints := map[string][]string{}
	for _, each := range m.withChildren() {
		for _, r := range each.requirements() {
			constraints[r.source] = append(constraints[r.source], r.version)
		}
	}
	joined := make(map[string]string, len(constraints))
	for source, all := range constraints {
		all = slices.DeleteFunc(all, func(s string) bool { return s == "" })
		slices.Sort(all)
		joined[source] = strings.Join(slices.Compact(all), ", ")
	}
	return joined
}

// requirements lists the providers that m declares or implies, but the built-in one.
func (m *Module) requirements() []requirement {
	byName := map[string]requirement{}
	if b := m.terraform["required_providers"]; b != nil {
		for name, a := range b.attrs {
			byName[name] = readRequirement(a)
		}
	}
	for _, b := range m.blocksOf("resource", "data", "ephemeral", "action") {
		name, _, _ := strings.Cut(b.providerName(), ".")
		if _, declared := byName[name]; !declared {
			byName[name] = requirement{}
		}
	}
	for _, b := range m.providers {
		r := byName[b.labels[0]]
		if version, ok := knownString(b.attrs["version"].literal()); ok {
			r.version = strings.TrimPrefix(r.version+", "+version, ", ")
		}
		byName[b.labels[0]] = r
	}
	var all []requirement
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		r := byName[name]
		switch {
		case r.source == "" && name == "terraform", strings.HasPrefix(r.source, "terraform.io/builtin/"):
			continue
		case r.source == "":
			r.source = "hashicorp/" + name
		case !strings.Contains(r.source, "/"):
			r.source = "hashicorp/" + r.source
		}
		all = append(all, requirement{strings.ToLower(r.source), r.version})
	}
	return all
}

// readRequirement reads item by item, as configuration_aliases cannot be evaluated.
func readRequirement(a *attribute) requirement {
	var r requirement
	object, ok := a.expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		r.version, _ = knownString(a.literal())
		return r
	}
	for _, item := range object.Items {
		v, _ := item.ValueExpr.Value(nil)
		switch key, _ := literalKey(item.KeyExpr); key {
		case "source":
			r.source, _ = knownString(v)
		case "version":
			r.version, _ = knownString(v)
		}
	}
	return r
}
