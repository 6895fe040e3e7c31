// Package plugincache shares downloaded providers between units and runs.
//
// An engine cannot be given a shared cache directly: it unpacks over a provider
// that another engine is unpacking or running. So each init gets a private cache
// of links to the shared packages that it will accept, and what it downloads is
// moved to the shared one afterwards, whole. Locks only save downloads; nothing
// breaks without them.
package plugincache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Request describes the working directory of an engine that is about to run.
type Request struct {
	Env     map[string]string // the engine's whole environment
	Engine  string            // "tofu" or "terraform"
	WorkDir string
	// Providers maps "[host/]namespace/type" to version constraints. One that is
	// missing here and from the lock file may be downloaded more than once.
	Providers map[string]string
	// Upgrade says that the init passes over the locked versions.
	Upgrade bool
}

// A Lease lasts for one init.
type Lease struct {
	// Env is to be added to the environment of that init, and of no other command.
	Env map[string]string

	store         store
	private       string // the cache that the engine sees
	installed     string // the working directory's links to its providers
	lockFile      string
	before        map[string]selection // the lock file as Acquire found it
	upgrade       bool
	downloadLocks []downloadLock
}

// Acquire waits only while another init may be downloading a provider that this one needs.
// If there is no usable cache folder, the lease leaves the engine to itself.
func Acquire(ctx context.Context, r Request) (*Lease, error) {
	l := &Lease{lockFile: r.lockFile(), upgrade: r.Upgrade}
	l.before = readLockFile(l.lockFile)
	wanted := r.wanted(l.before)
	if len(wanted) == 0 {
		return &Lease{}, nil
	}
	var usable bool
	if l.store, usable = openStore(r); !usable {
		return &Lease{}, nil
	}
	l.private, l.installed = filepath.Join(r.dataDir(), "stackrun-plugins"), r.installDir()
	if err := l.prepare(ctx, wanted); err != nil {
		l.Release(false)
		return nil, fmt.Errorf("preparing the provider cache: %w", err)
	}
	// The second variable makes the engine take a cached package that is not in the lock file
	// yet. It then locks only that package's hash, so Release adds those that a download would.
	l.Env = map[string]string{"TF_PLUGIN_CACHE_DIR": l.private, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE": "1"}
	return l, nil
}

// wanted maps full provider addresses to constraints.
func (r Request) wanted(locked map[string]selection) map[string]string {
	host := "registry.terraform.io"
	if r.Engine == "tofu" {
		host = "registry.opentofu.org"
	}
	wanted := map[string]string{}
	for address := range locked {
		wanted[address] = ""
	}
	for _, written := range slices.Sorted(maps.Keys(r.Providers)) {
		address := strings.ToLower(written)
		if strings.Count(address, "/") == 1 {
			address = host + "/" + address
		}
		// Modules may spell one address in several ways, and the constraints of all count.
		wanted[address] = strings.Trim(wanted[address]+", "+r.Providers[written], ", ")
	}
	maps.DeleteFunc(wanted, func(address, _ string) bool {
		return strings.Count(address, "/") != 2 || !filepath.IsLocal(address) || filepath.Clean(address) != address
	})
	return wanted
}

func (l *Lease) prepare(ctx context.Context, wanted map[string]string) error {
	// A killed init may have left half a package.
	if err := errors.Join(os.RemoveAll(l.private), os.MkdirAll(l.private, 0o755)); err != nil {
		return err
	}
	for _, address := range slices.Sorted(maps.Keys(wanted)) { // one order for all, so no deadlock
		if err := l.lockDownload(ctx, address, wanted[address]); err != nil {
			return err
		}
	}
	for address := range wanted {
		for _, p := range packagesIn(l.store.dir, address) {
			if err := l.offer(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// lockDownload takes the provider's lock if this init may be the one to download it.
func (l *Lease) lockDownload(ctx context.Context, address, constraints string) error {
	locked, isLocked := l.before[address]
	if l.upgrade {
		constraints = "upgrade " + constraints
	} else if isLocked {
		constraints = ""
	}
	t := l.store.downloadLock(address, constraints, locked)
	settled := func() bool {
		return t.doneLately() || !l.upgrade && slices.ContainsFunc(packagesIn(l.store.dir, address), func(p packageID) bool {
			return p.version == locked.version && l.hashesFor(p) != nil
		})
	}
	held, err := t.await(ctx, settled)
	if held {
		l.downloadLocks = append(l.downloadLocks, t)
	}
	return err
}

// lockedHashes is what the lock file demanded of p before init.
func (l *Lease) lockedHashes(p packageID) []string {
	if locked := l.before[p.address]; locked.version == p.version {
		return locked.hashes
	}
	return nil
}

// hashesFor returns the hashes that the lock file would have after the engine
// had downloaded p, or nil if it takes a download to know.
func (l *Lease) hashesFor(p packageID) []string {
	locked, known := l.lockedHashes(p), l.store.inspect(p)
	if known.Hash != "" && slices.Contains(locked, known.Hash) {
		return locked
	}
	return known.Downloads[l.store.downloadKey(locked)]
}

// offer links a shared package into the private cache, if the engine is certain to accept it.
func (l *Lease) offer(p packageID) error {
	hashes := l.hashesFor(p)
	if hashes == nil {
		return nil
	}
	// A lock file from another platform knows this package only by the hash of its archive.
	if l.lockedHashes(p) != nil {
		if err := addHashes(l.lockFile, p.address, hashes); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(p.in(l.private)), 0o755); err != nil {
		return err
	}
	return os.Symlink(p.in(l.store.dir), p.in(l.private))
}

// Release shares what init downloaded, and lets the next init go on. ok says whether
// init succeeded. It may change the lock file, so it comes before any copy of that.
func (l *Lease) Release(ok bool) {
	if l.private == "" {
		return
	}
	var err error
	after := readLockFile(l.lockFile)
	for _, p := range packagesIn(l.installed, "*/*/*") {
		err = errors.Join(err, l.settle(p, after[p.address]))
	}
	// After a fault the private cache stays, and with it whatever still points there.
	if err == nil {
		_ = os.RemoveAll(l.private)
	}
	for _, t := range l.downloadLocks {
		t.end(ok)
	}
	l.private, l.downloadLocks = "", nil
}

// settle makes an installed provider independent of the private cache.
func (l *Lease) settle(p packageID, selected selection) error {
	link, cached := p.in(l.installed), p.in(l.private)
	if target, _ := os.Readlink(link); !strings.HasSuffix(target, p.in(filepath.Base(l.private))) {
		return nil
	}
	home, err := os.Readlink(cached) // of a package that was offered, or lies unpacked in a mirror
	switch downloaded := err != nil; {
	case downloaded && selected.version == p.version && l.store.publish(p, cached, l.lockedHashes(p), selected.hashes):
		home = p.in(l.store.dir)
	case downloaded:
		return errors.Join(os.Remove(link), os.Rename(cached, link))
	case home == p.in(l.store.dir) && selected.version == p.version:
		if err := addHashes(l.lockFile, p.address, l.hashesFor(p)); err != nil {
			return err
		}
	}
	return errors.Join(os.Remove(link), os.Symlink(home, link))
}
