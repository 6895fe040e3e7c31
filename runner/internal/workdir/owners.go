package workdir

import (
	"bytes"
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

// resembles reports whether the unit that ran in home had this one's name or unit file.
func (p *preparation) resembles(owner, home string) bool {
	return filepath.Base(owner) == filepath.Base(p.unit) || slices.ContainsFunc(p.unitFiles(), func(name string) bool {
		then, err := os.ReadFile(filepath.Join(home, name))
		now, _ := os.ReadFile(filepath.Join(p.unit, name))
		return err == nil && bytes.Equal(then, now)
	})
}

// ours returns the candidates that may be this unit's, with a doubt on those that may
// also be another's. settled says that the unit has a state, which needs no doubtful rival.
func (p *preparation) ours(candidates []state, slot string, settled bool) ([]state, error) {
	var kept []state
	foreign := map[string]bool{} // by lineage
	for _, s := range candidates {
		holder, err := p.otherHolder(&s, slot, settled)
		if err != nil {
			return nil, err
		}
		switch {
		case holder != "":
			foreign[s.Lineage] = s.valid()
			if !settled {
				p.notice("left %s alone: it is the state of %s", s.path, holder)
			}
		case s.home.leftBehind && p.Unit.Moved():
			// The runner takes that state through the engine, from where the moved block says.
		case s.home.doubt == "" || !settled && !s.tracksNothing():
			kept = append(kept, s)
		}
	}
	// A folder that was moved and then copied holds the original's state under each of its paths.
	return slices.DeleteFunc(kept, func(s state) bool { return foreign[s.Lineage] && s.home.downloads != "" }), nil
}

// otherHolder names the unit whose state s certainly is, if that is another. It notes a doubt in s.
func (p *preparation) otherHolder(s *state, slot string, settled bool) (holder string, err error) {
	h := &s.home
	if h.doubt == "" {
		holder, h.doubt = p.holderInFolder(h.root)
	}
	switch {
	case holder != "" || h.doubt != "" || h.downloads == "" || sameUnitElsewhere(h.owner, p.unit):
		return holder, nil
	case h.owner != "" && p.isUnit(h.owner):
		return p.livingOriginal(s, slot)
	case settled:
	case exists(h.owner) && p.holds(h.owner, *s, slot):
		h.doubt = "copied with the folder from " + h.owner + ", which has it too"
	default:
		holder, h.doubt = p.otherHeir(*s, slot)
	}
	if holder == "" && exists(filepath.Join(h.downloads, copiedMark)) {
		h.doubt = "copied with the folder from " + h.owner + ", which has gone since"
	}
	return holder, nil
}

// livingOriginal tells a copied unit, whose folder came with the state of the original, from one whose old name was taken.
func (p *preparation) livingOriginal(s *state, slot string) (holder string, err error) {
	h := &s.home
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

// otherHeir looks for another unit whose folder came from the same one as this unit's: it
// holds s if it already runs on it, and else has as good a claim, which is a doubt.
func (p *preparation) otherHeir(s state, slot string) (holder, doubt string) {
	toDownloads, private := within(p.unit, s.home.downloads)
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
		twin := sameLineage(s, slot, p.homesOf(inherited, true))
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
	downloads := filepath.Dir(s.home.downloads)
	if toDownloads, private := within(p.unit, downloads); private {
		downloads = filepath.Join(unit, toDownloads)
	}
	own := filepath.Join(downloads, pathHash(unit))
	homes := append(p.homesOf(own, true), home{dir: unit})
	for _, name := range namesIn(own) { // a state may have been put by hand where nothing has run yet
		homes = append(homes, home{dir: filepath.Join(own, name, p.subdir)})
	}
	return sameLineage(s, slot, homes) != ""
}

// sameLineage returns a state in one of homes that has the lineage of s, or "".
func sameLineage(s state, slot string, homes []home) string {
	for _, h := range homes {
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

// holderInFolder decides for the copy at root if the unit's folder has several unit files. They
// share their downloads, so the copy for another's source looks like one for an earlier source.
func (p *preparation) holderInFolder(root string) (holder, doubt string) {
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
