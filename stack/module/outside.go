package module

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A NamedPath is a string that starts like a relative path. If its end is computed, it is the folder before that.
type NamedPath struct {
	// Path starts at the root module's folder.
	Path string
	// IsSource says that it is the value of a source argument, as that of a module is.
	IsSource bool
}

// outsidePaths lists the absolute files and folders outside the module's own
// that it and its local children name, other than the children's.
func (m *Module) outsidePaths() []string {
	root, children := m.source.Dirs[0], m.LocalModuleDirs()
	var paths []string
	for _, each := range m.withLocalChildren() {
		dir, _ := filepath.Rel(root, each.source.Dirs[0]) // both are absolute
		for _, f := range each.files {
			for _, named := range namedPaths(dir, f.name, f.raw) {
				if path := filepath.Join(root, named.Path); !filepath.IsLocal(named.Path) && !slices.Contains(children, path) {
					paths = append(paths, path)
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// namedPaths finds the paths in a file of the module in dir. It reads tokens,
// which leaves comments out, and serves for JSON and for a broken file too.
func namedPaths(dir, name string, raw []byte) (found []NamedPath) {
	if !bytes.Contains(raw, []byte("./")) {
		return nil
	}
	tokens := syntax.Tokens(name, raw)
	for i, token := range tokens {
		if token.Type != hclsyntax.TokenQuotedLit {
			continue
		}
		var before []byte
		for _, earlier := range tokens[max(0, i-6):i] {
			before = append(before, earlier.Bytes...)
		}
		path := string(token.Bytes)
		if i+1 < len(tokens) && tokens[i+1].Type != hclsyntax.TokenCQuote {
			path = path[:strings.LastIndexByte(path, '/')+1] // the rest is computed
		}
		follows := func(prefix string) bool { return bytes.HasSuffix(before, []byte(prefix)) }
		switch relative := strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../"); {
		case relative && (follows(`source="`) || follows(`"source":"`)):
			found = append(found, NamedPath{filepath.Join(dir, path), true})
		case follows(`"${path.module}`):
			found = append(found, NamedPath{Path: filepath.Join(dir, path)})
		case relative && follows(`"`), follows(`"${path.root}`), follows(`"${path.cwd}`):
			found = append(found, NamedPath{Path: filepath.Join(".", path)})
		}
	}
	return found
}
