package plugincache

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

const (
	notesFolder  = ".stackrun"
	notesVersion = 1
)

// store is the shared cache, in the engines' layout.
type store struct {
	dir string
	// origin stands for the CLI configuration, which decides where packages come from.
	origin string
}

func openStore(r Request) (s store, usable bool) {
	config := r.cliConfig()
	dir, err := cacheDir(config)
	notes := filepath.Join(dir, notesFolder)
	return store{dir, digest(config.Text())}, err == nil && os.MkdirAll(notes, 0o755) == nil && unix.Access(notes, unix.W_OK) == nil
}

// file names one of stackrun's own files in the store.
func (s store) file(kind string, key ...string) string {
	return filepath.Join(s.dir, notesFolder, digest(key...)+"."+kind)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// A packageID names one version of a provider for one platform.
type packageID struct{ address, version, platform string }

func (p packageID) in(cache string) string {
	return filepath.Join(cache, p.address, p.version, p.platform)
}

func packagesIn(cache, addressPattern string) (packages []packageID) {
	for _, name := range glob(cache, addressPattern+"/*/*_*") {
		// OpenTofu keeps "linux_amd64.lock" beside the package.
		if parts := strings.Split(name, "/"); !strings.Contains(parts[4], ".") {
			packages = append(packages, packageID{filepath.Join(parts[:3]...), parts[3], parts[4]})
		}
	}
	return packages
}

func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // a malformed pattern matches nothing
	return names
}

// notes is what is known of a shared package.
type notes struct {
	Version int    `json:"version"`
	Hash    string `json:"hash"` // as in a lock file
	// Downloads holds, by downloadKey, the hashes that an engine locked after it had downloaded and verified the package.
	Downloads map[string][]string `json:"downloads"`
}

// downloadKey names the lock file's hashes and the CLI configuration before a download.
// It keeps one project's lock file, or one mirror's word, from vouching for another's.
func (s store) downloadKey(locked []string) string {
	return digest(append([]string{s.origin}, locked...)...)
}

// inspect returns empty notes for a package that is missing or unreadable.
func (s store) inspect(p packageID) notes {
	hash, err := hashOf(p.in(s.dir))
	if err != nil {
		return notes{}
	}
	var n notes
	text, _ := os.ReadFile(s.file("json", p.in("")))
	if json.Unmarshal(text, &n) != nil || n.Version != notesVersion || n.Hash != hash {
		return notes{Hash: hash}
	}
	return n
}

// save ignores faults: lost notes cost one download.
func (s store) save(p packageID, n notes) {
	n.Version = notesVersion
	text, _ := json.Marshal(n)
	path := s.file("json", p.in(""))
	_ = renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// publish reports whether the store now has the package that an engine downloaded
// to dir, which took the lock file's hashes from before to after.
func (s store) publish(p packageID, dir string, before, after []string) bool {
	hash, err := hashOf(dir)
	if err != nil || !slices.Contains(after, hash) {
		return false // init did not get to verify it
	}
	lock := flock.New(s.file("lock", p.in("")))
	if lock.Lock() != nil {
		return false
	}
	defer lock.Close()
	n := s.inspect(p)
	if n.Hash != hash {
		// The store has other files under this name. If an engine has verified those, units rely
		// on them and they stay. Otherwise they are damaged or missing, and are replaced.
		if len(n.Downloads) > 0 || s.install(p, dir) != nil {
			return false
		}
		n.Hash = hash
	}
	if n.Downloads == nil {
		n.Downloads = map[string][]string{}
	}
	n.Downloads[s.downloadKey(before)] = after
	s.save(p, n)
	return true
}

// install makes the package appear all at once. Moving it keeps its stamp, and
// so its hash; it is copied only to a store on another file system.
func (s store) install(p packageID, dir string) error {
	draft, target := s.file("new", p.in("")), p.in(s.dir)
	if err := errors.Join(os.RemoveAll(draft), os.RemoveAll(target), os.MkdirAll(filepath.Dir(target), 0o755)); err != nil {
		return err
	}
	if os.Rename(dir, target) == nil {
		return nil
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, os.DirFS(dir)); err != nil {
		return err
	}
	return os.Rename(draft, target)
}
