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
	head, specs := c.Commit(ctx, "HEAD"), []string{"--"}
	add := func(path, pattern string) {
		if name, _ := filepath.Rel(c.Top, path); filepath.IsLocal(name) { // both are absolute
			specs = append(specs, ":(glob)"+filepath.Join(globSigns.Replace(name), pattern))
		}
	}
	for _, file := range files {
		add(file, "")
	}
	for _, dir := range dirs {
		for _, pattern := range patterns {
			add(dir, pattern)
		}
	}
	if head == "" || len(specs) == 1 {
		return nil, ctx.Err()
	}
	var failure error
	ask := func(input string, command ...[]string) (output string) {
		if failure == nil {
			output, failure = runWith(ctx, c.Top, nil, input, slices.Concat(command...)...)
		}
		return output
	}
	names := []string{"-z", "--name-only", "--no-renames", "--no-relative", "--no-ext-diff"}
	edits := []string{"\x00\x00" + head + "\n" + ask("", []string{"diff", head}, names, specs) + ask("", []string{"ls-files", "-z", "--others", "--exclude-standard"}, specs)}
	// As in [Checkout.Commits], an empty field comes before each commit.
	edits = append(edits, strings.Split(ask("", []string{"log", "--first-parent", "-m", "--no-follow", "--no-show-signature", "--format=%x00%x00%P %H", head}, names, specs), "\x00\x00")...)

	var revisions []Revision
	var wanted strings.Builder
	var texts []*string
	want := func(commit, path string, text *string) {
		name, _ := filepath.Rel(c.Top, path)
		fmt.Fprintf(&wanted, "%s:%s\n", commit, name)
		texts = append(texts, text)
	}
	for i, edit := range edits {
		line, changed, _ := strings.Cut(edit, "\n")
		commits := strings.Fields(strings.Trim(line, "\x00"))
		if i > 0 && len(commits) < 2 { // the first commit has no parent
			continue
		}
		paths := slices.DeleteFunc(c.paths(changed), func(path string) bool { return strings.Contains(path, "\n") })
		r := Revision{commits[0], make([]Revised, len(paths))}
		for at, path := range paths {
			r.Files[at].Path = path
			if want(r.Before, path, &r.Files[at].Before); i > 0 {
				want(commits[len(commits)-1], path, &r.Files[at].After)
			} else if text, err := os.ReadFile(path); err == nil {
				r.Files[at].After = string(text)
			}
		}
		revisions = append(revisions, r)
	}
	answers := ask(wanted.String(), []string{"cat-file", "--batch=%(objectsize)"})
	for _, text := range texts {
		var line string
		line, answers, _ = strings.Cut(answers, "\n")
		if size, err := strconv.Atoi(line); err == nil && size < len(answers) { // any other line says that it is missing
			*text, answers = answers[:size], answers[size+1:]
		}
	}
	return revisions, failure
}
