package runner

// This file tells later units which files a plan changes, and the planner where a unit finds its files.

import (
	"context"
	"maps"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/planner"
	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/module"
)

func (t *turn) announceWrites(p *prepared, d *draft) {
	news := upstream{writes: map[planner.Write]bool{}}
	for _, write := range t.describe(p).Writes(d.Details, p.Dir()) {
		news.writes[write] = true
	}
	if len(d.unplannedTypes) > 0 && p.Module.MayWriteFiles() {
		news.writes[planner.Write{Unit: t.unit.Path}] = true
	}
	t.run.tellWaiters(t.unit, news, false)
}

func (p *prepared) files(ctx context.Context, earlier upstream) planner.Files {
	writes := maps.Clone(earlier.writes)
	if unread := earlier.pending[planner.AnyType]; unread != "" {
		writes[planner.Write{Unit: unread}] = true
	}
	if len(writes) == 0 {
		return planner.Files{}
	}
	versioned := map[string]bool{}
	files := planner.Files{Writes: writes, Dir: p.Dir(), Origins: []string{p.Unit.Dir}, Own: p.Module.Dirs(), Versioned: func(path string) bool {
		if _, asked := versioned[path]; !asked {
			versioned[path] = changes.Versioned(ctx, path)
		}
		return versioned[path]
	}}
	if source := p.Config.Source; source.Dir != "" {
		files.Origins = append(files.Origins, filepath.Join(source.Dir, source.Subdir))
	}
	if !p.Unit.Plain { // the copy of all its source
		files.Own = append(files.Own, p.Config.DownloadDir)
	}
	files.Configuration = changes.Consulted(p.Config)
	for _, path := range p.VarFiles() {
		files.Configuration = append(files.Configuration, module.FileRead{Path: path})
	}
	return files
}
