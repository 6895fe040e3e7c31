package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
)

// A Checkout answers questions about earlier commits. It changes neither files nor index.
// All paths are absolute.
type Checkout struct{ Top string }

// Open finds the checkout that holds dir.
func Open(ctx context.Context, dir string) (Checkout, error) {
	// A path from dir, unlike --show-toplevel, keeps the spelling of a dir behind a symbolic link.
	up, err := run(ctx, dir, "rev-parse", "--show-cdup")
	return Checkout{filepath.Join(dir, strings.TrimSpace(up))}, err
}

// Base returns the merge base of ref and HEAD.
func (c Checkout) Base(ctx context.Context, ref string) (string, error) {
	return mergeBase(ctx, c.Top, ref)
}

// Commit returns the id of a revision, or "" if there is none such.
func (c Checkout) Commit(ctx context.Context, revision string) string {
	id, _ := run(ctx, c.Top, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	return strings.TrimSpace(id)
}

// Ancestors returns the latest commits before HEAD, at most limit.
func (c Checkout) Ancestors(ctx context.Context, limit int) []string {
	ids, _ := run(ctx, c.Top, "rev-list", "--skip=1", "--max-count="+strconv.Itoa(limit), "HEAD") // it fails before the first commit
	return strings.Fields(ids)
}

func (c Checkout) paths(names string) []string {
	var paths []string
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == 0 }) {
		paths = append(paths, filepath.Join(c.Top, name))
	}
	return paths
}

// Entries lists what a commit has directly in dir.
func (c Checkout) Entries(ctx context.Context, commit, dir string) []string {
	name, _ := filepath.Rel(c.Top, dir)
	names, _ := run(ctx, c.Top, "--literal-pathspecs", "ls-tree", "-z", "--name-only", commit, "--", name+"/") // it has nothing outside the checkout
	return c.paths(names)
}

// Text returns what a file held in a commit; false if it did not exist.
func (c Checkout) Text(ctx context.Context, commit, path string) ([]byte, bool) {
	name, _ := filepath.Rel(c.Top, path) // both are absolute
	text, err := run(ctx, c.Top, "cat-file", "blob", commit+":"+name)
	return []byte(text), err == nil
}

// What a commit did to a file.
const (
	Added   = "A"
	Deleted = "D"
	Changed = "AM"
)

var globSigns = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// All is no limit.
const All = -1

// Last returns the latest commits, at most limit, that did change to a file directly in dir whose name matches a pattern.
func (c Checkout) Last(ctx context.Context, limit int, change, dir string, patterns ...string) []string {
	q := query{Checkout: c, specs: c.specs(dir, patterns...)} // it fails outside the checkout and before the first commit, where there are none
	return strings.Fields(q.ask(ctx, []string{"log", "-n", strconv.Itoa(limit), "--format=%H", "--full-history", "--no-renames", "--no-follow", "--no-show-signature", "--diff-filter=" + change, "HEAD"}))
}

// EverHad reports whether a commit has had a line that matches an expression, in a file of some folders that matches a pattern. It is true where git cannot tell.
func (c Checkout) EverHad(ctx context.Context, expression string, dirs []string, patterns ...string) bool {
	q := query{Checkout: c}
	for _, dir := range dirs {
		q.specs = append(q.specs, c.specs(dir, patterns...)...)
	}
	return q.ask(ctx, []string{"log", "-n", "1", "--format=%H", "--full-history", "--no-renames", "--no-follow", "--no-show-signature", "-G" + expression, "HEAD"}) != "" || q.err != nil
}

// Commits lists all such commits that have a parent, on any branch that has been merged, and the merges that did so
// to the main line. Each is given as the change to those files since its first parent.
func (c Checkout) Commits(ctx context.Context, change, dir string, patterns ...string) (commits []*Changes, _ error) {
	head, q := c.Commit(ctx, "HEAD"), query{Checkout: c, specs: c.specs(dir, patterns...)}
	if head == "" {
		return nil, ctx.Err()
	}
	chosen := []string{"--diff-filter=" + change, head}
	for _, s := range append(q.log(ctx, []string{"--full-history"}, chosen), q.log(ctx, firstParent, []string{"--merges"}, chosen)...) {
		if len(s.paths) > 0 {
			commits = append(commits, &Changes{s.paths, c.Top, s.parent})
		}
	}
	return commits, q.err
}

// specs returns the pathspecs for patterns in a folder.
func (c Checkout) specs(dir string, patterns ...string) (specs []string) {
	name, _ := filepath.Rel(c.Top, dir) // both are absolute
	for _, pattern := range patterns {
		specs = append(specs, ":(glob)"+filepath.Join(globSigns.Replace(name), pattern))
	}
	return specs
}

// IsShallow reports whether the clone lacks the earliest commits.
func (c Checkout) IsShallow(ctx context.Context) bool {
	answer, _ := run(ctx, c.Top, "rev-parse", "--is-shallow-repository") // git has answered before
	return strings.TrimSpace(answer) == "true"
}

// A Rename is a file that git takes for another's earlier self.
type Rename struct{ From, To string }

// Renames compares two commits, or with head "" one commit and the files, of which
// untracked ones count if they are wanted.
func (c Checkout) Renames(ctx context.Context, base, head string, wanted func(path string) bool) ([]Rename, error) {
	diff := func(env []string, flags ...string) (string, error) {
		commits := strings.Fields(base + " " + head)
		return runWith(ctx, c.Top, env, "", slices.Concat([]string{"diff", "-z", "--no-relative", "--no-ext-diff"}, flags, commits, []string{"--", "*.hcl", "*.tf", "*.tofu", "*.json"})...)
	}
	deleted, err := diff(nil, "--name-only", "--no-renames", "--diff-filter=D")
	if err != nil || !slices.ContainsFunc(c.paths(deleted), wanted) {
		return nil, err
	}
	var env []string
	if head == "" {
		dir, err := os.MkdirTemp("", "stackrun-index-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		env = []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index")}
		if err := c.indexAsIfAdded(ctx, env, wanted); err != nil {
			return nil, err
		}
	}
	listing, err := diff(env, "--name-status", "--find-renames", "-l0", "--diff-filter=R")
	var renames []Rename
	for entry := range slices.Chunk(c.paths(listing), 3) { // the status, and two paths
		if len(entry) == 3 && wanted(entry[1]) && wanted(entry[2]) {
			renames = append(renames, Rename{entry[1], entry[2]})
		}
	}
	return renames, err
}

// indexAsIfAdded fills the index that env names with HEAD and the wanted new files, which diff would not see otherwise.
func (c Checkout) indexAsIfAdded(ctx context.Context, env []string, wanted func(string) bool) error {
	if _, err := runWith(ctx, c.Top, env, "", "read-tree", "HEAD"); err != nil {
		return err
	}
	others, err := runWith(ctx, c.Top, env, "", "ls-files", "-z", "--others", "--exclude-standard")
	names := slices.DeleteFunc(strings.Split(others, "\x00"), func(name string) bool { return !wanted(filepath.Join(c.Top, name)) })
	if err != nil || len(names) == 0 {
		return err
	}
	_, err = runWith(ctx, c.Top, env, strings.Join(names, "\x00"), "--literal-pathspecs", "add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
	return err
}

// Export writes a commit's files to dest. For git, dest is then a checkout of that commit in the same
// repository, so that get_repo_root and commands in run_cmd work. The repository does not know of it.
//
// With globs, a folder that has not changed since, and has no file that matches one or is
// unversioned, is a link to today's. Those are most of a large repository.
func (c Checkout) Export(ctx context.Context, commit, dest string, globs ...string) error {
	common, err := run(ctx, c.Top, "rev-parse", "--git-common-dir")
	if err != nil {
		return err
	}
	common = disk.Abs(c.Top, strings.TrimSpace(common))
	own := filepath.Join(dest, ".git")
	if err := errors.Join(
		os.MkdirAll(own, 0o700),
		os.WriteFile(filepath.Join(own, "HEAD"), []byte(commit+"\n"), 0o600),
		os.WriteFile(filepath.Join(own, "commondir"), []byte(common+"\n"), 0o600),
	); err != nil {
		return err
	}
	if err := c.write(ctx, commit, dest, globs); err != nil {
		return fmt.Errorf("the commit %.10s cannot be read: %w", commit, err)
	}
	return nil
}

// Skipped lists the files that git does not look for in the checkout, as those that a sparse one leaves out.
func (c Checkout) Skipped(ctx context.Context) ([]string, error) {
	tagged, err := run(ctx, c.Top, "ls-files", "-z", "-t")
	var paths []string
	for entry := range strings.SplitSeq(tagged, "\x00") {
		if name, skipped := strings.CutPrefix(entry, "S "); skipped {
			paths = append(paths, filepath.Join(c.Top, name))
		}
	}
	return paths, err
}

// Unversioned lists what no commit of this repository holds: ignored files and folders, and submodules.
func (c Checkout) Unversioned(ctx context.Context) ([]string, error) {
	ignored, err := run(ctx, c.Top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return nil, err
	}
	tracked, err := run(ctx, c.Top, "ls-files", "-z", "--stage")
	paths := c.paths(ignored)
	for entry := range strings.SplitSeq(tracked, "\x00") {
		if about, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(about, "160000 ") {
			paths = append(paths, filepath.Join(c.Top, name))
		}
	}
	return paths, err
}
