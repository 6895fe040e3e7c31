package site

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/module"
)

// place finds the file of the engine's first error among the user's own, or in
// a fetched module, rather than in the working copy.
func (s *Site) place(failure *engine.Error) stack.Position {
	for _, d := range failure.Diagnostics() {
		if d.File == "" {
			continue
		}
		if fetched, ok := s.fetchedFile(d.File); ok {
			return stack.Position{File: fetched, Line: d.Line}
		}
		if generate, ok := s.generatorOf(d.File); ok && generate.At.File != "" {
			return generate.At
		}
		dirs := []string{s.Unit.Dir, s.dir.Path}
		if source := s.Config.Source; source.Remote == "" {
			dirs = []string{s.Unit.Dir, filepath.Join(source.Dir, source.Subdir), s.dir.Path}
		}
		for _, dir := range dirs {
			if file := hint.Below(dir, d.File); exists(file) {
				return stack.Position{File: hint.Relative(s.services.Project.Dir, file), Line: d.Line}
			}
		}
	}
	return stack.Position{}
}

// fetchedFile names a file that came from a remote source by that source, its ref and its path there.
func (s *Site) fetchedFile(file string) (string, bool) {
	absolute := hint.Below(s.dir.Path, file)
	manifest, _ := module.ReadManifest(s.dataDir()) // there is none without modules
	for _, installed := range manifest.Modules {
		inPackage := hint.Relative(filepath.Join(s.dataDir(), "modules", installed.Key), absolute)
		if installed.Key != "" && filepath.IsLocal(inPackage) {
			return fileInSource(installed.Source, installed.Version, inPackage), true
		}
	}
	source := s.Config.Source
	_, generated := s.generatorOf(file)
	if source.Remote == "" || generated || exists(hint.Below(s.Unit.Dir, file)) || !exists(absolute) {
		return "", false
	}
	return fileInSource(source.Remote, "", path.Join(source.Subdir, file)), true
}

// generatorOf returns the block that wrote a file of the working directory.
func (s *Site) generatorOf(file string) (stack.Generate, bool) {
	for _, generate := range s.Config.Generate {
		path := hint.Below(s.dir.Path, generate.Path)
		if generate.Disable || path != hint.Below(s.dir.Path, file) {
			continue
		}
		text, _ := os.ReadFile(path) // the module's own file may have been kept
		return generate, string(text) == generate.Contents
	}
	return stack.Generate{}, false
}

var (
	sourceUser   = regexp.MustCompile(`://[^/@]*@`)
	sourceSubdir = regexp.MustCompile(`([^:/])//.*`)
)

// fileInSource leaves out the address's credentials, and all of its query but the ref.
func fileInSource(source, version, file string) string {
	address, query, _ := strings.Cut(source, "?")
	address = sourceSubdir.ReplaceAllString(sourceUser.ReplaceAllString(address, "://"), "$1")
	values, _ := url.ParseQuery(query) // it keeps the pairs that it can read
	if version = cmp.Or(values.Get("ref"), values.Get("version"), version); version != "" {
		address += "@" + version
	}
	return address + "//" + file
}
