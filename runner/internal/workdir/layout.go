package workdir

import (
	"cmp"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/source"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

const defaultDownloadDir = ".terragrunt-cache"

// layout is where Terragrunt keeps a unit: downloads/hash(unit)/hash(source)/subdir.
type layout struct {
	unit      string
	downloads string
	root      string // the copy of the source
	subdir    string // relative to root, "." for itself
	local     string // the folder to copy, or
	remote    string // the address to fetch
	// revision is what Terragrunt notes for a remote source that is in place.
	revision string
}

func locate(unit string, config *stack.Config) (layout, error) {
	from := config.Source
	l := layout{unit: unit, downloads: cmp.Or(config.DownloadDir, filepath.Join(unit, defaultDownloadDir)),
		subdir: filepath.Join(".", from.Subdir), remote: from.Remote}
	if !filepath.IsLocal(l.subdir) {
		return l, fmt.Errorf("terraform.source: the folder %q after // lies outside the source", from.Subdir)
	}
	location, query := fileURL(cmp.Or(from.Dir, unit)), ""
	if l.remote != "" {
		var err error
		if location, query, err = source.Canonical(l.remote); err != nil {
			return l, err
		}
	}
	l.revision = terragrunt.SourceRevision(query)
	if u, err := url.Parse(location); err == nil && u.Scheme == "file" && u.Opaque == "" {
		location = fileURL(u.Path)
		file, err := stat(u.Path)
		switch {
		case err != nil:
			return l, fmt.Errorf("terraform.source: %w", err)
		case file.isDir():
			l.local, l.remote = filepath.Clean(u.Path), ""
		default: // an archive, to be unpacked again when it changes
			l.remote, l.revision = cmp.Or(l.remote, location), pathHash(fmt.Sprint(query, file))
		}
	}
	l.root = filepath.Join(l.downloads, pathHash(unit), pathHash(location))
	return l, nil
}

// copyPath is the working directory, unless the unit runs in place.
func (l layout) copyPath() string { return filepath.Join(l.root, l.subdir) }

func (l layout) sourceless() bool { return l.local == l.unit && l.subdir == "." }

func pathHash(text string) string {
	sum := sha1.Sum([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: filepath.Clean(path)}).String()
}

// within returns path relative to dir, and whether it is dir or lies below it.
func within(dir, path string) (string, bool) {
	name, err := filepath.Rel(dir, path)
	return name, err == nil && filepath.IsLocal(name)
}

// isBelow is within for clean absolute paths.
func isBelow(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

func isBelowAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return isBelow(dir, path) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// namesIn lists a folder; one that cannot be read holds nothing.
func namesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// checkoutOf returns the top folder of the checkout or project around dir, or "".
func checkoutOf(dir string) string {
	project := ""
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			return dir
		}
		if project == "" && exists(filepath.Join(dir, "stackrun.hcl")) {
			project = dir
		}
	}
	return project
}
