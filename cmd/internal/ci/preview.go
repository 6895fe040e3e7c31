package ci

import (
	"context"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/runner"
)

// Preview plans all that the jobs of a stage are about to do, for its approver. It refuses
// what they would refuse, so that nobody is asked in vain.
func (j Job) Preview(ctx context.Context) error {
	work, err := pipeline.Unpack(j.Work)
	if err != nil {
		return err
	}
	j.Options.Command = runner.Plan
	j.Options.Args = []string{"-lock=false"} // its identity may only read
	j.Options.SkipUnchanged = false          // the jobs that apply may not skip the same units
	return j.runSteps(ctx, joinSteps(slices.Concat(slices.Concat(work.Jobs...), work.Late)))
}

// joinSteps makes one step of those that apply, and one of those that destroy from the same commit.
func joinSteps(steps []pipeline.Step) []pipeline.Step {
	var joined []pipeline.Step
	for _, step := range steps {
		at := slices.IndexFunc(joined, func(other pipeline.Step) bool { return other.RemovedSince == step.RemovedSince })
		if at < 0 {
			at, joined = len(joined), append(joined, pipeline.Step{RemovedSince: step.RemovedSince, RenamedSince: step.RenamedSince, Reviewed: map[string][]runner.Change{}})
		}
		whole := &joined[at]
		whole.Units, whole.Unguarded, whole.Hotfix = append(whole.Units, step.Units...), append(whole.Unguarded, step.Unguarded...), append(whole.Hotfix, step.Hotfix...)
		maps.Copy(whole.Reviewed, step.Reviewed)
	}
	return joined
}
