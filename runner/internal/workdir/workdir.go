// Package workdir prepares the folder in which an engine runs for a unit. It
// shares that folder with Terragrunt: either can take over from the other, with
// the same local state and no stale code.
package workdir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/stackrun/stackrun/stack"
)

const lockFile = ".terraform.lock.hcl"

// Spec says what to prepare.
type Spec struct {
	Unit   *stack.Unit
	Config *stack.Config
	// Fetch returns a folder with the files of a remote source.
	Fetch func(ctx context.Context, remote string) (string, error)
	// UpdateSource fetches a remote source even if it is already in place.
	UpdateSource bool
	// HoldSource makes Prepare stop with [ErrSourceDue] before it fetches or copies the module.
	HoldSource bool
	// Ignore lists the absolute files and folders that stackrun itself writes,
	// such as reports and saved plans. They are no part of any unit.
	Ignore []string
}

// ErrSourceDue says that the module has to be fetched or copied, so that the hooks of
// "init-from-module" are due. The caller prepares again within them.
var ErrSourceDue = errors.New("the source is due")

// Lent returns a directory that another process has prepared and is using.
func Lent(path, digest string) *Dir {
	return &Dir{Path: path, digest: func() string { return digest }}
}

// Dir is a prepared working directory.
type Dir struct {
	Path    string   // where the engine runs
	Notices []string // what the user should know, such as a state that was carried along
	// SourceChanged says that files of the module were copied or removed, which
	// is when Terragrunt runs the hooks of "init-from-module". For a unit with
	// hooks it stays set until SourceHooksRan, so that they cannot fail once and be skipped.
	SourceChanged bool

	lockCopy string   // where the lock file goes after init, or ""
	hooksDue string   // a file that exists while those hooks have to run
	secrets  []string // generated files that hold secrets
	onClose  []func() error
	digest   func() string
}

// Prepare brings the unit's working directory up to date. The caller holds the unit's lock.
func Prepare(ctx context.Context, spec Spec) (*Dir, error) {
	if spec.Unit.Plain {
		return preparePlain(spec.Unit.Dir, spec.Ignore)
	}
	if slices.Contains(spec.Config.Unknown, "terraform.source") {
		return nil, errors.New("terraform.source depends on outputs that are not known yet: apply the unit's dependencies first")
	}
	at, err := locate(spec.Unit.Dir, spec.Config)
	if err != nil {
		return nil, err
	}
	p := &preparation{Spec: spec, layout: at, dir: &Dir{}}
	p.otherUnits = sync.OnceValue(func() []string { return p.listOtherUnits(spec.Unit.OtherUnitDirs(ctx)) })
	if at.sourceless() {
		p.module = scanFolder(at.unit, spec.Config)
	}
	if at.sourceless() && p.belongsInPlace() {
		err = p.prepareInPlace()
	} else {
		err = p.prepareCopy(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, p.dir.Close())
	}
	return p.dir, nil
}

// preparation is one call of Prepare.
type preparation struct {
	Spec
	layout
	module outline
	record *record
	dir    *Dir
	// otherUnits lists their folders. It searches the project, so it is only for a state that is about to be carried.
	otherUnits func() []string
}

// ignored lists what is never part of a module, wherever it lies.
func (p *preparation) ignored() []string { return append([]string{p.downloads}, p.Ignore...) }

func (p *preparation) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.dir.Notices, text) {
		p.dir.Notices = append(p.dir.Notices, text)
	}
}

func preparePlain(dir string, ignore []string) (*Dir, error) {
	files, err := listInPlace(dir, ignore)
	if err != nil {
		return nil, err
	}
	m := scanFolder(dir, &stack.Config{})
	files.omit(m.backend.holdsState)
	return &Dir{Path: dir, digest: digestOf(files, m.outsideFiles(dir, dir, ignore))}, sweepScratch(dir)
}

// CopyLockFileBack gives the unit the dependency lock file that init wrote, so that it can be committed.
func (d *Dir) CopyLockFileBack() error {
	if d.lockCopy == "" {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(d.Path, lockFile))
	if err != nil {
		return ignoreMissing(err)
	}
	if old, err := os.ReadFile(d.lockCopy); err == nil && bytes.Equal(old, text) {
		return nil
	}
	// Units often share one lock file through links, which must stay links.
	target := d.lockCopy
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	return renameio.WriteFile(target, text, 0o644, renameio.WithTempDir(filepath.Dir(target)))
}

// SourceHooksRan ends SourceChanged for later calls of Prepare.
func (d *Dir) SourceHooksRan() error { return ignoreMissing(os.Remove(d.hooksDue)) }

// Close ends the use of the directory, once its last engine has exited. It
// deletes the generated files that hold secrets; Prepare writes them again.
func (d *Dir) Close() (err error) {
	for _, file := range d.secrets {
		err = errors.Join(err, ignoreMissing(os.Remove(file)))
	}
	for _, do := range d.onClose {
		err = errors.Join(err, do())
	}
	return err
}

// Digest identifies the files that Prepare put in the directory, and the
// modules and files outside it that they name. It is the same in every checkout.
// States, lock files and what engines or hooks made in a copy are no part of it.
func (d *Dir) Digest() string { return d.digest() }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
