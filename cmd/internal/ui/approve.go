package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// typed is one line from stdin.
type typed struct {
	line string
	err  error
}

// Approve shows what is about to happen and asks. As with the engines, only "yes" approves.
// Questions take turns, and other output waits for the answer.
func (c *Console) Approve(ctx context.Context, a runner.Approval) (bool, error) {
	return c.ask(ctx, func(to *stream) string { return c.question(to, a) })
}

// Confirm states some facts and asks, as [Console.Approve] does.
func (c *Console) Confirm(ctx context.Context, facts, question string) (bool, error) {
	return c.ask(ctx, func(to *stream) string { return text.Block(facts) + "\n" + prompt(to, question) })
}

func prompt(to *stream, question string) string {
	return to.Paint(text.Strong, question) + ` Type "yes" to go on: `
}

func (c *Console) ask(ctx context.Context, question func(to *stream) string) (bool, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	to := c.stderr
	if !isTerminal(to.file) && isTerminal(c.stdout.file) && !c.options.JSON {
		to = c.stdout // where it will be seen
	}
	defer c.holdOutput()()
	answer := c.nextLine()
	to.write(c.inert(question(to)))

	select {
	case <-ctx.Done():
		to.write("\n")
		return false, ctx.Err()
	case got := <-answer:
		c.answer = nil
		to.write("\n")
		if got.err != nil && !errors.Is(got.err, io.EOF) {
			return false, fmt.Errorf("read the answer: %w", got.err)
		}
		return strings.TrimSpace(got.line) == "yes", nil
	}
}

// LendTerminal keeps the console off the terminal until giveBack is called, so
// that a program can ask a question there.
func (c *Console) LendTerminal() (terminal *runner.Terminal, giveBack func()) {
	c.turn <- struct{}{}
	release := c.holdOutput()
	return &runner.Terminal{In: c.options.Stdin, Out: c.options.Stdout, Err: c.options.Stderr}, func() {
		release()
		<-c.turn
	}
}

// holdOutput clears the terminal of the live view and keeps all else off it
// until release is called.
func (c *Console) holdOutput() (release func()) {
	c.mu.Lock()
	c.asking = true
	c.mu.Unlock()
	c.stderr.flush()
	if c.view != nil {
		c.view.Pause()
	}
	return func() {
		if c.view != nil {
			c.view.Resume()
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, output := range c.held {
			output.to.write(output.chunk)
		}
		c.asking, c.held = false, nil
	}
}

// nextLine reads in the background, since a read cannot be cancelled. The read
// of an abandoned question serves the next one, unless it has ended: a late
// answer must not approve something else.
func (c *Console) nextLine() <-chan typed {
	if c.answer == nil || len(c.answer) > 0 {
		answer := make(chan typed, 1)
		c.answer = answer
		go func() {
			line, err := c.input.ReadString('\n')
			answer <- typed{line, err}
		}()
	}
	return c.answer
}

func (c *Console) question(to *stream, a runner.Approval) string {
	var b strings.Builder
	for _, unit := range a.Units {
		switch {
		case c.summarises && (c.options.JSON || a.Reason != ""): // no list has been printed for it
			if lists := to.Lists(text.ChangeLists(runner.Plan, unit)); lists != "" {
				fmt.Fprintf(&b, "\nPlan for %s\n%s", text.Line(unit.Path), lists)
			}
		case c.options.JSON && unit.Diff != "": // the plans went to a program
			fmt.Fprintf(&b, "\nPlan for %s\n%s", text.Line(unit.Path), to.Plan(unit.Diff))
		}
	}
	b.WriteString("\n" + c.table(to, runner.Plan, a.Units) + "\n")
	if resources := text.Resources(runner.Plan, a.Units); resources != "" {
		b.WriteString("Resources: " + resources + ".\n")
	}
	if a.Reason != "" {
		b.WriteString(to.Paint(text.Caution, "Asking again:") + " " + text.Block(a.Reason) + "\n")
	}
	if risks := c.risks(to, runner.Plan, a.Units); risks != "" {
		b.WriteString(risks + "\n")
	}
	for _, warning := range a.Warnings {
		b.WriteString(to.Paint(text.Caution, "Warning:") + " " + text.Block(warning) + "\n")
	}
	affected := slices.DeleteFunc(slices.Clone(a.Units), func(unit runner.Result) bool {
		return unit.Status != runner.Planned && unit.Status != runner.Deferred && unit.MovedFrom == ""
	})
	if len(affected) == 0 {
		affected = a.Units
	}
	subject := text.Count(len(affected), "unit")
	if len(affected) == 1 {
		subject = text.Line(affected[0].Path)
	}
	ask := "Apply " + subject + "?"
	if a.Command == runner.Destroy {
		ask = "Destroy " + subject + "? There is no undo."
	}
	return b.String() + prompt(to, ask)
}
