package git

import (
	"context"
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
	q, matching := query{Checkout: c, specs: globs}, []string{noAdditions, "-G" + line}
	added := q.paths(ctx, untracked)
	var edits []Edit
	for _, commit := range append([]string{head}, c.unmergedMains(ctx)...) {
		edits = append(edits, Edit{commit, slices.Sorted(slices.Values(append(q.since(ctx, commit).paths, added...))), q.since(ctx, commit, matching...).paths})
	}
	if steps := q.log(ctx, firstParent, []string{"-n", strconv.Itoa(limit), head}); len(steps) > 0 {
		matches := map[string][]string{}
		for _, s := range q.log(ctx, firstParent, matching, []string{steps[len(steps)-1].parent + ".." + head}) {
			matches[s.commit] = s.paths
		}
		for _, s := range steps {
			edits = append(edits, Edit{s.parent, s.paths, matches[s.commit]})
		}
	}
	return slices.DeleteFunc(edits, func(edit Edit) bool { return len(edit.Paths) == 0 }), q.err
}

// unmergedMains lists the tips of the main branches that HEAD lacks. One of those may be what is applied.
func (c Checkout) unmergedMains(ctx context.Context) []string {
	tips, _ := runWith(ctx, c.Top, nil, "", "for-each-ref", "--no-merged=HEAD", "--format=%(objectname)", // a fault shows in the next command
		"refs/heads/main", "refs/heads/master", "refs/remotes/*/HEAD", "refs/remotes/*/main", "refs/remotes/*/master")
	return slices.Compact(slices.Sorted(strings.FieldsSeq(tips)))
}
