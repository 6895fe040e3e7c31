package git

import (
	"context"
	"slices"
	"strings"
)

// A step is what a commit changed since its first parent. For what is not committed it has only that parent.
type step struct {
	commit, parent string
	paths          []string
}

var (
	namesOnly   = []string{"-z", "--name-only", "--no-renames", "--no-relative", "--no-ext-diff", "--no-textconv"}
	firstParent = []string{"--first-parent", "-m"}
	untracked   = []string{"ls-files", "-z", "--others", "--exclude-standard"}
)

// A query is several commands about the files that its pathspecs match. After one has failed, the others give nothing.
type query struct {
	Checkout
	specs []string
	err   error
}

func (q *query) paths(ctx context.Context, command ...[]string) []string {
	return slices.Sorted(slices.Values(q.Checkout.paths(q.ask(ctx, command...))))
}

func (q *query) ask(ctx context.Context, command ...[]string) (output string) {
	if q.err == nil {
		output, q.err = run(ctx, q.Top, slices.Concat(slices.Concat(command...), []string{"--"}, q.specs)...)
	}
	return output
}

// since compares the files as they are now with a commit.
func (q *query) since(ctx context.Context, commit string, flags ...string) step {
	return step{parent: commit, paths: q.paths(ctx, []string{"diff", commit}, namesOnly, flags)}
}

// log lists, the latest first, the commits that the words choose, less those without a parent.
func (q *query) log(ctx context.Context, words ...[]string) (steps []step) {
	text := q.ask(ctx, []string{"log", "--format=%x00%x00%H %P", "--no-follow", "--no-show-signature"}, namesOnly, slices.Concat(words...))
	// A path is never empty, so an empty field comes before each commit. A line break parts that from its paths.
	for entry := range strings.SplitSeq(text, "\x00\x00") {
		about, names, _ := strings.Cut(entry, "\n")
		if ids := strings.Fields(strings.Trim(about, "\x00")); len(ids) > 1 {
			steps = append(steps, step{ids[0], ids[1], slices.Sorted(slices.Values(q.Checkout.paths(names)))})
		}
	}
	return steps
}
