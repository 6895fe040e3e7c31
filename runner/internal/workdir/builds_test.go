package workdir

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestOnlyWhatTheProgramsWriteAgainIsPutBack(t *testing.T) {
	checkout, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	d := &Dir{Path: filepath.Join(checkout, "unit"), run: NewRun(filepath.Join(t.TempDir(), ownPrefix))}
	d.run.SetProject(checkout)
	built, edited, log, outside := filepath.Join(checkout, "app.zip"), filepath.Join(checkout, "notes"), filepath.Join(checkout, "out"), filepath.Join(temporary, "app.zip")
	write := func(text string, paths ...string) {
		for _, path := range paths {
			if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	began := time.Now()
	write("planned", built, edited, log)
	write("planned outside", outside)
	builds := must(d.KeepBuilds(began, nil, nil, true))
	builds = slices.DeleteFunc(builds, func(b Build) bool { return b.Withheld && b.Name != outside }) // those of other processes

	write("later", built, edited, log, outside)
	lost := must(d.run.Rebuild(builds, func() error {
		write("built again", built, outside)
		write("later and more", log)
		return nil
	}))
	for path, want := range map[string]string{built: "planned", edited: "later", log: "later and more"} {
		if got := string(must(os.ReadFile(path))); got != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}
	if !slices.Equal(lost, []string{outside}) {
		t.Errorf("lost: %v", lost)
	}
}
