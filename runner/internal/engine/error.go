package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner/internal/supervisor"
)

// An Error is an engine's failure.
type Error struct {
	Engine   *Engine
	ExitCode int
	// Text is the engine's error messages, without progress or stack traces.
	Text string
	// Panic is the first line of the engine's or a provider's crash.
	Panic string
	// Planned lists the resource instances that a failed plan did find changes for.
	Planned []string

	// diagnostics are those of an apply, which gives them as JSON. A plan has them only in Text.
	diagnostics []Diagnostic
	// started is when the command did.
	started time.Time
}

func (e *Error) Error() string {
	switch {
	case e.Panic != "" && e.Text != "":
		return fmt.Sprintf("a provider crashed under %s: %s\n\n%s", e.Engine, e.Panic, e.Text)
	case e.Panic != "":
		return fmt.Sprintf("%s crashed: %s", e.Engine, e.Panic)
	case e.ExitCode == supervisor.CrashExitCode:
		return fmt.Sprintf("%s crashed (exit code %d)\n%s", e.Engine, e.ExitCode, e.Text)
	case e.ExitCode < 0:
		return fmt.Sprintf("the supervisor of %s was killed, so the engine was interrupted, and has ended\n%s", e.Engine, e.Text)
	case e.Killed():
		return fmt.Sprintf("%s was killed by a signal (exit code %d)\n%s", e.Engine, e.ExitCode, e.Text)
	case !strings.HasPrefix(e.Text, "Error: "):
		return fmt.Sprintf("%s failed (exit code %d)\n%s", e.Engine, e.ExitCode, e.Text)
	}
	return e.Text
}

// Crashed says whether the engine or a provider panicked.
func (e *Error) Crashed() bool { return e.Panic != "" || e.ExitCode == supervisor.CrashExitCode }

// Killed says whether a signal ended the engine, with no chance to save, or its
// supervisor, so that it is not known how the engine ended.
func (e *Error) Killed() bool { return e.ExitCode > 128 || e.ExitCode < 0 }

// A Diagnostic is one of an engine's error messages.
type Diagnostic struct {
	Summary string
	// File is relative to the working directory, and empty if there is none.
	File string
	Line int
	// Address is the resource instance or data source that failed, or "" if the engine names none.
	Address string
	text    string
}

// Diagnostics splits the error into the engine's messages.
func (e *Error) Diagnostics() []Diagnostic {
	if e.diagnostics != nil {
		return slices.Clone(e.diagnostics)
	}
	return diagnosticsIn(e.Text)
}

// All says whether the error has messages, and all of them pass the test.
func (e *Error) All(test func(Diagnostic) bool) bool {
	diagnostics := e.Diagnostics()
	return len(diagnostics) > 0 && !e.Crashed() && !slices.ContainsFunc(diagnostics, func(d Diagnostic) bool { return !test(d) })
}
