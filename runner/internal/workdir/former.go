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
	// downloads is set if the folder was made for a unit at another path: it is
	// downloads/hash(that path). owner is that path, if it is known.
	owner, downloads string
	// doubt, if set, says why a state here may be another unit's. Such a state is never taken: it stops the run.
	doubt string
	// unitGone says that owner is no unit any more, and only resembles this one.
	unitGone bool
}

// stateAt returns where a former folder kept the state that now belongs at slot, or "". An absolute
// backend path is often made from the unit's path, so after a move only init's record has the old one.
func (p *preparation) stateAt(place formerDir, slot string) string {
	if !filepath.IsAbs(slot) {
		return filepath.Join(place.dir, slot)
	}
	if place.owner == "" || p.isUnit(place.owner) {
		return ""
	}
	return initializedState(place.dir)
}

// initializedState returns the path of the local state that the last init in dir was given, or "".
func initializedState(dir string) string {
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
		_, insideUnit := within(p.unit, downloads)
		// A download folder that units share is as large as the project: search it only for a unit that has no state yet.
		if !insideUnit && (b.remote || filepath.IsAbs(b.path) || p.hasAnyState()) {
			continue
		}
		for _, name := range namesIn(downloads) {
			if name != own && len(name) == len(own) {
				former = append(former, p.workdirsOfOtherPath(filepath.Join(downloads, name), insideUnit)...)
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
		for _, place := range p.workdirsBelow(downloads, true) {
			if place.owner, place.downloads = owner, downloads; p.resembles(place) {
				former = append(former, place.asPossibleRename())
			}
		}
	}
	return former
}

func (f formerDir) asPossibleRename() formerDir {
	f.doubt, f.unitGone = "made for "+f.owner+", which may be this unit under an earlier name", true
	return f
}

// resembles reports whether the unit that a folder was made for had this unit's name, or an identical unit file.
// Only those count as possible renames, or each unit that was deleted without a destroy would stop every new one.
func (p *preparation) resembles(place formerDir) bool {
	return filepath.Base(place.owner) == filepath.Base(p.unit) || slices.ContainsFunc(p.unitFiles(), func(name string) bool {
		then, err := os.ReadFile(filepath.Join(place.dir, name))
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

// workdirsOfOtherPath returns the working directories in dir, the downloads of a unit at another path,
// if that could be this unit before a move. insideUnit says that dir lies in this unit's folder.
func (p *preparation) workdirsOfOtherPath(dir string, insideUnit bool) (former []formerDir) {
	owner, movedAlong := p.ownerOf(dir)
	if !insideUnit && !movedAlong && (owner == "" || p.isUnit(owner)) {
		return nil
	}
	for _, place := range p.workdirsBelow(dir, true) {
		place.owner, place.downloads = owner, dir
		if movedAlong || insideUnit && owner == "" {
			former = append(former, place)
		} else if p.resembles(place) {
			former = append(former, place.asPossibleRename())
		}
	}
	return former
}

// ownerOf returns the unit path whose hash is the name of dir, if a record or a manifest tells. movedAlong says that
// the relative path from the downloads to the unit was the same then, so the two were moved or copied together.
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
