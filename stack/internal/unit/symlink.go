package unit

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
)

// resolved returns a path without the symbolic links to folders in it. The path need not exist.
func (p *Project) resolved(path string) string {
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return p.resolvedPaths.Get(path, func() string {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 && disk.IsDir(path) {
			if target, err := filepath.EvalSymlinks(path); err == nil {
				return target
			}
		}
		return filepath.Join(p.resolved(parent), filepath.Base(path))
	})
}

// behindLinks returns the path under which a search finds the target of a dependency. Links
// that also lead to the dependent are kept, since the run knows both units by them.
func (u *Unit) behindLinks(target string) string {
	p := u.project
	actual := p.resolved(target)
	for dir := range disk.Upward(u.Dir) {
		if name, shared := glob.Within(dir, target); shared {
			if actual == filepath.Join(p.resolved(dir), name) {
				return target
			}
			break
		}
	}
	for dir := range disk.Upward(p.Area) {
		if name, inside := glob.Within(p.resolved(dir), actual); inside {
			return filepath.Join(dir, name)
		}
	}
	return actual
}

// unitBehind is UnitAt for a dependency, which may lead through a symbolic link. The link
// is a unit of its own if its place gives it another state, as path_relative_to_include does.
func (u *Unit) unitBehind(ctx context.Context, target string) (*Unit, error) {
	p := u.project
	if known := p.UnitOf(p.Found(target)); known != nil { // a search has found it, as it has most
		if _, isAlias := p.aliases.Load(target); !isAlias {
			return known, nil
		}
	}
	actual := u.behindLinks(target)
	found, err := p.UnitAt(ctx, actual)
	if actual == target || err != nil {
		return found, err
	}
	p.aliases.Store(target, true)
	alias, err := p.UnitAt(ctx, target)
	if found == nil || alias == nil {
		return alias, err
	}
	here, there := FactsOf(ctx, alias), FactsOf(ctx, found)
	switch {
	case here.State.Key == "":
		return found, nil
	case there.State.Key == "" && len(there.Faults) > 0: // it only evaluates where the link is
		return alias, nil
	case there.State.Key == "":
		return found, nil
	case here.State.IsLocal() && p.sameLocalState(alias, here.State.Key, found, there.State.Key):
		return found, nil
	case here.State.Key != there.State.Key || here.State.State() != there.State.State():
		return alias, nil
	}
	return found, nil
}

// sameLocalState takes states inside the two spellings of one folder for one, whatever the working directory is named.
func (p *Project) sameLocalState(a *Unit, fileOfA string, b *Unit, fileOfB string) bool {
	_, inA := glob.Within(a.Dir, fileOfA)
	_, inB := glob.Within(b.Dir, fileOfB)
	return inA && inB || p.resolved(fileOfA) == p.resolved(fileOfB)
}
