package funcs

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A FileScope is where the file functions work. Its callbacks may be nil.
type FileScope struct {
	// Dir is the absolute folder that relative paths start from.
	Dir string
	// Read is told the absolute path of each file asked for, whether or not it exists.
	Read func(path string)
	// Glob is told each search: an absolute folder, and a doublestar pattern below it.
	Glob func(dir, pattern string)
	// Functions gives what a template may call; by default, all built-ins.
	Functions func() map[string]function.Function
}

// Files returns the built-ins that touch files or render templates, in a new map.
func Files(scope FileScope) map[string]function.Function {
	functions := scope.templateFunctions(nil)
	maps.Copy(functions, table{
		"abspath":    stringFunction("path", func(p string) (string, error) { return disk.Abs(scope.Dir, p), nil }),
		"file":       stringFunction("path", scope.text),
		"filebase64": stringFunction("path", scope.base64),
		"fileexists": define(stringParams("path"), cty.Bool, scope.exists),
		"fileset":    define(stringParams("path", "pattern"), cty.Set(cty.String), scope.set),
	})
	for _, d := range digests() {
		functions["file"+d.name] = stringFunction("path", func(p string) (string, error) {
			f, _, err := syntax.Open(scope.touch(p))
			if err != nil {
				return "", err
			}
			defer f.Close()
			return d.of(f)
		})
	}
	return withCoreNames(functions)
}

// touch resolves the path of a file and reports it as read.
func (s FileScope) touch(p string) string {
	if strings.HasPrefix(p, "~") {
		if expanded, err := filesystem.Pathexpand(cty.StringVal(p)); err == nil {
			p = expanded.AsString()
		}
	}
	p = disk.Abs(s.Dir, p)
	if s.Read != nil {
		s.Read(p)
	}
	return p
}

// text keeps a BOM and CRLF, as the engines do: the bytes may be a resource's content.
func (s FileScope) text(p string) (string, error) {
	p = s.touch(p)
	raw, err := syntax.ReadFile(p)
	if err != nil {
		return "", err
	}
	if _, err := syntax.CheckEncoding(raw); err != nil {
		return "", fmt.Errorf("%s: %w, or read it with filebase64", p, err)
	}
	return string(raw), nil
}

func (s FileScope) base64(p string) (string, error) {
	raw, err := syntax.ReadFile(s.touch(p))
	return base64.StdEncoding.EncodeToString(raw), err
}

func (s FileScope) exists(args []cty.Value) (cty.Value, error) {
	p := s.touch(args[0].AsString())
	info, err := os.Stat(p)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return cty.False, nil
	case err != nil:
		return cty.NilVal, err
	case !info.Mode().IsRegular():
		return cty.NilVal, fmt.Errorf("%s is not a regular file", p)
	}
	return cty.True, nil
}

func (s FileScope) set(args []cty.Value) (cty.Value, error) {
	dir := disk.Abs(s.Dir, args[0].AsString())
	// The pattern may climb out of dir, which a pattern over an fs.FS cannot.
	base, pattern := dir, path.Clean("./"+args[1].AsString())
	for strings.HasPrefix(pattern, "../") {
		base, pattern = filepath.Dir(base), pattern[len("../"):]
	}
	if s.Glob != nil {
		s.Glob(base, pattern)
	}
	var names []cty.Value
	err := doublestar.GlobWalk(loopFreeFS{os.DirFS(base)}, pattern, func(match string, _ fs.DirEntry) error {
		file := filepath.Join(base, match)
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			return nil
		}
		name, err := filepath.Rel(dir, file)
		names = append(names, cty.StringVal(name))
		return err
	})
	switch {
	case err != nil:
		return cty.NilVal, function.NewArgError(1, err)
	case names == nil:
		return cty.SetValEmpty(cty.String), nil
	}
	return cty.SetVal(names), nil
}

// A loopFreeFS follows symbolic links, but lists no folder inside itself.
type loopFreeFS struct{ fs.FS }

func (l loopFreeFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(l.FS, name) }

func (l loopFreeFS) ReadDir(name string) ([]fs.DirEntry, error) {
	self, err := l.Stat(name)
	if err != nil {
		return nil, err
	}
	for above := name; above != "."; {
		above = path.Dir(above)
		if info, err := l.Stat(above); err == nil && os.SameFile(info, self) {
			return nil, nil
		}
	}
	return fs.ReadDir(l.FS, name)
}
