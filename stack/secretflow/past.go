package secretflow

// A state does not say which of its values were made from a secret, and today's files may no longer make them so.
// The files of the commit before an edit do. To open a commit is costly, so few are chosen: here
// those before the last edits, which may be a module's new version, and in cuts.go the older ones.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

const (
	// mostCommits bounds the commits of configuration that are recent, and mostEdits those that count for one unit.
	mostCommits, mostEdits = 30, 3
	// cuttingLine matches a line whose change may leave a unit without any sign of the secrets that it had.
	cuttingLine = `dependency|config_path|outputs|remote_state|sops_decrypt_file|sensitive|include|read_terragrunt_config|` +
		`(source|version|ref|tag|release|revision)"? *[=:]|^[[:space:]]*(module |enabled *=|/\*)`
)

// Why earlier code is not at hand.
const (
	missingCommits = "the checkout lacks some of git's history"
	missingVersion = "not every earlier version of its modules was read"
	missingCode    = "an earlier commit cannot be read"
)

var configurationFiles = []string{"*.hcl", "*.hcl.json", "*.tf", "*.tf.json", "*.tofu", "*.tofu.json"}

// A Past follows secrets through units as earlier commits had them. It is safe for concurrent use.
type Past struct {
	Tracer  *Tracer
	History *history.History
	// Refs are looked at too, however old they are.
	Refs []string

	edits            lazy.Fallible[[]edit]
	allEdits         lazy.Fallible[editLog]
	anySecret        lazy.Value[bool]
	readings, selves sync.Map
}

// An edit has the files that changed after a commit, and those of them in which a cuttingLine did.
type edit struct {
	before       string
	all, cutting *changes.Set
}

// An editLog has all edits of configuration, and the files that they changed.
type editLog struct {
	*git.Log
	files *changes.Set
}

// selves are those with a unit's ids, by commit. beyond says that it got an unmarked secret in more commits than were opened.
type selves struct {
	at     map[string][]*unit.Unit
	ids    []string
	beyond bool
	// skipsVersion says that a version of a fetched module which got a secret was not read.
	skipsVersion bool
}

func (s selves) all() []*unit.Unit { return slices.Concat(slices.Collect(maps.Values(s.at))...) }

// Of returns what secrets reached in the unit's earlier code. With an error it returns what it could read.
func (p *Past) Of(ctx context.Context, u *unit.Unit) (module.Earlier, error) {
	found, err := p.selvesOf(ctx, u, nil)
	earlier := module.Earlier{Unread: found.beyond, Blocks: p.movedIn(ctx, u)}
	switch {
	case !u.Plain && p.NeedsStates(ctx): // a plain one has no inputs, and its state tells of its remote states
		earlier.Missing = missingCommits
	case found.skipsVersion:
		earlier.Missing = missingVersion
	case err != nil:
		earlier.Missing = missingCode
	}
	for _, old := range found.all() {
		r := p.read(ctx, old)
		if earlier.Unread = earlier.Unread || r.lost; r.exposure != nil {
			earlier.Exposures = append(earlier.Exposures, r.exposure)
		}
	}
	return earlier, err
}

// selvesOf takes no lock: a unit may once have read from one that is now its consumer. Among the consumers, nil
// stands for such an edge that has gone. What is found beyond it may lack a part, and is kept apart.
func (p *Past) selvesOf(ctx context.Context, u *unit.Unit, consumers []*unit.Unit) (selves, error) {
	if unit.ProjectOf(u).Present != nil && (consumers != nil || !unit.ProjectOf(u).Lang.Replays()) || slices.Contains(consumers, u) { // of past units, only a deleted giver has any
		return selves{}, nil
	}
	key := [2]any{u, slices.Contains(consumers, nil)}
	if known, ok := p.selves.Load(key); ok {
		return known.(func() (selves, error))()
	}
	log, _ := p.log(ctx) // findCuts reports a failure
	found := selves{at: map[string][]*unit.Unit{}, ids: p.History.LikelyIDs(ctx, u, !log.files.IsEmpty())}
	commits, err := p.commitsFor(ctx, u, consumers)
	for _, commit := range commits {
		_, failure := p.open(ctx, commit, &found)
		err = errors.Join(err, failure)
	}
	if err = errors.Join(err, p.findCuts(ctx, u, consumers, &found)); ctx.Err() == nil {
		p.selves.Store(key, func() (selves, error) { return found, err })
	}
	return found, err
}

func (p *Past) open(ctx context.Context, commit string, found *selves) (_ []*unit.Unit, err error) {
	if _, opened := found.at[commit]; !opened {
		found.at[commit], err = p.History.SelvesAt(ctx, found.ids, commit, configurationFiles...)
	}
	return found.at[commit], err
}

func (p *Past) log(ctx context.Context) (editLog, error) {
	return p.allEdits.Get(func() (editLog, error) {
		log, err := p.History.Log(context.WithoutCancel(ctx), configurationFiles...)
		return editLog{log, changes.NewSet(p.History.Project, log.Files())}, err
	})
}

// commitsFor lists the refs', those before the unit's own last edits, and those at which a producer gave it a secret.
func (p *Past) commitsFor(ctx context.Context, u *unit.Unit, consumers []*unit.Unit) (commits []string, err error) {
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
			producers, _ := p.selvesOf(ctx, d.Unit, append(slices.Clip(consumers), u)) // a commit that cannot be read is that unit's to report
			for commit, olds := range producers.at {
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
