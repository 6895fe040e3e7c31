package stage

import (
	"slices"

	"github.com/stackrun/stackrun/dag"
)

// A Rollout is all that one run applies and destroys.
type Rollout struct {
	// Units has each after those that it waits for in Graph.
	Units []Unit
	Graph *dag.Graph
	// Removals has consumers before their producers.
	Removals []Removal
	// Partners has, by unit, those that it trades resources with. Within a stage they share a job, lest two jobs want one state's lock.
	Partners map[string][]string
	// Hotfix holds the units that a failure of the others must not hold up. It has
	// all that they need, but for the layers that they only follow.
	Hotfix map[string]bool
}

// A Unit is one to apply.
type Unit struct{ Path, Layer string }

// A Removal is a unit that the commit Since had, with its layer and environment there.
type Removal struct {
	Path, Since        string
	Layer, Environment string
	// Declared says that Layer was no default one. Today is the layer whose paths cover the unit now, if any.
	Declared bool
	Today    string
	// NeededBy has the layers of the units that depended on it.
	NeededBy []string
}

// A Job applies its units in one run, and then destroys its removed ones.
type Job struct {
	Units    []string
	Removals []Removal
}

// Paths lists the units of both kinds.
func (j Job) Paths() []string {
	paths := slices.Clone(j.Units)
	for _, removal := range j.Removals {
		paths = append(paths, removal.Path)
	}
	return paths
}

// A Share is what one stage does in a run.
type Share struct {
	Stage
	Jobs []Job
	// Late has at most one job.
	Late []Job
	// Hotfix says that the jobs are to apply their part of the hotfix even if a stage that they follow fails.
	Hotfix bool
}

// Idle reports whether the stage has nothing to do.
func (s Share) Idle() bool { return len(s.Jobs)+len(s.Late) == 0 }

// Arrange gives each stage its share of a rollout, in at most maxJobs jobs beside the late one.
func (s Stages) Arrange(r Rollout, maxJobs int) ([]Share, error) {
	tasks, err := s.tasks(r)
	if err == nil {
		err = s.place(tasks)
	}
	if err != nil {
		return nil, err
	}
	shares := make([]Share, len(s))
	for i, one := range s {
		shares[i] = Share{Stage: one, Jobs: jobsIn(slot{stage: i}, tasks, maxJobs), Late: jobsIn(slot{i, true}, tasks, 1)}
	}
	markHotfix(shares, r.Hotfix)
	return shares, nil
}

// jobsIn spreads the groups of a slot over jobs. Neighbours stay together: they tend to share providers.
func jobsIn(where slot, tasks []task, maxJobs int) []Job {
	// Each task points to an earlier one of its group, and the first to itself.
	leaders := make([]int, len(tasks))
	leader := func(i int) int {
		for leaders[i] != i {
			leaders[i] = leaders[leaders[i]]
			i = leaders[i]
		}
		return i
	}
	var members []int
	for i, t := range tasks {
		if leaders[i] = i; t.slots[0] != where {
			continue
		}
		members = append(members, i)
		for _, p := range slices.Concat(t.waitsFor, t.partners) {
			if tasks[p].slots[0] == where {
				a, b := leader(i), leader(int(p))
				leaders[max(a, b)] = min(a, b)
			}
		}
		if t.removal != nil { // nothing is destroyed unless all else of the stage has succeeded
			maxJobs = 1
		}
	}
	numbers := map[int]int{} // of the groups, by their leaders
	for _, i := range members {
		if leader(i) == i {
			numbers[i] = len(numbers)
		}
	}
	jobs := make([]Job, min(len(numbers), maxJobs))
	for _, i := range members {
		job := &jobs[numbers[leader(i)]*len(jobs)/len(numbers)]
		if t := tasks[i]; t.removal != nil {
			job.Removals = append(job.Removals, *t.removal)
		} else {
			job.Units = append(job.Units, t.path)
		}
	}
	return jobs
}

// markHotfix finds the stages whose part of a hotfix rests on no stage that may be held up.
func markHotfix(shares []Share, hotfix map[string]bool) {
	has := func(i int) bool {
		return slices.ContainsFunc(shares[i].Jobs, func(job Job) bool {
			return slices.ContainsFunc(job.Units, func(unit string) bool { return hotfix[unit] })
		})
	}
	busy := func(i int) bool { return len(shares[i].Jobs) > 0 }
	mayBeHeld := func(i int) bool { return has(i) && !shares[i].Hotfix && slices.ContainsFunc(shares[i].Follows, busy) }
	for i, share := range shares {
		shares[i].Hotfix = has(i) && slices.ContainsFunc(share.Follows, busy) &&
			!slices.ContainsFunc(share.Follows, has) && !slices.ContainsFunc(share.After, mayBeHeld)
	}
}

// Split returns the hotfix, and all the rest.
func (r Rollout) Split() (hotfix, rest Rollout) {
	hotfix, rest = Rollout{Graph: r.Graph, Partners: r.Partners}, Rollout{Graph: r.Graph, Partners: r.Partners, Removals: r.Removals}
	for _, unit := range r.Units {
		if r.Hotfix[unit.Path] {
			hotfix.Units = append(hotfix.Units, unit)
		} else {
			rest.Units = append(rest.Units, unit)
		}
	}
	return hotfix, rest
}
