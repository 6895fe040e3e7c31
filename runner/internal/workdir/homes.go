package workdir

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// home is a folder in which an engine may have run for the unit.
type home struct {
	dir string
	// root is the copy of a source that dir lies in; "" for the unit's own folder.
	root string
	// owner is the path that the unit had then, if it was another and is known,
	// and downloads the folder named after that path.
	owner, downloads string
	// doubt says why a state here cannot be taken without asking.
	doubt string
	// leftBehind says that it only resembles the unit, and did not come along with its folder.
	leftBehind bool
}

// stateAt returns where a home kept the state that is now at slot, or "". An absolute
// path is often made from the unit's, so after a move only the engine's own note tells.
func (p *preparation) stateAt(h home, slot string) string {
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
	var note struct {
		Backend struct {
			Type   string
			Config struct{ Path string }
		}
	}
	text, _ := os.ReadFile(filepath.Join(dir, ".terraform", defaultState))
	if json.Unmarshal(text, &note) != nil || note.Backend.Type != "local" || note.Backend.Config.Path == "" {
		return ""
	}
	if path := note.Backend.Config.Path; filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, note.Backend.Config.Path)
}

// formerHomes finds where the unit has run: in place, with another source or download folder, or at another path.
func (p *preparation) formerHomes(searchCopy bool) []home {
	b := p.module.backend
	var homes []home
	if p.dir.Path != p.unit {
		homes = append(homes, home{dir: p.unit})
	} else {
		homes = append(homes, home{dir: p.copyPath()})
	}
	own := pathHash(p.unit)
	for _, downloads := range slices.Compact([]string{p.downloads, filepath.Join(p.unit, defaultDownloadDir)}) {
		homes = append(homes, p.homesOf(filepath.Join(downloads, own), searchCopy)...)
		_, private := within(p.unit, downloads)
		// A shared folder is as large as the project: search it only for a unit that has no state yet.
		if !private && (b.remote || filepath.IsAbs(b.path) || p.hasAnyState()) {
			continue
		}
		for _, name := range namesIn(downloads) {
			if name != own && len(name) == len(own) {
				homes = append(homes, p.homesAtOtherPath(filepath.Join(downloads, name), private)...)
			}
		}
	}
	if !b.remote && !p.hasAnyState() {
		homes = append(homes, p.homesLeftBehind()...)
	}
	return homes
}

// homesLeftBehind finds the folders beside the unit that git leaves when it pulls a rename: a cache, and no unit file.
func (p *preparation) homesLeftBehind() (homes []home) {
	for _, name := range namesIn(filepath.Dir(p.unit)) {
		owner := filepath.Join(filepath.Dir(p.unit), name)
		if p.isUnit(owner) {
			continue
		}
		downloads := filepath.Join(owner, defaultDownloadDir, pathHash(owner))
		for _, h := range p.homesOf(downloads, true) {
			if p.resembles(owner, h.dir) {
				h.owner, h.downloads = owner, downloads
				h.doubt, h.leftBehind = perhapsRenamed(owner), true
				homes = append(homes, h)
			}
		}
	}
	return homes
}

func perhapsRenamed(owner string) string {
	return "made for " + owner + ", which may be this unit under an earlier name"
}

func (p *preparation) hasAnyState() bool {
	return slices.ContainsFunc(p.module.backend.slots([]string{p.dir.Path}), func(slot string) bool {
		return exists(p.inUse(slot))
	})
}

// homesOf returns the working directories below dir, which holds one copy for each source of one unit.
func (p *preparation) homesOf(dir string, searchCopy bool) (homes []home) {
	for _, name := range namesIn(dir) {
		if root := filepath.Join(dir, name); len(name) == len(pathHash("")) && (root != p.root || searchCopy) {
			for _, dir := range homesIn(root) {
				homes = append(homes, home{dir: dir, root: root})
			}
		}
	}
	return homes
}

// homesAtOtherPath returns the working directories in dir if its unit could be this one, before a move.
func (p *preparation) homesAtOtherPath(dir string, private bool) (homes []home) {
	owner, movedAlong := p.ownerOf(dir)
	if !private && !movedAlong && (owner == "" || p.isUnit(owner)) {
		return nil
	}
	for _, h := range p.homesOf(dir, true) {
		h.owner, h.downloads = owner, dir
		if !movedAlong && (!private || owner != "") {
			if !p.resembles(owner, h.dir) {
				continue
			}
			h.doubt, h.leftBehind = perhapsRenamed(owner), true
		}
		homes = append(homes, h)
	}
	return homes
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
		for _, home := range homesIn(root) {
			for _, entry := range readManifest(filepath.Join(home, unitManifest)) {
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
