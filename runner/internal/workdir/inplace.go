package workdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/module"
)

// belongsInPlace decides for a unit without a source. Terragrunt ran those in
// their own folder before 1.0 and runs them in a copy since, so there are trees
// whose paths lead somewhere only from the one, or only from the other.
func (p *preparation) belongsInPlace() bool {
	forPlace, forCopy := false, false
	for _, r := range p.module.references {
		if r.Path == p.module.backend.path {
			continue
		}
		fromUnit, fromCopy := p.leadsSomewhere(p.unit, r), p.leadsSomewhere(p.copyPath(), r)
		if fromUnit != fromCopy && r.IsSource {
			return fromUnit // init would fail in the other place
		}
		forPlace = forPlace || fromUnit && !fromCopy
		forCopy = forCopy || fromCopy && !fromUnit
	}
	return !forCopy && (forPlace || p.hasStateInPlace())
}

// leadsSomewhere reports whether a path in the module's code finds its target if the engine runs in dir.
func (p *preparation) leadsSomewhere(dir string, r module.NamedPath) bool {
	path := filepath.Join(dir, r.Path)
	if dir == p.unit && isStateName(path) {
		return exists(path) || p.isUnit(filepath.Dir(path)) // which may be applied before this one
	}
	// A folder above the copy may not exist before the first run. It counts only if it lies outside the downloads.
	if _, above := within(path, p.root); above {
		_, own := within(p.downloads, path)
		return !own
	}
	return exists(path)
}

// hasStateInPlace keeps a local state where it is, unless the copy has gone on
// from it. Every version of Terragrunt finds a state in the unit's folder.
func (p *preparation) hasStateInPlace() bool {
	b := p.module.backend
	if b.remote || filepath.IsAbs(b.path) {
		return false
	}
	if !filepath.IsLocal(b.path) {
		fromCopy := filepath.Join(p.copyPath(), b.path)
		if file, _ := lstat(fromCopy); file.isRegular() {
			return false
		}
		// A path with ".." that ends inside the download folder was written for a run in place.
		_, amongDownloads := within(p.downloads, fromCopy)
		return amongDownloads || exists(filepath.Join(p.unit, b.path))
	}
	found := false
	for _, slot := range b.slots([]string{p.unit}) {
		own, ok := readState(filepath.Join(p.unit, slot))
		copied, _ := readState(filepath.Join(p.copyPath(), slot))
		if ok && copied.valid() && (!own.valid() || copied.supersedes(own)) {
			return false
		}
		found = found || ok
	}
	return found
}

func (p *preparation) prepareInPlace() error {
	p.dir.Path = p.unit
	if err := p.openRoot(); err != nil {
		return err
	}
	generatedFiles, err := p.generateOutside("")
	if err != nil {
		return err
	}
	if err := p.gatherStates(true); err != nil {
		return err
	}
	if err := p.linkStateForTerragrunt(); err != nil {
		return err
	}
	if err := p.publishStatesRead(); err != nil {
		return err
	}
	files, err := listInPlace(p.unit, p.ignored())
	if err != nil {
		return err
	}
	files.omit(func(name string) bool { return p.module.backend.holdsState(name) || p.record.Outside[name].Sum != "" })
	p.dir.digested = []listing{files, generatedFiles, p.module.outsideFiles(p.unit, p.unit, p.ignored())}
	p.dir.folders, p.dir.ignore = p.module.userFolders(p.unit, p.unit, p.unit), p.ignored()
	return p.saveRecord()
}

// linkStateForTerragrunt makes a backend path with ".." lead to the same file from Terragrunt's copy.
func (p *preparation) linkStateForTerragrunt() error {
	b := p.module.backend
	link := filepath.Join(p.copyPath(), b.path)
	_, amongDownloads := within(p.downloads, link)
	if _, err := lstat(link); err == nil || b.remote || filepath.IsAbs(b.path) || filepath.IsLocal(b.path) || !amongDownloads {
		return nil
	}
	state := filepath.Join(p.unit, b.path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.MkdirAll(filepath.Dir(state), 0o755)); err != nil {
		return err
	}
	return os.Symlink(state, link)
}

// publishStatesRead serves a terraform_remote_state that looks in another unit's
// folder while that unit has run in its copy. From then on that unit runs in place.
func (p *preparation) publishStatesRead() error {
	for _, r := range p.module.references {
		path := filepath.Join(p.unit, r.Path)
		producer := filepath.Dir(path)
		if !isStateName(path) || !p.isUnit(producer) {
			continue
		}
		downloads := []string{filepath.Join(producer, defaultDownloadDir), p.downloads}
		for _, dir := range slices.Compact(downloads) {
			copied, _ := readState(filepath.Join(dir, pathHash(producer), pathHash(fileURL(producer)), filepath.Base(path)))
			if there, found := readState(path); copied.valid() && (!found || copied.supersedes(there)) {
				if err := saveFile(path, copied.text); err != nil {
					return fmt.Errorf("putting the state of %s where terraform_remote_state reads it: %w", producer, err)
				}
				p.notice("put the state of %s in that folder, where terraform_remote_state reads it", producer)
			}
		}
	}
	return nil
}
