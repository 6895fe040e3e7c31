package pipeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// none is the output that skips a job. An empty one was dropped, and fails it.
// It is JSON, since act reads the matrix of a job that it skips.
const none = "null"

// A wave is the jobs of a workflow that run side by side.
type wave struct {
	approvals []Approval
	jobs      [][]string
}

// Outputs is the text for the GITHUB_OUTPUT file of a workflow's select step.
// compacted says that the workflow has too few waves to run a hotfix first, or to
// hold an approval back until all before it is done.
func (c Capacity) Outputs(r Rollout) (outputs []byte, compacted bool, err error) {
	if err := cmp.Or(requireJobs(c.MaxJobs), r.validate(), c.requireApprovals(r)); err != nil {
		return nil, false, err
	}
	units, err := textWaves(r.Graph)
	if err != nil {
		return nil, false, err
	}
	waves := wavesOf(r.stages(units), c.MaxJobs)
	if compacted = c.MaxWaves > 0 && len(waves) > c.MaxWaves; compacted {
		waves = compactWaves(r, units, c.MaxJobs)
	}
	if err := requireDepth(len(waves), c.MaxWaves, func(i int) string { return waves[i].jobs[0][0] }); err != nil {
		return nil, false, err
	}
	outputs, err = r.outputs(waves, c.MaxWaves)
	return outputs, compacted, err
}

func (c Capacity) requireApprovals(r Rollout) error {
	if c.Approvals || len(r.Approvals) == 0 {
		return nil
	}
	var layers []string
	for _, approval := range r.Approvals {
		layers = appendNew(layers, approval.Layer)
	}
	return fmt.Errorf("layer %q has an environment, and the workflow has no job that asks for its approval\n%s", slices.Min(layers), generateAgain)
}

// wavesOf gives a single runner one job for each stage: within it, stackrun keeps the order.
func wavesOf(stages []stage, maxJobs int) []wave {
	var waves []wave
	for _, s := range stages {
		if maxJobs == 1 {
			s.waves = [][]string{slices.Concat(s.waves...)}
		}
		for _, units := range s.waves {
			waves = append(waves, wave{s.approvals, spread(units, min(maxJobs, MaxMatrixJobs))})
			s.approvals = nil
		}
	}
	return waves
}

func compactWaves(r Rollout, units [][]string, maxJobs int) []wave {
	if maxJobs == 1 {
		units = [][]string{slices.Concat(units...)}
	}
	return wavesOf(r.compactStages(units), maxJobs)
}

// outputs has no brace or bracket: a secret in JSON has lines that are nothing else.
// The workflow puts each list in its brackets.
func (r Rollout) outputs(waves []wave, maxWaves int) ([]byte, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "idle=%t\nfetch-depth=%d\n", len(waves)+len(r.Removals) == 0, r.fetchDepth())
	labels := labeller{}
	var errs []error
	write := func(id string, approvals []Approval, names []string, jobs [][]Step) {
		fmt.Fprintf(&text, "approve-%s=%s\njobs-%[1]s=%[3]s\n", id, environmentList(approvals), indexList(len(jobs)))
		if len(jobs) > 0 {
			list, _ := json.Marshal(names) // strings always marshal
			work, err := pack(jobs...)
			errs = append(errs, err)
			fmt.Fprintf(&text, "names-%s=%s\nwork-%[1]s=%[3]s\n", id, list[1:len(list)-1], work)
		}
	}
	for i, w := range slices.Concat(waves, make([]wave, max(0, maxWaves-len(waves)))) {
		var names []string
		var jobs [][]Step
		for _, units := range w.jobs {
			names = append(names, labels.label(units))
			jobs = append(jobs, r.applySteps(units))
		}
		write(fmt.Sprint(i+1), w.approvals, names, jobs)
	}
	if len(r.Removals) > 0 {
		write(removalID, r.removalApprovals(), []string{labels.label(r.removed())}, [][]Step{r.removalSteps()})
	} else {
		write(removalID, nil, nil, nil)
	}
	return []byte(text.String()), cmp.Or(errors.Join(errs...), requireOutputRoom(text.String()))
}

func indexList(count int) string {
	indexes := make([]string, count)
	for i := range indexes {
		indexes[i] = fmt.Sprint(i)
	}
	return cmp.Or(strings.Join(indexes, ","), none)
}

// environmentList escapes every character, since a secret may well be "production".
func environmentList(approvals []Approval) string {
	var items []string
	for _, approval := range approvals {
		var item strings.Builder
		for _, r := range approval.Environment {
			fmt.Fprintf(&item, `\u%04x`, r)
		}
		items = appendNew(items, `"`+item.String()+`"`)
	}
	return cmp.Or(strings.Join(items, ","), none)
}
