package engine

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner/internal/supervisor"
)

// A transcript reads an engine's output as it comes, and sorts it into progress, errors and the rest.
type transcript struct {
	screen screen
	// stream is set for an apply.
	stream *applyStream

	text, errors lineBuffer
	warnings     []string
	// panic is the first line of a crash. quotedPanic is such a line within an error or a warning,
	// where it is the output of a user's program unless the exit code says otherwise.
	panic, quotedPanic string
	// banners counts the lines that frame the notice of an engine's crash.
	banners int
	// state is what the engine printed as it could not save it.
	state   []byte
	started time.Time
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
	startsCrash := crashLine.MatchString(text)
	if startsCrash && t.inMessage() {
		t.quotedPanic, startsCrash = text, false
	}
	switch {
	case t.panic != "": // the rest is a stack trace
	case crashBanner.MatchString(text):
		t.banners++
	// OpenTofu gives the cause after the notice, without the word "panic".
	case t.banners == 2, startsCrash:
		t.panic = text
	case t.banners > 0:
	case isProgress, isDebugLog(text), strings.Contains(text, "state lock. This may take a few moments"):
	case t.errors.Len() > 0 || strings.HasPrefix(text, "Error: "):
		t.errors.add(text)
	default:
		if summary, ok := strings.CutPrefix(text, "Warning: "); ok && !isAboutTargeting(summary) && !slices.Contains(t.warnings, summary) {
			t.warnings = append(t.warnings, summary)
		}
		t.text.add(text)
	}
}

// inMessage says whether an error or a warning has begun, and no notice of an engine's or a provider's crash since.
func (t *transcript) inMessage() bool {
	text := t.errors.String()
	last := text[max(strings.LastIndex(text, "\nError: "), 0):]
	return (last != "" || len(t.warnings) > 0) && t.banners == 0 && !strings.Contains(last, "Stack trace from the ")
}

// crashExitCode is how Go ends a program that it cannot keep running. For a plan it also means "has changes".
const crashExitCode = 2

// crashOfPlan returns the first line of the crash, if a plan into file has exited with crashExitCode for that reason.
func (t *transcript) crashOfPlan(file string) string {
	if info, err := os.Stat(file); err != nil || info.Size() == 0 {
		return cmp.Or(t.panic, t.quotedPanic)
	}
	return t.panic
}

// failure describes the command's end with err.
func (t *transcript) failure(engine *Engine, err error) error {
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return err
	}
	failure := &Error{Engine: engine, ExitCode: exit.ExitCode(), Panic: t.panic, Text: strings.Trim(t.errors.String(), "\n"),
		Planned: plannedIn(t.text.String()), started: t.started}
	if failure.ExitCode == crashExitCode || failure.ExitCode == supervisor.CrashExitCode {
		failure.Panic = cmp.Or(t.panic, t.quotedPanic)
	}
	if t.stream != nil {
		failure.diagnostics = t.stream.diagnostics
	}
	if failure.Text == "" && t.panic == "" {
		failure.Text = lastWords(t.text.String())
	}
	return failure
}

// A lineBuffer is text that grows by lines.
type lineBuffer struct{ strings.Builder }

func (b *lineBuffer) add(lines ...string) {
	for _, line := range lines {
		b.WriteString(line)
		b.WriteByte('\n')
	}
}
