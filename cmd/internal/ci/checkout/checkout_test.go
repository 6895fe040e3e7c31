package checkout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func mustGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := git(t.Context(), dir, append([]string{"-c", "user.name=test", "-c", "user.email=test@invalid"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func mustOpen(t *testing.T, dir string) Checkout {
	t.Helper()
	c, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// repository has one commit for each name, and a tag of that name on it.
func repository(t *testing.T, names ...string) string {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := t.TempDir()
	mustGit(t, dir, "init", "-b", "trunk")
	for _, name := range names {
		mustGit(t, dir, "commit", "--allow-empty", "-m", name)
		mustGit(t, dir, "tag", name)
	}
	return dir
}

func TestAncestors(t *testing.T) {
	dir := repository(t, "first", "second", "dropped")
	mustGit(t, dir, "reset", "--hard", "second")
	lost := []string{"dropped", strings.Repeat("a", 40), "--all"}
	ancestors, others, err := mustOpen(t, dir).Ancestors(t.Context(), append([]string{"second", "first"}, lost...))
	if !slices.Equal(ancestors, []string{"first", "second"}) || !slices.Equal(others, lost) || err != nil {
		t.Errorf("got %q, %q, %v", ancestors, others, err)
	}
}

func TestLandedLeavesOutAMergedBranch(t *testing.T) {
	dir := repository(t, "first", "topic")
	mustGit(t, dir, "reset", "--hard", "first")
	mustGit(t, dir, "merge", "--no-ff", "-m", "Merge", "topic")
	mustGit(t, dir, "commit", "--allow-empty", "-m", "Push")
	want := strings.Fields(mustGit(t, dir, "rev-parse", "HEAD", "HEAD~"))
	for base, want := range map[string][]string{"first": want, "": want[:1], "HEAD": nil} {
		if got, err := mustOpen(t, dir).Landed(t.Context(), base, 10); !slices.Equal(got, want) || err != nil {
			t.Errorf("since %q: got %q, %v", base, got, err)
		}
	}
}

func TestAShallowCloneIsNoForcePush(t *testing.T) {
	clone := t.TempDir()
	mustGit(t, clone, "clone", "--depth=1", "file://"+repository(t, "first", "second"), ".")
	c := mustOpen(t, clone)
	if _, _, err := c.Ancestors(t.Context(), []string{"first"}); err == nil || !strings.Contains(err.Error(), "fetch-depth: 0") {
		t.Errorf("got %v", err)
	}
	if got := c.DefaultBranch(t.Context()); got != "trunk" {
		t.Errorf("the default branch is %q", got)
	}
}

func TestLocateThroughALink(t *testing.T) {
	dir, link := repository(t), filepath.Join(t.TempDir(), "link")
	if err := os.Mkdir(filepath.Join(dir, "my infra"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(filepath.Join(dir, "my infra"), link); err != nil {
		t.Fatal(err)
	}
	c := mustOpen(t, link)
	if got, err := c.Locate(link); got != "my infra" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := c.Locate(t.TempDir()); err == nil {
		t.Error("a folder outside the repository was located")
	}
}
