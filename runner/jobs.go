package runner

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner/internal/memory"
)

// fitToMemory makes a schedule start a unit only while there is room for it.
func (r *Run) fitToMemory(schedule *dag.Schedule) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	budget := memory.Watch(ctx)
	do := schedule.Do
	schedule.Do = func(ctx context.Context, path string) error {
		defer budget.UnitEnded()
		return do(ctx, path)
	}
	schedule.Room = func(running int) bool {
		room := budget.Room(running)
		if !room {
			r.memoryNotice.Do(func() { r.notice("", "memory is short, so fewer units run at once; -j sets their number") })
		}
		return room
	}
	return stop
}

// costs estimates each unit by its last duration, and a new one by the mean.
func (r *Run) costs(seconds map[string]float64) func(path string) float64 {
	sum := 1.0
	for _, s := range seconds {
		sum += s
	}
	mean := sum / float64(len(seconds)+1)
	return func(path string) float64 {
		if known, ok := seconds[r.byPath[path].rootPath]; ok {
			return known
		}
		return mean
	}
}

// inParallel calls work for each item, in no order and within the run's jobs.
func inParallel[T any](r *Run, items []T, work func(T)) {
	var graph dag.Graph
	byName := map[string]T{}
	for i, item := range items {
		name := fmt.Sprintf("%09d", i) // tasks start in the order of their names
		graph.Add(name)
		byName[name] = item
	}
	schedule := dag.Schedule{Jobs: r.options.Jobs, Do: func(_ context.Context, name string) error { work(byName[name]); return nil }}
	if r.fitsMemory && len(items) > 1 {
		defer r.fitToMemory(&schedule)()
	}
	_ = graph.Run(context.Background(), schedule) // a graph without edges has no cycle
}
