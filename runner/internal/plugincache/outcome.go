package plugincache

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"
)

// An Outcome is what one init did about providers: the lock file that it left,
// and the packages that it linked. An init with the same [Request.Demands] would
// do the same, and hash each package again on the way.
type Outcome struct {
	lockFile []byte
	// targets has the folder that each package is a link to.
	targets map[packageID]string
}

// Demands is a digest of all that decides which providers an init installs, but
// for its engine, its flags and its state. It is empty if there are none to
// install, or if the working directory has a mirror of its own or tests that have a say.
func (r Request) Demands() string {
	lockFile, _ := os.ReadFile(r.lockFile())
	wanted := r.wanted(nil)
	for _, own := range []string{filepath.Join(r.WorkDir, "terraform.d"), filepath.Join(r.dataDir(), "plugin_path"), filepath.Join(r.dataDir(), "plugins")} {
		if _, err := os.Lstat(own); err == nil {
			return ""
		}
	}
	if len(wanted) == 0 || r.testsMayConstrain() {
		return ""
	}
	config := r.cliConfig()
	return digest(string(lockFile), fmt.Sprintf("%q", wanted), config.Text(), config.PluginCacheDir(), digest(config.MirrorDirs()...),
		r.Env["HOME"], r.Env["XDG_DATA_HOME"], r.Env["XDG_DATA_DIRS"])
}

// moduleOrVersion may match too much, which only costs an ordinary init.
var moduleOrVersion = regexp.MustCompile(`\b(module|version)\b[^.]`)

// testsMayConstrain says whether a test file may narrow the choice of providers. An init
// obeys the constraints in those files and in the modules that they run, and Providers lacks them.
func (r Request) testsMayConstrain() bool {
	names := slices.Concat(glob(r.WorkDir, "*.t*test.*"), glob(r.WorkDir, "tests/*.t*test.*"))
	return slices.ContainsFunc(names, func(name string) bool {
		text, err := os.ReadFile(filepath.Join(r.WorkDir, name))
		return err != nil || moduleOrVersion.Match(text)
	})
}

// OutcomeOf reads what an init has just left. It is nil if that cannot serve
// another working directory: it has packages of its own, or its state needs a
// provider that its code does not.
func OutcomeOf(r Request) *Outcome {
	lockFile, _ := os.ReadFile(r.lockFile())
	o := &Outcome{lockFile: lockFile, targets: map[packageID]string{}}
	if !slices.Equal(o.Addresses(), slices.Sorted(maps.Keys(r.wanted(nil)))) {
		return nil
	}
	for address, selected := range parseLockFile(lockFile) {
		p, err := installedPackage(r.installDir(), address, selected)
		if err != nil {
			return nil
		}
		target, err := os.Readlink(p.in(r.installDir()))
		if err != nil || !filepath.IsAbs(target) || within(r.WorkDir, target) || within(r.dataDir(), target) {
			return nil
		}
		o.targets[p] = target
	}
	return o
}

// Pinned returns the outcome of an init that has nothing to choose and nothing to
// download: the lock file suits the code, and a package with one of its hashes lies
// in the cache or a mirror for each provider. Otherwise it returns nil.
func Pinned(r Request, platform string) *Outcome {
	lockFile, _ := os.ReadFile(r.lockFile())
	locked, wanted, config := parseLockFile(lockFile), r.wanted(nil), r.cliConfig()
	cache, err := cacheDir(config)
	if err != nil || platform == "" || len(locked) != len(wanted) {
		return nil
	}
	o := &Outcome{lockFile: lockFile, targets: map[packageID]string{}}
	for address, constraints := range wanted {
		selected, isLocked := locked[address]
		if !isLocked || !selected.meets(constraints) || !filepath.IsLocal(selected.version) {
			return nil
		}
		p := packageID{address, selected.version, platform}
		places := append([]string{cache}, config.MirrorDirs()...)
		found := slices.IndexFunc(places, func(place string) bool {
			_, err := selected.match(address, p.in(place))
			return err == nil
		})
		if found < 0 {
			return nil
		}
		o.targets[p] = p.in(places[found])
	}
	return o
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Addresses lists the providers, sorted.
func (o *Outcome) Addresses() []string { return slices.Sorted(maps.Keys(parseLockFile(o.lockFile))) }

// Reproduce gives a working directory the same lock file and links, and calls
// init, which is to do all else. If that fails or changes the lock file, the
// outcome did not fit: the lock file is put back, and an ordinary init is due.
func (o *Outcome) Reproduce(r Request, init func() error) error {
	locked := parseLockFile(o.lockFile)
	for p, target := range o.targets {
		if _, err := locked[p.address].match(p.address, target); err != nil {
			return err
		}
		if err := link(target, p.in(r.installDir())); err != nil {
			return err
		}
	}
	before, err := os.ReadFile(r.lockFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := setLockFile(r.lockFile(), o.lockFile); err != nil {
		return err
	}
	err = init()
	if after, _ := os.ReadFile(r.lockFile()); err == nil && !bytes.Equal(after, o.lockFile) {
		err = errors.New("it needs other providers")
	}
	if err != nil {
		return errors.Join(err, setLockFile(r.lockFile(), before))
	}
	return nil
}

// link replaces an earlier link, but not a package that lies there whole.
func link(target, path string) error {
	if _, err := os.Readlink(path); err == nil {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.Symlink(target, path)
}

// setLockFile leaves an equal file untouched, and removes the file for nil.
func setLockFile(path string, text []byte) error {
	if text == nil {
		return os.Remove(path)
	}
	if present, _ := os.ReadFile(path); bytes.Equal(present, text) {
		return nil
	}
	return renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}
