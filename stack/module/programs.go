package module

import (
	"path"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// selfContained are the providers whose resources run no program of the user's, and read no variables of the user's choice.
var selfContained = []string{
	"hashicorp/aws", "hashicorp/awscc", "hashicorp/azuread", "hashicorp/azurerm", "hashicorp/google", "hashicorp/google-beta",
	"hashicorp/archive", "hashicorp/cloudinit", "hashicorp/http", "hashicorp/null", "hashicorp/random", "hashicorp/time", "hashicorp/tls",
}

// MayReadEnvironment reports whether a provisioner, a provider or one of their programs may read any variable of the engine's.
func (m *Module) MayReadEnvironment() bool {
	for source := range m.Providers() {
		if !slices.Contains(selfContained, withoutRegistry(source)) {
			return true
		}
	}
	_, complete := m.ProviderTypes()
	return !complete || m.RunsLocalExec()
}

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

func withoutRegistry(source string) string {
	return path.Join(path.Base(path.Dir(source)), path.Base(source))
}
