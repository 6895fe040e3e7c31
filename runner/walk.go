package runner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// A pass is one walk over the selected units.
type pass struct {
	command Command
	// hooks is the engine command whose hooks run.
	hooks string
	step  func(*turn, context.Context) error
	// applies says that plans are applied, and previews that an apply is to follow.
	applies, previews bool
	plansAhead        bool
	// looksAhead says that a plan which destroys something waits for those of the unit's dependents.
	looksAhead bool
	// silent says that it shows nothing, and writes no results.
	silent    bool
	unordered bool
}

func (r *Run) walk(ctx context.Context, p *pass) {
	var paths []string
	for _, u := range r.selected {
		u.resetForPass()
		paths = append(paths, u.Path)
	}
	r.emit(Event{Kind: PassStarted, Pass: p.command, Units: paths})
	r.services.Applying.Store(p.applies)
	w := r.newWalker(p, r.selected, semaphore.New(r.options.Jobs))
	w.schedule(ctx, r.selected)
	w.groups.Wait()

	for _, u := range r.selected {
		unfinished := r.newTurn(u, p).out
		unfinished.status, unfinished.started = Skipped, time.Time{}
		switch {
		case u.result.Status == "" && ctx.Err() != nil:
			unfinished.reason = "not started: the run was interrupted"
			r.finish(u, unfinished)
		case u.result.Status == "":
			unfinished.reason = "not started: --fail-fast, and another unit failed"
			r.finish(u, unfinished)
		case u.busy > 0:
			w.durations.Set(string(p.command), u.rootPath, u.busy.Seconds())
		}
	}
	if err := w.durations.Save(r.project.Root); err != nil {
		r.warn("", "the units' durations are not saved: %v", err)
	}
}

// A walker gives units their turns in one pass. It may have several schedules
// running, since a unit that pauses is taken up in a new one, with its waiters.
type walker struct {
	run       *Run
	pass      *pass
	durations journal.Durations
	// jobs is shared by all schedules of the run.
	jobs   semaphore.Semaphore
	groups sync.WaitGroup
	halted atomic.Bool

	mu sync.Mutex
	// open has the units that have not ended, and paused those of them that wait to be taken up.
	open, paused unitSet
	// stopped gives, for each unit that has failed or is blocked, the one that failed.
	stopped  map[*unit]*unit
	failures map[*unit]error
}

type unitSet = map[*unit]bool

func (r *Run) newWalker(p *pass, units []*unit, jobs semaphore.Semaphore) *walker {
	w := &walker{run: r, pass: p, jobs: jobs, durations: journal.ReadDurations(r.project.Root), open: unitSet{}, paused: unitSet{},
		stopped: map[*unit]*unit{}, failures: map[*unit]error{}}
	for _, u := range units {
		w.open[u] = true
	}
	return w
}

// errStay keeps a schedule from starting a unit's waiters. The walker knows why.
var errStay = errors.New("its waiters stay where they are")

// schedule runs those of the units that can start, in their order.
func (w *walker) schedule(ctx context.Context, units []*unit) {
	r := w.run
	schedule := dag.Schedule{
		Jobs: r.options.Jobs,
		Cost: r.costs(w.durations[string(w.pass.command)]),
		Do: func(ctx context.Context, path string) error {
			leave, err := r.excludeBuilds(ctx, r.byPath[path])
			if err != nil {
				return errStay
			}
			defer leave()
			if w.jobs.Acquire(ctx) != nil {
				return errStay
			}
			defer w.jobs.Release()
			if w.halted.Load() || ctx.Err() != nil || !w.takeTurn(ctx, r.byPath[path]) {
				return errStay
			}
			return nil
		},
	}
	if w.pass.plansAhead {
		schedule.Ahead = func(ctx context.Context, path string) {
			if !w.halted.Load() {
				r.planAhead(ctx, r.byPath[path], w.pass)
			}
		}
	}
	if r.fitsMemory && len(units) > 1 {
		defer r.fitToMemory(&schedule)()
	}
	_ = w.graphOf(units).Run(ctx, schedule) // New has refused a cycle
}

func (w *walker) graphOf(units []*unit) *dag.Graph {
	if !w.pass.unordered && len(units) == len(w.run.selected) {
		return w.run.order
	}
	graph, among := &dag.Graph{}, unitSet{}
	for _, u := range units { // each comes after those that it waits for
		graph.Add(u.Path)
		among[u] = true
		for _, before := range w.run.prerequisitesOf(u) {
			if among[before] && !w.pass.unordered {
				graph.Wait(u.Path, before.Path)
			}
		}
	}
	return graph
}

// takeTurn says whether the units that wait for u can go on.
func (w *walker) takeTurn(ctx context.Context, u *unit) bool {
	r, p := w.run, w.pass
	if u.exclusion != "" {
		w.end(ctx, u, outcome{status: Skipped, reason: u.exclusion}, false)
		return true
	}
	t := r.newTurn(u, p)
	if !p.silent {
		u.activity.Show(u.beforePause.started.IsZero())
	}
	err := r.withTimeout(ctx, u.activity, func(ctx context.Context) error { return p.step(t, ctx) })
	u.dropAhead()
	u.activity.Hide()
	u.ended = time.Now()
	switch {
	case errors.Is(err, site.ErrPaused):
		u.beforePause = t.out
		w.mu.Lock()
		defer w.mu.Unlock()
		w.paused[u] = true
		w.release(ctx)
		return false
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
	// A plan that a gate refuses is still a plan, and its consumers' are to be reviewed too.
	blocks := err != nil || t.out.failure != nil && r.options.FailFast
	w.end(ctx, u, t.out, blocks)
	return !blocks
}

// end gives a unit its result, and with blocks those that wait for it theirs.
func (w *walker) end(ctx context.Context, u *unit, out outcome, blocks bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	finish := func(ended *unit, result outcome) {
		delete(w.open, ended)
		if out.failure != nil {
			w.stopped[ended], w.failures[u] = u, out.failure
		}
		if !w.pass.silent {
			w.run.finish(ended, result)
		}
	}
	finish(u, out)
	if ctx.Err() != nil {
		return
	}
	if blocks && !w.pass.unordered {
		for _, waiter := range w.run.edges().Reach(w.run.waitersOf(u), w.run.waitersOf, func(u *unit) bool { return w.open[u] }) {
			finish(waiter, outcome{status: Blocked, reason: "waits for " + u.Path + ", which failed"})
		}
	}
	if blocks && w.run.options.FailFast && !w.pass.silent {
		w.halted.Store(true)
	}
	if len(w.paused) > 0 && !w.halted.Load() {
		w.release(ctx)
	}
}

func (w *walker) isOpen(u *unit) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open[u]
}

func (r *Run) prerequisitesOf(u *unit) []*unit { return r.unitsAt(r.order.Prerequisites(u.Path)) }

func (r *Run) waitersOf(u *unit) []*unit { return r.unitsAt(r.waiters.Prerequisites(u.Path)) }

func (r *Run) unitsAt(paths []string) []*unit {
	units := make([]*unit, len(paths))
	for i, path := range paths {
		units[i] = r.byPath[path]
	}
	return units
}
