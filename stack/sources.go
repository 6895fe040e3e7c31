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
func (s *Selection) FetchSources(ctx context.Context) Problems { return s.fetchSources(ctx, true) }

// UpdateSources is [Selection.FetchSources] for a run that replaces what the working directories hold.
func (s *Selection) UpdateSources(ctx context.Context) Problems { return s.fetchSources(ctx, false) }

func (s *Selection) fetchSources(ctx context.Context, reuseCopies bool) Problems {
	units, needed := s.withNamedProducers()
	found := make([]Problems, len(units))
	var fetches errgroup.Group
	fetches.SetLimit(maxFetches)
	for i, u := range units {
		if declared := u.declaredEdges(ctx); declared.err != nil || declared.Source != nil && isDir(declared.Source.Dir) {
			continue
		}
		fetches.Go(func() error {
			found[i] = s.fetchSource(ctx, u, needed[u], reuseCopies)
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

func (s *Selection) fetchSource(ctx context.Context, u *Unit, needed []string, reuseCopy bool) Problems {
	in := u.staticConfig(ctx)
	address := in.addressToFetch()
	if address == "" {
		return nil
	}
	// A working directory also holds what earlier runs put there, so it only confirms outputs and proves no fault.
	if dir := in.currentCopy(); dir != "" && reuseCopy {
		if len(needed) == 0 {
			return nil
		}
		declared := in.staticFactsAt(ctx, dir).outputs
		if !slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(declared, name) }) {
			return nil
		}
	}
	dir, err := in.fetch(ctx, address)
	if err == nil {
		read := in.staticFactsAt(ctx, dir)
		s.fetched.get(u, func() *staticFacts { return read })
		return nil
	}
	if !s.selected[u] || in.Excludable || ctx.Err() != nil || errors.Is(err, ErrFetchPostponed) {
		return nil
	}
	// The line of the source is not quoted, as it may hold a password.
	return Problems{{Unit: u.Path, Position: in.SourceAt, Summary: "The source cannot be fetched", Detail: err.Error()}}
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
	if remote == "" || err != nil || in.isUnknown("download_dir") {
		return ""
	}
	root, _ := lang.WorkingDir(in.unit.Dir, in.Config.DownloadDir, Source{Remote: remote}) // it fails as source.Canonical does
	if noted, _ := os.ReadFile(filepath.Join(root, terragrunt.SourceRevisionFile)); string(noted) != terragrunt.SourceRevision(query) {
		return ""
	}
	return root
}

// staticFactsAt is the unit's staticFacts, with the module read from a folder that holds its source.
func (in *staticConfig) staticFactsAt(ctx context.Context, root string) *staticFacts {
	u, p := in.unit, in.unit.project
	config, evaluated := *in.Config, *in.Inspection
	config.Source = Source{Dir: root, Subdir: in.Config.Source.Subdir}
	evaluated.Config = &config
	local := &staticConfig{Inspection: &evaluated, unit: u, fetched: true, withheld: u.Withheld(ctx)}
	read := *u.staticFacts(ctx)
	if !filepath.IsLocal(filepath.Join(".", config.Source.Subdir)) || !isDir(local.sourceDir()) {
		read.faults = Problems{{Unit: u.Path, Position: in.SourceAt, Summary: fmt.Sprintf("The source has no folder %q", config.Source.Subdir), Detail: "Check what follows its //."}}
		return &read
	}
	local.readModule()
	for _, fault := range local.faults {
		if name, inSource := glob.Within(root, glob.Literal(p.Dir, fault.File).Base); inSource {
			fault.File = fileInSource(in.Config.Source, name)
		}
	}
	read.faults, read.hasModule, read.whole = local.faults, local.module != nil, local.whole
	if local.module == nil {
		return &read
	}
	local.locateState(ctx, &read)
	read.outputs = local.module.Outputs()
	for _, rule := range p.rules {
		if local.whole {
			read.lacks = append(read.lacks, slices.DeleteFunc(slices.Clone(rule.MetaTargets), local.module.Has)...)
		}
	}
	return &read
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
