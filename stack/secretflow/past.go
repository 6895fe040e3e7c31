package secretflow

// A state does not say which of its values were made from a secret, and today's files may no longer make them so.
// The files of the commit before an edit do. To open a commit is costly, so this file chooses few.

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

const (
	// mostCommits bounds the commits of configuration that are searched, and mostEdits those that count for one unit.
	mostCommits, mostEdits = 30, 3
	// cuttingLine matches a line whose change may leave a unit without any sign of the secrets that it had.
	cuttingLine = `dependency|config_path|outputs|remote_state|sops_decrypt_file|sensitive|include|read_terragrunt_config|` +
		`(source|version|ref|tag|release|revision)"? *[=:]|^[[:space:]]*(module |enabled *=|/\*)`
)

var configurationFiles = []string{"*.hcl", "*.hcl.json", "*.tf", "*.tf.json", "*.tofu", "*.tofu.json"}

// A Past follows secrets through units as recent commits had them. It is safe for concurrent use.
type Past struct {
	Tracer  *Tracer
	History *history.History
	// Refs are looked at too, however old they are.
	Refs []string

	edits     lazy.Fallible[[]edit]
	selves    lazy.FallibleMap[*unit.Unit, selves]
	exposures lazy.FallibleMap[*unit.Unit, module.Earlier]
}

// An edit has the files that changed after a commit, and those of them in which a cuttingLine did.
type edit struct {
	before       string
	all, cutting *changes.Set
}

// selves are a unit's, by commit.
type selves map[string][]*unit.Unit

// Of returns what secrets reached in the unit's earlier code. With an error it returns what it could read.
func (p *Past) Of(ctx context.Context, u *unit.Unit) (module.Earlier, error) {
	return p.exposures.Get(u, func() (module.Earlier, error) {
		var earlier module.Earlier
		found, err := p.selvesOf(ctx, u)
		for _, old := range slices.Concat(slices.Collect(maps.Values(found))...) {
			if !p.Tracer.getsSecrets(ctx, old) {
				continue
			}
			if in := unit.InspectRemote(ctx, old); in.Module == nil {
				earlier.Unread = earlier.Unread || !in.Malformed // that has never been applied
			} else if exposure := in.Module.Exposure(p.Tracer.secretsOf(ctx, old, in.Module)); exposure.Any() {
				earlier.Exposures = append(earlier.Exposures, exposure)
			}
		}
		return earlier, err
	})
}

func (p *Past) selvesOf(ctx context.Context, u *unit.Unit) (selves, error) {
	if unit.ProjectOf(u).Present != nil { // it is run as it was
		return selves{}, nil
	}
	return p.selves.Get(u, func() (selves, error) {
		found := selves{}
		commits, err := p.commitsFor(ctx, u)
		for _, commit := range commits {
			var failure error
			found[commit], failure = p.History.SelvesAt(ctx, u, commit, configurationFiles...)
			err = errors.Join(err, failure)
		}
		return found, err
	})
}

// commitsFor lists the refs', those before the unit's own last edits, and those at which a producer gave it a secret.
func (p *Past) commitsFor(ctx context.Context, u *unit.Unit) (commits []string, err error) {
	edits, err := p.recentEdits(ctx)
	if len(edits) > 0 {
		affected, getsSecrets := changes.Watcher(ctx, u), p.Tracer.getsSecrets(ctx, u)
		for _, e := range edits {
			if len(commits) < mostEdits && (affected(e.cutting) || getsSecrets && affected(e.all)) {
				commits = append(commits, e.before)
			}
		}
		for _, d := range u.Dependencies {
			if d.Kind == unit.Order {
				continue
			}
			producers, _ := p.selvesOf(ctx, d.Unit) // a commit that cannot be read is that unit's to report
			for commit, olds := range producers {
				if slices.ContainsFunc(olds, func(old *unit.Unit) bool { return new(Flow).takeSources(d, p.Tracer.Of(ctx, old)) }) {
					commits = append(commits, commit)
				}
			}
		}
	}
	for _, ref := range p.Refs {
		if base, failure := p.History.BaseOf(ctx, ref); failure == nil {
			commits = append(commits, base)
		} else {
			err = errors.Join(err, failure)
		}
	}
	slices.Sort(commits)
	return slices.Compact(commits), err
}

func (p *Past) recentEdits(ctx context.Context) ([]edit, error) {
	return p.edits.Get(func() ([]edit, error) {
		var edits []edit
		// The unit that asks first may run out of time, and the answer is every unit's.
		recent, err := p.History.RecentEdits(context.WithoutCancel(ctx), mostCommits, cuttingLine, configurationFiles...)
		for _, e := range recent {
			edits = append(edits, edit{e.Before, changes.NewSet(p.History.Project, e.Paths), changes.NewSet(p.History.Project, e.Matching)})
		}
		return edits, err
	})
}

// getsSecrets says whether a unit may read one, from a producer or of its own.
func (s *Tracer) getsSecrets(ctx context.Context, u *unit.Unit) bool {
	return slices.ContainsFunc(slices.Concat(u.Dependencies, u.LateReads), func(d *unit.Dependency) bool {
		return d.Kind != unit.Order && new(Flow).takeSources(d, s.Of(ctx, d.Unit))
	}) || !u.Plain && mayHaveOwn(unit.Inspect(ctx, u))
}

// secretsOf says where secrets enter a unit's code, by its files alone.
func (s *Tracer) secretsOf(ctx context.Context, u *unit.Unit, code *module.Module) (secrets module.Secrets) {
	flowOf := func(producer *unit.Unit) *Flow { return s.Of(ctx, producer) }
	isSecret := func(f *Flow, output string) bool { return f.isUntold(output) || f.isSecret(output) }
	secrets.Variables, _ = markedInputs(ctx, u, isSecret, flowOf)
	addSecrets(secrets.Variables, ownSecrets(ctx, unit.Inspect(ctx, u), code, flowOf))
	secrets.RemoteOutput = func(address, output string) bool {
		edges, _ := edgesOf(u, address)
		return slices.ContainsFunc(edges, func(d *unit.Dependency) bool { return isSecret(flowOf(d.Unit), output) })
	}
	return secrets
}
