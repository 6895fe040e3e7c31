package stack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/source"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// maxFetches is how many sources are downloaded at once.
const maxFetches = 8

// FetchSources downloads the remote sources of the selected units, and of the producers whose outputs they
// name, so that [Selection.Preflight] then checks those modules as it does local ones. A source that a unit's
// working directory already holds is read there. The problems are the selected units' sources that cannot be fetched.
func (s *Selection) FetchSources(ctx context.Context) Problems {
	units, needed := s.withNamedProducers()
	found := make([]Problems, len(units))
	var fetches errgroup.Group
	fetches.SetLimit(maxFetches)
	for i, u := range units {
		if declared := u.declaredEdges(ctx); declared.err != nil || declared.Source != nil && isDir(declared.Source.Dir) {
			continue
		}
		fetches.Go(func() error {
			found[i] = s.fetchSource(ctx, u, needed[u])
			return nil
		})
	}
	_ = fetches.Wait() // none returns an error
	return slices.Concat(found...).tidy()
}

// withNamedProducers lists the selected units and the producers of the outputs that they need by name.
func (s *Selection) withNamedProducers() (units []*Unit, needed map[*Unit][]string) {
	units, needed = slices.Clone(s.Units), map[*Unit][]string{}
	for _, u := range s.Units {
		for _, d := range u.Dependencies {
			for _, read := range d.Reads {
				if read.Optional {
					continue
				}
				if needed[d.Unit] == nil && !s.selected[d.Unit] {
					units = append(units, d.Unit)
				}
				needed[d.Unit] = append(needed[d.Unit], read.Name)
			}
		}
	}
	return units, needed
}

func (s *Selection) fetchSource(ctx context.Context, u *Unit, needed []string) Problems {
	in := u.staticConfig(ctx)
	if in.addressToFetch() == "" {
		return nil
	}
	// A working directory also holds what earlier runs put there, so it only confirms outputs and proves no fault.
	if dir := in.currentCopy(); dir != "" {
		if len(needed) == 0 {
			return nil
		}
		declared := in.readFrom(ctx, dir).facts(ctx).outputs
		if !slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(declared, name) }) {
			return nil
		}
	}
	dir, err := in.fetchSource(ctx)
	if err == nil {
		read := in.readFrom(ctx, dir).facts(ctx)
		s.fetched.get(u, func() *staticFacts { return read })
		return nil
	}
	if !s.selected[u] || in.Excludable || ctx.Err() != nil || errors.Is(err, ErrFetchPostponed) {
		return nil
	}
	return Problems{in.cannotFetch(err)}
}

// cannotFetch does not quote the line of the source, as it may hold a password.
func (in *staticConfig) cannotFetch(err error) *Problem {
	return &Problem{Unit: in.unit.Path, Position: in.SourceAt, Summary: "The source cannot be fetched", Detail: err.Error()}
}

// addressToFetch is "" if the source is a folder or is not known, or if the run may yet make it or grant access to it.
func (in *staticConfig) addressToFetch() string {
	from := in.Config.Source
	hookComesFirst := in.isUnknown("hook.") || slices.ContainsFunc(in.Config.Hooks, func(h Hook) bool {
		return slices.Contains(h.Commands, "terragrunt-read-config") || h.Kind == BeforeHook && slices.Contains(h.Commands, "init-from-module")
	})
	if in.Err != nil || in.isUnknown("terraform.source") || hookComesFirst {
		return ""
	}
	location, _, _ := source.Canonical(from.Remote) // Fetch refuses what this does
	if from.Remote != "" && !strings.HasPrefix(location, "file:") {
		return from.Remote
	}
	if in.Config.Impure {
		return ""
	}
	if from.Remote == "" && exists(from.Dir) && !isDir(from.Dir) {
		return (&url.URL{Scheme: "file", Path: from.Dir}).String()
	}
	return from.Remote
}

// currentCopy is the root of the unit's copy of its remote source, if that holds the revision it asks for; else "".
func (in *staticConfig) currentCopy() string {
	remote := in.Config.Source.Remote
	_, query, err := source.Canonical(remote)
	if remote == "" || err != nil || in.isUnknown("download_dir") || in.unit.project.fetching.Load().Update {
		return ""
	}
	root, _ := lang.WorkingDir(in.unit.Dir, in.Config.DownloadDir, Source{Remote: remote}) // it fails as source.Canonical does
	if noted, _ := os.ReadFile(filepath.Join(root, terragrunt.SourceRevisionFile)); string(noted) != terragrunt.SourceRevision(query) {
		return ""
	}
	return root
}

// readFrom returns the configuration with the module read from a folder that holds the unit's remote source.
func (in *staticConfig) readFrom(ctx context.Context, root string) *staticConfig {
	u := in.unit
	local := &staticConfig{Inspection: in.Inspection, unit: u, root: root, fetchChild: in.fetchChild, fetched: true, withheld: u.Withheld(ctx)}
	if subdir := in.Config.Source.Subdir; !filepath.IsLocal(filepath.Join(".", subdir)) || !isDir(local.sourceDir()) {
		local.faults = Problems{{Unit: u.Path, Position: in.SourceAt, Summary: fmt.Sprintf("The source has no folder %q", subdir), Detail: "Check what follows its //."}}
		return local
	}
	local.readModule()
	for _, fault := range local.faults {
		fault.Position = local.inSource(fault.Position)
	}
	return local
}

// inSource names a place in a download by the source's address, since the download is temporary.
func (in *staticConfig) inSource(at Position) Position {
	if name, inside := glob.Within(in.root, glob.Literal(in.unit.project.Dir, at.File).Base); in.fetched && inside {
		at.File = fileInSource(in.Config.Source, name)
	}
	return at
}

// fileInSource names a file as an address does, with no credentials and no query but the ref or version.
func fileInSource(from Source, name string) string {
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

// staticFacts includes the unit's remote module, if that has been fetched.
func (s *Selection) staticFacts(ctx context.Context, u *Unit) *staticFacts {
	if read, ok := s.fetched.peek(u); ok {
		return read
	}
	return u.staticFacts(ctx)
}
