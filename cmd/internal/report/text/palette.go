package text

import (
	"charm.land/lipgloss/v2"

	"github.com/stackrun/stackrun/runner"
)

// A Palette colours single lines, or leaves them plain if it is false. It keeps
// to the terminal's own colours, which suit its background.
type Palette bool

// A Tone is what a colour says.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Strong
	Quiet
	Good
	Caution
	Bad
	Pending
)

// Paint returns s in the colour of tone.
func (p Palette) Paint(tone Tone, s string) string {
	if !p || tone == Plain || s == "" {
		return s
	}
	style := lipgloss.NewStyle().TabWidth(lipgloss.NoTabConversion)
	switch tone {
	case Strong:
		style = style.Bold(true)
	case Quiet:
		style = style.Faint(true)
	case Good:
		style = style.Foreground(lipgloss.Green)
	case Caution:
		style = style.Foreground(lipgloss.Yellow)
	case Bad:
		style = style.Foreground(lipgloss.Red)
	case Pending:
		style = style.Foreground(lipgloss.Cyan)
	}
	return style.Render(s)
}

// StatusTone returns the tone in which a status is shown.
func StatusTone(status runner.Status) Tone {
	switch status {
	case runner.Applied, runner.Destroyed, runner.Ran:
		return Good
	case runner.Planned, Drifted, runner.Blocked, runner.Interrupted:
		return Caution
	case runner.Deferred, NotApplied, StillToRun:
		return Pending
	case runner.Failed, NotPlanned:
		return Bad
	default:
		return Quiet
	}
}
