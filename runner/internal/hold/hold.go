// Package hold decides when a unit that is about to destroy something may go on.
//
// What is destroyed cannot be put back. So a unit whose deletions no preview has shown pauses if
// selected units depend on it, and the run goes on without it. Once all else that its waiters need has
// ended, they form a [Group], and are previewed with its planned outputs. [Order.Decide] then holds
// each unit that would destroy something under a dependent which cannot be applied.
//
// The package runs nothing. U is whatever the caller takes for a unit.
package hold

import (
	"maps"
	"slices"
)

// An Order is the units of a run, and their edges.
type Order[U comparable] struct {
	// Units has each after those that it waits for.
	Units []U
	// Prerequisites and Waiters follow the run's order, layers included, and Dependents only a unit's own edges. All are direct.
	Prerequisites, Waiters, Dependents func(U) []U
}

// Reach returns the units and all that next leads to from them through units that are among those kept, in the run's order.
func (o Order[U]) Reach(from []U, next func(U) []U, keep func(U) bool) []U {
	return o.those(reach(from, next, keep))
}

func reach[U comparable](from []U, next func(U) []U, keep func(U) bool) map[U]bool {
	reached := map[U]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if u := queue[0]; !reached[u] && (keep == nil || keep(u)) {
			reached[u], queue = true, append(queue, next(u)...)
		}
	}
	return reached
}

func (o Order[U]) those(set map[U]bool) []U {
	return slices.DeleteFunc(slices.Clone(o.Units), func(u U) bool { return !set[u] })
}

// A Group is paused units with all that wait for them, in the run's order.
type Group[U comparable] struct {
	Units, Paused []U
	// Previewed has the paused units, their dependents, and what else in the group those wait for.
	Previewed []U
}

// Ready returns the groups that wait for nothing outside themselves. open has the units that have not ended.
func (o Order[U]) Ready(paused, open map[U]bool) (ready []Group[U]) {
	waiting := reach(o.those(paused), o.Waiters, func(u U) bool { return open[u] })
	isRunning := func(u U) bool { return open[u] && !waiting[u] }
	seen := map[U]bool{}
	for _, first := range o.those(paused) {
		if seen[first] {
			continue
		}
		members := reach([]U{first}, func(u U) []U { return slices.Concat(o.Prerequisites(u), o.Waiters(u)) }, func(u U) bool { return waiting[u] })
		isReady := true
		for u := range members {
			seen[u], isReady = true, isReady && !slices.ContainsFunc(o.Prerequisites(u), isRunning)
		}
		if isReady {
			g := Group[U]{Units: o.those(members)}
			g.Paused = slices.DeleteFunc(slices.Clone(g.Units), func(u U) bool { return !paused[u] })
			g.Previewed = o.Reach(g.Paused, func(u U) []U { return slices.Concat(o.Prerequisites(u), o.Dependents(u)) }, func(u U) bool { return members[u] })
			ready = append(ready, g)
		}
	}
	return ready
}

// A Hold keeps Unit from being applied, because Dependent will not be. That is the failure of Cause, or its hold.
type Hold[U comparable] struct{ Unit, Dependent, Cause U }

// Decide returns the holds among the previewed units, each after the one that is its cause.
// stopped gives, for each unit that has failed or is blocked, the one that failed.
func (o Order[U]) Decide(previewed []U, destroys func(U) bool, stopped map[U]U) (holds []Hold[U]) {
	stopped = maps.Clone(stopped)
	isStopped := func(u U) bool { _, is := stopped[u]; return is }
	block := func(cause U) {
		for u := range reach([]U{cause}, o.Waiters, nil) {
			if !isStopped(u) {
				stopped[u] = cause
			}
		}
	}
	for _, u := range previewed {
		if isStopped(u) && stopped[u] == u {
			block(u)
		}
	}
	for again := true; again; { // a hold blocks its waiters, which may be the dependents of an earlier unit
		again = false
		for _, u := range previewed {
			if isStopped(u) || !destroys(u) {
				continue
			}
			dependents := o.Reach(o.Dependents(u), o.Dependents, nil)
			if at := slices.IndexFunc(dependents, isStopped); at >= 0 {
				holds, again = append(holds, Hold[U]{u, dependents[at], stopped[dependents[at]]}), true
				block(u)
			}
		}
	}
	return holds
}
