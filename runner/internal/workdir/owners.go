package workdir

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/terragrunt"
)

// This file decides whose a local state is. One that two units could each have
// inherited goes to neither: both would manage, and destroy, the same resources.

// copiedMark is left in downloads that came along when a unit's folder was copied. It keeps
// their states from being taken later, when the original has been renamed or deleted.
const copiedMark = ownPrefix + "-copied"

// unitFile is the name of the unit's own file.
func (p *preparation) unitFile() string { return filepath.Base(p.Unit.File) }

// unitFiles are the names that make another folder a unit: the usual ones, and this unit's own, which a copy of it has too.
func (p *preparation) unitFiles() []string { return append(terragrunt.UnitFileNames(), p.unitFile()) }

func (p *preparation) isUnit(dir string) bool {
	return slices.ContainsFunc(p.unitFiles(), func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// ownStates drops the candidates that are certainly another unit's, and sets a doubt on those that may be.
// If the unit already has a state in use, the doubtful ones are dropped too.
func (p *preparation) ownStates(candidates []state, slot string, hasState bool) ([]state, error) {
	var kept []state
	foreign := map[string]bool{} // by lineage
	for _, s := range candidates {
		holder, err := p.otherOwner(&s, slot, hasState)
		if err != nil {
			return nil, err
		}
		switch {
		case holder != "":
			foreign[s.Lineage] = s.valid()
			if !hasState {
				p.notice("left %s alone: it is the state of %s", s.path, holder)
			}
		case s.foundIn.unitGone && p.Unit.Moved():
			// The runner takes that state through the engine, from where the moved block says.
		case s.foundIn.doubt == "" || !hasState && !s.isEmpty():
			kept = append(kept, s)
		}
	}
	// A folder that was moved and then copied holds the original's state under each of its paths.
	return slices.DeleteFunc(kept, func(s state) bool { return foreign[s.Lineage] && s.foundIn.downloads != "" }), nil
}

// otherOwner names the other unit that s certainly belongs to, or returns "". If s only may belong to another, it sets s.foundIn.doubt.
func (p *preparation) otherOwner(s *state, slot string, hasState bool) (holder string, err error) {
	place := &s.foundIn
	if place.doubt == "" {
		holder, place.doubt = p.siblingOwner(place.root)
	}
	switch {
	case holder != "" || place.doubt != "" || place.downloads == "" || sameUnitElsewhere(place.owner, p.unit):
		return holder, nil
	case place.owner != "" && p.isUnit(place.owner):
		return p.copiedFromUnit(s, slot)
	case hasState:
	case exists(place.owner) && p.hasLineage(place.owner, *s, slot):
		place.doubt = "copied with the folder from " + place.owner + ", which has it too"
	default:
		holder, place.doubt = p.otherHeir(*s, slot)
	}
	if holder == "" && exists(filepath.Join(place.downloads, copiedMark)) {
		place.doubt = "copied with the folder from " + place.owner + ", which has gone since"
	}
	return holder, nil
}

// copiedFromUnit decides for a state that was made at a path which is still a unit. If that unit has the state too,
// this folder is a copy of it. If not, this unit may have been renamed, and a new one given its old name.
func (p *preparation) copiedFromUnit(s *state, slot string) (holder string, err error) {
	place := &s.foundIn
	mark := filepath.Join(place.downloads, copiedMark)
	holder = place.owner + ", from which this folder was copied"
	switch {
	case exists(mark):
		return holder, nil
	case p.hasLineage(place.owner, *s, slot):
		return holder, os.WriteFile(mark, nil, 0o644)
	}
	place.doubt = "made for " + place.owner + ", which is still a unit but no longer has this state"
	return "", nil
}

// otherHeir looks for another unit that was copied or renamed from the same folder as this one. If it
// already uses s, it is the holder. If it only has s among its files, either unit could own it, which is a doubt.
func (p *preparation) otherHeir(s state, slot string) (holder, doubt string) {
	toDownloads, insideUnit := within(p.unit, s.foundIn.downloads)
	if !insideUnit {
		return "", ""
	}
	for _, other := range p.otherUnits() {
		inherited := filepath.Join(other, toDownloads)
		if !exists(inherited) || sameUnitElsewhere(other, p.unit) {
			continue
		}
		if p.hasLineage(other, s, slot) {
			return other, ""
		}
		twin := findLineage(s, slot, p.workdirsBelow(inherited, true))
		if twin != "" && !exists(filepath.Join(inherited, copiedMark)) {
			doubt = "one folder was copied, and " + other + " has this state too, at " + twin
		}
	}
	return "", doubt
}

// listOtherUnits returns the project's units and those beside this one, as a project without a marked root may end at the unit itself.
func (p *preparation) listOtherUnits(inProject []string) []string {
	for _, name := range namesIn(filepath.Dir(p.unit)) {
		if dir := filepath.Join(filepath.Dir(p.unit), name); dir != p.unit && p.isUnit(dir) {
			inProject = append(inProject, dir)
		}
	}
	slices.Sort(inProject)
	return slices.Compact(inProject)
}

// hasLineage reports whether another unit has, under its present path, a state of the lineage of s.
func (p *preparation) hasLineage(unit string, s state, slot string) bool {
	downloads := filepath.Dir(s.foundIn.downloads)
	if toDownloads, insideUnit := within(p.unit, downloads); insideUnit {
		downloads = filepath.Join(unit, toDownloads)
	}
	own := filepath.Join(downloads, pathHash(unit))
	former := append(p.workdirsBelow(own, true), formerDir{dir: unit})
	for _, name := range namesIn(own) { // a state may have been put by hand where nothing has run yet
		former = append(former, formerDir{dir: filepath.Join(own, name, p.subdir)})
	}
	return findLineage(s, slot, former) != ""
}

// findLineage returns a state in one of the folders that has the lineage of s, or "".
func findLineage(s state, slot string, former []formerDir) string {
	for _, place := range former {
		path := filepath.Join(place.dir, slot)
		if filepath.IsAbs(slot) {
			path = initializedState(place.dir)
		}
		if other, found := readState(path); found && other.Lineage == s.Lineage {
			return path
		}
	}
	return ""
}

var namesSource = regexp.MustCompile(`\bsource"?\s*[=:]`)

// siblingOwner names the other unit file in this folder that the copy at root was made for. Such units share
// their downloads, so the copy of a sibling's source looks like that of this unit's earlier source.
// Only stackrun records the unit file: for a copy that Terragrunt made there can be no more than a doubt.
func (p *preparation) siblingOwner(root string) (holder, doubt string) {
	if root == "" || root == p.root {
		return "", ""
	}
	usual := terragrunt.UnitFileNames()
	// A folder has one unit under the usual names, whichever of them it uses.
	isOther := func(name string) bool {
		return name != p.unitFile() && (!slices.Contains(usual, name) || !slices.Contains(usual, p.unitFile()))
	}
	if name := loadRecord(root).UnitFile; name != "" {
		if isOther(name) && exists(filepath.Join(p.unit, name)) {
			return filepath.Join(p.unit, name), ""
		}
		return "", ""
	}
	for _, name := range namesIn(p.unit) {
		if !isOther(name) || !strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".hcl") {
			continue
		}
		// Terragrunt's other files, such as that of a stack, are no units.
		text, _ := os.ReadFile(filepath.Join(p.unit, name))
		if slices.Contains(usual, name) || !strings.HasPrefix(name, "terragrunt.") && namesSource.Match(text) {
			return "", "perhaps made for " + name + " in the same folder; if so, plan that unit first"
		}
	}
	return "", ""
}

// sameUnitElsewhere reports whether two folders are one under two names, or the same place in two checkouts.
func sameUnitElsewhere(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return false
	}
	checkoutA, checkoutB := checkoutOf(a), checkoutOf(b)
	// A copied unit that is a checkout of its own is still a new unit.
	return os.SameFile(infoA, infoB) ||
		checkoutA != "" && checkoutB != "" && a != checkoutA && a[len(checkoutA):] == b[len(checkoutB):]
}
