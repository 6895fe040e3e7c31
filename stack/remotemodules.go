package stack

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/module"
	"github.com/stackrun/stackrun/stack/source"
)

// A module that is fetched may read remote states like any other, so finding a unit's edges takes its
// source, and the modules that it calls by an address. What an earlier run has installed spares the download.

var (
	errOffline    = errors.New("it is not in the working directory yet")
	errHooksFirst = errors.New("a hook runs before it is fetched")
)

func needsNetwork(remote string) bool {
	location, _, _ := source.Canonical(remote) // Fetch refuses what this does
	return remote != "" && !strings.HasPrefix(strings.TrimPrefix(location, "git::"), "file:")
}

// withSource returns the configuration with the module of a remote source, or as it is with the reason why not.
func (in *staticConfig) withSource(ctx context.Context, offline bool) (*staticConfig, error) {
	remote := in.Config.Source.Remote
	if in.module != nil || in.Err != nil || in.isUnknown("terraform.source") {
		return in, nil
	}
	if root := in.currentCopy(); root != "" {
		return in.readFrom(ctx, root), nil
	}
	switch address := in.addressToFetch(); {
	case offline && needsNetwork(remote):
		return in, errOffline
	case address == "" && needsNetwork(remote):
		return in, errHooksFirst
	case address == "":
		return in, nil
	}
	root, err := in.fetchSource(ctx)
	if err != nil {
		return in, err
	}
	return in.readFrom(ctx, root), nil
}

// withRemoteModules returns the unit's configuration with as much of its remote modules as can be had, and notes what cannot.
func (u *Unit) withRemoteModules(ctx context.Context) *staticConfig {
	p, in := u.project, u.staticConfig(ctx)
	var places sync.Map // a download's folder -> its address
	in.fetchChild = func(call module.RemoteCall) string {
		dir, err := in.childDir(ctx, call, &places)
		if err != nil {
			p.unread.LoadOrStore(u, err)
		}
		return dir
	}
	if in.module != nil && in.module.CallsRemoteModules() {
		in.readModule()
	}
	full, err := in.withSource(ctx, p.options.Offline)
	switch {
	case err == nil:
	case p.options.Offline:
		p.unread.Store(u, errOffline)
	case errors.Is(err, errHooksFirst) || errors.Is(err, ErrFetchPostponed) || in.Excludable:
		p.unread.Store(u, err)
	default:
		p.unread.Store(u, in.cannotFetch(err))
	}
	full.children = &places
	return full
}

// registryModule matches [HOST/]NAMESPACE/NAME/SYSTEM.
var registryModule = regexp.MustCompile(`^([\w.:-]+\.[\w:-]+/)?[\w-]+/[\w-]+/[a-z0-9]+$`)

// childDir finds a module that is called by an address. Only the engine chooses among a registry's versions,
// and the modules of the public registries are not written for one project, so those are read only once installed.
func (in *staticConfig) childDir(ctx context.Context, call module.RemoteCall, places *sync.Map) (string, error) {
	address, subdir := source.Split(call.Source)
	exact := strings.TrimLeft(call.Version, "= ")
	_, inexact := version.NewVersion(exact)
	if registry := registryModule.FindStringSubmatch(address); registry != nil && source.IsLocal(address) {
		if strings.HasSuffix(call.InstalledSource, call.Source) && (inexact != nil || call.InstalledVersion == exact) {
			return call.InstalledDir, nil
		}
		if registry[1] == "" || inexact != nil {
			return "", nil
		}
		address = "tfr://" + address + "?version=" + exact
	} else if source.IsLocal(address) {
		return glob.Literal(in.unit.Dir, call.Source).Base, nil // an absolute path
	} else if sameAddress(call.Source, call.InstalledSource) {
		return call.InstalledDir, nil
	}
	if in.unit.project.options.Offline && needsNetwork(address) {
		return "", errOffline
	}
	root, err := in.fetch(ctx, address)
	if err != nil || !filepath.IsLocal(filepath.Join(".", subdir)) {
		return "", err
	}
	places.Store(root, address)
	return filepath.Join(root, subdir), nil
}

func sameAddress(a, b string) bool {
	spell := func(address string) [3]string {
		root, subdir := source.Split(address)
		location, query, err := source.Canonical(root)
		if err != nil {
			return [3]string{address}
		}
		return [3]string{location, query, subdir}
	}
	return spell(a) == spell(b)
}

// position names a place in the unit's module or in one that it calls.
func (in *staticConfig) position(at hcl.Range) Position {
	position := in.inSource(in.unit.project.loader.Position(at))
	for root, address := range in.children.Range {
		if name, inside := glob.Within(root.(string), at.Filename); inside {
			position.File = fileInSource(Source{Remote: address.(string)}, name)
		}
	}
	return position
}

// stateFacts is staticFacts, with the unit's remote source read if only that can say where its state is.
func (u *Unit) stateFacts(ctx context.Context) *staticFacts {
	facts := u.staticFacts(ctx)
	if facts.hasModule || facts.state.Kind != "" {
		return facts
	}
	return u.remoteFacts.get(func() *staticFacts {
		full, _ := u.staticConfig(ctx).withSource(ctx, u.project.options.Offline) // the reader then warns that the owner is uncertain
		if full.module == nil {
			return facts
		}
		return full.facts(ctx)
	})
}

// unreadModules refuses to order units by edges that may be incomplete for want of a source. It only
// warns of a module that the run may still get, or of a unit that the missing edges might have selected.
func (s *Selection) unreadModules(q Query) (problems Problems) {
	var doubtful []*Unit
	for key, cause := range s.Project.unread.Range {
		u := key.(*Unit)
		problem, certain := cause.(*Problem)
		switch {
		case cause == errOffline:
		case s.selected[u] && len(s.Units) > 1 && certain:
			problems = append(problems, problem)
		case s.selected[u] && len(s.Units) > 1, !s.selected[u] && len(s.Units) > 0 && (q.WithDependents || q.ChangedSince != ""):
			doubtful = append(doubtful, u)
		}
	}
	slices.SortFunc(problems, func(a, b *Problem) int { return strings.Compare(a.Unit, b.Unit) })
	if len(doubtful) > 0 {
		cause, _ := s.Project.unread.Load(sortUnits(doubtful)[0])
		s.warnings = append(s.warnings, &Problem{Warning: true, Summary: "A remote module cannot be read yet for " + listSome(pathsOf(doubtful)),
			Detail: fmt.Sprintf("If it has a terraform_remote_state, that makes no edge: give the order with `after` in stackrun.hcl. Cause: %v", cause)})
	}
	return problems.tidy()
}

// Unread names the selected units whose remote modules [Options.Offline] has left unread; "" if that costs no edge.
func (s *Selection) Unread() string {
	unread := slices.DeleteFunc(slices.Clone(s.Units), func(u *Unit) bool {
		cause, _ := s.Project.unread.Load(u)
		return cause != errOffline || len(s.Units) == 1
	})
	return listSome(pathsOf(unread))
}

func pathsOf(units []*Unit) []string {
	paths := make([]string, len(units))
	for i, u := range units {
		paths[i] = u.Path
	}
	return paths
}

// prefetch downloads the sources that linking the units will need, more at once than there are processors.
func (p *Project) prefetch(ctx context.Context, units []*Unit) {
	var fetches errgroup.Group
	fetches.SetLimit(maxFetches)
	for _, u := range units {
		if declared := u.declaredEdges(ctx); !p.options.Offline && declared.err == nil && declared.Source != nil && declared.Source.Remote != "" {
			fetches.Go(func() error {
				u.link(ctx)
				return nil
			})
		}
	}
	_ = fetches.Wait() // none returns an error
}
