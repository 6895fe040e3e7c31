package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/memory"
)

// A pass is one walk over the selected units.
type pass struct {
	command Command
	// hooks is the engine command whose hooks run.
	hooks string
	step  func(*turn, context.Context) error
	// applies says that plans are applied, and not only shown.
	applies    bool
	plansAhead bool
	unordered  bool
}

func (r *Run) walk(ctx context.Context, p *pass) error {
	graph := r.order
	if p.unordered {
		graph = &dag.Graph{}
	}
	var paths []string
	for _, u := range r.selected {
		u.resetForPass()
		paths = append(paths, u.Path)
		if p.unordered {
			graph.Add(u.Path)
		}
	}
	r.emit(Event{Kind: PassStarted, Pass: p.command, Units: paths})

	durations := journal.ReadDurations(r.project.Root)
	schedule := dag.Schedule{
		Jobs:     r.options.Jobs,
		FailFast: r.options.FailFast,
		Cost:     r.costs(durations[string(p.command)]),
		Do:       func(ctx context.Context, path string) error { return r.takeTurn(ctx, r.byPath[path], p) },
		Blocked: func(path, cause string) {
			r.finish(r.byPath[path], outcome{status: Blocked, reason: "waits for " + cause + ", which failed"})
		},
	}
	if p.plansAhead {
		schedule.Ahead = func(ctx context.Context, path string) { r.planAhead(ctx, r.byPath[path], p) }
	}
	if r.fitsMemory && len(paths) > 1 {
		defer r.fitToMemory(&schedule)()
	}
	r.services.Applying.Store(p.applies)
	if err := graph.Run(ctx, schedule); err != nil {
		return err
	}

	for _, u := range r.selected {
		switch {
		case u.result.Status == "" && ctx.Err() != nil:
			r.finish(u, outcome{status: Skipped, reason: "not started: the run was interrupted"})
		case u.result.Status == "":
			r.finish(u, outcome{status: Skipped, reason: "not started: --fail-fast, and another unit failed"})
		case u.busy > 0:
			durations.Set(string(p.command), u.rootPath, u.busy.Seconds())
		}
	}
	if err := durations.Save(r.project.Root); err != nil {
		r.warn("", "the units' durations are not saved: %v", err)
	}
	return nil
}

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

// takeTurn returns an error if the units that wait for u cannot go on.
func (r *Run) takeTurn(ctx context.Context, u *unit, p *pass) error {
	if u.exclusion != "" {
		r.finish(u, outcome{status: Skipped, reason: u.exclusion})
		return nil
	}
	t := &turn{run: r, unit: u, pass: p, out: outcome{started: time.Now()}}
	u.activity.show()
	err := r.attend(ctx, u.activity, func(ctx context.Context) error { return p.step(t, ctx) })
	u.dropAhead()
	u.activity.hide()
	u.ended = time.Now()
	switch {
	case err != nil && ctx.Err() != nil && errors.Is(err, context.Canceled):
		t.out.status, t.out.reason = Interrupted, "stopped by an interrupt"
		if p.command == Apply {
			t.out.reason += "; go on with `stackrun apply --resume`"
		}
	case err != nil:
		t.out.failure = err
	case t.out.status != Skipped:
		u.busy += u.ended.Sub(t.out.started)
	}
	r.finish(u, t.out)
	// A plan that a gate refuses is still a plan, and its consumers' are to be reviewed too.
	if r.options.FailFast {
		return t.out.failure
	}
	return err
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
