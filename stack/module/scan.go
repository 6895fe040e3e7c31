package module

import (
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// A ScanFile is one file of a module. It is read from Path, unless Contents is set.
type ScanFile struct {
	Path     string
	Contents []byte
}

// An Outline is what has to be known of a root module before its files are put anywhere.
type Outline struct {
	// Backend is nil if the module has none.
	Backend *Backend
	// Outside lists the paths that leave the module's folder, in it and in its local children.
	Outside []NamedPath
}

// maxScannedFolders bounds a scan: links can give one folder endless names.
const maxScannedFolders = 1000

// Scan reads a module whose files need not lie together. list gives those of one folder by name, for a
// path from the root module. What cannot be read is passed over: Load and the engine report it.
func Scan(list func(dir string) map[string]ScanFile, inputs map[string]cty.Value) Outline {
	var scan Outline
	folders := []string{"."}
	for i := 0; i < min(len(folders), maxScannedFolders); i++ {
		m := moduleOf(list(folders[i]))
		for _, name := range m.configurationFiles() {
			raw, _ := m.read(name)
			if i == 0 {
				m.addFile(parsed.parse(name, raw))
			}
			for _, named := range namedPaths(folders[i], name, raw) {
				if named.IsSource && !slices.Contains(folders, named.Path) {
					folders = append(folders, named.Path)
				}
				if !filepath.IsLocal(named.Path) {
					scan.Outside = append(scan.Outside, named)
				}
			}
		}
		if i == 0 && m.terraform["backend"] != nil {
			m.index()
			scan.Backend = m.Backend(&Given{Inputs: inputs})
		}
	}
	return scan
}

// moduleOf gives a module that has these files, has read none of them, and reads no children.
func moduleOf(files map[string]ScanFile) *Module {
	m := newModule(Source{Generated: map[string][]byte{}, Tofu: true}, nil)
	m.tree = &tree{collections: func() map[string]bool { return nil }}
	for name, f := range files {
		m.paths[name] = filepath.Clean(f.Path) // never "", which is a missing file
		if f.Contents != nil {
			m.source.Generated[name] = f.Contents
		}
	}
	return m
}
