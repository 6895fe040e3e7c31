package git

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
)

// write puts a commit's files, and the links of [Checkout.Export], into dest.
func (c Checkout) write(ctx context.Context, commit, dest string, globs []string) (err error) {
	own := []string{"GIT_INDEX_FILE=" + filepath.Join(dest, ".git", "index")}
	ask := func(env []string, input string, command ...string) (output string) {
		if err == nil {
			output, err = runWith(ctx, c.Top, env, input, command...)
		}
		return output
	}
	ask(own, "", "read-tree", commit)
	if len(globs) == 0 {
		ask(own, "", "checkout-index", "--all", "--prefix="+dest+"/")
		return err
	}
	unversioned, failure := c.Unversioned(ctx)
	err = errors.Join(err, failure)
	// What matches today, or is ignored, counts too: a stack file that was reached through a link would write to the real folder.
	needed := ask(nil, "", slices.Concat([]string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"}, globs)...) +
		ask(nil, "", "diff", "-z", "--name-only", "--no-renames", "--no-relative", "--no-ext-diff", "--ignore-submodules", commit, "--")
	written := map[string]bool{".": true}
	for _, file := range append(c.paths(needed), unversioned...) {
		name, _ := filepath.Rel(c.Top, file) // both are absolute
		for dir := path.Dir(name); !written[dir]; dir = path.Dir(dir) {
			written[dir] = true
		}
	}
	linked := map[string]bool{}
	var files strings.Builder
	for name := range strings.SplitSeq(ask(own, "", "ls-files", "-z"), "\x00") {
		top := name
		for !written[path.Dir(top)] {
			top = path.Dir(top)
		}
		switch folder, link := filepath.Join(c.Top, top), filepath.Join(dest, top); {
		case name == "" || linked[folder]:
		case top == name || !disk.IsDir(folder): // a sparse checkout may lack it
			files.WriteString(name + "\x00")
		default:
			linked[folder] = true
			err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(folder, link))
		}
	}
	ask(own, files.String(), "checkout-index", "-z", "--stdin", "--prefix="+dest+"/")
	return err
}
