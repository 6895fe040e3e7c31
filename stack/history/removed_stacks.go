package history

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// droppedComponents returns the folders of the components that stacks have lost
// through a change in a file that they include or read.
func (h *History) droppedComponents(ctx context.Context, diff *git.Changes) []string {
	mayBeIncluded := func(path string) bool {
		name := filepath.Base(path)
		return filepath.Ext(name) == ".hcl" && name != lang.StackFile && !slices.Contains(h.Lang.UnitFiles(), name)
	}
	if !slices.ContainsFunc(diff.Paths, mayBeIncluded) {
		return nil
	}
	earlier := h.Lang.Reading(func(path string) ([]byte, error) {
		if _, changed := slices.BinarySearch(diff.Paths, path); !changed {
			return syntax.ReadFile(path)
		}
		if text, existed := diff.Before(ctx, path); existed {
			return text, nil
		}
		return nil, fs.ErrNotExist
	})
	s := discover.Search{Tree: h.Tree, Tolerant: true}
	_ = s.Run(ctx, h.Area) // as in FoldersBelow
	var dropped []string
	for _, dir := range s.StackDirs {
		path := filepath.Join(dir, lang.StackFile)
		old, oldErr := earlier.Open(path)
		current, err := h.Lang.Open(path)
		if oldErr != nil || err != nil || h.IsCopied(ctx, dir) || h.OriginOf(dir) != nil {
			continue
		}
		staying := current.ComponentDirs(ctx)
		dropped = append(dropped, slices.DeleteFunc(old.ComponentDirs(ctx), func(dir string) bool { return slices.Contains(staying, dir) })...)
	}
	return dropped
}

// IsInCatalogStack reports whether dir is where a stack file that only runs as a copy would put a component.
func (h *History) IsInCatalogStack(ctx context.Context, dir string) bool {
	stackDir, _, generated := strings.Cut(dir+"/", "/"+lang.StackDir+"/")
	return generated && h.HasStackFile(stackDir) && h.StackPartKind(ctx, discover.Folder{Dir: stackDir}) != "" && !h.WasGenerated(stackDir)
}

// DroppedFromNestedStacks returns the folders of the components that generated stacks have lost. Their source, its
// ref, their values or an autoinclude may be the cause, so each that the changes touch is generated as it was.
func (h *History) DroppedFromNestedStacks(ctx context.Context, stackDirs []string, ref string, diff *git.Changes) (dropped []string, warnings diag.Problems) {
	changed := changes.NewSet(h.Project, diff.Paths)
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(stackDirs))) {
		if h.OriginOf(dir) == nil || !changed.TouchesStack(ctx, dir) {
			continue
		}
		before, err := h.componentsBefore(ctx, ref, dir)
		if err != nil {
			warnings = append(warnings, &diag.Problem{Warning: true, Summary: fmt.Sprintf("It cannot be told whether the stack %s has lost units since %s", h.Show(dir), ref),
				Detail: "As it was then, it cannot be generated: " + err.Error()})
		}
		if now := h.Generate(ctx, dir); now.Err == nil {
			dropped = append(dropped, slices.DeleteFunc(before, func(old string) bool { return slices.Contains(now.Dirs, old) || h.MovedTo(ctx, old) != nil })...)
		}
	}
	return dropped, warnings
}

// componentsBefore returns the folders of the components that the stack in dir had at the merge base with ref.
func (h *History) componentsBefore(ctx context.Context, ref, dir string) ([]string, error) {
	past, err := h.atBase(ctx, ref)
	if err != nil {
		return nil, err
	}
	then := past.Prefix + dir
	if err := past.GenerateAround(ctx, then); err != nil || !disk.Exists(filepath.Join(then, lang.StackFile)) {
		return nil, err
	}
	generated := past.Generate(ctx, then)
	var dirs []string
	for _, component := range generated.Dirs {
		dirs = append(dirs, past.RealPaths(component))
	}
	return dirs, generated.Err
}
