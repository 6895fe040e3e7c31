package workdir

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/backend"
)

// This file finds the folders in which a unit's local state may have been left. A copy lies at
// downloads/hash(unit)/hash(source), so each change of the unit's path, its source or its download
// folder leaves one behind. A state is taken only on evidence: it lies below the unit's own hash, or
// came along inside the unit's folder. A state that merely looks like the unit's stops the run, with the way out.

// A formerDir is a folder in which an engine may have run for the unit.
type formerDir struct {
	dir string
	// root is the copy of a source that dir lies in; "" for the unit's own folder.
	root string
	// owner is the path that the unit had then, if it was another and is known,
	// and downloads the folder named after that path.
	owner, downloads string
	// doubt says why a state here cannot be taken without asking.
	doubt string
	// orphan says that its unit is gone, and nothing but a likeness ties it to this one.
	orphan bool
}

// stateAt returns where h kept the state that is now at slot, or "". An absolute
// path is often made from the unit's, so after a move only the engine's own note tells.
func (p *preparation) stateAt(h formerDir, slot string) string {
	if !filepath.IsAbs(slot) {
		return filepath.Join(h.dir, slot)
	}
	if h.owner == "" || p.isUnit(h.owner) {
		return ""
	}
	return notedState(h.dir)
}

// notedState returns the local state that init has chosen in dir, or "".
func notedState(dir string) string {
	last, _ := backend.ReadRecord(filepath.Join(dir, ".terraform")) // a damaged one names none
	if last.Kind != "local" || last.Settings["path"] == nil {
		return ""
	}
	return hint.Below(dir, last.LocalFile(backend.DefaultWorkspace))
}

// formerDirs finds where the unit has run: in place, with another source or download folder, or at another path.
func (p *preparation) formerDirs(searchCopy bool) []formerDir {
	b := p.module.backend
	var former []formerDir
	if p.dir.Path != p.unit {
		former = append(former, formerDir{dir: p.unit})
	} else {
		former = append(former, formerDir{dir: p.copyPath()})
	}
	own := pathHash(p.unit)
	for _, downloads := range slices.Compact([]string{p.downloads, filepath.Join(p.unit, defaultDownloadDir)}) {
		former = append(former, p.workdirsBelow(filepath.Join(downloads, own), searchCopy)...)
		_, private := within(p.unit, downloads)
		// A shared folder is as large as the project: search it only for a unit that has no state yet.
		if !private && (b.remote || filepath.IsAbs(b.path) || p.hasAnyState()) {
			continue
		}
		for _, name := range namesIn(downloads) {
			if name != own && len(name) == len(own) {
				former = append(former, p.workdirsOfOtherPath(filepath.Join(downloads, name), private)...)
			}
		}
	}
	if !b.remote && !p.hasAnyState() {
		former = append(former, p.orphansBeside()...)
	}
	return former
}

// orphansBeside finds the folders beside the unit that git leaves when it pulls a rename: a cache, and no unit file.
func (p *preparation) orphansBeside() (former []formerDir) {
	for _, name := range namesIn(filepath.Dir(p.unit)) {
		owner := filepath.Join(filepath.Dir(p.unit), name)
		if p.isUnit(owner) {
			continue
		}
		downloads := filepath.Join(owner, defaultDownloadDir, pathHash(owner))
		for _, h := range p.workdirsBelow(downloads, true) {
			if h.owner, h.downloads = owner, downloads; p.suspectRename(&h) {
				former = append(former, h)
			}
		}
	}
	return former
}

// suspectRename marks h as an orphan, and reports whether its unit had this one's name or unit file.
// Without that likeness, each unit that was deleted without a destroy would stop every new one.
func (p *preparation) suspectRename(h *formerDir) bool {
	h.doubt, h.orphan = "made for "+h.owner+", which may be this unit under an earlier name", true
	return filepath.Base(h.owner) == filepath.Base(p.unit) || slices.ContainsFunc(p.unitFiles(), func(name string) bool {
		then, err := os.ReadFile(filepath.Join(h.dir, name))
		now, _ := os.ReadFile(filepath.Join(p.unit, name))
		return err == nil && bytes.Equal(then, now)
	})
}

func (p *preparation) hasAnyState() bool {
	return slices.ContainsFunc(p.module.backend.slots([]string{p.dir.Path}), func(slot string) bool {
		return exists(p.inUse(slot))
	})
}

// workdirsBelow returns the working directories below dir, which holds one copy for each source of one unit.
func (p *preparation) workdirsBelow(dir string, searchCopy bool) (former []formerDir) {
	for _, name := range namesIn(dir) {
		if root := filepath.Join(dir, name); len(name) == len(pathHash("")) && (root != p.root || searchCopy) {
			for _, dir := range workdirsIn(root) {
				former = append(former, formerDir{dir: dir, root: root})
			}
		}
	}
	return former
}

// workdirsOfOtherPath returns the working directories in dir if its unit could be this one, before a move.
func (p *preparation) workdirsOfOtherPath(dir string, private bool) (former []formerDir) {
	owner, movedAlong := p.ownerOf(dir)
	if !private && !movedAlong && (owner == "" || p.isUnit(owner)) {
		return nil
	}
	for _, h := range p.workdirsBelow(dir, true) {
		h.owner, h.downloads = owner, dir
		if movedAlong || private && owner == "" || p.suspectRename(&h) {
			former = append(former, h)
		}
	}
	return former
}

// ownerOf returns the unit that dir is named after, if a record or a manifest tells,
// and whether that unit stood to its downloads as this one does, so that both moved together.
func (p *preparation) ownerOf(dir string) (owner string, movedAlong bool) {
	name := filepath.Base(dir)
	toUnit, _ := filepath.Rel(filepath.Dir(dir), p.unit)
	var formerDownloads []string
	for _, source := range namesIn(dir) {
		root := filepath.Join(dir, source)
		if r := loadRecord(root); pathHash(r.Unit) == name {
			if owner = r.Unit; r.Downloads == filepath.Dir(dir) {
				return owner, false
			}
			formerDownloads = append(formerDownloads, r.Downloads)
		}
		for _, workdir := range workdirsIn(root) {
			for _, entry := range readManifest(filepath.Join(workdir, unitManifest)) {
				if downloads, _, ok := strings.Cut(entry.Path, "/"+name+"/"); ok {
					formerDownloads = append(formerDownloads, downloads)
					break
				}
			}
		}
	}
	for _, downloads := range formerDownloads {
		if unit := filepath.Join(downloads, toUnit); pathHash(unit) == name {
			return unit, true
		}
	}
	return owner, false
}
