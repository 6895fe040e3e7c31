package lang

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
)

const boundaryFlag = "--terragrunt-boundary="

// markGlobAsRead returns the files that match. Those that come or go later bear on the unit too.
func (c *caller) markGlobAsRead(args []string) (cty.Value, error) {
	s := c.session
	boundary := cmp.Or(s.loader.RepoRoot(c.dir), "/")
	if dir, given := strings.CutPrefix(args[0], boundaryFlag); given {
		boundary, args = disk.Abs(c.dir, dir), args[1:]
	}
	if len(args) != 1 {
		return cty.NilVal, errors.New("it takes one pattern, after an optional " + boundaryFlag + "DIR")
	}
	text := args[0]
	if below, ok := strings.CutPrefix(text, c.dir+"/"); ok { // the folder's own name is no pattern
		text = "./" + below
	}
	pattern, err := glob.Parse(c.dir, text)
	if err != nil {
		return cty.NilVal, fmt.Errorf("%q is no valid pattern: %w", args[0], err)
	}
	if _, inside := glob.Within(boundary, pattern.Base); !inside {
		return cty.NilVal, fmt.Errorf("the pattern %q starts outside %s; correct it, or pass %sDIR first", args[0], boundary, boundaryFlag)
	}
	search := Glob{pattern.Base, inDoublestar(pattern.Rest())}
	if pattern.IsLiteral() {
		search = Glob{filepath.Dir(pattern.Base), globSpecial.ReplaceAllString(filepath.Base(pattern.Base), `\$0`)}
	}
	s.trace.perishable = true
	s.trace.globs = append(s.trace.globs, search)
	names, err := doublestar.Glob(os.DirFS(search.Dir), search.Pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	if err != nil {
		return cty.NilVal, err
	}
	// In the order of a walk, where a folder's files come before those of a longer name.
	slices.SortFunc(names, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
	var paths []string
	for _, name := range slices.Compact(names) {
		path := filepath.Join(search.Dir, name)
		s.noteFile(path)
		paths = append(paths, path)
	}
	return textList(paths), nil
}

var (
	globSpecial = regexp.MustCompile(`[*?[\]{}\\]`)
	// Between fixed names alone, /**/ may stand for one slash.
	anyDepth = regexp.MustCompile(`^\*\*/[^*?[{]+$`)
)

// inDoublestar translates Terragrunt's **, which stands for any text, slashes included.
func inDoublestar(pattern string) string {
	if anyDepth.MatchString(pattern) {
		return pattern
	}
	return strings.ReplaceAll(pattern, "**", "{*,*/**/*}")
}
