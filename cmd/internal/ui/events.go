package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
)

// A pass is what the console remembers of the walk that is under way.
type pass struct {
	command         runner.Command
	units, finished int
	diffs           shownDiffs
}

// Event shows one event of a run. It does not wait long for a reader that has
// stalled, and ignores one that has gone.
func (c *Console) Event(e runner.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Kind == runner.PassStarted {
		c.pass = pass{command: e.Pass, units: len(e.Units), diffs: shownDiffs{}}
	}
	if c.view != nil {
		c.view.Event(e)
	}
	if e.Kind == runner.UnitLog && !c.showsLogs() {
		return
	}
	if e.Kind == runner.Warning && e.Unit == "" {
		c.alert(e)
	}
	if c.options.JSON {
		c.printEventJSON(e)
	} else {
		c.printEvent(e)
	}
}

// maxLogBacklog keeps memory from growing with logs that nobody reads.
const maxLogBacklog = 16 << 20

func (c *Console) showsLogs() bool {
	if !c.options.Verbose {
		return false
	}
	behind := c.stdout.backlog()+c.stderr.backlog() > maxLogBacklog
	if behind && !c.droppingLogs {
		c.alert(runner.Event{Kind: runner.Warning, Text: "the output is read too slowly, so some lines are only in the units' logs"})
	}
	c.droppingLogs = behind
	return !behind
}

// alert shows a warning about the whole run, such as the answer to Ctrl-C, even
// while a question is open.
func (c *Console) alert(e runner.Event) {
	e.Text = text.Wrap(e.Text, c.stderr.width()-len("Warning: "))
	message := c.message(e)
	if c.asking {
		message = "\n" + message
	}
	c.stderr.write(c.inert(message))
}

func (c *Console) printEventJSON(e runner.Event) {
	if e.Result != nil {
		result := report.UnitForJSON(*e.Result)
		e.Result = &result
	}
	c.printJSON(struct {
		Version int `json:"version"`
		runner.Event
	}{runner.ReportVersion, e})
}

func (c *Console) printEvent(e runner.Event) {
	unit, p := text.Line(e.Unit), c.stderr.Palette
	switch e.Kind {
	case runner.PassStarted:
		c.print(c.stderr, p.Paint(text.Strong, text.Activity(e.Pass)+" "+text.Count(len(e.Units), "unit"))+"\n")
	case runner.UnitStarted:
		if c.view == nil {
			c.print(c.stderr, p.Paint(text.Quiet, statusColumn("started")+unit)+"\n")
		}
	case runner.UnitLog:
		c.print(c.stderr, text.Indent(p.Paint(text.Quiet, "["+unit+"]")+" ", text.Block(e.Text)))
	case runner.UnitPlanned:
		if c.pass.command == runner.Passthrough {
			c.printSection(c.stdout, unit, text.Block(e.Text)+"\n")
		} else if !c.summarises {
			c.printPlan(e.Unit, strings.TrimLeft(e.Text, "\r\n"))
		}
	case runner.UnitFinished:
		if e.Result != nil {
			c.pass.finished++
			c.printChanges(*e.Result)
			if e.Result.Status != runner.Blocked { // it never started, and the table has it
				c.print(c.stderr, c.finishedLines(*e.Result))
			}
		}
	case runner.Notice:
		c.print(c.stderr, c.message(e))
	case runner.Warning:
		if e.Unit != "" {
			c.print(c.stderr, c.message(e))
		}
	}
}

// printSection writes a block under a title, folded in a GitHub Actions log.
func (c *Console) printSection(to *stream, title, body string) {
	if c.actions {
		c.printRaw(to, workflowCommand("group", title)+c.inert(body)+workflowCommand("endgroup", ""))
		return
	}
	c.print(to, "\n"+to.Paint(text.Strong, "── "+title+" ──")+"\n"+body+"\n")
}

func (c *Console) message(e runner.Event) string {
	message := text.Block(e.Text)
	if e.Unit != "" {
		message = text.Line(e.Unit) + ": " + message
	}
	if e.Kind == runner.Warning {
		message = c.stderr.Paint(text.Caution, "Warning:") + " " + message
	}
	return message + "\n"
}

func statusColumn(word string) string { return fmt.Sprintf("%-*s ", len(runner.Interrupted), word) }

// finishedLines is the line that ends a unit, with its error and its policies'
// output below.
func (c *Console) finishedLines(unit runner.Result) string {
	p := c.stderr.Palette
	status := text.StatusOf(c.pass.command, unit)
	parts := []string{
		p.Paint(text.StatusTone(status), statusColumn(text.Status(status))) + text.Line(unit.Path),
		p.Counts(unit),
		p.Paint(text.Quiet, text.Duration(unit)),
		p.Paint(text.Quiet, fmt.Sprintf("[%d/%d]", c.pass.finished, c.pass.units)),
	}
	line := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ")
	quoted := func(tone text.Tone, block string) string { return text.Indent("  "+p.Paint(tone, "│")+" ", block) }
	lines := withNote(line, text.Line(unit.Reason), c.stderr.width())
	if unit.Error != "" {
		lines = line + "\n" + quoted(text.Bad, text.Block(unit.Error))
	}
	for _, policy := range unit.Policies {
		if output := text.PolicyOutput(unit, policy); output != "" {
			lines += "  " + text.Verdict(policy) + ":\n" + quoted(text.Quiet, output)
		}
	}
	return lines
}

// failure is the whole message of a unit that failed.
func failure(unit runner.Result) string { return text.Block(cmp.Or(unit.Error, unit.Reason)) }
