package pipeline

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner"
)

// A Rollout is all that one run applies and destroys.
type Rollout struct {
	// Graph has the units to apply as its tasks.
	Graph *dag.Graph
	// Approvals has what a unit to apply waits for, if anything.
	Approvals map[string]Approval
	// Hotfix holds the units that go first, and wait for none of the others. It must
	// have all that they need, but for the layers that they only follow.
	Hotfix map[string]bool
	// Removals are carried out in this order, once every unit is applied.
	Removals []Removal
	// Reviewed has, by unit, all that may be destroyed or replaced.
	Reviewed map[string][]runner.Change
	// Unguarded holds the units that need no review for that.
	Unguarded map[string]bool
	// RenamedSince has the commits since which a unit may have been renamed.
	RenamedSince []string
	// NeedsHistory says that the jobs that apply need more than the last commit, even
	// with nothing renamed or removed.
	NeedsHistory bool
}

// An Approval is asked for once in a run, before the units of a layer.
type Approval struct{ Layer, Environment string }

// A Removal is units that a commit had, and that are gone.
type Removal struct {
	Since string
	// Units has consumers before their producers.
	Units     []string
	Approvals []Approval
}

// environmentName matches what both systems accept, and neither expands.
var environmentName = regexp.MustCompile(`^\w([\w ./-]{0,200}\w)?$`)

func (r Rollout) validate() error {
	approvals := r.removalApprovals()
	for _, approval := range r.Approvals {
		approvals = append(approvals, approval)
	}
	for _, approval := range approvals {
		if !environmentName.MatchString(approval.Environment) {
			return fmt.Errorf("the environment %q of layer %q in stackrun.hcl: use ASCII letters, digits and _, with spaces and . - / between them",
				approval.Environment, approval.Layer)
		}
	}
	return requireText(r.removed())
}

// fetchDepth is how many commits a job checks out. To both systems 0 means all.
func (r Rollout) fetchDepth() int {
	if r.NeedsHistory || len(r.RenamedSince) > 0 || len(r.Removals) > 0 {
		return 0
	}
	return 1
}

func (r Rollout) removed() []string {
	var units []string
	for _, removal := range r.Removals {
		units = append(units, removal.Units...)
	}
	return units
}

func (r Rollout) removalApprovals() []Approval {
	var approvals []Approval
	for _, removal := range r.Removals {
		for _, approval := range removal.Approvals {
			approvals = appendNew(approvals, approval)
		}
	}
	return approvals
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// A stage is waves of units, and the approvals to ask for before them.
type stage struct {
	approvals []Approval
	waves     [][]string
}

// stages runs all that can run before it asks for an approval, so that nobody
// approves prod before dev is done. waves are those of the graph.
func (r Rollout) stages(waves [][]string) []stage {
	if len(waves) == 0 {
		return nil
	}
	if len(r.Approvals) == 0 && len(r.Hotfix) == 0 {
		return []stage{{waves: waves}}
	}
	units := slices.Concat(waves...)
	s := staging{
		Rollout: r, units: units, prerequisites: prerequisitePositions(r.Graph, units),
		placed: make([]bool, len(units)), approved: map[Approval]bool{{}: true},
	}
	var stages []stage
	for _, hotfix := range []bool{true, false} {
		var approvals []Approval
		for {
			waves, awaited := s.placeReady(hotfix)
			if len(waves) > 0 {
				stages = append(stages, stage{approvals, waves})
			}
			if len(awaited) == 0 {
				break
			}
			approvals = awaited
			for _, approval := range approvals {
				s.approved[approval] = true
			}
		}
	}
	return stages
}

type staging struct {
	Rollout
	units         []string // each after its prerequisites
	prerequisites [][]int32
	placed        []bool
	approved      map[Approval]bool
}

// placeReady puts in waves the units of the hotfix, or the others, that can run
// without a further approval. It also returns the approvals that the next ones await.
func (s *staging) placeReady(hotfix bool) (waves [][]string, awaited []Approval) {
	due := make([]bool, len(s.units))
	for i, unit := range s.units {
		due[i] = !s.placed[i] && s.Hotfix[unit] == hotfix
	}
	depth := make([]int, len(s.units))
	for i, unit := range s.units {
		if !due[i] || slices.ContainsFunc(s.prerequisites[i], func(p int32) bool { return due[p] && !s.placed[p] }) {
			continue
		}
		if approval := s.Approvals[unit]; !s.approved[approval] {
			awaited = appendNew(awaited, approval)
			continue
		}
		wave := 0
		for _, p := range s.prerequisites[i] {
			wave = max(wave, depth[p])
		}
		if wave == len(waves) {
			waves = append(waves, nil)
		}
		waves[wave] = append(waves[wave], unit)
		s.placed[i], depth[i] = true, wave+1
	}
	return waves, awaited
}

// compactStages keeps the waves of the graph, and asks for each approval before
// the first that needs it. No order has fewer waves.
func (r Rollout) compactStages(waves [][]string) []stage {
	asked := map[Approval]bool{{}: true}
	stages := make([]stage, len(waves))
	for i, wave := range waves {
		stages[i].waves = [][]string{wave}
		for _, unit := range wave {
			if approval := r.Approvals[unit]; !asked[approval] {
				asked[approval] = true
				stages[i].approvals = append(stages[i].approvals, approval)
			}
		}
	}
	return stages
}
