package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/runner/internal/states"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/module"
)

func (r *Run) clearSavedPlans() error {
	if r.options.SavePlans == "" {
		return nil
	}
	return saved.Clear(r.options.SavePlans)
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
	ephemeral := r.ephemeralVariables()
	for _, u := range r.selected {
		stored, err := r.toSaved(ctx, u, ephemeral)
		if err != nil {
			return u.problems(err)
		}
		manifest.Units = append(manifest.Units, stored)
	}
	if err := manifest.Write(dir); err != nil {
		return err
	}
	if rel := hint.Relative(r.project.Dir, dir); filepath.IsLocal(rel) {
		dir = rel
	}
	r.notice("", "the plans are saved, with any secrets in them. Apply them with %s", hint.Command("apply", "--plan", dir))
	if len(ephemeral) > 0 {
		r.notice("", "ephemeral variables are not saved, so the apply needs a value for %s again", hint.Some(ephemeral, 3))
	}
	return nil
}

// ephemeralVariables names those that have a value for any unit's plan.
func (r *Run) ephemeralVariables() []string {
	var plans saved.Manifest
	for _, u := range r.selected {
		if u.shown != nil {
			plans.Units = append(plans.Units, saved.Unit{Fingerprint: u.shown.fingerprint})
		}
	}
	return plans.Ephemeral()
}

func (r *Run) toSaved(ctx context.Context, u *unit, ephemeral []string) (stored saved.Unit, err error) {
	d := u.shown
	if d == nil {
		return saved.Unit{Path: u.rootPath, Skipped: true}, nil
	}
	stored = saved.Unit{Path: u.rootPath, Fingerprint: d.fingerprint, State: d.stateStamp, Deferred: d.deferred, Encrypted: d.encrypted, Changes: d.Changes(), Offer: saved.Offer{Partial: true}}
	if d.offer != nil {
		stored.Offer = d.offer.Offer
	}
	if stored.State == "" {
		if stored.State, err = r.stateStamp(ctx, u); err != nil {
			return stored, err
		}
	}
	if d.deferred != "" {
		stored.Fingerprint.Watched, err = r.deferredDigest(ctx, u, d, ephemeral)
		return stored, err
	}
	stored.PlanFile, stored.HasChanges, stored.Text, stored.LockFile = d.File.File, d.File.HasChanges, u.result.Diff, d.lockFile
	return stored, nil
}

// stateStamp is for a unit that has no plan, and may not have a place for its state yet.
func (r *Run) stateStamp(ctx context.Context, u *unit) (string, error) {
	state, err := r.state(ctx, u)
	if errors.Is(err, errNotLocated) {
		return new(engine.State).Stamp(), nil
	}
	if err != nil {
		return "", err
	}
	return state.Stamp(), nil
}

// deferredDigest covers all that could change what a deferred unit will do, as it has no plan file to hold it.
func (r *Run) deferredDigest(ctx context.Context, u *unit, plan *draft, ephemeral []string) (string, error) {
	watched, err := r.watchedDigest(ctx, u)
	d := digest.New(watched)
	// Without the module, all variables count but those that other units have as ephemeral.
	unread := plan.fingerprint.Variables == ""
	if unread {
		d.Add(saved.WithoutVariables(r.options.Args, ephemeral)...)
		addEvaluated(d, plan.from.config)
	}
	if !plan.from.whollyKnown() {
		// The environment may have a part in a value that an awaited output makes unknown as a whole.
		shape := plan.from.withPlaceholders(ctx, u, false)
		maps.DeleteFunc(shape.Inputs, func(name string, _ cty.Value) bool {
			value, given := plan.from.config.Inputs[name]
			return given && value.IsWhollyKnown() || slices.Contains(ephemeral, name)
		})
		addEvaluated(d, shape)
	}
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(entry, "=")
		variable, isVariable := strings.CutPrefix(name, "TF_VAR_")
		if unread && isVariable && !slices.Contains(ephemeral, variable) || name == "TF_WORKSPACE" {
			d.Add(entry)
		}
	}
	return d.String(), err
}

// addEvaluated adds what is known of a configuration, which the environment and programs have a part in.
func addEvaluated(d digest.Digest, config *stack.Config) {
	for _, name := range slices.Sorted(maps.Keys(config.Inputs)) {
		if value := config.Inputs[name]; value.IsWhollyKnown() {
			d.Add(name, module.InputText(value))
		} else {
			d.Add(name, value.GoString())
		}
	}
	for _, file := range config.Generate {
		d.Add(file.Path, file.Contents)
	}
	d.Add(config.Source.Remote)
}

// adoptSavedPlans makes the saved plans the preview, unless one is stale.
func (r *Run) adoptSavedPlans(ctx context.Context) error {
	if r.saved.ArgsWithheld && len(r.options.Args) == 0 {
		return errors.New("the plans are encrypted, so the words after -- that set their variables were not stored. Give the same ones again")
	}
	stored := map[*unit]saved.Unit{}
	for _, one := range r.saved.Units {
		u := r.byPath[hint.Relative(r.project.Dir, filepath.Join(r.project.Root, one.Path))]
		switch {
		case u == nil:
			return fmt.Errorf("the saved plans are stale: %s is no unit here. Plan again", one.Path)
		case one.Skipped:
			u.runs, u.exclusion = false, "skipped when the plans were saved"
		case u.runs:
			stored[u] = one
			u.setOffer(&offer{Offer: one.Offer})
			r.learnOutputSecrets(one.Offer.Planned, nil)
		}
	}
	var found findings
	for _, units := range r.adoptionOrder() {
		inParallel(r, units, func(u *unit) {
			if one, ok := stored[u]; ok {
				found.addError(u, r.attend(ctx, u.activity, func(ctx context.Context) error { return r.adopt(ctx, u, one) }))
			}
		})
		if err := cmp.Or(ctx.Err(), found.sorted().Err()); err != nil {
			return err
		}
	}
	return nil
}

// adopt evaluates the unit as the plan did, and compares.
func (r *Run) adopt(ctx context.Context, u *unit, stored saved.Unit) error {
	e, err := r.evaluate(ctx, u, reading{command: "plan", Rules: supply.Rules{Command: "plan", Verify: true, AllowMocks: r.options.AllowMocks}})
	if err != nil {
		return err
	}
	d := &draft{from: e, fingerprint: site.ConfigFingerprint(e.config), deferred: stored.Deferred}
	var differs []string
	if e.plannable() {
		err = r.visit(ctx, u, e, site.ForPlans, func(s *site.Site) (err error) {
			differs, err = r.adoptInSite(ctx, u, s, stored, d)
			return err
		})
	}
	if err == nil && d.stateStamp == "" {
		d.stateStamp, err = r.stateStamp(ctx, u)
	}
	now := d.fingerprint
	if err == nil && stored.Fingerprint.Watched != "" {
		now.Watched, err = r.deferredDigest(ctx, u, d, r.saved.Ephemeral())
	}
	if err != nil {
		return err
	}
	differs = append(differs, stored.Fingerprint.Differences(now)...)
	if d.stateStamp != stored.State {
		differs = append(differs, "state")
	}
	if len(differs) > 0 {
		slices.Sort(differs)
		return &stack.Problem{Unit: u.Path, Summary: "the saved plan is stale; changed since: " + strings.Join(differs, ", "), Detail: r.staleAdvice()}
	}
	if unset := stored.Fingerprint.Unset(now); len(unset) > 0 {
		return &stack.Problem{Unit: u.Path, Summary: "an ephemeral variable had a value for the plan, and has none now: " + strings.Join(unset, ", "),
			Detail: fmt.Sprintf("Nothing was applied. Such values are not saved: set TF_VAR_%s, or give it as for the plan.", unset[0])}
	}
	u.shown = d
	if stored.Deferred != "" {
		d.Details = &engine.Details{Changes: stored.Changes}
		return r.restoreDeferredOffer(ctx, u, stored)
	}
	return nil
}

func (r *Run) staleAdvice() string {
	advice := "Nothing was applied. Make the plans again with `stackrun plan --out DIR`."
	if slices.ContainsFunc(r.saved.Args, func(arg string) bool { return !slices.Contains(r.options.Args, arg) }) {
		advice += " The engine's flags that are given now take the place of all that the plans were made with: repeat those too."
	}
	return advice
}

func (r *Run) adoptInSite(ctx context.Context, u *unit, s *site.Site, stored saved.Unit, d *draft) (differs []string, err error) {
	sameProviders, err := s.AdoptLockFile(stored.LockFile)
	if err != nil {
		return nil, err
	}
	if !sameProviders {
		differs = append(differs, "providers' lock file")
	}
	if s.LacksEarlyVariable() {
		d.fingerprint = s.Fingerprint(states.Identity{})
		return differs, nil
	}
	adopt := func() error {
		id, state, err := r.observe(ctx, u, s, true)
		if err != nil {
			return err
		}
		d.fingerprint, d.stateStamp = s.Fingerprint(id), state.Stamp()
		d.File = s.AdoptPlan(&engine.Plan{File: r.services.PrivatePath(".tfplan"), HasChanges: stored.HasChanges, Text: stored.Text})
		if stored.Deferred != "" {
			return nil
		}
		// A copy, since the folder may change under the run.
		if err := stored.CopyPlan(r.options.UsePlans, d.File.File); err != nil {
			return err
		}
		if len(differs) > 0 || !matchesSaved(stored, d) || !stored.Encrypted {
			return nil
		}
		return r.decrypt(ctx, u, s, stored, d)
	}
	err = s.AtState(ctx, func() error { return s.Initialized(ctx, adopt) })
	if err != nil || matchesSaved(stored, d) || !s.HasBeforeHooks("plan") {
		return differs, err
	}
	// The plan was made after its hooks, which may have written its variables or unpacked its state.
	return differs, s.WithinHooks(ctx, "plan", func() error { return cmp.Or(s.Initialized(ctx, adopt), site.ErrNoResult) })
}

func matchesSaved(stored saved.Unit, d *draft) bool {
	now := d.fingerprint
	now.Watched = stored.Fingerprint.Watched // which no hook has a part in
	return len(stored.Fingerprint.Differences(now)) == 0 && len(stored.Fingerprint.Unset(now)) == 0 && d.stateStamp == stored.State
}
