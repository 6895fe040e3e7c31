package git

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// A Log has every edit of some files, however old: what is not committed, and the commits along the
// first parents of HEAD and of the main branches that are ahead. To add a file is no edit.
type Log struct {
	// Whole says that the clone lacks no commit.
	Whole    bool
	checkout Checkout
	// edits has the newest first, which is what is not committed.
	edits  []step
	byFile map[string][]int
}

// A Patch is what one edit did to some files, white space aside.
type Patch struct {
	// Age is greater for an older edit.
	Age    int
	Before string
	Hunks  []Hunk
}

// A Hunk is some neighbouring lines. Heading is the last one above them that is not indented.
type Hunk struct{ File, Heading, Removed, Added string }

const noAdditions = "--diff-filter=a"

// Log reads only the names of the files that match the globs. It is empty in a partial clone, which would download each commit.
func (c Checkout) Log(ctx context.Context, globs ...string) (*Log, error) {
	l, head := &Log{checkout: c, byFile: map[string][]int{}}, c.Commit(ctx, "HEAD")
	if _, whole := run(ctx, c.Top, "config", "--get-regexp", `^remote\..*\.promisor$|^extensions\.partialclone$`); head == "" || whole == nil {
		l.Whole = whole != nil
		return l, ctx.Err()
	}
	l.Whole = !c.IsShallow(ctx)
	q := query{Checkout: c, specs: globs}
	l.edits = append([]step{q.since(ctx, head, noAdditions)}, q.log(ctx, firstParent, c.unmergedMains(ctx), []string{noAdditions, head})...)
	for age, edit := range l.edits {
		for _, file := range edit.paths {
			l.byFile[file] = append(l.byFile[file], age)
		}
	}
	return l, q.err
}

// Files lists, sorted, those that have been edited.
func (l *Log) Files() []string { return slices.Sorted(maps.Keys(l.byFile)) }

// Patches returns the edits of some of those files, newest first.
func (l *Log) Patches(ctx context.Context, files []string) (patches []Patch, err error) {
	flags := []string{noAdditions, "--no-renames", "--no-relative", "--no-ext-diff", "--no-textconv",
		"-p", "-U0", "-w", "--inter-hunk-context=0", "--no-color", "--src-prefix=a/", "--output-indicator-old=<", "--output-indicator-new=>"}
	const uncommitted = "-" // in the place of the id that heads a commit's patch
	paths, ages, text := []string{"--"}, map[string]int{}, ""
	for _, file := range files {
		name, _ := filepath.Rel(l.checkout.Top, file) // both are absolute
		paths = append(paths, ":(literal)"+name)
		for _, age := range l.byFile[file] {
			ages[cmp.Or(l.edits[age].commit, uncommitted)] = age
		}
	}
	var pairs strings.Builder
	for _, age := range slices.Sorted(maps.Values(ages)) {
		if edit := l.edits[age]; age > 0 {
			pairs.WriteString(edit.commit + " " + edit.parent + "\n")
		} else if text, err = run(ctx, l.checkout.Top, slices.Concat([]string{"diff", edit.parent}, flags, paths)...); err != nil {
			return nil, err
		} else {
			text = uncommitted + "\n" + text
		}
	}
	if pairs.Len() > 0 {
		var committed string
		committed, err = runWith(ctx, l.checkout.Top, nil, pairs.String(), slices.Concat([]string{"diff-tree", "--stdin", "-r"}, flags, paths)...)
		text += committed
	}
	file, hunk := "", &Hunk{}
	for line := range strings.Lines(text) {
		age, isEdit := ages[strings.TrimSuffix(line, "\n")]
		switch {
		case isEdit:
			patches = append(patches, Patch{Age: age, Before: l.edits[age].parent})
		case strings.HasPrefix(line, "--- "):
			file = strings.TrimRight(line, "\"\t\n") // only its ending is of use, which no quoting changes
		case strings.HasPrefix(line, "@@ "):
			_, heading, _ := strings.Cut(line, " @@ ")
			last := &patches[len(patches)-1]
			last.Hunks = append(last.Hunks, Hunk{File: file, Heading: heading})
			hunk = &last.Hunks[len(last.Hunks)-1]
		case line[0] == '<':
			hunk.Removed += line[1:]
		case line[0] == '>':
			hunk.Added += line[1:]
		}
	}
	return patches, err
}
