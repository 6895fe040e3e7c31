package ui

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/stackrun/stackrun/runner"
)

// A buffer can be read while a console writes to it.
type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}

func bufferedConsole(o Options) (c *Console, stdout, stderr *buffer) {
	stdout, stderr = &buffer{}, &buffer{}
	o.Stdout, o.Stderr = stdout, stderr
	return NewConsole(o), stdout, stderr
}

func environment(variables map[string]string) func(string) string {
	return func(name string) string { return variables[name] }
}

// replay sends the events that lead to a report.
func replay(c *Console, r *runner.Report) {
	var paths []string
	for _, unit := range r.Units {
		paths = append(paths, unit.Path)
	}
	c.Event(runner.Event{Kind: runner.PassStarted, Time: time.Now(), Pass: r.Command, Units: paths})
	for _, unit := range r.Units {
		if !unit.Started.IsZero() {
			c.Event(runner.Event{Kind: runner.UnitStarted, Time: time.Now(), Unit: unit.Path})
			c.Event(runner.Event{Kind: runner.UnitLog, Unit: unit.Path, Text: "engine says " + unit.Path})
		}
		if unit.Diff != "" {
			c.Event(runner.Event{Kind: runner.UnitPlanned, Unit: unit.Path, Text: unit.Diff})
		}
		c.Event(runner.Event{Kind: runner.UnitFinished, Unit: unit.Path, Result: &unit})
	}
	c.Close()
	c.Summary(r)
}

// await polls until a condition holds, and describes the state if it never does.
func await(t *testing.T, holds func() bool, state func() string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting, at:\n%s", state())
		}
	}
}
