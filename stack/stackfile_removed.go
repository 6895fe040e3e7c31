package stack

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// droppedComponents returns the folders of the components that stacks have lost
// through a change in a file that they include or read.
func (p *Project) droppedComponents(ctx context.Context, changes *git.Changes) []string {
	mayBeIncluded := func(path string) bool {
		name := filepath.Base(path)
		return filepath.Ext(name) == ".hcl" && name != lang.StackFile && !slices.Contains(p.loader.UnitFiles(), name)
	}
	if !slices.ContainsFunc(changes.Paths, mayBeIncluded) {
		return nil
	}
	earlier := p.loader.Reading(func(path string) ([]byte, error) {
		if _, changed := slices.BinarySearch(changes.Paths, path); !changed {
			return syntax.ReadFile(path)
		}
		if text, existed := changes.Before(ctx, path); existed {
			return text, nil
		}
		return nil, fs.ErrNotExist
	})
	s := search{project: p, tolerant: true}
	_ = s.run(ctx, p.area) // as in foldersBelow
	var dropped []string
	for _, dir := range s.stackDirs {
		path := filepath.Join(dir, lang.StackFile)
		old, oldErr := earlier.Open(path)
		current, err := p.loader.Open(path)
		if oldErr != nil || err != nil || p.isCopied(ctx, dir) || p.originOf(dir) != nil {
			continue
		}
		staying := current.ComponentDirs(ctx)
		dropped = append(dropped, slices.DeleteFunc(old.ComponentDirs(ctx), func(dir string) bool { return slices.Contains(staying, dir) })...)
	}
	return dropped
}
