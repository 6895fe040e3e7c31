package planner

// A plan reads files as they are now, though a unit before it may be about to rewrite one.
// A resource such as local_file names its file. A provisioner does not, so it is taken to write
// any file that is neither the reader's own nor kept by people, and any that its command names.

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/module"
)

// A Write is a change to a file that a unit's apply will make, or may.
type Write struct {
	Unit string
	// Path is absolute and without links, or "" if it is not known. Program is the code of the provisioners that run, if any do.
	Path, Program string
}

// pathAttributes has the attribute that names the file of each type of resource or data source that stands for one.
var pathAttributes = map[string]string{"local_file": "filename", "local_sensitive_file": "filename", "archive_file": "output_path"}

// fileOf gives the file of an instance's value: "" if it is not known.
func fileOf(value cty.Value, attribute, dir string) string {
	if !value.IsKnown() || !value.Type().IsObjectType() || !value.Type().HasAttribute(attribute) {
		return ""
	}
	name := value.GetAttr(attribute)
	if !name.IsKnown() || name.IsNull() || name.Type() != cty.String {
		return ""
	}
	return withoutLinks(hint.Below(dir, name.AsString()))
}

// withoutLinks also serves for a path whose end is yet to be made.
func withoutLinks(path string) string {
	path = filepath.Clean(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(withoutLinks(parent), filepath.Base(path))
	}
	return path
}

// Writes lists those of a plan that was made in dir.
func (u Unit) Writes(plan *engine.Details, dir string) (writes []Write) {
	for address, i := range plan.Instances() {
		if !i.Made() && !i.Updated() && !i.Destroyed() {
			continue
		}
		if attribute := pathAttributes[module.ResourceType(address)]; attribute != "" {
			for _, value := range []cty.Value{i.Before(), i.Value()} {
				if !value.IsNull() {
					writes = append(writes, Write{Unit: u.Path, Path: fileOf(value, attribute, dir)})
				}
			}
		}
		if program := u.Module.LocalProvisioners(address, i.Made(), i.Destroyed()); program != "" {
			writes = append(writes, Write{Unit: u.Path, Program: program})
		}
	}
	return writes
}

// Files are what the units before one write, and where that one finds its own.
type Files struct {
	Writes map[Write]bool
	// Dir is the working directory, and Origins the folders whose files are copied there, the unit's own first.
	Dir     string
	Origins []string
	// Own has the other folders of its code.
	Own []string
	// Versioned says whether a path is under version control.
	Versioned func(path string) bool
	// Configuration has what the unit's own file and its arguments read.
	Configuration []module.FileRead
}

// change words the write that a read may meet; "" if there is none.
func (f Files) change(read module.FileRead) string {
	places := []module.FileRead{{Path: withoutLinks(read.Path), Pattern: read.Pattern}}
	own := slices.ContainsFunc(slices.Concat(f.Origins, f.Own, []string{f.Dir}), func(dir string) bool { return filepath.IsLocal(hint.Relative(dir, read.Path)) })
	if name := hint.Relative(f.Dir, read.Path); own {
		for _, origin := range f.Origins {
			places = append(places, module.FileRead{Path: withoutLinks(filepath.Join(origin, name)), Pattern: read.Pattern})
		}
	}
	var found []string
	for w := range f.Writes {
		switch {
		case w.Path != "":
			if slices.ContainsFunc(places, func(place module.FileRead) bool { return place.Matches(w.Path) }) {
				found = append(found, "reads "+filepath.Base(w.Path)+", which "+w.Unit+" is about to change")
			}
		case own:
		case read.Pattern == "" && strings.Contains(w.Program, filepath.Base(read.Path)), !f.keptByPeople(read.Path):
			found = append(found, "reads "+cmp.Or(read.Pattern, filepath.Base(read.Path))+", which "+w.Unit+" may be about to change")
		}
	}
	if len(found) == 0 {
		return ""
	}
	return slices.Min(found)
}

// keptByPeople includes the absent files above the unit, which find_in_parent_folders passes on its way.
func (f Files) keptByPeople(path string) bool {
	if _, err := os.Stat(path); err != nil && filepath.IsLocal(hint.Relative(filepath.Dir(path), f.Origins[0])) {
		return true
	}
	return strings.HasSuffix(path, ".hcl") || strings.HasSuffix(path, ".hcl.json") || f.Versioned(path)
}

// ConfigurationChange words a write to a file that the unit's code or inputs come from; "" if there is none.
func (f Files) ConfigurationChange() string {
	if len(f.Writes) == 0 {
		return ""
	}
	loaded := module.FileRead{Path: f.Dir, Pattern: "{*.tf,*.tofu,*.auto.tfvars,terraform.tfvars}{,.json}"}
	for _, read := range append(slices.Clone(f.Configuration), loaded) {
		if change := f.change(read); change != "" {
			return "its configuration " + change
		}
	}
	return ""
}

// watch has a forecast doubt the files that are about to change. The function that it returns words those that were read.
func (f Files) watch(facts *module.Facts) (changes func() []string) {
	seen := map[module.FileRead]string{}
	if len(f.Writes) > 0 {
		facts.Given.Dir = f.Dir
		facts.Stale = func(read module.FileRead) bool {
			if _, asked := seen[read]; !asked {
				seen[read] = f.change(read)
			}
			return seen[read] != ""
		}
	}
	return func() []string {
		return slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(seen))), func(change string) bool { return change == "" })
	}
}
