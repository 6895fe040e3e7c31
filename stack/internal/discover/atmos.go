package discover

// Atmos keeps a component's states, variables and order in YAML of its own. Run as plain root
// modules, its components would have none of those, so they are refused.

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

var (
	atmosFiles = []string{"atmos.yaml", "atmos.yml", ".atmos.yaml", "rootfs/usr/local/etc/atmos/atmos.yaml"}
	// Some repositories use Atmos only to run commands, and have no stacks.
	atmosStacks = regexp.MustCompile(`(?m)^stacks:`)
)

// atmosFile returns the settings of the Atmos tree around a folder; "" if there is none.
func (t *Tree) atmosFile(dir string) string {
	return t.atmos.Get(dir, func() string {
		for _, name := range atmosFiles {
			if text, _ := syntax.ReadFile(filepath.Join(dir, name)); atmosStacks.Match(syntax.Clean(text)) { // most folders have none
				return filepath.Join(dir, name)
			}
		}
		if dir == filepath.Dir(dir) || disk.Exists(filepath.Join(dir, ".git")) || dir == cmp.Or(t.Lang.RepoRoot(t.Dir), t.Root) {
			return ""
		}
		return t.atmosFile(filepath.Dir(dir))
	})
}

// RefuseAtmos returns the fault of a folder in an Atmos tree, unless a unit block names it.
func (t *Tree) RefuseAtmos(dir string) error {
	file := t.atmosFile(dir)
	if file == "" || slices.ContainsFunc(t.Settings.Rules, func(rule settings.Rule) bool { return !rule.Pattern.IsRecursive() && rule.Pattern.Matches(dir) }) {
		return nil
	}
	return &lang.Error{Range: hcl.Range{Filename: file}, Summary: "This is an Atmos tree, which stackrun cannot run",
		Detail: "Its stacks' YAML has the states, the variables and the order of the components. Run those with atmos. To run a root module that needs none of that, name it in a unit block in stackrun.hcl."}
}
