package ui

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// stepSummaryLimit is the size in bytes above which GitHub drops a step's summary.
const stepSummaryLimit = 1 << 20

func (c *Console) inert(lines string) string {
	if !c.actions {
		return lines
	}
	return text.WithoutCommands(lines)
}

func workflowCommand(head, message string) string {
	return "::" + head + "::" + escapeMessage(message) + "\n"
}

func escapeMessage(s string) string {
	return strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", "##[", `##\u005b`).Replace(s)
}

func escapeProperty(s string) string {
	return strings.NewReplacer(":", "%3A", ",", "%2C").Replace(escapeMessage(text.Line(s)))
}

// annotate marks each problem's line for reviewers. The runner reads commands
// from stderr too, which leaves stdout to the results.
func (c *Console) annotate(problems stack.Problems) {
	if !c.actions {
		return
	}
	for _, problem := range problems {
		head := "error"
		if problem.Warning {
			head = "warning"
		}
		head += " "
		if file, ok := c.inWorkspace(problem.File); ok {
			head += "file=" + escapeProperty(file) + ","
			if problem.Line > 0 {
				head += fmt.Sprintf("line=%d,", problem.Line)
			}
		}
		head += "title=" + escapeProperty(strings.TrimSpace("stackrun "+problem.Unit))
		c.printRaw(c.stderr, workflowCommand(head, text.Block(problem.Summary+"\n"+problem.Detail)))
	}
}

func (c *Console) annotateFailures(units []runner.Result) {
	for _, unit := range units {
		if unit.Status == runner.Failed {
			c.annotate(stack.Problems{{Unit: unit.Path, Position: stack.Position{File: unit.File, Line: unit.Line}, Summary: failure(unit)}})
		}
	}
}

// inWorkspace turns a path from the working directory into one from the root
// of the checkout, and reports whether it lies inside.
func (c *Console) inWorkspace(file string) (string, bool) {
	if file == "" {
		return "", false
	}
	workspace, errWorkspace := filepath.Abs(c.options.Getenv("GITHUB_WORKSPACE"))
	file, errFile := filepath.Abs(file)
	relative, err := filepath.Rel(workspace, file)
	return relative, errors.Join(errWorkspace, errFile, err) == nil && filepath.IsLocal(relative)
}

func (c *Console) appendStepSummary(r *runner.Report) {
	path := c.options.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return
	}
	if err := appendMarkdown(path, r); err != nil {
		c.print(c.stderr, c.message(runner.Event{Kind: runner.Warning, Text: "the step summary was not written: " + err.Error()}))
	}
}

func appendMarkdown(path string, r *runner.Report) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	room := stepSummaryLimit - int(info.Size()) - len("\n")
	if room < report.MinMarkdownLimit {
		return errors.New("it has reached GitHub's limit of 1 MiB")
	}
	if _, err := file.WriteString("\n" + report.Markdown(r, room)); err != nil {
		return err
	}
	return file.Close()
}
