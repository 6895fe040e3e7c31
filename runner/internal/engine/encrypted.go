package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

// Encrypted says whether the plan's file is: it is then JSON, and otherwise a zip archive.
func (p *Plan) Encrypted() bool {
	file, err := os.Open(p.File)
	if err != nil {
		return false
	}
	defer file.Close()
	first := make([]byte, 1)
	_, err = io.ReadFull(file, first)
	return err == nil && first[0] == '{'
}

// PlanText has the engine word a plan file, as [Plan.Text] is.
func PlanText(ctx context.Context, d Driver, file string, flags []string) (string, error) {
	var text lineBuffer
	var complaints strings.Builder
	lines := NewLineWriter(func(line string) { text.add(line) })
	err := d.Run(ctx, slices.Concat([]string{"show", "-no-color"}, flags, []string{file}), &Stdio{Out: lines, Err: &complaints})
	lines.Flush()
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.Text = strings.TrimSpace(complaints.String())
	}
	return planProper(text.String()), err
}
