package live

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner"
)

const (
	colours    = text.Palette(true)
	barWidth   = 20
	maxWaiting = 3 // waiting units that are named
)

// A board is the state of a pass, and its picture.
type board struct {
	mu      sync.Mutex
	order   *dag.Graph
	command runner.Command
	started time.Time
	total   int
	waiting []string
	running []activity // oldest first
	ended   map[string]bool
	failed  []string
}

type activity struct {
	unit     string
	started  time.Time
	phase    runner.Phase
	resource string
}

func (b *board) setOrder(order *dag.Graph) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.order = order
}

func (b *board) busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)+len(b.running) > 0
}

func (b *board) record(e runner.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	isUnit := func(a activity) bool { return a.unit == e.Unit }
	switch e.Kind {
	case runner.PassStarted:
		b.command, b.started, b.total = e.Pass, e.Time, len(e.Units)
		b.waiting, b.running, b.ended, b.failed = slices.Clone(e.Units), nil, map[string]bool{}, nil
	case runner.UnitStarted:
		b.stopWaiting(e.Unit)
		b.running = append(b.running, activity{unit: e.Unit, started: e.Time, phase: runner.Preparing})
	case runner.UnitProgress:
		if i := slices.IndexFunc(b.running, isUnit); i >= 0 {
			b.running[i].phase, b.running[i].resource = e.Phase, e.Resource
		}
	case runner.UnitFinished:
		b.stopWaiting(e.Unit)
		b.running = slices.DeleteFunc(b.running, isUnit)
		if b.ended != nil {
			b.ended[e.Unit] = true
		}
		if e.Result != nil && e.Result.Status == runner.Failed {
			b.failed = append(b.failed, e.Unit)
		}
	}
}

func (b *board) stopWaiting(unit string) {
	if i := slices.Index(b.waiting, unit); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	}
}

// lines draws the board in at most width columns and height rows. Progress
// comes first, then what broke, what runs and what waits.
func (b *board) lines(now time.Time, width, height int) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := []string{b.progress(now, width)}
	if len(b.failed) > 0 {
		lines = append(lines, colours.Paint(text.Bad, "✗ failed: ")+text.Line(strings.Join(b.failed, ", ")))
	}
	running, room := b.running, max(height-len(lines), 0)
	// One waiting unit is named even if that hides a running one.
	waiting := b.waiting[:min(len(b.waiting), maxWaiting, max(room-len(running), min(room/5, 1)))]
	if room -= len(waiting); len(running) > room {
		running = running[:max(room-1, 0)]
	}

	column := 0
	for _, a := range running {
		column = max(column, lipgloss.Width(text.Line(a.unit)))
	}
	for _, unit := range waiting {
		column = max(column, lipgloss.Width(text.Line(unit)))
	}
	column = min(column, width*2/5)

	for _, a := range running {
		start := fmt.Sprintf("%s %s %6s  %-12s ", colours.Paint(text.Pending, spinner(now)), fit(a.unit, column), text.Clock(now.Sub(a.started)), a.phase)
		lines = append(lines, start+colours.Paint(text.Quiet, tail(text.Line(a.resource), width-lipgloss.Width(start))))
	}
	if hidden := len(b.running) - len(running); hidden > 0 {
		lines = append(lines, colours.Paint(text.Quiet, fmt.Sprintf("  and %d more running", hidden)))
	}
	for _, unit := range waiting {
		lines = append(lines, colours.Paint(text.Quiet, fmt.Sprintf("· %s %6s  %s", fit(unit, column), "", b.awaited(unit))))
	}
	lines = lines[:min(len(lines), max(height, 1))]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	return lines
}

func (b *board) progress(now time.Time, width int) string {
	title := colours.Paint(text.Strong, strings.TrimSuffix(text.Activity(b.command), " in"))
	counts := fmt.Sprintf("%d/%d done, %d running, %d waiting  %s", len(b.ended), b.total, len(b.running), len(b.waiting), text.Clock(now.Sub(b.started)))
	size := min(barWidth, width-lipgloss.Width(title+counts)-2)
	if size < barWidth/4 {
		return title + " " + counts
	}
	filled := min(size*len(b.ended)/max(b.total, 1), size)
	bar := colours.Paint(text.Good, strings.Repeat("━", filled)) + colours.Paint(text.Quiet, strings.Repeat("─", size-filled))
	return title + " " + bar + " " + counts
}

// awaited says what keeps a unit from starting.
func (b *board) awaited(unit string) string {
	if b.order == nil {
		return "waiting"
	}
	open := slices.DeleteFunc(b.order.Prerequisites(unit), func(other string) bool { return b.ended[other] })
	switch len(open) {
	case 0:
		return "waits for its turn"
	case 1:
		return "waits for " + text.Line(open[0])
	default:
		return fmt.Sprintf("waits for %s and %d more", text.Line(open[0]), len(open)-1)
	}
}

func spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[now.UnixMilli()/frameTime.Milliseconds()%int64(len(frames))])
}

// fit makes a unit's path exactly width columns wide.
func fit(unit string, width int) string {
	s := tail(text.Line(unit), width)
	return s + strings.Repeat(" ", max(width-lipgloss.Width(s), 0))
}

// tail shortens from the left: paths and addresses differ at their ends.
func tail(s string, width int) string {
	if over := lipgloss.Width(s) - width; over > 0 {
		return ansi.TruncateLeft(s, over+1, "…")
	}
	return s
}
