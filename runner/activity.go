package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// silenceWorthMention is how long a unit may say nothing before the run says so.
const silenceWorthMention = 2 * time.Minute

func (r *Run) emit(e Event) {
	if r.options.Events != nil {
		redact := r.secrets.For(e.Unit).Redact
		e.Time, e.Text, e.Resource = time.Now(), redact(e.Text), redact(e.Resource)
		r.options.Events(e)
	}
}

func (r *Run) notice(unit, format string, args ...any) {
	r.emit(Event{Kind: Notice, Unit: unit, Text: fmt.Sprintf(format, args...)})
}

func (r *Run) warn(unit, format string, args ...any) {
	r.emit(Event{Kind: Warning, Unit: unit, Text: fmt.Sprintf(format, args...)})
}

var errTimeout = errors.New("timed out")

// withTimeout calls work under the limit of --timeout, and warns while it is silent for long.
// Everything that can wait goes through here.
func (r *Run) withTimeout(ctx context.Context, a *activity, work func(context.Context) error) error {
	defer a.watch()()
	limit := r.options.Timeout
	if limit == 0 {
		return work(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeout)
	defer cancel()
	err := work(ctx)
	if err == nil || !errors.Is(context.Cause(ctx), errTimeout) {
		return err
	}
	return fmt.Errorf("%w after %s%s\nWhat ran was interrupted, and an engine has saved what it did. Run the command again with a longer --timeout", errTimeout, limit, a.waitingOn())
}

var phases = map[site.Phase]Phase{
	site.Waiting: Waiting, site.Preparing: Preparing, site.Initializing: Initializing, site.RunningHook: RunningHook,
	site.Planning: Planning, site.Applying: Applying, site.Destroying: Destroying, site.Running: Running,
}

// An activity is what a unit is doing. All of it goes to the unit's log, and
// in the unit's turn into events too: work for another unit's sake, or ahead
// of the order, shows only if it is silent for long.
type activity struct {
	unit   string
	emit   func(Event)
	redact func(string) string
	// logFile returns the log's path, and that path as it is shown.
	logFile func() (path, shown string)

	mu    sync.Mutex
	shown bool
	// watchers counts the calls of withTimeout that are under way.
	watchers int
	phase    Phase
	// interactive says that the user is being talked to, which is no silence.
	interactive bool
	// resource is what the engine is busy with, and awaited what else the unit waits for.
	resource, awaited string
	heard             time.Time
	silence           *time.Timer
	warned            map[string]bool
	log               *os.File
	logged            string // the log's path, once it exists
	logFailed         bool
}

func (r *Run) newActivity(path, rootPath string) *activity {
	return &activity{unit: path, emit: r.emit, redact: r.secrets.For(path).Redact, warned: map[string]bool{}, logFile: func() (string, string) {
		file := r.folder.Load().LogPath(rootPath)
		return file, hint.Relative(r.project.Dir, file)
	}}
}

// show lets the unit's events through. One that goes on after a pause is not announced again.
func (a *activity) show(announce bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown = true
	if announce {
		a.emit(Event{Kind: UnitStarted, Unit: a.unit})
	}
	a.progress()
}

func (a *activity) hide() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown = false
}

func (a *activity) watch() (stop func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watchers++
	if a.watchers == 1 {
		a.heard, a.silence = time.Now(), time.AfterFunc(silenceWorthMention, a.mentionSilence)
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.watchers--
		if a.watchers == 0 {
			a.phase, a.resource, a.awaited, a.interactive = "", "", "", false
			a.silence.Stop()
		}
	}
}

func (a *activity) progress() {
	if a.shown && a.phase != "" {
		a.emit(Event{Kind: UnitProgress, Unit: a.unit, Phase: a.phase, Resource: a.resource})
	}
}

func (a *activity) Enter(phase site.Phase) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.phase, a.resource, a.awaited, a.interactive = phases[phase], "", "", phase == site.Interactive
	a.hear()
	a.progress()
}

// await notes what the unit waits for, other than a program of its own. A wait
// that is cut short stays noted, for the message.
func (a *activity) await(what string) (done func()) {
	set := func(what string) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.awaited = what
	}
	set(what)
	return func() { set("") }
}

func (a *activity) hear() {
	a.heard = time.Now()
	if a.watchers > 0 {
		a.silence.Reset(silenceWorthMention)
	}
}

// mentionSilence speaks up each time that the silence has doubled.
func (a *activity) mentionSilence() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if quiet := time.Since(a.heard); a.watchers > 0 && !a.interactive && quiet >= silenceWorthMention {
		a.emit(Event{Kind: Warning, Unit: a.unit, Text: fmt.Sprintf("silent for %s%s. --timeout sets a limit", quiet.Round(time.Second), a.doing())})
		a.silence.Reset(quiet)
	}
}

func (a *activity) doing() string {
	switch {
	case a.awaited != "":
		return ", waiting on " + a.awaited
	case a.resource != "":
		return ", waiting on " + a.resource
	case a.phase == RunningHook:
		return ", in a hook"
	case a.phase != "":
		return " while " + string(a.phase)
	}
	return ""
}

// waitingOn ends a sentence with what the unit is busy with.
func (a *activity) waitingOn() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.doing()
}

// Line takes one line from an engine or a hook.
func (a *activity) Line(line engine.Line) {
	if line.Warning != "" {
		a.Warn(line.Warning)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// A full disk must not stop an engine halfway.
	if err := a.write(a.redact(line.Text)); err != nil && !a.logFailed {
		a.logFailed = true
		a.emit(Event{Kind: Warning, Unit: a.unit, Text: "its log is incomplete: " + err.Error()})
	}
	if !line.Heartbeat {
		a.hear()
	}
	if line.Resource != "" && line.Resource != a.resource {
		a.resource = line.Resource
		a.progress()
	}
	if a.shown {
		a.emit(Event{Kind: UnitLog, Unit: a.unit, Text: line.Text})
	}
}

func (a *activity) write(text string) error {
	if a.log == nil {
		path, shown := a.logFile()
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		a.log, a.logged = file, shown
	}
	_, err := fmt.Fprintln(a.log, text)
	return err
}

// closeLog lets go of the file until the next line, since units are many.
func (a *activity) closeLog() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.log != nil {
		a.log.Close()
		a.log = nil
	}
}

func (a *activity) LogPath() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.logged
}

func (a *activity) Notice(text string) { a.emit(Event{Kind: Notice, Unit: a.unit, Text: text}) }

// Warn gives once a warning that each of a unit's plans would repeat.
func (a *activity) Warn(text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.shown && !a.warned[text] {
		a.warned[text] = true
		a.emit(Event{Kind: Warning, Unit: a.unit, Text: text})
	}
}
