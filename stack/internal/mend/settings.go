package mend

// A path in stackrun.hcl starts at that file's folder, or at that of each unit which its block matches.

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/internal/glob"
)

// fromRoot mends a path or a glob of the first kind.
func (f *file) fromRoot(text string, at hcl.Range) {
	if dir, instance := glob.SplitInstance(text); instance != "" && filepath.Join(f.dir, dir) == f.From {
		name, _ := filepath.Rel(f.dir, f.To) // both are absolute
		f.replace(at, name+"@"+instance)
		return
	}
	if path := filepath.Join(f.dir, text); text != "" && f.Path(path) != path {
		name, _ := filepath.Rel(f.dir, f.Path(path)) // both are absolute
		f.replace(at, name)
	}
}

// matches lists the folders of the units that a block's label names.
func (f *file) matches(label string) []string {
	pattern, _ := glob.Parse(f.dir, label) // the project has loaded
	_, instance := glob.SplitInstance(label)
	folders, _ := pattern.Instances()
	return slices.DeleteFunc(slices.Clone(f.UnitDirs), func(dir string) bool {
		return !pattern.Matches(dir) && (instance == "" || !folders.Matches(dir))
	})
}

// fromUnits mends a path of the second kind, which follows a prefix, if one text can serve all the units.
func (f *file) fromUnits(units []string, prefix string, t *hclsyntax.TemplateExpr) {
	text, whole := strings.TrimPrefix(literal(t.Parts[0]), prefix), len(t.Parts) == 1
	var suffix string
	if !whole && strings.HasSuffix(text, "@") { // the instance's name is to follow
		text, suffix, whole = strings.TrimSuffix(text, "@"), "@", true
	}
	if text == "" || filepath.IsAbs(text) {
		return
	}
	var paths []string
	targets := map[string]string{} // by each unit's folder, both as they will be
	for _, dir := range units {
		path, _ := f.mended(dir, text, whole)
		paths, targets[f.Path(dir)] = append(paths, path), filepath.Join(f.Path(dir), path)
	}
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return slices.ContainsFunc(units, func(dir string) bool { return filepath.Join(f.Path(dir), path) != targets[f.Path(dir)] })
	})
	switch {
	case len(units) == 0 || slices.Contains(paths, text):
	case len(paths) == 0:
		f.doubts = append(f.doubts, Doubt{t.Range().Start.Line, Quote(text) + " would have to differ between the block's units, so it is left as it is"})
	default:
		f.replace(t.Parts[0].Range(), prefix+paths[0]+suffix)
	}
}
