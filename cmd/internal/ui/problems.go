package ui

import (
	"errors"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/stack"
)

// problemsVersion is the version of the JSON form of a check's findings.
const problemsVersion = 1

// Error prints an error on stderr, and each problem in it with its source line.
func (c *Console) Error(err error) {
	if err == nil {
		return
	}
	problems := ProblemsOf(err)
	c.report(func() {
		c.print(c.stderr, describe(c.stderr.Palette, problems))
		c.annotate(problems)
		if c.options.JSON {
			c.printJSON(struct {
				envelope
				Text     string         `json:"text"`
				Problems stack.Problems `json:"problems"`
			}{newEnvelope("error"), err.Error(), problems})
		}
	})
}

// Checked prints what a check of so many units found, on stdout.
func (c *Console) Checked(units int, problems stack.Problems, asJSON bool) {
	c.report(func() {
		if asJSON {
			c.printJSON(struct {
				Version  int            `json:"version"`
				Problems stack.Problems `json:"problems"`
			}{problemsVersion, append(stack.Problems{}, problems...)})
		} else {
			c.print(c.stdout, describe(c.stdout.Palette, problems)+verdict(units, problems))
		}
		c.annotate(problems)
	})
}

func verdict(units int, problems stack.Problems) string {
	if len(problems) == 0 {
		return "No problems in " + text.Count(units, "unit") + ".\n"
	}
	warnings := 0
	for _, problem := range problems {
		if problem.Warning {
			warnings++
		}
	}
	return "\n" + text.Count(len(problems)-warnings, "error") + ", " + text.Count(warnings, "warning") + ".\n"
}

// ProblemsOf takes an error apart without losing a word of it.
func ProblemsOf(err error) stack.Problems {
	var problems stack.Problems
	var problem *stack.Problem
	var joined interface{ Unwrap() []error }
	switch {
	case errors.As(err, &problems) && len(problems) > 0 && err.Error() == problems.Error():
		return problems
	case errors.As(err, &problem) && err.Error() == problem.Error():
		return stack.Problems{problem}
	case errors.As(err, &joined) && len(joined.Unwrap()) > 0 && err.Error() == errors.Join(joined.Unwrap()...).Error():
		problems = nil
		for _, part := range joined.Unwrap() {
			problems = append(problems, ProblemsOf(part)...)
		}
		return problems
	}
	summary, detail, _ := strings.Cut(err.Error(), "\n")
	whole := &stack.Problem{Summary: summary, Detail: detail}
	if problem != nil && strings.Contains(summary, problem.String()) {
		whole.Position = problem.Position
	}
	return stack.Problems{whole}
}

func describe(p text.Palette, problems stack.Problems) string {
	var blocks []string
	for _, problem := range problems {
		head := p.Paint(text.Bad, "Error:") + " "
		if problem.Warning {
			head = p.Paint(text.Caution, "Warning:") + " "
		}
		if problem.Unit != "" {
			head += text.Line(problem.Unit) + ": "
		}
		if place := problem.String(); problem.File != "" && !strings.Contains(problem.Summary, place) {
			head += text.Line(place) + ": "
		}
		block := head + text.Block(problem.Summary) + "\n"
		if problem.Snippet != "" {
			block += text.Indent("  "+p.Paint(text.Quiet, "│")+" ", text.Block(problem.Snippet))
		}
		if problem.Detail != "" {
			block += text.Indent("  ", text.Block(problem.Detail))
		}
		blocks = append(blocks, block)
	}
	return strings.Join(blocks, "\n")
}
