package stack

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
)

// addAffected selects the named units that the changed files affect, or whose dependencies they do.
func (s *Selection) addAffected(ctx context.Context, named []*Unit, paths []string) error {
	p := s.Project
	all, err := p.load(ctx, named)
	if s.tolerated.absorb(err) != nil {
		return err
	}
	c := &changeSet{project: p, paths: slices.DeleteFunc(slices.Clone(paths), p.isByproduct)}
	if len(c.paths) == 0 {
		return nil
	}
	reasons := map[*Unit]string{}
	var direct []*Unit
	for i, file := range inParallel(all, func(u *Unit) string { return c.affecting(ctx, u) }) {
		if file != "" {
			reasons[all[i]] = p.show(file) + " changed"
			direct = append(direct, all[i])
		}
	}
	spread(direct, all, func(dependent, dependency *Unit) { reasons[dependent] = "depends on " + dependency.Path })
	for _, u := range named {
		if why := reasons[u]; why != "" {
			s.add(u, why)
		}
	}
	return nil
}

// isByproduct reports whether a run writes the file, which a tree need not have told git to ignore.
func (p *Project) isByproduct(path string) bool {
	name, _ := glob.Within(p.loader.RepoRoot(p.Dir), path)
	return byproduct.MatchString(name) || p.originOf(path).copied(path)
}

var byproduct = regexp.MustCompile(`\.tfstate(\.[^/]*(backup|info))?$|(^|/)\.(terraform/|terragrunt-(cache|stack)/|stackrun)`)

// copied reports whether path is generated from the origin's source.
func (o *origin) copied(path string) bool {
	if o == nil {
		return false
	}
	name, _ := glob.Within(o.dir, path)
	return lang.IsGenerated(name) || o.source == "" || exists(filepath.Join(o.source, name))
}

// A changeSet answers which changed file, if any, touches a place.
type changeSet struct {
	project *Project
	paths   []string // sorted
	isUnit  memo[string, bool]
	spelled memo[string, []string]
}

func (c *changeSet) below(dir string) []string {
	start, _ := slices.BinarySearch(c.paths, dir+"/")
	end, _ := slices.BinarySearch(c.paths, dir+"0") // '0' follows '/'
	return c.paths[start:end]
}

// at looks at a path, where it leads if it is a link, and at the submodule or link that may hold it.
func (c *changeSet) at(path string) string {
	for _, spelling := range c.spellings(path) {
		for dir := range upward(spelling) {
			if _, found := slices.BinarySearch(c.paths, dir); found {
				return dir
			}
		}
	}
	return ""
}

// spellings returns path and, if links lead elsewhere, the path under which git knows that place.
func (c *changeSet) spellings(path string) []string {
	return c.spelled.get(path, func() []string {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil || resolved == path {
			return []string{path}
		}
		dir, _ := filepath.EvalSymlinks(c.project.Dir) // it exists
		name, _ := filepath.Rel(dir, resolved)         // both are absolute
		return []string{path, filepath.Join(c.project.Dir, name)}
	})
}

// in looks at a folder and all below it, but for the units that lie there.
func (c *changeSet) in(ctx context.Context, dir string) string {
	for _, spelling := range c.spellings(dir) {
		for _, path := range c.below(spelling) {
			if !c.inOtherUnit(ctx, spelling, path) {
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

func (c *changeSet) atOrBelow(path string) string {
	for _, spelling := range c.spellings(path) {
		if below := c.below(spelling); len(below) > 0 {
			return below[0]
		}
	}
	return c.at(path)
}

func (c *changeSet) inOtherUnit(ctx context.Context, top, path string) bool {
	for dir := range upward(filepath.Dir(path)) {
		if dir == top {
			break
		}
		if c.isUnit.get(dir, func() bool {
			f, _ := c.project.readFolder(dir) // one that cannot be read is no unit
			return c.project.candidate(ctx, f) != nil
		}) {
			return true
		}
	}
	return false
}

func (c *changeSet) consulted(f lang.Footprint) string {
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

// affecting returns a changed file that bears on the unit; "" if there is none.
func (c *changeSet) affecting(ctx context.Context, u *Unit) string {
	folders, footprints := u.watched(ctx)
	for _, dir := range folders {
		if path := c.in(ctx, dir); path != "" {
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
