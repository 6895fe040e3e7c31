package engine

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// What is kept of one command's output. The unit's log has all of it.
const (
	mostPlanText  = 1 << 20
	mostErrorText = 32 << 10
	tailLines     = 20
	mostWarnings  = 10
)

// A transcript reads an engine's output as it comes, in bounded memory.
type transcript struct {
	screen screen
	// stream is set for an apply.
	stream stream

	text, errors clipped
	warnings     []string
	tail         []string
	panic        string
	// banners counts the lines that frame the notice of an engine's crash.
	banners int
	// state is what the engine printed as it could not save it.
	state   []byte
	started time.Time
}

// A stream follows what an apply prints of its progress.
type stream interface {
	// decode takes in one line, and returns what to show for it. It is not ok
	// for a line that is not the stream's, such as a crash.
	decode(text string) (lines []Line, ok bool)
	takeErrors() []string
}

func (t *transcript) line(text string) {
	if state := dumpedState(text); state != nil {
		t.state = state
		return
	}
	if t.stream != nil {
		if lines, ok := t.stream.decode(text); ok {
			for _, line := range lines {
				t.screen.progress(line)
			}
			t.errors.add(t.stream.takeErrors()...)
			return
		}
	}
	resource, isProgress := progressOf(text)
	if isProgress {
		t.screen.progress(Line{Text: text, Resource: resource, Heartbeat: strings.Contains(text, ": Still ")})
	} else {
		t.screen.text(text)
	}
	switch {
	case t.panic != "": // the rest is a stack trace
	case strings.HasPrefix(text, "!!!") && strings.Contains(text, " CRASH "):
		t.banners++
	// OpenTofu gives the cause after the notice, without the word "panic".
	case t.banners == 2, (strings.HasPrefix(text, "panic: ") || strings.HasPrefix(text, "fatal error: ")) && t.mayPanic():
		t.panic = text
	case t.banners > 0:
	case isProgress, isDebugLog(text), strings.Contains(text, "state lock. This may take a few moments"):
	case t.errors.Len() > 0 || strings.HasPrefix(text, "Error: "):
		t.errors.add(text)
	default:
		if summary, ok := strings.CutPrefix(text, "Warning: "); ok && len(t.warnings) < mostWarnings && !slices.Contains(t.warnings, summary) {
			t.warnings = append(t.warnings, summary)
		}
		t.text.addUpTo(mostPlanText, text)
		t.tail = append(t.tail[max(0, len(t.tail)-tailLines):], shortened(text))
	}
}

// shortened drops a long line whole, as part of a secret could no longer be masked.
func shortened(line string) string {
	if len(line) > mostErrorText/tailLines {
		return "(a long line; the unit's log has it)"
	}
	return line
}

// mayPanic is false within an error that quotes a provisioner, whose own panic is not the engine's.
func (t *transcript) mayPanic() bool {
	text := t.errors.String()
	last := text[max(strings.LastIndex(text, "\nError: "), 0):]
	return !strings.Contains(last, "provisioner error") || strings.Contains(last, "Stack trace from the ")
}

// progressOf recognises "ADDRESS: Refreshing state..." and its kin.
func progressOf(text string) (resource string, ok bool) {
	if text == "" || text[0] == ' ' || strings.HasPrefix(text, "Error: ") || strings.HasPrefix(text, "Warning: ") {
		return "", false
	}
	for _, verb := range []string{
		": Refreshing state...", ": Reading...", ": Still ", ": Read complete after", ": Preparing import...",
		": Opening...", ": Opening complete after", ": Open complete after", ": Closing...", ": Closing complete after", ": Close complete after",
	} {
		if address, _, found := strings.Cut(text, verb); found {
			return address, true
		}
	}
	return "", false
}

// isDebugLog recognises the lines of TF_LOG, such as
// "2026-01-02T03:04:05.678Z [DEBUG] ...".
func isDebugLog(text string) bool {
	stamp, rest, _ := strings.Cut(text, " ")
	return len(stamp) > 19 && stamp[4] == '-' && stamp[10] == 'T' && strings.HasPrefix(rest, "[")
}

// failure describes the command's end with err.
func (t *transcript) failure(engine *Engine, err error) error {
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return err
	}
	failure := &Error{Engine: engine, ExitCode: exit.ExitCode(), Panic: t.panic, Text: t.errors.text(), started: t.started}
	for _, match := range regexp.MustCompile(`(?m)^  # (\S.*?) (will be|must be|is tainted)`).FindAllStringSubmatch(t.text.String(), -1) {
		failure.Planned = append(failure.Planned, match[1])
	}
	if failure.Text == "" && t.panic == "" {
		failure.Text = strings.TrimSpace(strings.Join(t.tail, "\n"))
	}
	return failure
}

// clipped is text that stops growing at a limit, and says so. It drops whole
// lines, as part of a secret could no longer be masked.
type clipped struct {
	strings.Builder
	cut bool
}

func (c *clipped) add(lines ...string) {
	for _, line := range lines {
		c.addUpTo(mostErrorText, line)
	}
}

func (c *clipped) addUpTo(limit int, line string) {
	if c.cut = c.cut || c.Len()+len(line) > limit; !c.cut {
		c.WriteString(line)
		c.WriteByte('\n')
	}
}

func (c *clipped) text() string {
	text := strings.Trim(c.String(), "\n")
	if c.cut {
		text += "\n\n(cut short here; the unit's log has the rest)"
	}
	return text
}
