package workdir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/stackrun/stackrun/stack/backend"
)

// MovedOutput is all that a state holds once it has been carried away. Its value
// leads from the unit's old folder to the new one.
const MovedOutput = "stackrun_moved_to"

// state is a state file. OpenTofu leaves the lineage and serial of an encrypted one readable.
type state struct {
	Lineage   string
	Serial    uint64
	Encrypted string `json:"encryption_version"`

	path    string
	text    []byte
	foundIn formerDir
}

// readState reports whether anything is at path. The state is not valid if that is empty, garbled or unreadable.
func readState(path string) (s state, found bool) {
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(text, &s) != nil {
		s = state{}
	}
	s.path, s.text = path, text
	return s, !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

func isState(contents []byte) bool {
	var s state
	return json.Unmarshal(contents, &s) == nil && s.valid()
}

func (s state) valid() bool { return s.Lineage != "" }

// supersedes reports whether s is a later version of old.
func (s state) supersedes(old state) bool {
	return s.valid() && s.Lineage == old.Lineage && s.Serial > old.Serial && s.hasTakenOver() == old.hasTakenOver()
}

// hasTakenOver says that the state is in the place of one that has moved, whose lineage the engine has given it.
func (s state) hasTakenOver() bool { return bytes.Contains(s.text, []byte(`\"kind\":\"vacated\"`)) }

type stateContents struct {
	Resources []any
	Outputs   map[string]any
	Modules   []any // before Terraform 0.12
}

func (s state) contents() (c stateContents) {
	_ = json.Unmarshal(s.text, &c) // what cannot be decoded is the engine's to report
	return c
}

// isEmpty is true of a state with no resources and no outputs, as destroy leaves it.
func (s state) isEmpty() bool {
	c := s.contents()
	return s.valid() && s.Encrypted == "" && len(c.Resources)+len(c.Outputs)+len(c.Modules) == 0
}

// isContainedIn reports whether other is the same state or a later version, so that nothing is lost by using it.
func (s state) isContainedIn(other state) bool {
	return other.supersedes(s) ||
		s.valid() && s.Lineage == other.Lineage && s.Serial == other.Serial && reflect.DeepEqual(s.contents(), other.contents())
}

// slots returns one slot for each workspace that any of the folders has. A slot is the path of a
// workspace's state from the working directory, or an absolute one if the backend's is.
func (b stateFiles) slots(folders []string) []string {
	var slots []string
	if b.remote {
		return nil
	}
	slots = append(slots, b.path)
	for _, workdir := range folders {
		for _, workspace := range namesIn(filepath.Join(workdir, b.workspaces)) {
			if slot := filepath.Join(b.workspaces, workspace, defaultState); !filepath.IsAbs(slot) && !slices.Contains(slots, slot) {
				slots = append(slots, slot)
			}
		}
	}
	return slots
}

// gatherStates brings the unit's newest local states to the working directory, from wherever it has run before.
// Other folders of the present copy are searched only if searchCopy says that it may have run there.
func (p *preparation) gatherStates(searchCopy bool) error {
	former := p.formerDirs(searchCopy)
	dirs := make([]string, len(former))
	for i, place := range former {
		dirs[i] = place.dir
	}
	for _, slot := range p.module.backend.slots(dirs) {
		if err := p.gather(slot, former); err != nil {
			return err
		}
	}
	return p.gatherErrored(former)
}

// gather puts the newest version of one workspace's state at slot, or fails if it cannot tell which that is.
func (p *preparation) gather(slot string, former []formerDir) error {
	target := p.inUse(slot)
	candidates := p.candidates(slot, former)
	if len(candidates) == 0 {
		return nil
	}
	current, found := readState(target)
	if found && !current.valid() {
		return nil // the runner reports it
	}
	contenders, err := p.contenders(slot, current, candidates)
	if err != nil {
		return err
	}
	if len(contenders) > 1 || len(contenders) == 1 && (!contenders[0].valid() || contenders[0].foundIn.doubt != "") {
		return errAmbiguous(target, contenders)
	}
	if len(contenders) == 1 && contenders[0].path != target {
		if err := errors.Join(p.carrySelection(contenders[0].foundIn), p.carry(contenders[0], current)); err != nil {
			return err
		}
	}
	for _, s := range candidates {
		switch {
		case s.foundIn.dir == p.unit && s.valid():
			if err := p.setAsideWhenStale(s, target); err != nil {
				return err
			}
		case s.foundIn.dir == p.unit:
			p.notice("%s is empty or damaged, and Terragrunt would copy it over the state in use, %s: remove it", s.path, target)
		case len(contenders) == 1:
			p.record.Superseded[s.path], _ = stat(s.path)
		}
	}
	return nil
}

// inUse returns the absolute path at which the engine will look for the state of a slot.
func (p *preparation) inUse(slot string) string {
	if filepath.IsAbs(slot) {
		return slot
	}
	return filepath.Join(p.dir.Path, slot)
}

// setAsideWhenStale deals with a state in the unit's folder, which Terragrunt copies over the one
// in use at every run. It may stay for as long as that would lose nothing.
func (p *preparation) setAsideWhenStale(s state, inUse string) error {
	setAside := func() (bool, error) {
		current, _ := readState(inUse)
		there, _ := readState(s.path)
		if !current.valid() || current.isContainedIn(s) || !bytes.Equal(there.text, s.text) {
			return false, nil
		}
		return true, os.Rename(s.path, backupName(s))
	}
	stale, err := setAside()
	if stale {
		p.notice("%s is kept as %s: the state in use is %s", s.path, filepath.Base(backupName(s)), inUse)
	} else {
		p.dir.onClose = append(p.dir.onClose, func() error { _, err := setAside(); return err })
	}
	return err
}

// carrySelection keeps what `workspace select` chose, without which a carried workspace would be built again as "default".
func (p *preparation) carrySelection(from formerDir) error {
	workspace, err := os.ReadFile(filepath.Join(from.dir, workspaceSelection))
	if err != nil || exists(filepath.Join(p.dir.Path, workspaceSelection)) {
		return ignoreMissing(err)
	}
	return saveFile(filepath.Join(p.dir.Path, workspaceSelection), workspace)
}

// SelectedIn returns the workspace that `workspace select` has chosen in a unit's folder or in its copies; "" for the default one.
func SelectedIn(unit string) (workspace string) {
	look := func(dir string) {
		text, _ := os.ReadFile(filepath.Join(dir, workspaceSelection)) // most have none
		if name := strings.TrimSpace(string(text)); name != backend.DefaultWorkspace {
			workspace = cmp.Or(workspace, name)
		}
	}
	look(unit)
	_ = filepath.WalkDir(filepath.Join(unit, defaultDownloadDir), func(path string, entry fs.DirEntry, err error) error { // it returns none
		if err == nil && entry.IsDir() && entry.Name() == filepath.Dir(workspaceSelection) {
			look(filepath.Dir(path))
			return filepath.SkipDir
		}
		return nil
	})
	return workspace
}

// candidates returns the states at slot in the former folders, but for those that an earlier run has found superseded.
func (p *preparation) candidates(slot string, former []formerDir) (found []state) {
	inUse, _ := stat(p.inUse(slot))
	for _, place := range former {
		path := p.stateAt(place, slot)
		file, err := stat(path)
		if err != nil || file == inUse || file == p.record.Superseded[path] || place.dir == p.unit && !filepath.IsLocal(slot) ||
			slices.ContainsFunc(found, func(s state) bool { return s.path == path }) {
			continue
		}
		s, _ := readState(path)
		s.foundIn = place
		// If a moved block names the unit, the runner carries a state that lies outside the cache. It leaves
		// a state with only MovedOutput at the old path, whose higher serial must not make that the newest.
		// Once the unit has a state, what is at that path may be a new unit's, which has inherited the lineage.
		if _, inside := within(place.dir, path); place.owner != "" && !inside && (p.Unit.Moved() || exists(p.inUse(slot))) {
			p.record.Superseded[path] = file
		} else if s.contents().Outputs[MovedOutput] == nil {
			found = append(found, s)
		}
	}
	return found
}

// contenders returns those of current and the candidates that no other supersedes. More than one is a conflict.
// current is the state in use, and not valid if there is none.
func (p *preparation) contenders(slot string, current state, candidates []state) ([]state, error) {
	var contenders []state
	if current.valid() {
		contenders = append(contenders, current)
	}
	candidates, err := p.ownStates(candidates, slot, current.valid())
	if err != nil {
		return nil, err
	}
	for _, s := range candidates {
		// With a state in use, a candidate matters only if it is a later version, or if one of the two
		// is in the unit's folder and the other in the copy: Terragrunt would overwrite the copy's.
		clashes := s.valid() && (s.foundIn.dir == p.unit || s.foundIn.dir == p.copyPath())
		if current.valid() && !clashes && !s.supersedes(current) || slices.ContainsFunc(contenders, s.isContainedIn) {
			continue
		}
		contenders = append(slices.DeleteFunc(contenders, s.supersedes), s)
	}
	if len(contenders) > 1 {
		if live := slices.DeleteFunc(slices.Clone(contenders), state.isEmpty); len(live) > 0 {
			return live, nil
		}
		return contenders[:1], nil
	}
	return contenders, nil
}

// carry copies a state, with its backup, to where old is or would be. The
// original stays, for Terragrunt to find if the change is taken back.
func (p *preparation) carry(s, old state) error {
	if old.valid() {
		if err := saveFile(backupName(old), old.text); err != nil {
			return err
		}
	}
	if backup, err := os.ReadFile(s.path + ".backup"); err == nil && !exists(old.path+".backup") {
		if err := saveFile(old.path+".backup", backup); err != nil {
			return err
		}
	}
	p.notice("carried the state from %s to %s", s.path, old.path)
	return saveFile(old.path, s.text)
}

func backupName(s state) string { return fmt.Sprintf("%s.%.8s.backup", s.path, sumOf(s.text)) }

// gatherErrored brings along errored.tfstate, which an engine writes when its backend refuses a state.
// The original is renamed, or it would come back after the user has pushed or deleted it.
func (p *preparation) gatherErrored(former []formerDir) error {
	target := filepath.Join(p.dir.Path, backend.ErroredFile)
	candidates, err := p.ownStates(p.candidates(backend.ErroredFile, former), backend.ErroredFile, false)
	if err != nil {
		return err
	}
	for _, s := range candidates {
		if s.foundIn.doubt != "" {
			continue
		}
		if there, found := readState(target); found && !bytes.Equal(there.text, s.text) {
			return errAmbiguous(target, []state{there, s})
		}
		if err := saveFile(target, s.text); err != nil {
			return err
		}
		if err := os.Rename(s.path, backupName(s)); err != nil {
			return err
		}
		p.notice("carried %s to %s", s.path, target)
	}
	return nil
}

func errAmbiguous(target string, states []state) error {
	var list strings.Builder
	for _, s := range states {
		about := fmt.Sprintf("lineage %s, serial %d", s.Lineage, s.Serial)
		if !s.valid() {
			about = "empty or damaged"
		}
		if s.foundIn.doubt != "" {
			about += "; " + s.foundIn.doubt
		}
		fmt.Fprintf(&list, "  %s (%s)\n", s.path, about)
	}
	return fmt.Errorf("cannot tell which local state to go on from. The candidates:\n%s"+
		"Put the right one at %s, and rename those that are not this unit's (add .old); then run again", &list, target)
}
