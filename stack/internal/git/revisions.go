package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Revision is what a commit, or the files as they are now, made of some files of the commit before.
type Revision struct {
	Before string
	Files  []Revised
}

// Revised is a file's text before and after an edit. It is "" where the file did not exist.
type Revised struct{ Path, Before, After string }

// Revisions lists the edits of some files, and of those directly in dirs that match a pattern. First comes what is not
// committed, then the commits along first parents. It takes the same few processes however many there are.
func (c Checkout) Revisions(ctx context.Context, files, dirs, patterns []string) ([]Revision, error) {
	head, q := c.Commit(ctx, "HEAD"), query{Checkout: c}
	add := func(path string, patterns ...string) {
		if name, _ := filepath.Rel(c.Top, path); filepath.IsLocal(name) { // both are absolute
			q.specs = append(q.specs, c.specs(path, patterns...)...)
		}
	}
	for _, file := range files {
		add(file, "")
	}
	for _, dir := range dirs {
		add(dir, patterns...)
	}
	if head == "" || len(q.specs) == 0 {
		return nil, ctx.Err()
	}
	now := q.since(ctx, head)
	now.paths = append(now.paths, q.paths(ctx, untracked)...)
	steps := append([]step{now}, q.log(ctx, firstParent, []string{head})...)
	if q.err != nil {
		return nil, q.err
	}

	var revisions []Revision
	var wanted strings.Builder
	var texts []*string
	want := func(commit, path string, text *string) {
		name, _ := filepath.Rel(c.Top, path)
		fmt.Fprintf(&wanted, "%s:%s\n", commit, name)
		texts = append(texts, text)
	}
	for _, s := range steps {
		paths := slices.DeleteFunc(s.paths, func(path string) bool { return strings.Contains(path, "\n") })
		r := Revision{s.parent, make([]Revised, len(paths))}
		for at, path := range paths {
			r.Files[at].Path = path
			if want(s.parent, path, &r.Files[at].Before); s.commit != "" {
				want(s.commit, path, &r.Files[at].After)
			} else if text, err := os.ReadFile(path); err == nil {
				r.Files[at].After = string(text)
			}
		}
		revisions = append(revisions, r)
	}
	answers, err := runWith(ctx, c.Top, nil, wanted.String(), "cat-file", "--batch=%(objectsize)")
	for _, text := range texts {
		var line string
		line, answers, _ = strings.Cut(answers, "\n")
		if size, err := strconv.Atoi(line); err == nil && size < len(answers) { // any other line says that it is missing
			*text, answers = answers[:size], answers[size+1:]
		}
	}
	return revisions, err
}
