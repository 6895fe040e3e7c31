package lang

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// literal writes a known value as an expression of one line, with sensitive() around what is marked.
// Keys are always quoted: one named for would start a for expression.
func literal(value cty.Value) string {
	var parts []string
	switch {
	case value.IsMarked():
		plain, _ := value.Unmark()
		return "sensitive(" + literal(plain) + ")"
	case isList(value):
		for _, member := range elements(value) {
			parts = append(parts, literal(member))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case isMap(value):
		members := entries(value)
		for _, name := range sortedKeys(members) {
			parts = append(parts, literal(cty.StringVal(name))+" = "+literal(members[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return string(hclwrite.TokensForValue(value).Bytes())
}
