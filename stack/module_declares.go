package stack

import (
	"slices"

	"github.com/stackrun/stackrun/stack/internal/tfmod"
)

// Declares reports whether the module has a variable of that name.
func (m *Module) Declares(variable string) bool {
	return slices.ContainsFunc(m.module.Variables(), func(v *tfmod.Variable) bool { return v.Name == variable })
}
