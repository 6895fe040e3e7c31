package module

import "github.com/stackrun/stackrun/stack/internal/syntax"

// Unparsable names the TF_VAR_* in env that the engine would fail to parse for their variables.
func (m *Module) Unparsable(env map[string]string) (names []string) {
	for _, v := range m.Variables() {
		text, set := env[envPrefix+v.Name]
		if !set || v.Type.IsPrimitiveType() || v.isUntyped() {
			continue
		}
		expr, diags := syntax.ParseExpression("input", []byte(text))
		if !diags.HasErrors() {
			_, diags = expr.Value(nil)
		}
		if diags.HasErrors() {
			names = append(names, envPrefix+v.Name)
		}
	}
	return names
}
