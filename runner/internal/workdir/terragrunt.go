package workdir

import (
	"bytes"
	"encoding/gob"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/lockfile"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// Terragrunt's notes in a copy. Before it copies, it deletes the files that a manifest lists.
const (
	sourceManifest = ".terragrunt-source-manifest" // what came from a local source
	unitManifest   = ".terragrunt-module-manifest" // what came from the unit
	revisionFile   = terragrunt.SourceRevisionFile // while it matches, the source is not copied again
)

var codeFile = regexp.MustCompile(`\.(tf|tofu|tfvars)(\.json)?$`)

func isCode(name string) bool     { return codeFile.MatchString(name) }
func isManifest(base string) bool { return base == sourceManifest || base == unitManifest }

// manifestEntry is one gob value of a manifest.
type manifestEntry struct {
	Path  string // absolute
	IsDir bool
}

// notes holds the stamps of those three files. If they differ from the record's, Terragrunt has run since stackrun did.
type notes struct {
	Source   stamp `json:"source"`
	Unit     stamp `json:"unit"`
	Revision stamp `json:"revision"`
}

func (p *preparation) readNotes() (n notes) {
	n.Source, _ = lstat(filepath.Join(p.root, sourceManifest))
	n.Unit, _ = lstat(filepath.Join(p.copyPath(), unitManifest))
	n.Revision, _ = lstat(filepath.Join(p.root, revisionFile))
	return n
}

func (p *preparation) notedRevision() string {
	text, _ := os.ReadFile(filepath.Join(p.root, revisionFile))
	return string(text)
}

// readManifest returns the entries before any damage.
func readManifest(path string) (entries []manifestEntry) {
	text, _ := os.ReadFile(path)
	for decoder := gob.NewDecoder(bytes.NewReader(text)); ; {
		var entry manifestEntry
		if decoder.Decode(&entry) != nil {
			return entries
		}
		entries = append(entries, entry)
	}
}

// takeOver adds what Terragrunt put in the copy to the record, so that it goes when it is no longer wanted.
func (p *preparation) takeOver() error {
	present, err := listFetched(p.root)
	if err != nil {
		return err
	}
	var manifests []string
	for _, dir := range append(slices.Collect(maps.Keys(present)), ".") {
		for base, from := range map[string]layer{sourceManifest: fromSource, unitManifest: fromUnit} {
			manifest := filepath.Join(p.root, dir, base)
			if dir != "." && !present[dir].Mode.IsDir() || !exists(manifest) {
				continue
			}
			manifests = append(manifests, manifest)
			for _, entry := range readManifest(manifest) {
				if name, ok := within(p.root, entry.Path); ok {
					p.adopt(name, present, from)
				}
			}
		}
	}
	if p.remote != "" && p.record.Terragrunt.Revision != p.readNotes().Revision {
		p.takeOverDownload(present)
	}
	for name, it := range present {
		if filepath.Dir(name) == p.subdir && isCode(name) && isSigned(it.origin) {
			p.adopt(name, present, generated)
		}
	}
	if err := p.saveRecord(); err != nil {
		return err
	}
	// A manifest may list a state, which Terragrunt would delete once the original is gone.
	for _, manifest := range manifests {
		if err := replaceFile(manifest, nil, 0o644); err != nil {
			return err
		}
	}
	return p.writeManifests()
}

// adopt records a file that Terragrunt put in the copy. It has no sum, so it is compared with its original once.
func (p *preparation) adopt(name string, present listing, from layer) {
	if _, known := p.record.Files[name]; !known && present[name].origin != "" && !isStateName(name) {
		p.record.Files[name] = placed{Layer: from, Mode: present[name].Mode}
	}
}

// keepWriteUnderTerragrunt marks a file that was written in the copy after Terragrunt had copied a local
// source, whose original has not changed since. To restore it would show as drift of the resource that wrote it.
func (p *preparation) keepWriteUnderTerragrunt(name string, it item) {
	copied := p.terragrunt.Source.Changed
	expectOriginals := slices.ContainsFunc(p.Config.Hooks, func(h stack.Hook) bool { return slices.Contains(h.Commands, "init-from-module") })
	if p.local == "" || it.Layer == generated || !it.Mode.IsRegular() || it.From.Changed >= copied || isCode(name) || filepath.Base(name) == lockfile.Name || p.holdsState(name) || expectOriginals {
		return
	}
	path := filepath.Join(p.root, name)
	if now, _ := lstat(path); now.isRegular() && now.Changed > max(copied, p.terragrunt.Unit.Changed) {
		it.Overwritten = true
		p.record.Files[name] = it.placed
	}
}

// takeOverDownload records a remote source that Terragrunt fetched, so that it need not be fetched again. No manifest
// lists its files, and Terragrunt leaves those of earlier revisions behind, so all other code in the copy counts as the source's.
func (p *preparation) takeOverDownload(present listing) {
	usable := p.record.Revision == "" && p.notedRevision() == p.revision
	source, hasCode := listing{}, false
	for name, it := range present {
		_, fromUnit := p.record.Files[name]
		rewritten := slices.ContainsFunc(p.Config.Generate, func(g stack.Generate) bool {
			return filepath.Join(p.subdir, g.Path) == name && !g.Disable && (g.IfExists != "skip" || isSigned(it.origin))
		})
		if fromUnit && !it.Mode.IsDir() || rewritten || isStateName(name) {
			continue
		}
		source[name] = it
		if isCode(name) {
			hasCode = true
			usable = usable && !isSigned(it.origin) // a stale block's file, or the source's own?
			p.adopt(name, present, fromSource)
		}
	}
	p.record.Revision = ""
	if usable && hasCode {
		p.noteFetched(source, true)
		for name, it := range source {
			p.record.Files[name] = it.placed
		}
	}
}

// handOver saves the record, and writes Terragrunt's notes so that it can go on from here.
// The revision is written only for a complete copy of a remote source: without it, Terragrunt copies again.
func (p *preparation) handOver(complete bool) error {
	revision := filepath.Join(p.root, revisionFile)
	if err := ignoreMissing(os.Remove(revision)); err != nil {
		return err
	}
	if complete && p.remote != "" {
		if err := replaceFile(revision, []byte(p.revision), 0o640); err != nil {
			return err
		}
	}
	return p.writeManifests()
}

func (p *preparation) writeManifests() error {
	var source, unit bytes.Buffer
	sourceList, unitList := gob.NewEncoder(&source), gob.NewEncoder(&unit)
	for _, name := range slices.Sorted(maps.Keys(p.record.Files)) {
		file, list := p.record.Files[name], unitList
		if file.Layer == fromSource {
			list = sourceList
		}
		if file.Mode.IsDir() || file.Layer == fromSource && p.remote != "" {
			continue
		}
		if err := list.Encode(manifestEntry{Path: filepath.Join(p.root, name)}); err != nil {
			return err
		}
	}
	if err := replaceFile(filepath.Join(p.root, sourceManifest), source.Bytes(), 0o644); err != nil {
		return err
	}
	// The folder is not there before the first copy, and a link in a download could lead anywhere.
	if dir, err := filepath.EvalSymlinks(p.copyPath()); err == nil && p.isInCopy(dir) {
		if err := replaceFile(filepath.Join(dir, unitManifest), unit.Bytes(), 0o644); err != nil {
			return err
		}
	}
	p.record.Terragrunt = p.readNotes()
	return p.saveRecord()
}

func (p *preparation) isInCopy(resolved string) bool {
	root, err := filepath.EvalSymlinks(p.root)
	_, inside := within(root, resolved)
	return err == nil && inside
}

// workdirsIn returns the folders of a copy in which an engine has run. States
// anywhere else in it were only copied there, and are not this unit's.
func workdirsIn(root string) (former []string) {
	marked := exists(filepath.Join(root, sourceManifest)) || exists(filepath.Join(root, recordFile))
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
		case entry.Name()[0] == '.' || entry.Name() == defaultWorkspaces:
			return fs.SkipDir
		case exists(filepath.Join(path, unitManifest)):
			former = append(former, path)
			return fs.SkipDir
		case !marked:
			former = append(former, path)
		}
		return nil
	})
	return former
}
