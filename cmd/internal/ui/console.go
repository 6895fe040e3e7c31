// Package ui shows a run to people and to programs: as lines or a live view, or as JSON
// events. It also asks the questions.
//
// All goes through one [Console], which is given the run's events. Results go to stdout;
// progress, notices and errors go to stderr. Each has a queue, so that a slow reader
// holds up no unit, and output waits while a question is open. Package live draws the view.
package ui

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/cmd/internal/ui/live"
	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner"
)

// Options say where a [Console] reads and writes, and how.
type Options struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Verbose shows the engines' logs, and every row of a long table.
	Verbose bool
	// JSON fills stdout with one object a line, and nothing else.
	JSON    bool
	NoColor bool
	// Getenv reads the environment, which is empty if it is nil.
	Getenv func(string) string
}

// A Console prints a run. It is safe for concurrent use.
type Console struct {
	options        Options
	stdout, stderr *stream
	view           *live.View // nil for plain lines
	actions        bool       // running under GitHub Actions
	summarises     bool       // addresses and actions stand in for diffs

	turn   chan struct{} // held by the open question
	input  *bufio.Reader
	answer chan typed // the read that is under way, if any

	mu           sync.Mutex
	pass         pass
	listed       map[string]string // by unit, the changes that were printed in place of its diff
	droppingLogs bool
	asking       bool
	held         []heldOutput
}

// heldOutput waits for the answer to a question.
type heldOutput struct {
	to    *stream
	chunk string
}

// NewConsole returns a console that shows a live view if stderr is a colour
// terminal, and plain lines otherwise.
func NewConsole(o Options) *Console {
	if o.Getenv == nil {
		o.Getenv = func(string) string { return "" }
	}
	c := &Console{
		options: o,
		actions: o.Getenv("GITHUB_ACTIONS") == "true",
		pass:    pass{diffs: shownDiffs{}},
		listed:  map[string]string{},
		turn:    make(chan struct{}, 1),
		input:   bufio.NewReader(cmp.Or[io.Reader](o.Stdin, strings.NewReader(""))),
	}
	colour := !o.NoColor && o.Getenv("NO_COLOR") == "" && o.Getenv("TERM") != "dumb" && !c.actions
	c.stdout, c.stderr = newStream(o.Stdout, colour), newStream(o.Stderr, colour)
	if c.stdout.sameFile(c.stderr) {
		c.stdout = c.stderr // one queue keeps the order between the two
	}
	// Whatever reads a pipe, tee or a pager, would write over the view.
	if bool(c.stderr.Palette) && !o.Verbose && !o.JSON && !c.stdout.isPipe() {
		c.view = live.New(c.stderr.file, o.Getenv("TERM"))
		c.stderr.w = c.view
	}
	return c
}

// SetOrder lets the live view say what each waiting unit waits for. The graph
// is that of the run, so reversed for a destroy.
func (c *Console) SetOrder(order *dag.Graph) {
	if c.view != nil {
		c.view.SetOrder(order)
	}
}

// OmitDiffs makes the console list each unit's addresses and actions in place
// of its diff. Call it before the first event.
func (c *Console) OmitDiffs() { c.summarises = true }

// Interactive reports whether stdin is a terminal, so that [Console.Approve]
// has someone to ask.
func (c *Console) Interactive() bool {
	file, _ := c.options.Stdin.(*os.File)
	return isTerminal(file)
}

// Close takes the live view off the terminal and waits until all output is
// written. The console goes on printing plain lines.
func (c *Console) Close() {
	c.flush()
	if c.view != nil {
		c.view.Close()
	}
}

// Result prints a command's answer on stdout.
func (c *Console) Result(lines string) {
	c.report(func() { c.print(c.stdout, text.Block(lines)+"\n") })
}

func (c *Console) flush() {
	c.stderr.flush()
	c.stdout.flush()
}

// report runs print under the lock, and waits for its output, after which the
// program may exit.
func (c *Console) report(print func()) {
	c.mu.Lock()
	print()
	c.mu.Unlock()
	c.flush()
}

// print writes whole lines that may hold users' text.
func (c *Console) print(to *stream, lines string) { c.printRaw(to, c.inert(lines)) }

func (c *Console) printRaw(to *stream, chunk string) {
	switch {
	case chunk == "":
	case c.asking:
		c.held = append(c.held, heldOutput{to, chunk})
	default:
		to.write(chunk)
	}
}

func (c *Console) printJSON(object any) {
	line, err := json.Marshal(object)
	if err != nil {
		c.print(c.stderr, describe(c.stderr.Palette, ProblemsOf(err)))
		return
	}
	c.print(c.stdout, string(line)+"\n")
}

// Tell prints a notice.
func (c *Console) Tell(format string, args ...any) {
	c.Event(runner.Event{Kind: runner.Notice, Text: fmt.Sprintf(format, args...)})
}

// Warn prints a warning.
func (c *Console) Warn(format string, args ...any) {
	c.Event(runner.Event{Kind: runner.Warning, Text: fmt.Sprintf(format, args...)})
}
