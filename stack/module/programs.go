package module

import (
	"path"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// selfContained are HashiCorp's providers that start no program. That of AWS starts none but a credential_process.
var selfContained = []string{"archive", "aws", "cloudinit", "http", "null", "random", "time", "tls"}

// ProvidersMayStartPrograms reports whether one may start a program of the user's. awsMay says that the usual AWS files name one.
func (m *Module) ProvidersMayStartPrograms(awsMay bool) bool {
	for _, each := range m.withChildren() {
		for _, b := range each.providers {
			awsMay = awsMay || b.attrs["shared_config_files"] != nil || b.attrs["shared_credentials_files"] != nil || b.attrs["shared_credentials_file"] != nil
		}
	}
	for source := range m.Providers() {
		owner, name := path.Base(path.Dir(source)), path.Base(source)
		if owner != "hashicorp" || !slices.Contains(selfContained, name) || name == "aws" && awsMay {
			return true
		}
	}
	return false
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
