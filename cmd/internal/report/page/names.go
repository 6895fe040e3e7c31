package page

import (
	"path"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

// longName is the length, in bytes, above which a name is worth shortening by
// more than its leading folders.
const longName = 20

// A label is a unit's name in the picture. It may be broken between its parts.
type label struct{ Head, Tail string }

// InFolder reports whether the head is folders, and not the start of a long name.
func (l label) InFolder() bool { return strings.HasSuffix(l.Head, "/") }

// The characters after which a path's folders end, and its words.
const (
	folderEnds = "/"
	wordEnds   = "/-_"
)

// commonStart returns the longest start of all the names that ends in one of the
// separators, and leaves something of each.
func commonStart(names []string, separators string) string {
	start := names[0]
	for _, name := range names {
		for start != "" && (len(start) >= len(name) || !strings.HasPrefix(name, start) || !strings.ContainsAny(start[len(start)-1:], separators)) {
			start = start[:len(start)-1]
		}
	}
	return start
}

// shorten returns what all the paths start with, and the rest of each. It leaves
// out only what all of them share, so they stay distinct.
func shorten(paths []string) (shared string, names []string) {
	shared = commonStart(paths, folderEnds)
	isLong := func(name string) bool { return len(name) > longName }
	if names = withoutStart(paths, shared); len(paths) == 1 || !slices.ContainsFunc(names, isLong) {
		return shared, names
	}
	shared = commonStart(paths, wordEnds)
	names = withoutStart(paths, shared)
	if elided := withoutSharedFolders(names); len(slices.Compact(slices.Sorted(slices.Values(elided)))) == len(names) {
		names = elided
	}
	return shared, names
}

func withoutStart(names []string, start string) []string {
	rest := make([]string, len(names))
	for i, name := range names {
		rest[i] = strings.TrimPrefix(name, start)
	}
	return rest
}

// withoutSharedFolders puts "…" for the folders that are in every name.
func withoutSharedFolders(names []string) []string {
	count := map[string]int{}
	for _, name := range names {
		for _, folder := range slices.Compact(slices.Sorted(strings.SplitSeq(name, "/"))) {
			count[folder]++
		}
	}
	elided := make([]string, len(names))
	for i, name := range names {
		var kept []string
		for folder := range strings.SplitSeq(name, "/") {
			switch {
			case count[folder] < len(names) || folder == name:
				kept = append(kept, folder)
			case len(kept) == 0 || kept[len(kept)-1] != "…":
				kept = append(kept, "…")
			}
		}
		elided[i] = strings.Join(kept, "/")
	}
	return elided
}

// labelOf breaks a name after its folders or, if it is long and has none, at the
// separator nearest to its middle.
func labelOf(name string) label {
	name = text.Line(name)
	head, tail := path.Split(name)
	if head != "" || len(name) <= longName {
		return label{head, tail}
	}
	at := 0
	for i, r := range name[:len(name)-1] {
		if strings.ContainsRune("-_ .", r) && max(i+1, len(name)-i-1) < max(at, len(name)-at) {
			at = i + 1
		}
	}
	return label{name[:at], name[at:]}
}
