package unit

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/source"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// MaxFetches is how many sources are downloaded at once.
const MaxFetches = 8

// CannotFetch does not quote the line of the source, as it may hold a password.
func (in *Static) CannotFetch(err error) *diag.Problem {
	return &diag.Problem{Unit: in.Unit.Path, Position: in.SourceAt, Summary: "The source cannot be fetched", Detail: err.Error()}
}

// AddressToFetch is "" if the source is a folder or is not known, or if the run may yet make it or grant access to it.
func (in *Static) AddressToFetch() string {
	from := in.Config.Source
	hookComesFirst := lang.Lacks(in.Config, "hook.") || slices.ContainsFunc(in.Config.Hooks, func(h lang.Hook) bool {
		return slices.Contains(h.Commands, "terragrunt-read-config") || h.Kind == lang.BeforeHook && slices.Contains(h.Commands, "init-from-module")
	})
	if in.Err != nil || lang.Lacks(in.Config, "terraform.source") || hookComesFirst {
		return ""
	}
	location, _, _ := source.Canonical(from.Remote) // Fetch refuses what this does
	if from.Remote != "" && !strings.HasPrefix(location, "file:") {
		return from.Remote
	}
	if in.Config.Impure {
		return ""
	}
	if from.Remote == "" && disk.Exists(from.Dir) && !disk.IsDir(from.Dir) {
		return (&url.URL{Scheme: "file", Path: from.Dir}).String()
	}
	return from.Remote
}

// CurrentCopy is the root of the unit's copy of its remote source, if that holds the revision it asks for; else "".
func (in *Static) CurrentCopy() string {
	remote := in.Config.Source.Remote
	_, query, err := source.Canonical(remote)
	if remote == "" || err != nil || lang.Lacks(in.Config, "download_dir") || in.Unit.project.fetching.Load().Update {
		return ""
	}
	root, _ := lang.WorkingDir(in.Unit.Dir, in.Config.DownloadDir, lang.Source{Remote: remote}) // it fails as source.Canonical does
	if noted, _ := os.ReadFile(filepath.Join(root, terragrunt.SourceRevisionFile)); string(noted) != terragrunt.SourceRevision(query) {
		return ""
	}
	return root
}

// ReadFrom returns the configuration with the module read from a folder that holds the unit's remote source.
func (in *Static) ReadFrom(ctx context.Context, root string) *Static {
	u := in.Unit
	local := &Static{Inspection: in.Inspection, Unit: u, root: root, fetchChild: in.fetchChild, fetched: true, withheld: u.Withheld(ctx)}
	if subdir := in.Config.Source.Subdir; !filepath.IsLocal(filepath.Join(".", subdir)) || !disk.IsDir(local.SourceDir()) {
		local.Faults = diag.Problems{{Unit: u.Path, Position: in.SourceAt, Summary: fmt.Sprintf("The source has no folder %q", subdir), Detail: "Check what follows its //."}}
		return local
	}
	local.readModule()
	for _, fault := range local.Faults {
		fault.Position = local.inSource(fault.Position)
	}
	return local
}

// inSource names a place in a download by the source's address, since the download is temporary.
func (in *Static) inSource(at diag.Position) diag.Position {
	if name, inside := glob.Within(in.root, disk.Abs(in.Unit.project.Dir, at.File)); in.fetched && inside {
		at.File = fileInSource(in.Config.Source, name)
	}
	return at
}

// fileInSource names a file as an address does, with no credentials and no query but the ref or version.
func fileInSource(from lang.Source, name string) string {
	if from.Remote == "" {
		return filepath.Base(from.Dir) + "//" + name
	}
	location, query, _ := source.Canonical(from.Remote) // it has been fetched
	file := userInfo.ReplaceAllString(location, "://") + "//" + name
	values, _ := url.ParseQuery(query)
	for _, key := range []string{"ref", "version"} {
		if values.Has(key) {
			return file + "?" + key + "=" + values.Get(key)
		}
	}
	return file
}

var userInfo = regexp.MustCompile(`://[^/]*@`)
