package ci

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/ci/review"
	"github.com/stackrun/stackrun/runner"
)

// inFolder reports whether a unit is at or below a folder, or is of the instance
// that @NAME names. The unit may be gone from the files, so no selector could find it.
func inFolder(unit, folder string) bool {
	folder = path.Clean(strings.TrimSpace(folder))
	return folder == "." || unit == folder || strings.HasPrefix(unit, folder+"/") || isInstance(unit, folder)
}

func isInstance(unit, of string) bool {
	at := strings.LastIndexByte(unit, '@')
	return at >= 0 && !strings.Contains(unit[at:], "/") && (of == unit[:at] || of == unit[at:])
}

// unguardedAmong returns the units that may destroy and replace without a review.
func (p *push) unguardedAmong(units []string) (map[string]bool, error) {
	// An empty folder, as after a stray comma, must not stand for all.
	isBlank := func(folder string) bool { return strings.TrimSpace(folder) == "" }
	allowed := slices.DeleteFunc(slices.Clone(p.AllowDestroy), isBlank)
	if len(allowed) > 0 && !p.runs.ByHand {
		p.Log.Warn("--allow-destroy counts only in a run that is started by hand. For every run, generate the pipeline with --unguarded.")
		allowed = nil
	}
	for _, folder := range allowed {
		if !slices.ContainsFunc(units, func(unit string) bool { return inFolder(unit, folder) }) {
			return nil, fmt.Errorf("allow-destroy %q: this run has no unit there\n"+
				"Name units as the refusal does, or their folder, or . for all, with commas between them", folder)
		}
	}
	folders := slices.Concat(allowed, slices.DeleteFunc(slices.Clone(p.Unguarded), isBlank))
	unguarded := map[string]bool{}
	for _, unit := range units {
		if slices.ContainsFunc(folders, func(folder string) bool { return inFolder(unit, folder) }) {
			unguarded[unit] = true
			p.Log.Tell("%s may destroy and replace without a review.", unit)
		}
	}
	return unguarded, nil
}

// reviewed returns what the units may destroy or replace: all that was shown by
// the requests merged since the oldest of the commits.
func (p *push) reviewed(ctx context.Context, units, unsettled []string) (map[string][]runner.Change, error) {
	var oldest string
	if len(unsettled) > 0 {
		oldest = unsettled[0]
	}
	commits, err := p.repository.Landed(ctx, oldest, review.MaxCommits)
	if err != nil {
		return nil, err
	}
	if len(commits) == review.MaxCommits {
		p.Log.Tell("Only the reviews of the last %d commits count.", review.MaxCommits)
	}
	reviews, notes, err := review.Collect(ctx, reviewHost(p.System, p.getenv, p.Name), commits)
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		p.Log.Tell("%s", note)
	}
	selected, reviewed := setOf(units), map[string][]runner.Change{}
	for _, r := range reviews {
		outdated, err := p.changedWithoutReview(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, unit := range slices.Sorted(maps.Keys(r.Record.Deletions)) {
			switch {
			case !selected[unit]:
			case outdated[unit]:
				p.Log.Tell("The plan of %s does not count for %s, which has changed since the unreviewed commit %.12s.", r.Request.Name, unit, r.Unreviewed)
			default:
				for _, change := range r.Record.Deletions[unit] {
					p.Log.Tell("%s may %s %s, as %s showed.", unit, change.Action, change.Address, r.Request.Name)
					reviewed[unit] = append(reviewed[unit], change)
				}
			}
		}
	}
	if len(reviewed) == 0 {
		p.Log.Tell("No deletion or replacement was reviewed, so a unit that plans one is refused.")
	}
	return reviewed, nil
}

// changedWithoutReview returns the units that a direct push has changed after the review.
// They lose what it allowed.
func (p *push) changedWithoutReview(ctx context.Context, r review.Review) (map[string]bool, error) {
	if r.Unreviewed == "" || len(r.Record.Deletions) == 0 {
		return nil, nil
	}
	changed, err := p.since(ctx, r.Unreviewed+"^")
	if err != nil {
		return nil, err
	}
	return setOf(slices.Concat(pathsOf(changed), changed.Removed)), nil
}
