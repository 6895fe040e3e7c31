package dag

import (
	"container/heap"
	"context"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Schedule says how to run the tasks of a graph.
type Schedule struct {
	// Jobs is the most tasks at once; less than one means one.
	Jobs int
	// Room, if set, may hold a task back although a job is free. It is told how
	// many are taken, and is asked again from time to time. It is never asked
	// about the only task.
	Room func(taken int) bool
	// FailFast starts nothing new after a failure.
	FailFast bool
	// Cost estimates a task, in any unit. Of the tasks that are ready, the one
	// with the costliest remaining path goes first. Nil makes all equal.
	Cost func(name string) float64
	// Do runs a task. An error blocks the tasks that wait for it and no others.
	Do func(ctx context.Context, name string) error
	// Blocked, if set, is told of each task that can no longer start, and of the
	// failed task that it waits for at any distance.
	Blocked func(name, cause string)
	// Ahead, if set, uses idle jobs to prepare a task that is not ready yet. Do
	// may be called for the task meanwhile, and takes over its job. Its context
	// ends when a ready task has had to wait for that job.
	Ahead func(ctx context.Context, name string)
}

// aheadGrace is how long a ready task waits for a job held by Ahead. Most jobs
// free up sooner, and cancelling at once would throw their work away.
const aheadGrace = time.Second

// roomRetry is how long a refusal by Room stands if nothing else happens.
const roomRetry = 250 * time.Millisecond

// Run starts each task the moment that its prerequisites have succeeded, and
// returns when nothing is running and nothing more can start. The only error is
// a [*CycleError]: the tasks' own are for Do to keep.
func (g *Graph) Run(ctx context.Context, s Schedule) error {
	order, err := g.sorted()
	if err != nil {
		return err
	}
	p := newProgress(g, order, s)
	type end struct {
		id    int
		ahead bool
		err   error
	}
	// No errgroup.WithContext: one failure must not interrupt its siblings.
	var group errgroup.Group
	ends := make(chan end)
	calls, doing := 0, 0
	ahead := map[int]context.CancelFunc{} // the calls of Ahead that hold a job
	start := func(call func() end) {
		calls++
		group.Go(func() error { ends <- call(); return nil })
	}
	aheadCtx, endAhead := context.WithCancel(ctx)
	defer endAhead()
	var impatience, retry <-chan time.Time
	free := func() bool {
		taken := doing + len(ahead)
		if taken >= max(s.Jobs, 1) {
			return false
		}
		if taken > 0 && s.Room != nil && !s.Room(taken) {
			retry = time.After(roomRetry)
			return false
		}
		return true
	}
	for {
		halted := ctx.Err() != nil || s.FailFast && p.failed
		for !halted && p.ready.Len() > 0 {
			id := p.ready.ids[0]
			if _, handedOver := ahead[id]; !handedOver && !free() {
				break
			}
			heap.Pop(&p.ready)
			delete(ahead, id)
			p.settled[id] = true
			doing++
			start(func() end { return end{id: id, err: s.Do(ctx, g.nodes[id].name)} })
		}
		for !halted && s.Ahead != nil && doing > 0 && p.waiting.Len() > 0 && free() {
			if id := heap.Pop(&p.waiting).(int); !p.settled[id] {
				taskCtx, cancel := context.WithCancel(aheadCtx)
				ahead[id] = cancel
				start(func() end { defer cancel(); s.Ahead(taskCtx, g.nodes[id].name); return end{id: id, ahead: true} })
			}
		}
		if doing == 0 && (halted || p.ready.Len() == 0) {
			endAhead()
		}
		if calls == 0 {
			break
		}
		if halted || p.ready.Len() == 0 || len(ahead) == 0 {
			impatience = nil
		} else if impatience == nil {
			impatience = time.After(aheadGrace)
		}
		select {
		case <-retry:
		case <-impatience:
			impatience = nil
			id := p.leastUrgent(maps.Keys(ahead))
			ahead[id]()
			delete(ahead, id)
		case e := <-ends:
			calls--
			if e.ahead {
				delete(ahead, e.id)
				continue
			}
			doing--
			if e.err == nil {
				p.succeed(e.id)
			} else if ctx.Err() == nil {
				p.fail(e.id)
			}
		}
	}
	return group.Wait()
}
