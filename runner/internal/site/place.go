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

// origins leads from the files of a working directory back to those that the user wrote.
type origins struct {
	config                                *stack.Config
	userDir, unitDir, workingDir, dataDir string
}

func (s *Site) origins() origins {
	return origins{config: s.Config, userDir: s.services.Project.Dir, unitDir: s.Unit.Dir, workingDir: s.dir.Path, dataDir: s.dataDir()}
}

// place finds the file of the engine's first error among the user's own, or in
// a fetched module, rather than in the working copy.
func (o origins) place(failure *engine.Error) stack.Position {
	for _, d := range failure.Diagnostics() {
		if d.File == "" {
			continue
		}
		if fetched, ok := o.fetchedFile(d.File); ok {
			return stack.Position{File: fetched, Line: d.Line}
		}
		if generate, ok := o.generatorOf(d.File); ok && generate.At.File != "" {
			return generate.At
		}
		dirs := []string{o.unitDir, o.workingDir}
		if source := o.config.Source; source.Remote == "" {
			dirs = []string{o.unitDir, filepath.Join(source.Dir, source.Subdir), o.workingDir}
		}
		for _, dir := range dirs {
			if file := hint.Below(dir, d.File); exists(file) {
				return stack.Position{File: hint.Relative(o.userDir, file), Line: d.Line}
			}
		}
	}
	return stack.Position{}
}

// fetchedFile names a file that came from a remote source by that source, its ref and its path there.
func (o origins) fetchedFile(file string) (string, bool) {
	absolute := hint.Below(o.workingDir, file)
	manifest, _ := module.ReadManifest(o.dataDir) // there is none without modules
	for _, installed := range manifest.Modules {
		inPackage := hint.Relative(filepath.Join(o.dataDir, "modules", installed.Key), absolute)
		if installed.Key != "" && filepath.IsLocal(inPackage) {
			return fileInSource(installed.Source, installed.Version, inPackage), true
		}
	}
	source := o.config.Source
	_, generated := o.generatorOf(file)
	if source.Remote == "" || generated || exists(hint.Below(o.unitDir, file)) || !exists(absolute) {
		return "", false
	}
	return fileInSource(source.Remote, "", path.Join(source.Subdir, file)), true
}

// generatorOf returns the block that wrote a file of the working directory.
func (o origins) generatorOf(file string) (stack.Generate, bool) {
	for _, generate := range o.config.Generate {
		path := hint.Below(o.workingDir, generate.Path)
		if generate.Disable || path != hint.Below(o.workingDir, file) {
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
