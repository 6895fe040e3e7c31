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

// copiedMark is left in a unit's folder of downloads that was found to be a copy of a living unit's.
const copiedMark = ownPrefix + "-copied"

// unitFile is the name of the unit's own file.
func (p *preparation) unitFile() string { return filepath.Base(p.Unit.File) }

// unitFiles are the names that make another folder a unit. A copy of this one has this one's.
func (p *preparation) unitFiles() []string { return append(terragrunt.UnitFileNames(), p.unitFile()) }

func (p *preparation) isUnit(dir string) bool {
	return slices.ContainsFunc(p.unitFiles(), func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// ownStates returns the candidates that may be this unit's, with a doubt on those that may
// also be another's. If the unit has a state in use, the doubtful ones are dropped.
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
		case s.foundIn.orphan && p.Unit.Moved():
			// The runner takes that state through the engine, from where the moved block says.
		case s.foundIn.doubt == "" || !hasState && !s.tracksNothing():
			kept = append(kept, s)
		}
	}
	// A folder that was moved and then copied holds the original's state under each of its paths.
	return slices.DeleteFunc(kept, func(s state) bool { return foreign[s.Lineage] && s.foundIn.downloads != "" }), nil
}

// otherOwner names the unit whose state s certainly is, if that is another. It notes a doubt in s.
func (p *preparation) otherOwner(s *state, slot string, hasState bool) (holder string, err error) {
	h := &s.foundIn
	if h.doubt == "" {
		holder, h.doubt = p.ownerInFolder(h.root)
	}
	switch {
	case holder != "" || h.doubt != "" || h.downloads == "" || sameUnitElsewhere(h.owner, p.unit):
		return holder, nil
	case h.owner != "" && p.isUnit(h.owner):
		return p.copiedFromUnit(s, slot)
	case hasState:
	case exists(h.owner) && p.holds(h.owner, *s, slot):
		h.doubt = "copied with the folder from " + h.owner + ", which has it too"
	default:
		holder, h.doubt = p.otherCopy(*s, slot)
	}
	if holder == "" && exists(filepath.Join(h.downloads, copiedMark)) {
		h.doubt = "copied with the folder from " + h.owner + ", which has gone since"
	}
	return holder, nil
}

// copiedFromUnit tells a copied unit, whose folder came with the state of the original, from one whose old name was taken.
func (p *preparation) copiedFromUnit(s *state, slot string) (holder string, err error) {
	h := &s.foundIn
	mark := filepath.Join(h.downloads, copiedMark)
	holder = h.owner + ", from which this folder was copied"
	switch {
	case exists(mark):
		return holder, nil
	case p.holds(h.owner, *s, slot):
		return holder, os.WriteFile(mark, nil, 0o644)
	}
	h.doubt = "made for " + h.owner + ", which is still a unit but no longer has this state"
	return "", nil
}

// otherCopy looks for another unit that was copied or renamed from the same folder as this one. If it
// already uses s, it is the holder. If it only has s among its files, either unit could own it, which is a doubt.
func (p *preparation) otherCopy(s state, slot string) (holder, doubt string) {
	toDownloads, private := within(p.unit, s.foundIn.downloads)
	if !private {
		return "", ""
	}
	for _, other := range p.otherUnits() {
		inherited := filepath.Join(other, toDownloads)
		if !exists(inherited) || sameUnitElsewhere(other, p.unit) {
			continue
		}
		if p.holds(other, s, slot) {
			return other, ""
		}
		twin := sameLineage(s, slot, p.workdirsBelow(inherited, true))
		if twin != "" && !exists(filepath.Join(inherited, copiedMark)) {
			doubt = "one folder was copied, and " + other + " has this state too, at " + twin
		}
	}
	return "", doubt
}

// listOtherUnits adds the folders beside the unit, as a project without a marked root may end at the unit itself.
func (p *preparation) listOtherUnits(inProject []string) []string {
	for _, name := range namesIn(filepath.Dir(p.unit)) {
		if dir := filepath.Join(filepath.Dir(p.unit), name); dir != p.unit && p.isUnit(dir) {
			inProject = append(inProject, dir)
		}
	}
	slices.Sort(inProject)
	return slices.Compact(inProject)
}

// holds reports whether another unit has, under its present path, a state of the lineage of s.
func (p *preparation) holds(unit string, s state, slot string) bool {
	downloads := filepath.Dir(s.foundIn.downloads)
	if toDownloads, private := within(p.unit, downloads); private {
		downloads = filepath.Join(unit, toDownloads)
	}
	own := filepath.Join(downloads, pathHash(unit))
	former := append(p.workdirsBelow(own, true), formerDir{dir: unit})
	for _, name := range namesIn(own) { // a state may have been put by hand where nothing has run yet
		former = append(former, formerDir{dir: filepath.Join(own, name, p.subdir)})
	}
	return sameLineage(s, slot, former) != ""
}

// sameLineage returns a state in one of the folders that has the lineage of s, or "".
func sameLineage(s state, slot string, former []formerDir) string {
	for _, h := range former {
		path := filepath.Join(h.dir, slot)
		if filepath.IsAbs(slot) {
			path = notedState(h.dir)
		}
		if other, found := readState(path); found && other.Lineage == s.Lineage {
			return path
		}
	}
	return ""
}

var namesSource = regexp.MustCompile(`\bsource"?\s*[=:]`)

// ownerInFolder decides for the copy at root if the unit's folder has several unit files. They
// share their downloads, so the copy for another's source looks like one for an earlier source.
func (p *preparation) ownerInFolder(root string) (holder, doubt string) {
	if root == "" || root == p.root {
		return "", ""
	}
	usual := terragrunt.UnitFileNames()
	// Of the usual names, only the strongest counts.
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
