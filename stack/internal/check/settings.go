package check

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// UnmatchedPolicies refuses the policies that hold for no unit of the project, as after a folder's
// rename: every plan would pass them. A unit that the selection finds removed still counts.
func (c *Checker) UnmatchedPolicies(ctx context.Context) diag.Problems {
	p := c.History.Project
	var problems diag.Problems
	for _, policy := range p.Settings.Policies {
		holdsFor := func(u *unit.Unit) bool {
			return glob.UnitCoveredBy(policy.Patterns, unit.ProjectOf(u).RealPaths(u.Dir), u.Instance)
		}
		heldFor := func(path string) bool { return glob.IDCoveredBy(policy.Patterns, filepath.Join(p.Dir, path)) }
		if policy.Patterns != nil && !slices.ContainsFunc(c.Loaded, holdsFor) && !slices.ContainsFunc(c.Removed, heldFor) && !slices.ContainsFunc(p.AllUnits(ctx), holdsFor) {
			problems = append(problems, p.Problem("", p.Lang.Position(policy.At), fmt.Sprintf("The policy %q matches no unit", policy.Name),
				"No plan would be held to it. Correct its paths, which start at the folder of stackrun.hcl, or remove it."))
		}
	}
	return problems
}

// idleSettings warns of the blocks of stackrun.hcl that match no unit: a typo there loses order without a sign.
func (c *Checker) idleSettings(ctx context.Context) diag.Problems {
	p := c.Project
	inProject := func(match func(*unit.Unit) bool) bool {
		return slices.ContainsFunc(c.Loaded, match) || slices.ContainsFunc(p.AllUnits(ctx), match)
	}
	var problems diag.Problems
	for _, rule := range p.Settings.Rules {
		declaresStack := p.IsDeclaredUnit(rule.Pattern.Base) && p.HasStackFile(rule.Pattern.Base)
		if !declaresStack && !inProject(matching(rule)) {
			problems = append(problems, p.Problem("", p.Lang.Position(rule.At), fmt.Sprintf("The unit block %q matches no unit", rule.Label), "Its path starts at the folder of stackrun.hcl."))
		}
	}
	for _, move := range p.Moves {
		arrived := func(u *unit.Unit) bool {
			return slices.ContainsFunc(p.FollowMoves(u.ID, true), func(h unit.Hop) bool { return h.At == move.At })
		}
		if !inProject(arrived) {
			problems = append(problems, p.Problem("", move.At, fmt.Sprintf("The moved block to %q leads to no unit", move.To),
				"Its paths start at the folder of stackrun.hcl. Correct it, or no state is carried over; remove it if the unit has been destroyed."))
		}
	}
	for _, layer := range p.Layers.Declared {
		if !inProject(func(u *unit.Unit) bool { return u.Layer == layer.Name }) {
			problems = append(problems, p.Problem("", p.Lang.Position(layer.At), fmt.Sprintf("The layer %q has no units", layer.Name), "Its paths start at the folder of stackrun.hcl."))
		}
	}
	return problems.AsWarnings()
}

func (c *Checker) unmatchedMetaTargets(ctx context.Context) diag.Problems {
	p := c.Project
	var problems diag.Problems
	for _, rule := range p.Settings.Rules {
		if !slices.ContainsFunc(c.Units, matching(rule)) {
			continue
		}
		for _, address := range rule.MetaTargets {
			has := func(u *unit.Unit) bool { return c.facts(ctx, u).MayHave(address) }
			if !slices.ContainsFunc(c.Units, has) && !slices.ContainsFunc(p.AllUnits(ctx), has) {
				problems = append(problems, p.Problem("", p.Lang.Position(rule.MetaTargetsAt), fmt.Sprintf("The meta-target %s matches nothing", address),
					"No unit of the project has that module or resource. Correct the address, or remove it."))
			}
		}
	}
	return problems
}

func matching(rule settings.Rule) func(*unit.Unit) bool {
	return func(u *unit.Unit) bool { return rule.Pattern.MatchesUnit(u.Dir, u.Instance) }
}
