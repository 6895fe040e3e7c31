package engine

import (
	"strings"

	"github.com/stackrun/stackrun/runner/internal/secrets"
)

// mostHeld bounds the memory that held lines take.
const mostHeld = 64 << 20

// A screen masks an engine's lines before they are watched. It holds back those
// that cannot be masked one by one: a plan's diff, where a value goes by the
// name above it, and a paragraph of a message, which is wrapped.
// An engine prints either all at once.
type screen struct {
	watch   func(Line)
	secrets *secrets.Set

	held              strings.Builder
	inDiff, inMessage bool
	// withholds keeps a diff for [Plan.ShowDiff], as only the plan's file tells which values are sensitive.
	withholds bool
	withheld  strings.Builder
}

// text takes a line of the engine's plain output.
func (s *screen) text(text string) {
	switch start := strings.TrimPrefix(text, "│ "); {
	case strings.HasPrefix(text, "  # "), text == "Changes to Outputs:":
		s.inDiff = true
	case strings.HasPrefix(start, "Error: "), strings.HasPrefix(start, "Warning: "):
		s.inMessage = true
	}
	if s.secrets == nil || !s.inDiff && !s.inMessage {
		s.show(Line{Text: text})
		return
	}
	s.held.WriteString(text + "\n")
	// The prose after the values of some code may repeat them, and any prose may quote what a resource was given.
	if text == "" && !s.inDiff && !s.secrets.Follows() && !strings.Contains(s.held.String(), "├──") || s.held.Len() > mostHeld {
		s.flush()
	}
}

// progress takes a line that must not wait.
func (s *screen) progress(line Line) {
	s.flush()
	s.inDiff, s.inMessage = false, false
	s.show(line)
}

func (s *screen) flush() {
	if s.held.Len() == 0 {
		return
	}
	text := s.held.String()
	s.held.Reset()
	s.secrets.AddMessages(text)
	switch {
	case s.inDiff && s.withholds:
		s.withheld.WriteString(text)
	case s.inDiff:
		s.showAll(s.secrets.HideValues(text))
	default:
		s.showAll(text)
	}
}

func (s *screen) showAll(text string) {
	for line := range strings.Lines(s.secrets.Redact(text)) {
		if s.watch != nil {
			s.watch(Line{Text: strings.TrimSuffix(line, "\n")})
		}
	}
}

func (s *screen) show(line Line) {
	if s.secrets != nil {
		line.Text = s.secrets.Redact(line.Text)
	}
	if s.watch != nil {
		s.watch(line)
	}
}
