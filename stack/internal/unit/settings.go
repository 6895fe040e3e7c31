package unit

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/glob"
)

// A Policy is a program that may refuse a unit's plan. It runs in [Project.Root].
type Policy struct {
	Name    string
	Command []string
	At      diag.Position
}

// Policies returns the policies that hold for a unit of the project, in the order of stackrun.hcl.
func (p *Project) Policies(u *Unit) []Policy {
	path, _ := filepath.Rel(u.project.Root, u.Dir) // both are absolute
	var policies []Policy
	for _, policy := range p.Settings.Policies {
		if policy.Patterns == nil || glob.UnitCoveredBy(policy.Patterns, filepath.Join(p.Root, path), u.Instance) {
			policies = append(policies, Policy{Name: policy.Name, Command: slices.Clone(policy.Command), At: p.Lang.Position(policy.At)})
		}
	}
	return policies
}

// takeSettings gives a new unit the arguments of the unit blocks that match it. As on a command line, later ones win.
func (u *Unit) takeSettings() {
	for _, rule := range u.project.Settings.Rules {
		if rule.Pattern.MatchesUnit(u.Dir, u.Instance) {
			values, err := rule.For(u.Dir, u.Instance)
			u.given, u.settingsErr = append(u.given, values), errors.Join(u.settingsErr, err)
			u.BackendConfig = append(u.BackendConfig, values.BackendConfig...)
			u.VarFiles = append(u.VarFiles, values.VarFiles...)
			u.Workspace = cmp.Or(values.Workspace, u.Workspace)
		}
	}
}
