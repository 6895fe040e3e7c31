package stack

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// isParent reports whether the unit's file only exists to be included or read, as the
// terragrunt.hcl at the top of many older trees does.
func (u *Unit) isParent(ctx context.Context) bool {
	if u.Plain || u.hasModule || u.project.isDeclaredUnit(u.Dir) {
		return false
	}
	file, err := u.open(ctx)
	if err != nil || !file.Includable() {
		return false
	}
	p := u.project
	for _, f := range p.foldersBelow(ctx, u.Dir) {
		onlySettings := !file.MayWriteModule() && f.unitFile != "" && f.dir != u.Dir
		if onlySettings || slices.Contains(p.includesOf(ctx, f), u.File) {
			return true
		}
	}
	return len(p.includers(ctx)[u.File]) > 0
}

// parentKind tells a parent that could be a unit from one that plainly is none, for which it is "".
func (u *Unit) parentKind(ctx context.Context) partKind {
	file, _ := u.open(ctx) // isParent has opened it
	liesBelow := func(f folder) bool { return f.dir != u.Dir && f.unitFile != "" }
	if !file.MayWriteModule() || slices.ContainsFunc(u.project.foldersBelow(ctx, u.Dir), liesBelow) {
		return ""
	}
	return includedPart
}

// isOnlyIncluded reports whether a file with a source is a part that units are made from. A unit that is applied
// may be included too, so it is none if it has .tf files, if a unit depends on it, or if a peer includes it.
func (u *Unit) isOnlyIncluded(ctx context.Context, file *lang.Unit) bool {
	if u.hasModule || !file.IncludesNothing() {
		return false
	}
	p := u.project
	includers := p.includers(ctx)[u.File]
	return len(includers) > 0 && !slices.ContainsFunc(includers, u.isPeerOf) && !p.dependedOn(ctx)[u.Dir]
}

// isPeerOf reports whether the folder's path differs from the unit's in one name: it lies beside it, or in another environment or region.
func (u *Unit) isPeerOf(dir string) bool {
	if layer, _ := u.project.layers.of(dir); layer != u.Layer { // link reports the fault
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
func (p *Project) includers(ctx context.Context) map[string][]string {
	return p.included.get(func() map[string][]string {
		folders, includers := p.foldersBelow(ctx, p.area), map[string][]string{}
		for i, files := range inParallel(folders, func(f folder) []string { return p.includesOf(ctx, f) }) {
			for _, file := range files {
				includers[file] = append(includers[file], folders[i].dir)
			}
		}
		return includers
	})
}

func (p *Project) includesOf(ctx context.Context, f folder) []string {
	if f.unitFile == "" {
		return nil
	}
	text, err := syntax.ReadFile(f.unitFile)
	if err != nil || !bytes.Contains(text, []byte("include")) {
		return nil
	}
	file, err := p.loader.OpenSource(f.unitFile, text)
	if err != nil {
		return nil
	}
	return file.Includes(ctx)
}

// dependedOn holds the folders that are the dependency of a unit file which nothing includes.
func (p *Project) dependedOn(ctx context.Context) map[string]bool {
	return p.awaited.get(func() map[string]bool {
		folders := slices.DeleteFunc(p.foldersBelow(ctx, p.area), func(f folder) bool { return f.unitFile == "" || len(p.includers(ctx)[f.unitFile]) > 0 })
		awaited := map[string]bool{}
		for _, edges := range inParallel(folders, func(f folder) declaredEdges { return p.unit(f.dir, f).declaredEdges(ctx) }) {
			if edges.err == nil {
				for _, d := range edges.Dependencies {
					awaited[d.Path] = true
				}
			}
		}
		return awaited
	})
}
