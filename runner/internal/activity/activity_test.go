package activity

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/site"
)

// warnings takes no other event: the unit is not shown.
type warnings struct {
	Events
	texts []string
}

func (w *warnings) Warning(text string) { w.texts = append(w.texts, text) }

func TestSilenceIsMentionedWithItsResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, events := filepath.Join(t.TempDir(), "log"), &warnings{}
		a := New(events, strings.Clone, func() (string, string) { return log, log })
		defer a.CloseLog()
		stop := a.Watch()
		a.Enter(site.Applying)
		a.Line(engine.Line{Text: "db.main: Creating...", Resource: "db.main"})
		for range 30 {
			time.Sleep(10 * time.Second)
			a.Line(engine.Line{Text: "db.main: Still creating...", Resource: "db.main", Heartbeat: true})
		}
		stop()
		time.Sleep(time.Hour)

		want := []string{"silent for 2m0s, waiting on db.main. --timeout sets a limit", "silent for 4m0s, waiting on db.main. --timeout sets a limit"}
		if !slices.Equal(events.texts, want) {
			t.Errorf("got %q", events.texts)
		}
	})
}
