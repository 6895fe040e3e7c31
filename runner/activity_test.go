package runner

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
)

func TestSilenceIsMentionedWithItsResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		var warnings []string
		run := &Run{project: &stack.Project{Root: dir, Dir: dir}}
		run.options.Events = func(e Event) {
			if e.Kind == Warning {
				warnings = append(warnings, e.Text)
			}
		}
		folder, err := journal.StartRun(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer folder.Close()
		run.folder.Store(folder)

		a := run.unit(&stack.Unit{Path: ".", Dir: dir}).activity
		defer a.closeLog()
		stop := a.watch()
		a.Enter(site.Applying)
		a.Line(engine.Line{Text: "db.main: Creating...", Resource: "db.main"})
		for range 30 {
			time.Sleep(10 * time.Second)
			a.Line(engine.Line{Text: "db.main: Still creating...", Resource: "db.main", Heartbeat: true})
		}
		stop()
		time.Sleep(time.Hour)

		want := []string{"silent for 2m0s, waiting on db.main. --timeout sets a limit", "silent for 4m0s, waiting on db.main. --timeout sets a limit"}
		if !slices.Equal(warnings, want) {
			t.Errorf("got %q", warnings)
		}
	})
}
