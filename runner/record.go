package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/retry"
	"github.com/stackrun/stackrun/runner/internal/saved"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// recordAttempt notes which state the run goes to, so that a resume goes to no other.
func (r *Run) recordAttempt(id state.Identity) error {
	if err := r.checkResumedState(id); err != nil {
		return err
	}
	return journal.Attempt{Series: r.series(), State: id.Key}.Save(id.Unit)
}

// recordStart marks the unit as half-applied, before the first change.
func (t *turn) recordStart(ctx context.Context, p *prepared, d *draft) error {
	if p.before == nil {
		record, err := p.identity.Record()
		if err != nil {
			return err
		}
		if p.Args.Flags.Partial() { // on a new unit, it leaves the rest unmade
			state, err := p.State(ctx, p.identity)
			if err != nil {
				return err
			}
			record.Unfinished = record.Unfinished || state.Empty()
		}
		record.UnmarkedSecrets = slices.Compact(slices.Sorted(slices.Values(append(record.UnmarkedSecrets, t.run.secrets.For(t.unit.Path).UnmarkedWays()...))))
		p.before = &record
	}
	if !d.HasChanges() {
		return nil
	}
	return p.identity.SaveRecord(journal.Record{Unfinished: true, SecretOutputs: p.before.SecretOutputs, UnmarkedSecrets: p.before.UnmarkedSecrets})
}

// record notes that the whole plan is applied, and opens the unit to its
// consumers. outputs is nil if only the state has them.
func (t *turn) record(ctx context.Context, p *prepared, whole *draft, outputs map[string]engine.Output) error {
	r, u := t.run, t.unit
	if p.before == nil { // there was nothing to destroy
		return nil
	}
	t.out.status = Unchanged
	if len(t.out.texts) > 0 {
		t.out.status = t.doneStatus()
	}
	var record journal.Record
	switch {
	case p.Args.Flags.Partial(): // it finishes nothing, and spoils nothing that was finished
		record = journal.Record{Unfinished: p.before.Unfinished || r.mode.destroys, SecretOutputs: p.before.SecretOutputs, UnmarkedSecrets: p.before.UnmarkedSecrets}
	case !r.mode.destroys:
		record = journal.Record{Series: r.series(), Fingerprint: p.appliedDigest(whole.fingerprint), Watched: p.watchedWithHooks(), UnmarkedSecrets: r.secrets.For(u.Path).UnmarkedWays()}
		if outputs == nil && hasSecrets(p.Config) {
			state, err := p.State(ctx, p.identity)
			if err != nil {
				return err
			}
			outputs = state.Outputs
		}
		if outputs == nil && len(p.Module.Outputs()) == 0 {
			outputs = map[string]engine.Output{}
		}
		r.learnOutputSecrets(outputs, nil)
		if hasSecrets(p.Config) {
			record.SecretOutputs = r.passedOnSecrets(outputs)
		}
		u.publishOutputs(&plannedOutputs{Outputs: saved.Outputs{Planned: outputs, Declared: p.Module.Outputs()}, secret: record.SecretOutputs})
	}
	if err := p.identity.SaveRecord(record); err != nil {
		return err
	}
	_, _, err := r.observe(ctx, u, p.Site, p.HasBeforeHooks(t.pass.hooks))
	return err
}

func (p *prepared) appliedDigest(of saved.Fingerprint) string {
	var remoteOutputs []string
	if len(p.Unit.LateReads) > 0 { // what it has read there is not known, so it is never skipped
		remoteOutputs = append(remoteOutputs, rand.Text())
	}
	for _, d := range p.Unit.Dependencies {
		outputs, ok := p.inputs.exact.consumed[edge{d.Name, d.Unit}]
		if !ok || d.Kind != stack.RemoteState || !outputs.IsKnown() {
			continue
		}
		for name, value := range outputs.Elements() {
			if supply.Reads(d, name.AsString()) {
				remoteOutputs = append(remoteOutputs, name.AsString(), value.GoString())
			}
		}
	}
	return p.AppliedDigest(of, p.identity, remoteOutputs)
}

// watchedWithHooks adds the hooks' commands, which the environment may have a part in.
func (p *prepared) watchedWithHooks() string {
	d := digest.New(p.watched)
	for _, hook := range p.Config.Hooks {
		if slices.Contains(hook.Commands, "apply") {
			d.Add(hook.Execute...)
		}
	}
	return d.String()
}

// skip ends a unit that --resume or --skip-unchanged finds as it was at its last apply here.
func (t *turn) skip(ctx context.Context, p *prepared) (bool, error) {
	r, e := t.run, p.inputs.exact
	if !r.mode.skips || len(e.awaitedStates)+len(e.mocked)+len(p.Args.Variables.Unknown) > 0 || !e.plannable() {
		return false, nil
	}
	if u := t.unit; len(u.PossibleReads)+len(u.foundReads)+len(u.unawaitedReads) > 0 { // the record does not have what it has read there
		return false, nil
	}
	var record journal.Record
	same := false
	err := p.AtState(ctx, func() (err error) {
		if p.identity, _, err = r.observe(ctx, t.unit, p.Site, false); err != nil {
			return err
		}
		record, err = p.identity.Record()
		same = record.Fingerprint == p.appliedDigest(p.Fingerprint(p.identity)) && (record.Watched == "" || record.Watched == p.watchedWithHooks())
		return errors.Join(err, r.checkResumedState(p.identity))
	})
	// If the state cannot be told without the unit's own hooks, its turn runs those.
	if _, undecided := errors.AsType[*stack.Problem](err); undecided {
		return false, nil
	}
	switch {
	case err != nil || !same:
		return false, err
	case r.resumed != nil && record.Series == r.resumed.Series:
		t.out.reason = "done in the run that is resumed"
	case r.options.SkipUnchanged:
		t.out.reason = "same files and inputs as at its last apply here; drift is not checked"
	default:
		return false, nil
	}
	t.out.status = Skipped
	// A record here is no proof of what a remote state holds, so that is checked for each consumer.
	t.unit.publishOutputs(&plannedOutputs{Outputs: saved.Outputs{Partial: true}})
	return true, nil
}

// watchedDigest covers every file that --changed-since counts for it.
func (r *Run) watchedDigest(ctx context.Context, u *unit) (string, error) {
	files, err := changes.WatchedFiles(ctx, u.Unit)
	if err != nil {
		return "", err
	}
	d := digest.New()
	for _, file := range files {
		written := slices.ContainsFunc(r.options.Ignore, func(path string) bool { return filepath.IsLocal(hint.Relative(path, file)) })
		if written || slices.Contains([]string{lockfile.Name, retry.SignalsFile}, filepath.Base(file)) {
			continue
		}
		if info, err := os.Stat(file); err == nil {
			d.Add(hint.Relative(r.project.Root, file), strconv.FormatBool(info.Mode()&0o100 != 0))
			d.AddFiles(file)
		}
	}
	return d.String(), nil
}

// recordIgnored notes that the apply has got as far as the unit's errors block asks for, so that it serves consumers in later runs too.
func (t *turn) recordIgnored(p *prepared) error {
	return p.identity.SaveRecord(journal.Record{Unfinished: t.run.mode.destroys, SecretOutputs: p.before.SecretOutputs, UnmarkedSecrets: p.before.UnmarkedSecrets})
}

// forgetApply keeps --resume and --skip-unchanged from skipping the unit.
func forgetApply(id state.Identity) error {
	record, err := id.Record()
	if err != nil || record.Fingerprint == "" {
		return err
	}
	record.Fingerprint = ""
	return id.SaveRecord(record)
}
