// Package workdir owns the folder in which an engine runs for a unit. That is the
// unit's own folder, or a working copy: the source, the unit's files and the
// generated ones, laid over each other in the place where Terragrunt keeps its own.
// Either tool can take over from the other, with the same local state and no stale code.
//
// [Prepare] lists what belongs in the copy, compares that with a record of what it
// put there before, and writes the difference. What an engine has written over a
// copied file stays until the original changes, and after the first call in a [Run]
// nothing is restored at all. [Dir.Plan] keeps the files that a plan writes, and
// [Dir.Apply] puts them back, so that other plans can be made in between.
//
// The copy's path is made from those of the unit and its source, so a local state is
// left behind when either changes. Prepare looks for it where the unit ran before.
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

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// Spec says what to prepare.
type Spec struct {
	Unit   *stack.Unit
	Config *stack.Config
	// Flags are those of the command line, which may name the state.
	Flags args.Flags
	// Fetch returns a folder with the files of a remote source.
	Fetch func(ctx context.Context, remote string) (string, error)
	// UpdateSource starts from an empty copy, but for its states, and fetches a remote source again.
	UpdateSource bool
	// HoldSource makes Prepare stop with [ErrSourceDue] before it fetches or copies the module.
	HoldSource bool
	Run        *Run
	// Ignore lists the absolute files and folders that stackrun itself writes,
	// such as reports and saved plans. They are no part of any unit.
	Ignore []string
	// EngineLog is TF_LOG_PATH, which has secrets that no plan holds.
	EngineLog string
}

// ErrSourceDue says that the module has to be fetched or copied, so that the hooks of
// "init-from-module" are due. The caller prepares again within them.
var ErrSourceDue = errors.New("the source is due")

// Lent returns a directory that another process has prepared and is using.
func Lent(path, digest string) *Dir {
	return &Dir{Path: path, run: NewRun(""), lentDigest: digest}
}

// Dir is a prepared working directory.
type Dir struct {
	Path    string   // where the engine runs
	Notices []string // what the user should know, such as a state that was carried along
	// SourceChanged says that files of the module were copied or removed, which
	// is when Terragrunt runs the hooks of "init-from-module". For a unit with
	// hooks it stays set until SourceHooksRan, so that they cannot fail once and be skipped.
	SourceChanged bool
	// Afresh says that this call has done what UpdateSource asks for. The modules that init has fetched are the caller's to remove.
	Afresh bool

	run  *Run
	unit string
	// instance is set if other units run in the same folder.
	instance string
	// copyRoot and record are those of the working copy, if there is one.
	copyRoot string
	record   *record
	dataDir  string
	// folders are the user's own that an engine may write to, and ignore what stackrun writes there.
	folders, ignore []string
	beforeHooks     snapshot
	// digested holds the files that Digest covers.
	digested   []listing
	lentDigest string

	lockCopy string   // where the lock file goes after init, or ""
	hooksDue string   // a file that exists while those hooks have to run
	secrets  []string // generated files that hold secrets
	onClose  []func() error
}

// Prepare brings the unit's working directory up to date. The caller holds the unit's lock.
func Prepare(ctx context.Context, spec Spec) (*Dir, error) {
	d := &Dir{run: spec.Run, unit: spec.Unit.Dir, instance: spec.Unit.Instance, ignore: spec.Ignore}
	prepare := prepareUnit
	if spec.Unit.Plain {
		prepare = preparePlain
	}
	if err := prepare(ctx, spec, d); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	if spec.EngineLog != "" {
		d.ignore = append(slices.Clone(d.ignore), hint.Below(d.Path, spec.EngineLog))
	}
	d.Afresh = spec.UpdateSource && !spec.Run.hasPrepared(d.name())
	spec.Run.notePrepared(d.name())
	if spec.Run.Saving && len(spec.Config.Hooks) > 0 {
		d.watchHooks()
	}
	return d, sweepScratch(d.name())
}

// name differs between the instances that share a directory.
func (d *Dir) name() string {
	if d.instance == "" {
		return d.Path
	}
	return d.Path + "@" + d.instance
}

func prepareUnit(ctx context.Context, spec Spec, d *Dir) error {
	if slices.Contains(spec.Config.Unknown, "terraform.source") {
		return errors.New("terraform.source depends on outputs that are not known yet: apply the unit's dependencies first")
	}
	at, err := locate(spec.Unit.Dir, spec.Config)
	if spec.HoldSource && errors.Is(err, fs.ErrNotExist) { // a hook may make the folder
		return ErrSourceDue
	}
	if err != nil {
		return err
	}
	p := &preparation{Spec: spec, layout: at, dir: d}
	p.otherUnits = sync.OnceValue(func() []string { return p.listOtherUnits(spec.Unit.OtherUnitDirs(ctx)) })
	if at.sourceless() {
		p.module = spec.scanFolder(at.unit)
	}
	if at.sourceless() && p.belongsInPlace() {
		return p.prepareInPlace()
	}
	return p.prepareCopy(ctx)
}

// preparation is one call of Prepare.
type preparation struct {
	Spec
	layout
	module outline
	record *record
	dir    *Dir
	// again says that this run has prepared the copy before, and keepsPatches that
	// hooks may have changed the source's files and will not be run again.
	again, keepsPatches bool
	// terragrunt holds the stamps of Terragrunt's notes, if it has had the copy last.
	terragrunt notes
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

func preparePlain(_ context.Context, spec Spec, d *Dir) error {
	dir := spec.Unit.Dir
	files, err := listInPlace(dir, spec.Ignore)
	if err != nil {
		return err
	}
	m := spec.scanFolder(dir)
	files.omit(m.backend.holdsState)
	d.Path, d.folders, d.digested = dir, m.userFolders(dir, dir, dir), []listing{files, m.outsideFiles(dir, dir, spec.Ignore)}
	return nil
}

// CopyLockFileBack gives the unit the dependency lock file that init wrote, so that it can be committed.
func (d *Dir) CopyLockFileBack() error {
	if d.lockCopy == "" {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(d.Path, lockfile.Name))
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

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
