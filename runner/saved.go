package runner

// This file gathers what `plan --out` stores. The format and its rules are in internal/saved.

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/state"
)

func (r *Run) clearSavedPlans() error {
	if r.options.SavePlans == "" {
		return nil
	}
	return saved.Clear(r.options.SavePlans)
}

// noteEncryption readies a plan that is to be saved. A deferred one leaves no file to
// read its outputs from, so consumers are planned with only those that the state has.
func (d *draft) noteEncryption() {
	d.encrypted = d.File != nil && d.File.Encrypted()
	if !d.encrypted || d.deferred == "" || d.outputs == nil || d.outputs.Planned == nil {
		return
	}
	d.outputs.makeUnknown(slices.DeleteFunc(slices.Clone(d.outputs.Changed), func(name string) bool {
		_, stays := d.outputs.Planned[name]
		return !stays
	}))
}

// savePlans saves the plans only if every unit has one, so that a folder of
// plans is always the whole of what was reviewed.
func (r *Run) savePlans(ctx context.Context) error {
	dir := r.options.SavePlans
	if dir == "" {
		return nil
	}
	if ctx.Err() != nil || r.any(Failed) {
		r.warn("", "no plans are saved, as not every unit has one")
		return nil
	}
	manifest := &saved.Manifest{Args: r.options.Args, Engine: r.options.Engine, Features: r.project.Features, AllowMocks: r.options.AllowMocks}
	for _, u := range r.selected {
		stored, err := r.toSaved(ctx, u)
		if err != nil {
			return u.problems(err)
		}
		manifest.Units = append(manifest.Units, stored)
	}
	// Reading a state above may have run hooks, so only now is it known what the run has written.
	for _, path := range r.services.Workdirs.Byproducts() {
		manifest.Byproducts = append(manifest.Byproducts, hint.Relative(r.project.Root, path))
	}
	r.ignoreByproducts()
	for i, u := range r.selected {
		stored := &manifest.Units[i]
		stored.Fingerprint = r.services.Portable(u.ID, stored.Fingerprint)
		if stored.Deferred == "" {
			continue
		}
		var err error
		if stored.Fingerprint.Watched, err = r.deferredDigest(ctx, u, u.shown, manifest); err != nil {
			return u.problems(err)
		}
	}
	for _, u := range r.selected {
		if u.shown != nil && u.shown.deferred == "" {
			r.services.NoteLastBuild(u.shown.File)
		}
	}
	if err := manifest.Write(dir, r.services.Workdirs); err != nil {
		return err
	}
	if rel := hint.Relative(r.project.Dir, dir); filepath.IsLocal(rel) {
		dir = rel
	}
	r.notice("", "the plans are saved, with any secrets in them. Apply them with %s", hint.Command("apply", "--plan", dir))
	if ephemeral := manifest.Ephemeral(); len(ephemeral) > 0 {
		r.notice("", "ephemeral variables are not saved, so the apply needs a value for %s again", hint.Some(ephemeral, 3))
	}
	return nil
}

// ignoreByproducts leaves them out of the files that units depend on. No unit may have its turn meanwhile.
func (r *Run) ignoreByproducts() {
	r.options.Ignore = slices.Concat(r.options.Ignore, r.services.Workdirs.Byproducts())
}

func (r *Run) toSaved(ctx context.Context, u *unit) (stored saved.Unit, err error) {
	d := u.shown
	if d == nil {
		return saved.Unit{Path: u.rootPath, Skipped: true}, nil
	}
	stored = saved.Unit{Path: u.rootPath, Fingerprint: d.fingerprint, State: d.stateStamp, Deferred: d.deferred, Encrypted: d.encrypted, Changes: d.Changes(), Outputs: saved.Outputs{Partial: true}}
	if d.outputs != nil {
		stored.Outputs = d.outputs.Outputs
	}
	if d.deferred == "" {
		stored.PlanFile, stored.Artifacts, stored.LockFile = d.File.File, d.File.Artifacts, d.lockFile
		stored.HasChanges, stored.Text = d.File.HasChanges, u.result.Diff
	}
	if stored.State == "" {
		stored.State, err = r.stateStamp(ctx, u)
	}
	return stored, err
}

// stateStamp is for a unit that has no plan, and may not have a place for its state yet.
func (r *Run) stateStamp(ctx context.Context, u *unit) (string, error) {
	own, err := r.state(ctx, u)
	if errors.Is(err, state.ErrNotLocated) {
		return new(engine.State).Stamp(), nil
	}
	if err != nil {
		return "", err
	}
	return own.Stamp(), nil
}

func (r *Run) deferredDigest(ctx context.Context, u *unit, plan *draft, manifest *saved.Manifest) (string, error) {
	watched, err := r.watchedDigest(ctx, u)
	deferred := saved.Deferred{Watched: watched, Config: plan.from.config, ModuleUnread: plan.fingerprint.Variables == "", Args: r.options.Args, Environ: os.Environ()}
	if !plan.from.whollyKnown() {
		deferred.Shape = plan.from.withPlaceholders(ctx, u, false)
	}
	return manifest.DeferredDigest(deferred), err
}
