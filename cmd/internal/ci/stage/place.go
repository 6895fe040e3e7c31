package stage

import (
	"fmt"
	"slices"
	"strings"
)

// A slot is the jobs of a stage that run side by side, or its late job.
type slot struct {
	stage int
	late  bool
}

// reaches reports whether what runs in b may wait for what runs in a.
func (s Stages) reaches(a, b slot) bool {
	switch {
	case a == b:
		return true
	case a.late:
		return b.late && s[a.stage].WaitsFor(b.stage)
	default:
		return b.late || s[b.stage].WaitsFor(a.stage)
	}
}

// A task is a unit to apply or to destroy.
type task struct {
	path, layer string
	removal     *Removal
	// waitsFor and partners have the positions of earlier tasks.
	waitsFor, partners []int32
	// slots are those that could take it, best first. Once it is placed there is one.
	slots []slot
}

// tasks lists the units of a rollout, each after those that it waits for.
func (s Stages) tasks(r Rollout) ([]task, error) {
	if err := s.requireLayers(r); err != nil {
		return nil, err
	}
	var tasks []task
	position := map[string]int32{}
	earlier := func(paths []string) (positions []int32) {
		for _, path := range paths {
			if at, ok := position[path]; ok {
				positions = append(positions, at)
			}
		}
		return positions
	}
	for i, unit := range r.Units {
		t := task{path: unit.Path, layer: unit.Layer, slots: s.slotsToApply(unit.Layer)}
		t.waitsFor, t.partners = earlier(r.Graph.Prerequisites(unit.Path)), earlier(r.Partners[unit.Path])
		position[unit.Path] = int32(i)
		tasks = append(tasks, t)
	}
	for _, removal := range r.Removals {
		own := s.ofRemoval(removal)
		if s.lacks(removal) {
			return nil, fmt.Errorf("%s was removed from layer %q, which is gone or has another environment, so no job has the identity to destroy it\n"+
				"Keep that layer in stackrun.hcl, and its jobs in the workflow, until a run has destroyed the unit", removal.Path, removal.Layer)
		}
		t := task{path: removal.Path, layer: removal.Layer, removal: &removal, slots: s.slotsToDestroy(own)}
		for i, other := range tasks {
			at := s.ofLayer(other.layer)
			if other.removal != nil {
				at = s.ofRemoval(*other.removal)
			}
			if slices.Contains(removal.NeededBy, other.layer) || at >= 0 && (at == own || slices.Contains(s[at].After, own)) {
				t.waitsFor = append(t.waitsFor, int32(i))
			}
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

// requireLayers leaves no way round an approval.
func (s Stages) requireLayers(r Rollout) error {
	var outside []string
	for _, unit := range r.Units {
		if unit.Layer == "" {
			outside = append(outside, unit.Path)
		}
	}
	for _, removal := range r.Removals {
		if s.ofRemoval(removal) < 0 && !s.lacks(removal) {
			outside = append(outside, removal.Path+" (removed)")
		}
	}
	at := slices.IndexFunc(s, func(one Stage) bool { return one.Environment != "" && !one.former })
	if at < 0 || len(outside) == 0 {
		return nil
	}
	const named = 10
	if more := len(outside) - named; more > 0 {
		outside = append(outside[:named], fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("layer %q needs approval, and these units would be changed without any, as they are in no layer: %s\n"+
		"Add them to the paths of a layer in stackrun.hcl", s[at].Layer, strings.Join(outside, ", "))
}

func (s Stages) slotsToApply(layer string) []slot {
	own := s.ofLayer(layer)
	if own >= 0 && !s[own].byDefault {
		return []slot{{stage: own}}
	}
	var slots []slot
	for i := max(own, 0); i < len(s) && !s[i].former; i++ {
		slots = append(slots, slot{stage: i})
	}
	if s[0].HasLate {
		slots = append(slots, slot{late: true})
	}
	return slots
}

// slotsToDestroy prefers the late job, which waits for everything, unless it would cost a second approval.
func (s Stages) slotsToDestroy(own int) []slot {
	var unasked, asked []slot
	for i, one := range s {
		slots := []slot{{stage: i}}
		if one.HasLate {
			slots = append(slots, slot{i, true})
		}
		switch {
		case own >= 0 && own != i && !one.byDefault:
		case one.Environment != "":
			asked = append(asked, slots...)
		default:
			slices.Reverse(slots)
			unasked = append(unasked, slots...)
		}
	}
	return append(unasked, asked...)
}

// place leaves each task one slot. It first drops the slots that come too late for a
// task's waiters, and then takes the best one that its prerequisites reach.
func (s Stages) place(tasks []task) error {
	for i, t := range slices.Backward(tasks) {
		for _, p := range t.waitsFor {
			if len(tasks[p].slots) == 1 { // the second pass tells if it does not fit
				continue
			}
			tasks[p].slots = slices.DeleteFunc(tasks[p].slots, func(a slot) bool {
				return !slices.ContainsFunc(t.slots, func(b slot) bool { return s.reaches(a, b) })
			})
			if len(tasks[p].slots) == 0 {
				return unordered(tasks[i], tasks[p])
			}
		}
	}
	for i := range tasks {
		t := &tasks[i]
		for _, p := range t.waitsFor {
			if t.slots = slices.DeleteFunc(t.slots, func(b slot) bool { return !s.reaches(tasks[p].slots[0], b) }); len(t.slots) == 0 {
				return unordered(*t, tasks[p])
			}
		}
		t.slots = t.slots[:1]
	}
	return nil
}

func unordered(waiter, prerequisite task) error {
	const then = ", in stackrun.hcl. On GitHub, generate the workflow again"
	for _, t := range []task{waiter, prerequisite} {
		if t.layer == "" && t.removal == nil {
			return fmt.Errorf("%s waits for %s, and no stage comes between what %s needs and what needs it\n"+
				"Give that unit a layer of its own"+then, waiter.path, prerequisite.path, t.path)
		}
	}
	if waiter.removal != nil {
		return fmt.Errorf("%s can be destroyed only after %s has stopped using it, and the stages of their layers run side by side\n"+
			"Bring it back, and remove it once the change to %[2]s has been applied", waiter.path, prerequisite.path)
	}
	return fmt.Errorf("%s waits for %s, and the stage of layer %q does not wait for that of %q\n"+
		"Add `follows = [%[4]q]` to layer %[3]q, or put the two units in one layer"+then, waiter.path, prerequisite.path, waiter.layer, prerequisite.layer)
}
