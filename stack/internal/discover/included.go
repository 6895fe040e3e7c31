package discover

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// IsParent reports whether the unit's file only exists to be included or read, as the
// terragrunt.hcl at the top of many older trees does.
func (u *Entry) IsParent(ctx context.Context) bool {
	if u.Plain || u.HasModule || u.tree.IsDeclaredUnit(u.Dir) {
		return false
	}
	file, err := u.Open(ctx)
	if err != nil || !file.Includable() {
		return false
	}
	t := u.tree
	for _, f := range t.FoldersBelow(ctx, u.Dir) {
		onlySettings := !file.MayWriteModule() && f.UnitFile != "" && f.Dir != u.Dir
		if onlySettings || slices.Contains(t.includesOf(ctx, f), u.File) {
			return true
		}
	}
	return len(t.includers(ctx)[u.File]) > 0
}

// parentKind tells a parent that could be a unit from one that plainly is none, for which it is "".
func (u *Entry) parentKind(ctx context.Context) partKind {
	file, _ := u.Open(ctx) // IsParent has opened it
	liesBelow := func(f Folder) bool { return f.Dir != u.Dir && f.UnitFile != "" }
	if !file.MayWriteModule() || slices.ContainsFunc(u.tree.FoldersBelow(ctx, u.Dir), liesBelow) {
		return ""
	}
	return IncludedPart
}

// isOnlyIncluded reports whether a file with a source is a part that units are made from. A unit that is applied
// may be included too, so it is none if it has .tf files, if a unit depends on it, or if a peer includes it.
func (u *Entry) isOnlyIncluded(ctx context.Context, file *lang.Unit) bool {
	if u.HasModule || !file.IncludesNothing() {
		return false
	}
	t := u.tree
	includers := t.includers(ctx)[u.File]
	return len(includers) > 0 && !slices.ContainsFunc(includers, u.isPeerOf) && !t.dependedOn(ctx)[u.Dir]
}

// isPeerOf reports whether the folder's path differs from the unit's in one name: it lies beside it, or in another environment or region.
func (u *Entry) isPeerOf(dir string) bool {
	if layer, _ := u.tree.Layers.Of(dir, ""); layer != u.Layer { // link reports the fault
		return false
	}
	own, other := strings.Split(u.Dir, "/"), strings.Split(dir, "/")
	if len(own) != len(other) {
		return false
	}
	var differing []string
	for i, name := range own {
		if name != other[i] {
			differing = append(differing, name)
		}
	}
	return len(differing) == 1 && !isOneOf(differing[0], sourceFolders)
}

// includers gives, for each unit file that others include, their folders.
func (t *Tree) includers(ctx context.Context) map[string][]string {
	return t.included.Get(func() map[string][]string {
		folders, includers := t.FoldersBelow(ctx, t.Area), map[string][]string{}
		for i, files := range parallel.Map(folders, func(f Folder) []string { return t.includesOf(ctx, f) }) {
			for _, file := range files {
				includers[file] = append(includers[file], folders[i].Dir)
			}
		}
		return includers
	})
}

func (t *Tree) includesOf(ctx context.Context, f Folder) []string {
	if f.UnitFile == "" {
		return nil
	}
	text, err := syntax.ReadFile(f.UnitFile)
	if err != nil || !bytes.Contains(text, []byte("include")) {
		return nil
	}
	file, err := t.Lang.OpenSource(f.UnitFile, text)
	if err != nil {
		return nil
	}
	return file.Includes(ctx)
}

// dependedOn holds the folders that are the dependency of a unit file which nothing includes.
func (t *Tree) dependedOn(ctx context.Context) map[string]bool {
	return t.awaited.Get(func() map[string]bool {
		folders := slices.DeleteFunc(t.FoldersBelow(ctx, t.Area), func(f Folder) bool { return f.UnitFile == "" || len(t.includers(ctx)[f.UnitFile]) > 0 })
		awaited := map[string]bool{}
		for _, edges := range parallel.Map(folders, func(f Folder) Declared { return t.entry(f.Dir, f).Declared(ctx) }) {
			if edges.Err == nil {
				for _, d := range edges.Dependencies {
					awaited[d.Path] = true
				}
			}
		}
		return awaited
	})
}
