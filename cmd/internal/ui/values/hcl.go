// Package values prints outputs and evaluated configurations: as HCL for people,
// with secrets masked, and as exact JSON for programs.
package values

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/stack"
)

// The engines' words for values that cannot be shown.
const (
	unknown = "(known after apply)"
	masked  = "(sensitive value)"
)

// Outputs lists the outputs of each unit.
func Outputs(outputs map[string]map[string]cty.Value) string {
	var blocks []string
	for _, unit := range slices.Sorted(maps.Keys(outputs)) {
		body := "(no outputs)"
		if len(outputs[unit]) > 0 {
			body = attributes(cty.ObjectVal(outputs[unit]))
		}
		blocks = append(blocks, text.Line(unit)+"\n"+text.Indent("  ", body))
	}
	return strings.Join(blocks, "\n")
}

// Config lists what a configuration sets.
func Config(config cty.Value) string {
	settings := config.AsValueMap()
	maps.DeleteFunc(settings, func(_ string, value cty.Value) bool { return isUnset(value) || expression(value) == `""` })
	for name, value := range settings {
		if !slices.Contains([]string{"inputs", "locals", "values"}, name) { // there, a null was written
			settings[name] = withoutUnset(value, 2)
		}
	}
	return attributes(cty.ObjectVal(settings))
}

// Configs gives each unit's [Config] as a block.
func Configs(configs map[string]cty.Value) string {
	var blocks []string
	for _, unit := range slices.Sorted(maps.Keys(configs)) {
		body := Config(configs[unit])
		if body != "" {
			body = "\n" + text.Indent("  ", body)
		}
		blocks = append(blocks, "unit "+expression(cty.StringVal(unit))+" {"+body+"}")
	}
	return strings.Join(blocks, "\n\n")
}

func isUnset(value cty.Value) bool { return value.IsNull() || expression(value) == "{}" }

// withoutUnset drops the unset attributes of blocks, to a depth.
func withoutUnset(value cty.Value, depth int) cty.Value {
	if depth == 0 || value.IsMarked() || !value.IsKnown() || value.IsNull() || !hasNames(value) {
		return value
	}
	set := map[string]cty.Value{}
	for name, attribute := range value.AsValueMap() {
		if !isUnset(attribute) {
			set[name] = withoutUnset(attribute, depth-1)
		}
	}
	return cty.ObjectVal(set)
}

// attributes gives a "name = value" line for each element of an object or map.
func attributes(object cty.Value) string {
	var lines []string
	for key, value := range object.Elements() {
		name := key.AsString()
		if !hclsyntax.ValidIdentifier(name) || name == "for" {
			name = expression(key)
		}
		lines = append(lines, name+" = "+expression(value))
	}
	return strings.Join(lines, "\n")
}

func expression(value cty.Value) string {
	if value.HasMark(stack.Sensitive) {
		return masked
	}
	value, _ = value.Unmark()
	switch {
	case !value.IsKnown():
		return unknown
	case value.IsNull() || !value.CanIterateElements():
		return string(hclwrite.TokensForValue(value).Bytes())
	case hasNames(value) && value.LengthInt() == 0:
		return "{}"
	case hasNames(value):
		return "{\n" + text.Indent("  ", attributes(value)) + "}"
	}
	var items []string
	for _, item := range value.Elements() {
		items = append(items, expression(item))
	}
	const widest = 60
	if line := strings.Join(items, ", "); len(line) <= widest && !strings.Contains(line, "\n") {
		return "[" + line + "]"
	}
	return "[\n" + text.Indent("  ", strings.Join(items, ",\n")+",") + "]"
}

func hasNames(value cty.Value) bool { return value.Type().IsObjectType() || value.Type().IsMapType() }
