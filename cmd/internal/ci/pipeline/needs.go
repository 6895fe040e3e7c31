package pipeline

import (
	"fmt"
	"math"
	"slices"

	"github.com/stackrun/stackrun/dag"
)

// maxNeeds is the most jobs that a GitLab job may wait for.
const maxNeeds = 50

// A childJob is a job of a GitLab child pipeline. One with neither units nor an
// approval is a join: it only waits, on behalf of jobs that have more than
// [maxNeeds] to wait for.
type childJob struct {
	Name     string
	Units    []string
	Approval Approval
	Needs    []string
}

// size is how many positions the job takes: an approval is ordered like a unit.
func (j childJob) size() int { return max(1, len(j.Units)) }

// childJobs gives each unit a job of its own if that makes no more than maxJobs,
// joins included. Otherwise it tries ever larger batches: first of units of one
// wave, which do not wait for each other, then across waves. No batch reaches
// across an approval or out of a hotfix, whatever maxJobs is.
func childJobs(r Rollout, waves [][]string, maxJobs int) []childJob {
	stages := r.stages(waves)
	units := len(slices.Concat(waves...))
	if units == 0 {
		return nil
	}
	prerequisites := r.stagePrerequisites(stages)
	for _, acrossWaves := range []bool{false, true} {
		fewest := len(batchesOf(stages, acrossWaves, units))
		for size := ceilDiv(units, maxJobs); size < units; size += ceilDiv(size, 4) {
			batches := batchesOf(stages, acrossWaves, size)
			if jobs, fits := link(batches, prerequisites, maxJobs); fits {
				return jobs
			}
			if len(batches) == fewest {
				break // larger batches would be the same ones
			}
		}
	}
	jobs, _ := link(batchesOf(stages, true, units), prerequisites, math.MaxInt)
	if maxJobs == 1 { // a single runner has a single checkout
		for i := 1; i < len(jobs); i++ {
			jobs[i].Needs = []string{jobs[i-1].Name}
		}
	}
	return jobs
}

func batchesOf(stages []stage, acrossWaves bool, size int) []childJob {
	var batches []childJob
	for _, s := range stages {
		for _, approval := range s.approvals {
			batches = append(batches, childJob{Approval: approval})
		}
		if acrossWaves {
			s.waves = [][]string{slices.Concat(s.waves...)}
		}
		for _, group := range s.waves {
			for _, units := range spread(group, ceilDiv(len(group), size)) {
				batches = append(batches, childJob{Units: units})
			}
		}
	}
	return batches
}

// stagePrerequisites numbers the approvals and units of the stages in order, and
// gives for each the positions that it waits for. An approval waits for all that
// its units wait for in earlier stages.
func (r Rollout) stagePrerequisites(stages []stage) [][]int32 {
	var positions [][]int32
	unitAt, approvalAt := map[string]int32{}, map[Approval]int32{}
	for _, s := range stages {
		start := int32(len(positions))
		for _, approval := range s.approvals {
			approvalAt[approval] = int32(len(positions))
			positions = append(positions, nil)
		}
		for _, unit := range slices.Concat(s.waves...) {
			var own []int32
			approval, approved := approvalAt[r.Approvals[unit]]
			for _, prerequisite := range r.Graph.Prerequisites(unit) {
				at, earlier := unitAt[prerequisite] // a hotfix does not wait for what comes after it
				if earlier {
					own = append(own, at)
				}
				if earlier && at < start && approved && approval >= start {
					positions[approval] = append(positions[approval], at)
				}
			}
			if approved {
				own = append(own, approval)
			}
			unitAt[unit] = int32(len(positions))
			positions = append(positions, own)
		}
	}
	return positions
}

func ceilDiv(a, b int) int { return (a-1)/b + 1 }

// prerequisitePositions gives, for each unit, the positions in units of those
// that it waits for.
func prerequisitePositions(g *dag.Graph, units []string) [][]int32 {
	position := make(map[string]int32, len(units))
	for i, unit := range units {
		position[unit] = int32(i)
	}
	positions := make([][]int32, len(units))
	for i, unit := range units {
		for _, prerequisite := range g.Prerequisites(unit) {
			positions[i] = append(positions[i], position[prerequisite])
		}
	}
	return positions
}

// link names each batch and finds its needs, and gives up past maxJobs. Batches are
// consecutive runs of the units in order, so a job needs only earlier ones.
func link(batches []childJob, prerequisites [][]int32, maxJobs int) (jobs []childJob, fits bool) {
	if len(batches) > maxJobs {
		return nil, false
	}
	labels, approvals, joins := labeller{}, labeller{}, map[[maxNeeds]string]string{}
	names := make([]string, len(batches))
	var batchOf []int // by the position of a unit
	for b, job := range batches {
		if job.Units != nil {
			names[b] = "apply " + labels.label(job.Units)
		} else {
			names[b] = "approve " + approvals.label([]string{job.Approval.Layer})
		}
		needed := make([]bool, b+1)
		first := len(batchOf)
		batchOf = append(batchOf, slices.Repeat([]int{b}, job.size())...)
		for _, positions := range prerequisites[first:len(batchOf)] {
			for _, position := range positions {
				needed[batchOf[position]] = true
			}
		}
		var needs []string
		for earlier, name := range names[:b] {
			if needed[earlier] {
				needs = append(needs, name)
			}
		}
		// The jobs of one layer wait for the same earlier ones, and so share joins.
		for len(needs) > maxNeeds {
			members := [maxNeeds]string(needs)
			if joins[members] == "" {
				joins[members] = fmt.Sprintf("join %d", len(joins)+1)
				jobs = append(jobs, childJob{Name: joins[members], Needs: members[:]})
			}
			needs = append(needs[maxNeeds:], joins[members])
		}
		job.Name, job.Needs = names[b], needs
		jobs = append(jobs, job)
		if len(batches)+len(joins) > maxJobs {
			return nil, false
		}
	}
	return jobs, true
}
