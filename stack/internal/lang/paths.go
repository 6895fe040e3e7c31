package lang

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

func (s *session) unitDir() string {
	s.trace.private = true
	return s.unit.dir
}

func (c *caller) abspath(args []string) (cty.Value, error) {
	if filepath.IsAbs(args[0]) {
		return cty.StringVal(filepath.Clean(args[0])), nil
	}
	return cty.StringVal(filepath.Join(c.session.unitDir(), args[0])), nil
}

func (c *caller) findInParentFolders(args []string) (string, error) {
	s := c.session
	names := s.loader.UnitFiles()
	if len(args) > 0 && args[0] != "" {
		names = args[:1]
	}
	for dir := c.dir; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		for _, name := range names {
			path := filepath.Join(dir, name)
			s.trace.probes = append(s.trace.probes, path)
			if s.loader.exists(path) {
				return path, nil
			}
		}
	}
	if len(args) == 2 {
		return args[1], nil
	}
	return "", fmt.Errorf("no folder above %s holds %s", c.dir, cmp.Or(strings.Join(args, ""), "terragrunt.hcl"))
}

// parentDir returns the folder of the included file that the caller means:
// the one it stands in, the only one, or the one it names.
func (c *caller) parentDir(args []string) (string, error) {
	if c.inclusion != nil {
		return filepath.Dir(c.file.path), nil
	}
	if c.resolving != nil || c.isStack() { // in an include block, or where includes are no parents
		return c.dir, nil
	}
	includes, err := c.includes()
	switch {
	case err != nil:
		return "", err
	case len(includes) == 0:
		return c.dir, nil
	case len(includes) == 1:
		return filepath.Dir(includes[0].file.path), nil
	case len(args) == 0:
		return "", errors.New("the file has several include blocks, so pass the name of one")
	}
	i := slices.IndexFunc(includes, func(included *scope) bool { return included.inclusion.name == args[0] })
	if i < 0 {
		return "", fmt.Errorf("there is no include block named %q", args[0])
	}
	return filepath.Dir(includes[i].file.path), nil
}

func (c *caller) pathRelativeToInclude(args []string) (string, error) {
	parent, err := c.parentDir(args)
	if err != nil {
		return "", err
	}
	return filepath.Rel(parent, c.dir)
}

func (c *caller) pathRelativeFromInclude(args []string) (string, error) {
	parent, err := c.parentDir(args)
	if err != nil {
		return "", err
	}
	return filepath.Rel(c.dir, parent)
}

// RepoRoot returns the top of the git checkout that holds dir, or "".
func (l *Loader) RepoRoot(dir string) string {
	for ; !l.exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// checkout returns the top of the checkout, and the caller's folder below it.
func (c *caller) checkout() (root, dir string, err error) {
	if root = c.session.loader.RepoRoot(c.dir); root != "" {
		return root, c.dir, nil
	}
	if dir, err = filepath.EvalSymlinks(c.dir); err != nil {
		return "", "", err
	}
	if root = c.session.loader.RepoRoot(dir); root == "" {
		return "", "", fmt.Errorf("%s is not in a git checkout", c.dir)
	}
	return root, dir, nil
}

func (c *caller) repoRoot([]string) (string, error) {
	root, _, err := c.checkout()
	return root, err
}

func (c *caller) pathFromRepoRoot([]string) (string, error) {
	root, dir, err := c.checkout()
	if err != nil {
		return "", err
	}
	return filepath.Rel(root, dir)
}

func (c *caller) pathToRepoRoot([]string) (string, error) {
	root, dir, err := c.checkout()
	if err != nil {
		return "", err
	}
	return filepath.Rel(dir, root)
}

func (c *caller) workingDir([]string) (cty.Value, error) {
	s := c.session
	unknown := s.withhold(text)
	root, err := s.root.merged(demand{{"download_dir"}})
	if err != nil {
		return cty.NilVal, err
	}
	source, known, err := s.source()
	if err != nil || !known || !root.known() {
		return unknown, err
	}
	dir, err := WorkingDir(s.unit.dir, s.downloadDir(root), source)
	return cty.StringVal(dir), err
}
