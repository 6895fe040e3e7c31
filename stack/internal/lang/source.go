package lang

import (
	"cmp"
	"crypto/sha1"
	"encoding/base64"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/source"
)

// source returns where the unit's module comes from.
func (s *session) source() (found Source, known bool, err error) {
	root, err := s.root.merged(demand{{"terraform", "source"}, {"terraform", "version"}})
	if err != nil {
		return Source{}, false, err
	}
	terraform := root.child("terraform", "")
	if !terraform.known() {
		return Source{}, false, nil
	}
	address := s.loader.environment.redirect(terraform.text("source"), s.unit.dir == s.loader.dir)
	found = parseSource(s.unit.dir, address)
	if terraform.text("version") != "" && address == terraform.text("source") { // a redirected source has no versions
		found.Remote, err = withVersion(found.Remote, terraform)
	}
	return found, true, err
}

// withVersion puts the version constraint into a registry's address. A working copy keeps
// the release that it has for as long as the address is the same.
func withVersion(remote string, terraform *setting) (string, error) {
	constraint, at := terraform.text("version"), terraform.placeOf("version")
	module, query, _ := strings.Cut(remote, "?")
	values, _ := url.ParseQuery(query) // the fetch refuses what this does
	switch _, err := version.NewConstraint(constraint); {
	case !strings.HasPrefix(remote, "tfr://"):
		return remote, errorAt(at, "version is only for a tfr:// source", "Remove it. A git source takes ?ref= in its address.")
	case values.Has("version"):
		return remote, errorAt(at, "The source has two versions", "Remove this one, or the ?version= of its address.")
	case err != nil:
		return remote, errorAt(at, "Invalid version", `%.80q is no constraint, such as "~> 1.2".`, constraint)
	}
	values.Set("version", constraint)
	return module + "?" + values.Encode(), nil
}

// parseSource splits an address that is written in the folder dir.
func parseSource(dir, address string) Source {
	if address == "" {
		return Source{Dir: dir}
	}
	root, subdir := source.Split(address)
	if source.IsLocal(root) {
		root, _, _ = strings.Cut(root, "?") // a ref that is left from a remote source
		return Source{Dir: disk.Abs(dir, root), Subdir: subdir}
	}
	if kind, relative, forced := strings.Cut(root, "::"); forced && strings.HasPrefix(relative, ".") {
		relative, query, hasQuery := strings.Cut(relative, "?")
		if root = kind + "::" + disk.Abs(dir, relative); hasQuery {
			root += "?" + query
		}
	}
	return Source{Remote: root, Subdir: subdir}
}

// redirect applies TG_SOURCE and TG_SOURCE_MAP. TG_SOURCE is the whole source
// of the unit in the working directory, and the part before // of any other.
func (e environment) redirect(address string, inWorkingDir bool) string {
	if e.source != "" && inWorkingDir {
		return e.source
	}
	if address == "" || e.source == "" && len(e.sourceMap) == 0 {
		return address
	}
	root, subdir := source.Split(address)
	repository, _, _ := strings.Cut(root, "?")
	replacement := cmp.Or(e.source, e.sourceMap[repository])
	if replacement == "" {
		return address
	}
	if subdir == "" {
		subdir, _, _ = strings.Cut(path.Base(repository), ".")
	}
	root, above := source.Split(replacement)
	root, query, hasQuery := strings.Cut(root, "?")
	address = strings.TrimRight(root, "/") + "//" + path.Join(above, subdir)
	if hasQuery {
		address += "?" + query
	}
	return address
}

func (s *session) downloadDir(root *setting) string {
	return cmp.Or(s.loader.environment.downloadDir, disk.Abs(s.unit.dir, cmp.Or(root.text("download_dir"), ".terragrunt-cache")))
}

// WorkingDir returns the folder in which Terragrunt, and so stackrun, runs a unit.
func WorkingDir(unitDir, downloadDir string, from Source) (string, error) {
	location := (&url.URL{Scheme: "file", Path: from.Dir}).String()
	if from.Remote != "" {
		var err error
		if location, _, err = source.Canonical(from.Remote); err != nil {
			return "", err
		}
	}
	name := func(of string) string {
		sum := sha1.Sum([]byte(of))
		return base64.RawURLEncoding.EncodeToString(sum[:])
	}
	return filepath.Join(downloadDir, name(unitDir), name(location), from.Subdir), nil
}
