package unit

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
	"github.com/stackrun/stackrun/stack/source"
)

// A module that is fetched may read remote states like any other, so finding a unit's edges takes its
// source, and the modules that it calls by an address. What an earlier run has installed spares the download.

var (
	ErrOffline    = errors.New("it is not in the working directory yet")
	errHooksFirst = errors.New("a hook runs before it is fetched")
)

// NeedsNetwork is false for a source on this machine.
func NeedsNetwork(remote string) bool {
	location, _, _ := source.Canonical(remote) // Fetch refuses what this does
	return remote != "" && !strings.HasPrefix(strings.TrimPrefix(location, "git::"), "file:")
}

// WithSource returns the configuration with the module of a remote source, or as it is with the reason why not.
func (in *Static) WithSource(ctx context.Context, offline bool) (*Static, error) {
	remote := in.Config.Source.Remote
	if in.Module != nil || in.Err != nil || lang.Lacks(in.Config, "terraform.source") {
		return in, nil
	}
	if root := in.CurrentCopy(); root != "" {
		return in.ReadFrom(ctx, root), nil
	}
	switch address := in.AddressToFetch(); {
	case offline && NeedsNetwork(remote):
		return in, ErrOffline
	case address == "" && NeedsNetwork(remote):
		return in, errHooksFirst
	case address == "":
		return in, nil
	}
	root, err := in.FetchSource(ctx)
	if err != nil {
		return in, err
	}
	return in.ReadFrom(ctx, root), nil
}

// InspectRemote returns the unit's configuration with as much of its remote modules as can be had, and notes what cannot.
func InspectRemote(ctx context.Context, u *Unit) *Static {
	p, in := u.project, Inspect(ctx, u)
	var places sync.Map // a download's folder -> its address
	in.fetchChild = func(call module.RemoteCall) string {
		dir, err := in.childDir(ctx, call, &places)
		if err != nil {
			p.unread.LoadOrStore(u, err)
		}
		return dir
	}
	if in.Module != nil && in.Module.CallsRemoteModules() {
		in.readModule()
	}
	full, err := in.WithSource(ctx, p.Options.Offline)
	switch {
	case err == nil:
	case p.Options.Offline:
		p.unread.Store(u, ErrOffline)
	case errors.Is(err, errHooksFirst) || errors.Is(err, ErrFetchPostponed) || in.Excludable:
		p.unread.Store(u, err)
	default:
		p.unread.Store(u, in.CannotFetch(err))
	}
	full.children = &places
	return full
}

// registryModule matches [HOST/]NAMESPACE/NAME/SYSTEM.
var registryModule = regexp.MustCompile(`^([\w.:-]+\.[\w:-]+/)?[\w-]+/[\w-]+/[a-z0-9]+$`)

// childDir finds a module that is called by an address. Of a registry's versions it takes the highest that fits, as the engine does.
func (in *Static) childDir(ctx context.Context, call module.RemoteCall, places *sync.Map) (string, error) {
	p := in.Unit.project
	address, subdir := source.Split(call.Source)
	remote := address
	if registry := registryModule.FindStringSubmatch(address); registry != nil && source.IsLocal(address) {
		if isInstalled(call) && allows(call.Version, call.InstalledVersion) {
			return call.InstalledDir, nil
		}
		if registry[1] == "" && p.fetching.Load().SkipPublic {
			return "", nil
		}
		address, remote = source.OfCall(address, strings.TrimLeft(call.Version, "= "), p.MayBeTofu(in.Config.Engine))
	} else if source.IsLocal(address) {
		return disk.Abs(in.Unit.Dir, call.Source), nil // an absolute path
	} else if sameAddress(call.Source, call.InstalledSource) {
		return call.InstalledDir, nil
	}
	if p.Options.Offline && NeedsNetwork(remote) {
		return "", ErrOffline
	}
	root, err := in.fetch(ctx, remote)
	if err != nil || !filepath.IsLocal(filepath.Join(".", subdir)) {
		return "", err
	}
	places.Store(root, address)
	return filepath.Join(root, subdir), nil
}

// isInstalled says whether init has installed the module of a registry that is called now. It notes a host even where none is written.
func isInstalled(call module.RemoteCall) bool {
	return slices.ContainsFunc([]string{"", "registry.opentofu.org/", "registry.terraform.io/"}, func(host string) bool {
		return strings.EqualFold(call.InstalledSource, host+call.Source)
	})
}

// allows says whether init would keep an installed version. One that it would refuse to judge is kept too.
func allows(constraint, installed string) bool {
	allowed, err := version.NewConstraint(constraint)
	release, unversioned := version.NewVersion(installed)
	return err != nil || unversioned == nil && allowed.Check(release)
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

// Position names a place in the unit's module or in one that it calls.
func (in *Static) Position(at hcl.Range) diag.Position {
	position := in.inSource(in.Unit.project.Lang.Position(at))
	for root, address := range in.children.Range {
		if name, inside := glob.Within(root.(string), at.Filename); inside {
			position.File = fileInSource(lang.Source{Remote: address.(string)}, name)
		}
	}
	return position
}

// stateFacts is [FactsOf], with the unit's remote source read if only that can say where its state is.
func (u *Unit) stateFacts(ctx context.Context) *Facts {
	facts := FactsOf(ctx, u)
	if facts.HasModule || facts.State.Kind != "" {
		return facts
	}
	return u.remoteFacts.Get(func() *Facts {
		full, _ := Inspect(ctx, u).WithSource(ctx, u.project.Options.Offline) // the reader then warns that the owner is uncertain
		if full.Module == nil {
			return facts
		}
		return full.Facts(ctx)
	})
}

// prefetch downloads the sources that linking the units will need, more at once than there are processors.
func (p *Project) prefetch(ctx context.Context, units []*Unit) {
	var fetches errgroup.Group
	fetches.SetLimit(MaxFetches)
	for _, u := range units {
		if declared := Declared(ctx, u); !p.Options.Offline && declared.Err == nil && declared.Source != nil && declared.Source.Remote != "" {
			fetches.Go(func() error {
				_ = Link(ctx, u) // Load reports its faults
				return nil
			})
		}
	}
	_ = fetches.Wait() // none returns an error
}

// UnreadUnits returns the units with a remote module that could not be searched for remote states, each with
// the cause: ErrOffline, a Problem if the unit cannot run either, or another error.
func (p *Project) UnreadUnits() map[*Unit]error {
	causes := map[*Unit]error{}
	for u, cause := range p.unread.Range {
		causes[u.(*Unit)] = cause.(error)
	}
	return causes
}
