package ci

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
	"github.com/stackrun/stackrun/stack"
)

// newRollout applies a selection.
func newRollout(ctx context.Context, selection *stack.Selection, stages stage.Stages) pipeline.Rollout {
	rollout := pipeline.Rollout{Stages: stages}
	rollout.Graph, rollout.Partners = selection.Graph(), Partners(ctx, selection)
	for _, unit := range selection.Units {
		rollout.Units = append(rollout.Units, stage.Unit{Path: unit.Path, Layer: unit.Layer})
	}
	return rollout
}

// Partners has, by unit, the selected ones that it trades resources with. Two jobs side by side would both carry them.
func Partners(ctx context.Context, selection *stack.Selection) map[string][]string {
	partners := map[string][]string{}
	for _, group := range selection.Project.History().MoveGroups(ctx) {
		var paths []string
		members := group.Units()
		for _, unit := range selection.Units {
			if slices.Contains(members, unit.ID) {
				paths = append(paths, unit.Path)
			}
		}
		for at, path := range paths {
			if len(paths) > 1 {
				partners[path] = slices.Concat(paths[:at], paths[at+1:])
			}
		}
	}
	return partners
}

func followsAnother(layer stack.Layer) bool { return len(layer.Follows) > 0 }

// describeJobs describes the jobs of a rollout: as a step's outputs for GitHub, and
// as a child pipeline for GitLab.
func describeJobs(ctx context.Context, system pipeline.System, parent pipeline.Parent, selection *stack.Selection, rollout pipeline.Rollout) ([]byte, error) {
	if err := requireSharedState(withLocalState(ctx, selection), parent.MaxJobs); err != nil {
		return nil, err
	}
	if system == pipeline.GitLab {
		return parent.Child(rollout)
	}
	return rollout.Outputs(parent.MaxJobs)
}

// complete adds to a rollout what follows from the history of the branch.
func (p *push) complete(ctx context.Context, rollout *pipeline.Rollout, selection *stack.Selection, start startingPoint) (err error) {
	if rollout.Removals, err = p.removals(ctx, start.removedSince); err != nil {
		return err
	}
	for _, base := range start.bases {
		commit, err := p.repository.Resolve(ctx, base)
		if err != nil {
			return err
		}
		rollout.RenamedSince = append(rollout.RenamedSince, commit)
	}
	if rollout.Hotfix, err = p.hotfix(ctx, selection, start.tried); err != nil {
		return err
	}
	paths := rollout.Paths()
	if rollout.Unguarded, err = p.unguardedAmong(paths); err != nil {
		return err
	}
	if len(rollout.Unguarded) < len(paths) {
		rollout.Reviewed, err = p.reviewed(ctx, paths, start.unsettled)
	}
	return err
}

func pathsOf(selection *stack.Selection) []string {
	paths := make([]string, len(selection.Units))
	for i, unit := range selection.Units {
		paths[i] = unit.Path
	}
	return paths
}

// removals destroys each removed unit from the oldest base that has it, so that
// those of one base are ordered among themselves. Units that came later go first:
// they may read the older ones.
func (p *push) removals(ctx context.Context, bases []string) ([]stage.Removal, error) {
	var removals []stage.Removal
	taken := map[string]bool{}
	for _, base := range bases {
		changed, err := p.since(ctx, base)
		if err != nil {
			return nil, err
		}
		paths := slices.DeleteFunc(slices.Clone(changed.Removed), func(path string) bool { return taken[path] })
		if len(paths) == 0 {
			continue
		}
		removed, err := p.Select(ctx, stack.Query{Removed: true, ChangedSince: base, Selectors: paths, Exact: true})
		if err != nil {
			return nil, err
		}
		since, err := p.repository.Resolve(ctx, base)
		if err != nil {
			return nil, err
		}
		layers := map[string]stack.Layer{}
		for _, layer := range removed.Project.Layers() {
			layers[layer.Name] = layer
		}
		for _, unit := range removed.Units {
			p.Log.Tell("%s was removed, and is destroyed.", unit.Path)
			taken[unit.Path] = true
			removals = slices.Insert(removals, 0, stage.Removal{
				Path: unit.Path, Since: since, Layer: unit.Layer, Environment: layers[unit.Layer].Environment, NeededBy: removed.LayersThatNeeded(unit),
				Declared: unit.Layer != "" && !layers[unit.Layer].Default, Today: removed.LayerToday(unit),
			})
		}
	}
	return removals, nil
}

// hotfix returns the units that have changed since the last run that failed, with
// all that they need, if that leaves others that are only taken over. A dev that
// failed then, and may fail again, must not hold up a later change to prod alone.
func (p *push) hotfix(ctx context.Context, selection *stack.Selection, tried []string) (map[string]bool, error) {
	head, err := p.repository.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	failure := p.runs.LastFailure(head)
	if !slices.Contains(tried, failure) || !slices.ContainsFunc(selection.Project.Layers(), followsAnother) {
		return nil, nil
	}
	fresh, err := p.since(ctx, failure)
	if err != nil || len(fresh.Units) == 0 {
		return nil, err
	}
	needed, err := p.Select(ctx, stack.Query{Selectors: pathsOf(fresh), Exact: true, WithDeps: true})
	if err != nil {
		return nil, err
	}
	isNeeded, hotfix := setOf(pathsOf(needed)), map[string]bool{}
	for _, unit := range selection.Units {
		if isNeeded[unit.Path] {
			hotfix[unit.Path] = true
		}
	}
	if len(hotfix) == 0 || len(hotfix) == len(selection.Units) {
		return nil, nil
	}
	p.Log.Tell("What has changed since the failed run of %.12s is applied even if a layer that it only follows fails again.", failure)
	return hotfix, nil
}

func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}
