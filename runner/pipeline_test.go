package runner

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/stack"
)

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// However plans ahead, state reads and turns interleave, a run leaves what one
// unit at a time would, and its plan names exactly the units that change.
func TestParallelRunsEndAsSerialOnes(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		parallel, serial := newFakeCloud(t), newFakeCloud(t)
		parallel.before = func(ctx context.Context, unit, command string) error {
			time.Sleep(time.Duration(rand.N(3)) * time.Millisecond)
			return ctx.Err()
		}
		versions, producers := make([]int, 8), make([][]string, 8)
		for i := 1; i < len(producers); i++ {
			producers[i] = slices.Compact([]string{fmt.Sprint("u", random.IntN(i)), fmt.Sprint("u", random.IntN(i))})
		}
		for round := range 3 {
			versions[random.IntN(len(versions))]++
			for i := range versions {
				parallel.unit(fmt.Sprint("u", i), versions[i], "", producers[i]...)
				serial.unit(fmt.Sprint("u", i), versions[i], "", producers[i]...)
			}
			planned := parallel.statuses(Options{Command: Plan, Jobs: 8})
			options := Options{Command: Apply, Jobs: 8}
			if round == 1 {
				options.Approve = func(_ context.Context, a Approval) (bool, error) { return a.Reason == "", nil }
			}
			applied := parallel.statuses(options)
			expectText(t, applied, serial.statuses(Options{Command: Apply, Jobs: 1, NoPlanAhead: true}))
			expectText(t, strings.ReplaceAll(planned, "planned", "applied"), applied)
			if !maps.Equal(parallel.applied, serial.applied) {
				t.Fatalf("seed %d, round %d: %v, serially %v", seed, round, parallel.applied, serial.applied)
			}
		}
		parallel.statuses(Options{Command: Destroy, Jobs: 8})
		for i, all := range producers {
			for _, producer := range all {
				if slices.Index(parallel.calls, fmt.Sprint("u", i, " apply")) > slices.Index(parallel.calls, producer+" apply") {
					t.Errorf("seed %d: %s was destroyed before u%d", seed, producer, i)
				}
			}
		}
	}
}

func TestEachPlanPassesTheGateAndReachesTheEngine(t *testing.T) {
	c := newFakeCloud(t)
	c.unit("a", 1, "")
	c.statuses(Options{Command: Apply})
	// A plan that makes everything has the state read, which a real plan file would have held.
	expectText(t, strings.Join(c.calls, ", "), "a init, a plan, a show, a pull, a apply")
	expectText(t, c.statuses(Options{Command: Apply}), "a=unchanged")
	expectText(t, strings.Join(c.calls, ", "), "a plan, a pull, a apply") // the fake plan file hides its state, as an encrypted one does
}

func TestARefusalIsFinal(t *testing.T) {
	c := newFakeCloud(t)
	const lenient = `errors {
  retry "all" {
    retryable_errors   = [".*"]
    max_attempts       = 3
    sleep_interval_sec = 0
  }
  ignore "all" { ignorable_errors = [".*"] }
}`
	c.unit("a", 1, lenient)
	c.unit("b", 1, "", "a")
	c.statuses(Options{Command: Apply})
	c.unit("a", 2, lenient)
	expectText(t, c.statuses(Options{Command: Apply, NoDestroy: true, NoPlanAhead: true}), "a=failed b=blocked")
	expectText(t, strings.Join(c.calls, ", "), "a plan, a show, a pull")

	// In a plan, the consumers of a refused unit are reviewed all the same.
	report, _ := c.run(t.Context(), Options{Command: Plan, NoDestroy: true})
	for _, unit := range report.Units {
		if unit.Status != Failed || unit.Destroy != 1 || unit.RefusedBy != GuardNoDestroy {
			t.Errorf("got %+v", unit)
		}
	}
}

func TestAFailedApplyListsWhatItLeft(t *testing.T) {
	c := newFakeCloud(t)
	c.unit("a", 1, "")
	c.unit("b", 1, "", "a")
	c.unit("c", 1, "", "b")
	c.before = func(_ context.Context, unit, command string) error {
		if unit+" "+command == "b apply" {
			return engineFailure("no capacity")
		}
		return nil
	}
	report, _ := c.run(t.Context(), Options{Command: Apply})
	b := report.Units[1]
	expectText(t, fmt.Sprint(b.Status, " ", b.Reason, b.Changes, b.NotDone, b.Dependencies), "failed no capacity[] [{fake.it create  false}] [a]")

	c.before = nil
	t.Setenv("TF_WORKSPACE", "other")
	if _, err := c.run(t.Context(), Options{Command: Apply, Resume: true}); err == nil || !strings.Contains(err.Error(), "another TF_WORKSPACE") {
		t.Errorf("in another workspace: %v", err)
	}
	t.Setenv("TF_WORKSPACE", "")
	expectText(t, c.statuses(Options{Command: Apply, Resume: true}), "a=skipped b=applied c=applied")
}

func TestTheTimeoutBoundsEveryWait(t *testing.T) {
	for _, row := range []struct {
		hangs    string
		selected []string
		says     string
	}{
		{"a plan", nil, "timed out after 1s while planning"},
		{"b plan", nil, "timed out after 1s"},
		{"a pull", []string{"b"}, "timed out after 1s, waiting on the outputs of a"},
	} {
		t.Run(row.hangs, func(t *testing.T) {
			t.Parallel()
			c := newFakeCloud(t)
			c.unit("a", 1, "")
			c.unit("b", 1, "", "a")
			c.statuses(Options{Command: Apply})
			c.before = func(ctx context.Context, unit, command string) error {
				if unit+" "+command == row.hangs {
					<-ctx.Done()
				}
				return ctx.Err()
			}
			report, _ := c.run(t.Context(), Options{Command: Plan, Timeout: time.Second, Query: stack.Query{Selectors: row.selected}})
			if text := fmt.Sprint(report); !strings.Contains(text, row.says) {
				t.Errorf("got %s", text)
			}
		})
	}
}

func TestAnInterruptStartsNothingNew(t *testing.T) {
	c := newFakeCloud(t)
	c.unit("a", 1, "")
	c.unit("b", 1, "", "a")
	ctx, interrupt := context.WithCancel(t.Context())
	c.before = func(ctx context.Context, _, command string) error {
		if command == "apply" {
			interrupt()
		}
		return ctx.Err()
	}
	report, _ := c.run(ctx, Options{Command: Apply})
	if report.Units[0].Status != Interrupted || slices.Contains(c.calls, "b plan") {
		t.Errorf("got %+v after %v", report.Units, c.calls)
	}
}

func TestAPreviewedPlanIsMadeAgainAfterChangesBeforeIt(t *testing.T) {
	c := newFakeCloud(t)
	c.unit("a", 1, "")
	c.unit("b", 1, `dependencies { paths = ["../a"] }`)
	c.statuses(Options{Command: Apply, NoPlanAhead: true, Approve: func(context.Context, Approval) (bool, error) { return true, nil }})
	expectText(t, strings.Join(c.calls[len(c.calls)-5:], ", "), "a apply, b plan, b show, b show, b apply")
}

func TestASkippedProducerIsCheckedAllTheSame(t *testing.T) {
	c := newFakeCloud(t)
	c.unit("a", 1, "")
	c.statuses(Options{Command: Apply})
	c.unit("b", 1, "", "a")
	delete(c.applied, "a") // destroyed from another checkout
	expectText(t, c.statuses(Options{Command: Apply, SkipUnchanged: true}), "a=skipped b=failed")
}
