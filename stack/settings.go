package stack

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/settings"
)

// A Policy is a program that may refuse a unit's plan. It runs in [Project.Root].
type Policy struct {
	Name    string
	Command []string
	At      Position
}

// Policies returns the policies that hold for a unit of the project, in the order of stackrun.hcl.
func (p *Project) Policies(u *Unit) []Policy {
	path, _ := filepath.Rel(u.project.Root, u.Dir) // both are absolute
	var policies []Policy
	for _, policy := range p.policies {
		if policy.Patterns == nil || coveredBy(policy.Patterns, filepath.Join(p.Root, path)) {
			policies = append(policies, Policy{Name: policy.Name, Command: slices.Clone(policy.Command), At: p.loader.Position(policy.At)})
		}
	}
	return policies
}

// A Move says that a unit, or a folder of units, was at From and is at To. Both are clean slash paths
// from [Project.Root]. Moves may form a chain, and one path may lie below the other.
type Move struct {
	From, To string
	At       Position
}

func (p *Project) movesOf(blocks []settings.Move) []Move {
	var moves []Move
	for _, move := range blocks {
		moves = append(moves, Move{From: move.From, To: move.To, At: p.loader.Position(move.At)})
	}
	return moves
}

// takeSettings gives a new unit the arguments of the unit blocks that match it. As on a command line, later ones win.
func (u *Unit) takeSettings() {
	for _, rule := range u.project.rules {
		if rule.PassesArguments() && rule.Pattern.Matches(u.Dir) {
			u.BackendConfig = append(u.BackendConfig, rule.BackendConfig...)
			u.VarFiles = append(u.VarFiles, rule.VarFiles...)
			u.Workspace = cmp.Or(rule.Workspace, u.Workspace)
		}
	}
}

// UnmatchedPolicies refuses the policies that hold for no unit of the project, as after a folder's
// rename: every plan would pass them. A unit that the selection finds removed still counts.
func (s *Selection) UnmatchedPolicies(ctx context.Context) Problems {
	p := cmp.Or(s.Project.history.present, s.Project)
	var problems Problems
	for _, policy := range p.policies {
		holdsFor := func(u *Unit) bool { return coveredBy(policy.Patterns, u.project.history.real(u.Dir)) }
		heldFor := func(path string) bool { return coveredBy(policy.Patterns, filepath.Join(p.Dir, path)) }
		if policy.Patterns != nil && !slices.ContainsFunc(s.loaded, holdsFor) && !slices.ContainsFunc(s.Removed, heldFor) && !slices.ContainsFunc(p.allUnits(ctx), holdsFor) {
			problems = append(problems, p.problem("", p.loader.Position(policy.At), fmt.Sprintf("The policy %q matches no unit", policy.Name),
				"No plan would be held to it. Correct its paths, which start at the folder of stackrun.hcl, or remove it."))
		}
	}
	return problems
}
