package site

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack/cliconfig"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// A Relocker renews dependency lock files. It is safe for concurrent use.
type Relocker struct {
	// Upgrade takes the newest versions that the constraints allow.
	Upgrade bool
	// Platforms are those to add hashes for, besides the engine's own.
	Platforms []string

	hashes sync.Map // by provider, version and platform
}

// Renew has init choose the site's providers. It shows keep the lock file as it was and as it
// would be, each nil for none, and leaves it as it was unless keep agrees.
func (l *Relocker) Renew(ctx context.Context, s *Site, keep func(before, after []byte) (bool, error)) error {
	return s.inTurn(ctx, "init", func() error { return l.renew(ctx, s, keep) })
}

func (l *Relocker) renew(ctx context.Context, s *Site, keep func(before, after []byte) (bool, error)) error {
	path := filepath.Join(s.dir.Path, lockfile.Name)
	before, err := readLockFile(path)
	if err != nil {
		return err
	}
	link, _ := os.Readlink(path) // most are no links
	unitsOwn := before
	if s.Config.CopyLockFile && !s.Unit.Plain { // the working copy may have the source's, or one from an earlier init
		if unitsOwn, err = readLockFile(filepath.Join(s.Unit.Dir, lockfile.Name)); err != nil {
			return err
		}
	}
	after, err := l.renewed(ctx, s, path)
	if link != "" { // units may share a lock file that way, and the engine puts a file in the link's place
		err = cmp.Or(err, renameio.Symlink(link, path))
	}
	kept := false
	if err == nil {
		after = l.withUnneeded(s, after, unitsOwn)
		kept, err = keep(unitsOwn, after)
	}
	if err != nil || !kept {
		return errors.Join(err, writeLockFile(path, before))
	}
	if err := writeLockFile(path, after); err != nil {
		return err
	}
	return s.dir.CopyLockFileBack()
}

// withUnneeded puts back the providers that init has dropped, having seen neither the state nor the other units of a shared file.
func (l *Relocker) withUnneeded(s *Site, after, before []byte) []byte {
	link, _ := os.Readlink(filepath.Join(s.Unit.Dir, lockfile.Name))
	shared := link != ""
	if l.Upgrade && !shared {
		return after
	}
	after, unneeded := lockfile.WithEntriesOf(after, before)
	if len(unneeded) > 0 && !shared {
		s.Watcher.Notice(fmt.Sprintf("its code does not need %s, which stays locked since its state may. --upgrade drops it", strings.Join(unneeded, ", ")))
	}
	return after
}

func (l *Relocker) renewed(ctx context.Context, s *Site, path string) ([]byte, error) {
	words, err := s.initArguments()
	if err != nil {
		return nil, err
	}
	if l.Upgrade {
		words = append(words, "-upgrade")
	}
	s.forgetInit()
	if err := s.initPatiently(ctx, words); err != nil {
		return nil, err
	}
	text, err := readLockFile(path)
	if err != nil {
		return nil, err
	}
	entries, err := lockfile.Parse(text)
	if err != nil {
		return nil, err
	}
	for _, address := range slices.Sorted(maps.Keys(entries)) {
		for _, platform := range l.Platforms {
			p := providerPackage{address, entries[address].Version, platform}
			once, _ := l.hashes.LoadOrStore(p, sync.OnceValues(func() ([]string, error) { return p.hashes(ctx, s) }))
			hashes, err := once.(func() ([]string, error))()
			if err != nil {
				return nil, err
			}
			text = lockfile.WithHashes(text, address, hashes)
		}
	}
	return text, nil
}

// A providerPackage is one version of a provider for one platform.
type providerPackage struct{ address, version, platform string }

// hashes has the engine lock the package in a module of its own. `providers lock` uses no
// cache, so in each unit it would download every package again.
func (p providerPackage) hashes(ctx context.Context, s *Site) ([]string, error) {
	dir := s.services.PrivatePath(".lock")
	code := fmt.Sprintf("terraform {\n  required_providers {\n    p = { source = %q, version = %q }\n  }\n}\n", p.address, p.version)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "main.tf"), []byte(code), 0o600)); err != nil {
		return nil, err
	}
	words := append([]string{"providers", "lock", "-no-color", "-platform=" + p.platform}, p.mirrorFlag(s)...)
	err := s.drive(ctx, step{command: "providers lock", do: func(d engine.Driver) error { return d.Run(ctx, words, nil) },
		adjust: func(session *engine.Session) {
			session.Dir = dir
			delete(session.Env, "TF_DATA_DIR")
		}})
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, lockfile.Name))
	if err != nil {
		return nil, err
	}
	entries, err := lockfile.Parse(text)
	return entries[p.address].Hashes, err
}

// mirrorFlag names a configured mirror that has the package, since `providers lock` looks only where it is told to.
func (p providerPackage) mirrorFlag(s *Site) []string {
	archive := strings.Join([]string{"terraform-provider-" + filepath.Base(p.address), p.version, p.platform + ".zip"}, "_")
	config := cliconfig.ReadIn(s.Args.Env, s.dir.Path, s.Engine.Tofu)
	for _, mirror := range config.MirrorDirs() {
		if exists(filepath.Join(mirror, p.address, p.version, p.platform)) || exists(filepath.Join(mirror, p.address, archive)) {
			return []string{"-fs-mirror=" + mirror}
		}
	}
	if mirror := config.SoleNetworkMirror(); mirror != "" {
		return []string{"-net-mirror=" + mirror}
	}
	return nil
}

func readLockFile(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// writeLockFile leaves an equal file untouched, and removes the file for nil.
func writeLockFile(path string, text []byte) error {
	switch present, err := readLockFile(path); {
	case err != nil || bytes.Equal(present, text):
		return err
	case text == nil:
		return os.Remove(path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}
