package git

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An Edit is what a commit, or the files as they are now, changed in the commit before.
type Edit struct {
	Before string
	// Paths are the changed files, sorted. Matching are those that were there before, and have a changed line that matches.
	Paths, Matching []string
}

// Recent lists the last edits of the files that match the globs, newest first: what is not committed, what differs from a main branch that
// is ahead, and at most limit commits along first parents. It ends where a shallow clone does. line is an extended regular expression.
func (c Checkout) Recent(ctx context.Context, limit int, line string, globs ...string) ([]Edit, error) {
	head := c.Commit(ctx, "HEAD")
	if head == "" {
		return nil, ctx.Err()
	}
	var failure error
	ask := func(input string, command ...[]string) (output string) {
		if failure == nil {
			output, failure = runWith(ctx, c.Top, nil, input, slices.Concat(slices.Concat(command...), []string{"--"}, globs)...)
		}
		return output
	}
	names := []string{"-z", "--name-only", "--no-renames", "--no-relative", "--no-ext-diff", "--no-textconv"}
	matching := []string{"--diff-filter=a", "-G" + line}

	untracked := ask("", []string{"ls-files", "-z", "--others", "--exclude-standard"})
	var edits []Edit
	for _, commit := range append([]string{head}, c.unmergedMains(ctx)...) {
		diff := []string{"diff", commit}
		edits = append(edits, Edit{Before: commit, Paths: c.paths(ask("", diff, names) + untracked), Matching: c.paths(ask("", diff, names, matching))})
	}
	var pairs strings.Builder
	index := map[string]int{}
	for ids := range strings.Lines(ask("", []string{"log", "-n", strconv.Itoa(limit), "--first-parent", "--format=%H %P", "--no-follow", "--no-show-signature", head})) {
		if ids := strings.Fields(ids); len(ids) > 1 {
			index[ids[0]], edits = len(edits), append(edits, Edit{Before: ids[1]})
			pairs.WriteString(ids[0] + " " + ids[1] + "\n")
		}
	}
	// Each commit's id comes before its files.
	byCommit := func(flags []string) map[int][]string {
		paths, at := map[int][]string{}, 0
		for name := range strings.SplitSeq(ask(pairs.String(), []string{"diff-tree", "--stdin", "-r"}, names, flags), "\x00") {
			if next, isCommit := index[name]; isCommit {
				at = next
			} else if name != "" {
				paths[at] = append(paths[at], filepath.Join(c.Top, name))
			}
		}
		return paths
	}
	if len(index) > 0 {
		all, some := byCommit(nil), byCommit(matching)
		for _, i := range index {
			edits[i].Paths, edits[i].Matching = all[i], some[i]
		}
	}
	for _, edit := range edits {
		slices.Sort(edit.Paths)
		slices.Sort(edit.Matching)
	}
	return slices.DeleteFunc(edits, func(edit Edit) bool { return len(edit.Paths) == 0 }), failure
}

// unmergedMains lists the tips of the main branches that HEAD lacks. One of those may be what is applied.
func (c Checkout) unmergedMains(ctx context.Context) []string {
	tips, _ := runWith(ctx, c.Top, nil, "", "for-each-ref", "--no-merged=HEAD", "--format=%(objectname)", // a fault shows in the next command
		"refs/heads/main", "refs/heads/master", "refs/remotes/*/HEAD", "refs/remotes/*/main", "refs/remotes/*/master")
	return slices.Compact(slices.Sorted(strings.FieldsSeq(tips)))
}
