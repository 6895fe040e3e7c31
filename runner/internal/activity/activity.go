// Package activity follows what a unit is doing: its phase, its log, its silences and its time limit.
//
// All that an engine or a hook prints goes to the unit's log, and in the unit's turn into events too. Work for
// another unit's sake, or ahead of the order, shows only if it is silent for long.
package activity

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// silenceWorthMention is how long a unit may say nothing before the run says so.
const silenceWorthMention = 2 * time.Minute

// Events is told what the user is to see of one unit.
type Events interface {
	Started()
	Progress(phase site.Phase, resource string)
	Line(text string)
	Notice(text string)
	Warning(text string)
}

// An Activity is what one unit is doing. It is safe for concurrent use.
type Activity struct {
	events  Events
	redact  func(string) string
	logFile func() (path, shown string)

	mu    sync.Mutex
	shown bool
	// watchers counts the calls of Watch that are under way.
	watchers int
	phase    site.Phase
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

// New returns the activity of a unit, or of the run as a whole. logFile gives the log's path, and that path as it is shown.
func New(events Events, redact func(string) string, logFile func() (path, shown string)) *Activity {
	return &Activity{events: events, redact: redact, logFile: logFile, warned: map[string]bool{}}
}

var errTimeout = errors.New("timed out")

// Within calls work under a limit, unless that is zero, and warns while it is silent for long.
func (a *Activity) Within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	defer a.Watch()()
	if limit == 0 {
		return work(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeout)
	defer cancel()
	err := work(ctx)
	if err == nil || !errors.Is(context.Cause(ctx), errTimeout) {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return fmt.Errorf("%w after %s%s\nWhat ran was interrupted, and an engine has saved what it did. Run the command again with a longer --timeout", errTimeout, limit, a.doing())
}

// Show lets the unit's events through. One that goes on after a pause is not announced again.
func (a *Activity) Show(announce bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown = true
	if announce {
		a.events.Started()
	}
	a.progress()
}

// Hide ends that.
func (a *Activity) Hide() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shown = false
}

// Watch mentions silence until stop is called.
func (a *Activity) Watch() (stop func()) {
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

func (a *Activity) progress() {
	if a.shown && a.phase != "" {
		a.events.Progress(a.phase, a.resource)
	}
}

// Enter notes the unit's next phase.
func (a *Activity) Enter(phase site.Phase) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.phase, a.resource, a.awaited, a.interactive = phase, "", "", phase == site.Interactive
	a.hear()
	a.progress()
}

// Await notes what the unit waits for, other than a program of its own. A wait
// that is cut short stays noted, for the message.
func (a *Activity) Await(what string) (done func()) {
	set := func(what string) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.awaited = what
	}
	set(what)
	return func() { set("") }
}

func (a *Activity) hear() {
	a.heard = time.Now()
	if a.watchers > 0 {
		a.silence.Reset(silenceWorthMention)
	}
}

// mentionSilence speaks up each time that the silence has doubled.
func (a *Activity) mentionSilence() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if quiet := time.Since(a.heard); a.watchers > 0 && !a.interactive && quiet >= silenceWorthMention {
		a.events.Warning(fmt.Sprintf("silent for %s%s. --timeout sets a limit", quiet.Round(time.Second), a.doing()))
		a.silence.Reset(quiet)
	}
}

func (a *Activity) doing() string {
	switch {
	case a.awaited != "":
		return ", waiting on " + a.awaited
	case a.resource != "":
		return ", waiting on " + a.resource
	case a.phase == site.RunningHook:
		return ", in a hook"
	case a.phase != "":
		return " while " + string(a.phase)
	}
	return ""
}

// Line takes one line from an engine or a hook.
func (a *Activity) Line(line engine.Line) {
	if line.Warning != "" {
		a.Warn(line.Warning)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// A full disk must not stop an engine halfway.
	if err := a.write(a.redact(line.Text)); err != nil && !a.logFailed {
		a.logFailed = true
		a.events.Warning("its log is incomplete: " + err.Error())
	}
	if !line.Heartbeat {
		a.hear()
	}
	if line.Resource != "" && line.Resource != a.resource {
		a.resource = line.Resource
		a.progress()
	}
	if a.shown {
		a.events.Line(line.Text)
	}
}

func (a *Activity) write(text string) error {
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

// CloseLog lets go of the file until the next line, since units are many.
func (a *Activity) CloseLog() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.log != nil {
		a.log.Close()
		a.log = nil
	}
}

// LogPath is empty until there is a log.
func (a *Activity) LogPath() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.logged
}

// Notice is shown at any time.
func (a *Activity) Notice(text string) { a.events.Notice(text) }

// Warn gives once a warning that each of a unit's plans would repeat. Outside the unit's turn it drops it.
func (a *Activity) Warn(text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.shown && !a.warned[text] {
		a.warned[text] = true
		a.events.Warning(text)
	}
}
