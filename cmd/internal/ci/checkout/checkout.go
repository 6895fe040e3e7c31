// Package checkout tells what a pipeline needs to know of the git repository
// around the working directory.
package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Checkout is a git working tree.
type Checkout struct {
	root    string
	shallow bool
}

// Open finds the checkout that holds dir.
func Open(ctx context.Context, dir string) (Checkout, error) {
	out, err := git(ctx, dir, "rev-parse", "--is-shallow-repository", "--show-toplevel")
	if err != nil {
		return Checkout{}, fmt.Errorf("a pipeline needs a git repository: %w", err)
	}
	shallow, root, _ := strings.Cut(out, "\n")
	return Checkout{root: root, shallow: shallow == "true"}, nil
}

// Join returns the absolute form of a path from the root of the repository.
func (c Checkout) Join(path string) string { return filepath.Join(c.root, path) }

// Locate returns the path from the root of the repository to a file or folder
// that exists in it.
func (c Checkout) Locate(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute) // as git does for the root
	}
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(c.root, absolute)
	if err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is outside the repository, where no job will find it", path)
	}
	return filepath.ToSlash(relative), nil
}

// DefaultBranch is the default branch of the remote "origin", or else "main".
func (c Checkout) DefaultBranch(ctx context.Context) string {
	ref, _ := git(ctx, c.root, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
	return cmp.Or(strings.TrimPrefix(ref, "refs/remotes/origin/"), "main")
}

// Resolve returns the full name of a commit.
func (c Checkout) Resolve(ctx context.Context, ref string) (string, error) {
	return git(ctx, c.root, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
}

// Ancestors returns the commits that HEAD descends from, oldest first, and the
// others. After a force push the repository may not even hold those.
func (c Checkout) Ancestors(ctx context.Context, commits []string) (ancestors, lost []string, err error) {
	if c.shallow && len(commits) > 0 {
		return nil, nil, errors.New("the clone is shallow, so it cannot be compared with earlier commits\n" +
			"Check out with `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab, or run `git fetch --unshallow`")
	}
	behind := map[string]int{}
	for _, commit := range commits {
		_, err := c.Resolve(ctx, commit)
		if err == nil {
			_, err = git(ctx, c.root, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
		}
		if saysNo(err) {
			lost = append(lost, commit)
			continue
		} else if err != nil {
			return nil, nil, err
		}
		since, err := git(ctx, c.root, "rev-list", "--end-of-options", commit+"..HEAD", "--")
		if err != nil {
			return nil, nil, err
		}
		behind[commit] = len(since)
		ancestors = append(ancestors, commit)
	}
	slices.SortStableFunc(ancestors, func(a, b string) int { return cmp.Compare(behind[b], behind[a]) })
	return ancestors, lost, nil
}

// Landed returns at most limit of the commits that were the branch's own since
// base, newest first: of a merged branch, only the merge. Without a base it is HEAD.
func (c Checkout) Landed(ctx context.Context, base string, limit int) ([]string, error) {
	commits := base + "..HEAD"
	if base == "" {
		commits, limit = "HEAD", 1
	}
	out, err := git(ctx, c.root, "rev-list", "--first-parent", fmt.Sprint("--max-count=", limit), "--end-of-options", commits, "--")
	return strings.Fields(out), err
}

// Differs reports whether a file is not as a commit had it.
func (c Checkout) Differs(ctx context.Context, commit, file string) (bool, error) {
	names, err := git(ctx, filepath.Dir(file), "diff", "--name-only", "--end-of-options", commit, "--", filepath.Base(file))
	return names != "", err
}

// saysNo tells git's "no", which is exit code 1, from its failures.
func saysNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = dir
	var stderr strings.Builder
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}
