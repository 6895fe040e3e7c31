package stack

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// isParent reports whether the unit's file only exists to be included or read, as the
// terragrunt.hcl at the top of many older trees does.
func (u *Unit) isParent(ctx context.Context) bool {
	if u.Plain || u.hasModule {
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

// isPeerOf reports whether the folder lies beside the unit's, or has its name in another environment.
func (u *Unit) isPeerOf(dir string) bool {
	if layer, _ := u.project.layers.of(dir); layer != u.Layer { // link reports the fault
		return false
	}
	a, b := filepath.Dir(u.Dir), filepath.Dir(dir)
	return a == b || filepath.Base(u.Dir) == filepath.Base(dir) && filepath.Dir(a) == filepath.Dir(b)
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
