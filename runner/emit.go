package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/stackrun/stackrun/runner/internal/activity"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/runner/internal/site"
)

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

func (r *Run) newActivity(path, rootPath string) *activity.Activity {
	return activity.New(unitEvents{path, r.emit}, r.secrets.Redact, func() (string, string) {
		file := r.folder.Load().LogPath(rootPath)
		return file, hint.Relative(r.project.Dir, file)
	})
}

// withTimeout calls work under the limit of --timeout. Everything that can wait goes through here.
func (r *Run) withTimeout(ctx context.Context, a *activity.Activity, work func(context.Context) error) error {
	return a.Within(ctx, r.options.Timeout, work)
}

// unitEvents makes events of a unit's activity.
type unitEvents struct {
	unit string
	emit func(Event)
}

func (e unitEvents) Started()            { e.emit(Event{Kind: UnitStarted, Unit: e.unit}) }
func (e unitEvents) Line(text string)    { e.emit(Event{Kind: UnitLog, Unit: e.unit, Text: text}) }
func (e unitEvents) Notice(text string)  { e.emit(Event{Kind: Notice, Unit: e.unit, Text: text}) }
func (e unitEvents) Warning(text string) { e.emit(Event{Kind: Warning, Unit: e.unit, Text: text}) }

func (e unitEvents) Progress(phase site.Phase, resource string) {
	e.emit(Event{Kind: UnitProgress, Unit: e.unit, Phase: Phase(phase), Resource: resource})
}
