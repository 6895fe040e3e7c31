package glob

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// SplitInstance reads a path such as roots/app@prod as a folder and an instance's name.
// Without an @ in its last element, the name is "". A folder's own name may have an @ too: the caller decides.
func SplitInstance(path string) (dir, name string) {
	at := strings.LastIndexAny(path, "@/")
	if at < 0 || path[at] == '/' || at == len(path)-1 {
		return path, ""
	}
	return filepath.Clean(path[:at]), path[at+1:]
}

// withInstance adds the second reading of a text that ends in @NAME. @NAME alone is that instance at any depth.
func (p Pattern) withInstance(dir, text string) Pattern {
	folder, name := SplitInstance(text)
	if text == "@"+name {
		folder = "**"
	}
	if folders, err := parse(dir, folder); name != "" && err == nil && doublestar.ValidatePattern(name) {
		p.instance, p.folderBase, p.folderRest = name, folders.Base, folders.rest
	}
	return p
}

// Instances returns, for a pattern that ends in @NAME, the pattern of the folders whose instances it names.
func (p Pattern) Instances() (folders Pattern, ok bool) {
	return Pattern{Base: p.folderBase, rest: p.folderRest}, p.instance != ""
}

func (p Pattern) names(instance string) bool {
	return instance != "" && p.instance != "" && doublestar.MatchUnvalidated(p.instance, instance)
}

// MatchesUnit is [Pattern.Matches] for a unit, whose instance may be "". A folder stands for all its instances.
func (p Pattern) MatchesUnit(dir, instance string) bool {
	folders, _ := p.Instances()
	return p.Matches(dir) || p.names(instance) && folders.Matches(dir)
}

// CoversUnit is [Pattern.Covers] for a unit, whose instance may be "".
func (p Pattern) CoversUnit(dir, instance string) bool {
	folders, _ := p.Instances()
	return p.Covers(dir) || p.names(instance) && folders.Covers(dir)
}

// UnitCoveredBy reports whether any of the patterns covers a unit.
func UnitCoveredBy(patterns []Pattern, dir, instance string) bool {
	return slices.ContainsFunc(patterns, func(pattern Pattern) bool { return pattern.CoversUnit(dir, instance) })
}

// CoversID is [Pattern.CoversUnit] for a unit that has gone, whose path may be a folder's or an instance's.
func (p Pattern) CoversID(id string) bool { return p.Covers(id) || p.CoversUnit(SplitInstance(id)) }

// IDCoveredBy reports whether any of the patterns covers a unit that has gone.
func IDCoveredBy(patterns []Pattern, id string) bool {
	return slices.ContainsFunc(patterns, func(pattern Pattern) bool { return pattern.CoversID(id) })
}
