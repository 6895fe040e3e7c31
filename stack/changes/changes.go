// Package changes says which files bear on a unit, and which changed file affects it.
//
// A unit watches its own folder, its local modules, the files that its configuration reads or looks
// for, and the paths that its arguments and inputs name. A [Set] holds the paths that git reports as
// changed, and matches them to those places, also through symbolic links. [WatchedFiles] lists
// the same places as files, so that a run can tell whether a unit is as it was at its last apply.
package changes

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// A Set answers which changed file, if any, touches a place.
type Set struct {
	project *unit.Project
	paths   []string // sorted
	isUnit  lazy.Map[string, bool]
	spelled lazy.Map[string, []string]
	// settings is set if stackrun.hcl has changed, and is not among paths.
	settings *settingsChange
}

// NewSet takes the sorted, absolute paths of changed files, less those that runs write.
func NewSet(p *unit.Project, paths []string) *Set {
	return &Set{project: p, paths: slices.DeleteFunc(slices.Clone(paths), p.IsByproduct)}
}

// IsEmpty reports whether no file has changed.
func (c *Set) IsEmpty() bool { return len(c.paths) == 0 && c.settings == nil }

func (c *Set) below(dir string) []string {
	start, _ := slices.BinarySearch(c.paths, dir+"/")
	end, _ := slices.BinarySearch(c.paths, dir+"0") // '0' follows '/'
	return c.paths[start:end]
}

// at looks at a path, where it leads if it is a link, and at the submodule or link that may hold it.
func (c *Set) at(path string) string {
	for _, spelling := range c.spellings(path) {
		for dir := range disk.Upward(spelling) {
			if _, found := slices.BinarySearch(c.paths, dir); found {
				return dir
			}
		}
	}
	return ""
}

// spellings returns path and, if links lead elsewhere, the path under which git knows that place.
func (c *Set) spellings(path string) []string {
	return c.spelled.Get(path, func() []string {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil || resolved == path {
			return []string{path}
		}
		dir, _ := filepath.EvalSymlinks(c.project.Dir) // it exists
		name, _ := filepath.Rel(dir, resolved)         // both are absolute
		return []string{path, filepath.Join(c.project.Dir, name)}
	})
}

// in looks at a folder and all below it, but for the units that lie there and the spared files.
func (c *Set) in(ctx context.Context, dir string, spared func(path string) bool) string {
	for _, spelling := range c.spellings(dir) {
		for _, path := range c.below(spelling) {
			if !c.inOtherUnit(ctx, spelling, path) && !spared(path) {
				return path
			}
		}
	}
	entries, _ := os.ReadDir(dir) // a folder that is gone has no links
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			if path := c.atOrBelow(filepath.Join(dir, entry.Name())); path != "" {
				return path
			}
		}
	}
	return c.at(dir)
}

func (c *Set) atOrBelow(path string) string {
	for _, spelling := range c.spellings(path) {
		if below := c.below(spelling); len(below) > 0 {
			return below[0]
		}
	}
	return c.at(path)
}

func (c *Set) inOtherUnit(ctx context.Context, top, path string) bool {
	for dir := range disk.Upward(filepath.Dir(path)) {
		if dir == top {
			break
		}
		if c.isUnit.Get(dir, func() bool {
			f, _ := c.project.ReadFolder(dir) // one that cannot be read is no unit
			return c.project.EntryIn(ctx, f) != nil
		}) {
			return true
		}
	}
	return false
}

func (c *Set) consulted(f lang.Footprint) string {
	for _, path := range f.Paths {
		if changed := c.at(path); changed != "" {
			return changed
		}
	}
	for _, g := range f.Globs {
		for _, path := range c.below(g.Dir) {
			if name, _ := glob.Within(g.Dir, path); doublestar.MatchUnvalidated(g.Pattern, name) {
				return path
			}
		}
	}
	return ""
}

// Affecting returns a changed file that bears on the unit; "" if there is none.
func (c *Set) Affecting(ctx context.Context, u *unit.Unit) string {
	if c.settings != nil && c.settings.affects(u) {
		return c.settings.file
	}
	folders, footprints := watched(ctx, u)
	return c.among(ctx, u, folders, footprints)
}

// Watcher returns a test of whether a set has a file that bears on the unit, for a caller that has many sets.
func Watcher(ctx context.Context, u *unit.Unit) func(*Set) bool {
	places := sync.OnceValues(func() ([]string, []lang.Footprint) { return watched(ctx, u) })
	return func(c *Set) bool {
		if len(c.paths) == 0 {
			return false
		}
		folders, footprints := places()
		return c.among(ctx, u, folders, footprints) != ""
	}
}

// Bearing lists, sorted, the files of the set that bear on a unit or on a past one, or lie in some more folders.
func (c *Set) Bearing(ctx context.Context, u *unit.Unit, more ...string) (paths []string) {
	folders, footprints := watched(ctx, u)
	note := func(path string) bool {
		paths = append(paths, path)
		return true
	}
	for _, dir := range append(folders, more...) {
		note(c.in(ctx, unit.ProjectOf(u).RealPaths(dir), note))
	}
	for _, footprint := range footprints {
		for _, path := range footprint.Paths {
			note(c.at(unit.ProjectOf(u).RealPaths(path)))
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

func (c *Set) among(ctx context.Context, u *unit.Unit, folders []string, footprints []lang.Footprint) string {
	for _, dir := range folders {
		ofSibling := func(path string) bool {
			return dir == u.Dir && belongsToSibling(ctx, u, path) && !mayRead(folders, path)
		}
		if path := c.in(ctx, dir, ofSibling); path != "" {
			return path
		}
	}
	for _, footprint := range footprints {
		if path := c.consulted(footprint); path != "" {
			return path
		}
	}
	return ""
}

// belongsToSibling reports whether stackrun.hcl gives a file to another instance of the unit's folder. If the unit
// gets it too, it is among its named files; if the engine loads it unasked, it is every instance's.
func belongsToSibling(ctx context.Context, u *unit.Unit, path string) bool {
	if filepath.Dir(path) == u.Dir && module.IsLoadedUnasked(filepath.Base(path)) {
		return false
	}
	return slices.ContainsFunc(unit.Siblings(ctx, u), func(other *unit.Unit) bool {
		return slices.Contains(other.VarFiles, path) || slices.Contains(other.BackendConfig, path)
	})
}

// mayRead reports whether a module in one of the folders has a string that ends as the file's name does.
func mayRead(folders []string, file string) bool {
	ending := []byte(cmp.Or(filepath.Ext(file), filepath.Base(file)) + `"`)
	return slices.ContainsFunc(folders, func(dir string) bool {
		return discover.InModuleText(dir, func(text []byte) bool { return bytes.Contains(text, ending) })
	})
}

// TouchesStack reports whether a changed file bears on which components a generated stack has.
func (c *Set) TouchesStack(ctx context.Context, dir string) bool {
	origins := []*discover.Origin{c.project.OriginOf(dir)}
	if own := c.project.Generate(ctx, dir).Dirs; len(own) > 0 {
		origins = append(origins, c.project.OriginOf(own[0])) // it has what the stack's own file read
	}
	for _, o := range origins {
		for ; o != nil; o = o.Parent {
			if c.consulted(o.Stack) != "" || o.Source != "" && c.project.HasStackFile(o.Source) && c.atOrBelow(o.Source) != "" {
				return true
			}
		}
	}
	return false
}
