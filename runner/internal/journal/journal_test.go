package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func put(t testing.TB, root, name, text string) {
	t.Helper()
	if err := errors.Join(MakeIgnored(filepath.Join(root, folderName)), os.WriteFile(filepath.Join(root, folderName, name), []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// These texts are what version 1 stored. They must open in every later release.
const (
	journalV1 = `{"version":1,"data":{"command":"apply","series":"s","units":["a","é b"],"engine":"tofu","features":{"x":"1"},` +
		`"allow_mocks":true,"no_destroy":true,"ordered":true,"args":"d1"}}`
	recordV1    = `{"version":1,"data":{"unfinished":true,"series":"s","fingerprint":"f","secret_outputs":["key"]}}`
	durationsV1 = `{"version":1,"data":{"apply":{"a":1.5}}}`
)

func TestVersion1Opens(t *testing.T) {
	root := t.TempDir()
	put(t, root, "journal.json", journalV1)
	put(t, root, "applied-id.json", recordV1)
	put(t, root, "durations.json", durationsV1)
	want := &Journal{Command: "apply", Series: "s", Units: []string{"a", "é b"}, Engine: "tofu", Features: map[string]string{"x": "1"},
		AllowMocks: true, NoDestroy: true, Ordered: true, Args: "d1"}
	if got, err := Last(root); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := ReadRecord(root, "id"); err != nil || !reflect.DeepEqual(got, &Record{Unfinished: true, Series: "s", Fingerprint: "f", SecretOutputs: []string{"key"}}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got := ReadDurations(root); got["apply"]["a"] != 1.5 {
		t.Errorf("got %v", got)
	}
}

func TestAJournalThatCannotBeReadSaysWhy(t *testing.T) {
	for text, want := range map[string]string{"": "is damaged", `{"version":1,"data":[]}`: "is damaged", `{"version":2}`: "Upgrade stackrun"} {
		root := t.TempDir()
		put(t, root, "journal.json", text)
		if _, err := Last(root); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{journalV1, recordV1, durationsV1, `{"version":1,"data":null}`, `{"version":1,"data":{"apply":null}}`} {
		f.Add(seed)
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		put(t, root, "journal.json", text)
		put(t, root, "durations.json", text)
		ReadDurations(root).Set("apply", "a", 1)
		first, err := Last(root)
		if err != nil {
			return
		}
		if err := first.Save(root); err != nil {
			t.Fatal(err)
		}
		if again, err := Last(root); err != nil || again.Series != first.Series || len(again.Units) != len(first.Units) {
			t.Fatalf("%+v came back as %+v, %v", first, again, err)
		}
	})
}

func TestOldRunsArePrunedButNotLiveOnes(t *testing.T) {
	root := t.TempDir()
	start := func() *Run {
		run, err := StartRun(root)
		if err == nil {
			err = os.WriteFile(run.LogPath("a"), nil, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		return run
	}
	live, killed := start(), start()
	killed.alive.Close()
	start().Close()
	if _, err := os.Stat(killed.Private()); err == nil {
		t.Error("a killed run's secrets are still there")
	}
	for range 2 * keptRuns {
		start().Close()
	}
	entries, _ := os.ReadDir(filepath.Join(root, folderName, "runs"))
	if _, err := os.Stat(live.Private()); err != nil || len(entries) != keptRuns+1 {
		t.Errorf("%d runs are left, and the live one has %v", len(entries), err)
	}
	live.Close()
}

func TestUnitsHaveLogsOfTheirOwn(t *testing.T) {
	run, seen := &Run{}, map[string]bool{}
	for _, unit := range []string{".", "unit", "a/b", "a+b", "../a", strings.Repeat("long/", 99)} {
		path := run.LogPath(unit)
		if seen[path] || len(path) > 255 || strings.Contains(path, "/") {
			t.Errorf("%q has the log %q", unit, path)
		}
		seen[path] = true
	}
}

func TestTheSecondRunIsToldWhomItWaitsFor(t *testing.T) {
	dir := t.TempDir()
	unlock, _, err := LockUnit(t.Context(), dir, Holder{Run: "first", Command: "apply", User: "me"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, _, err := LockUnit(ctx, dir, Holder{}, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("an interrupted wait gave %v", err)
	}
	var whom string
	unlockAgain, previous, err := LockUnit(t.Context(), dir, Holder{Run: "second"}, func(holder string) { whom = holder; unlock() })
	if err != nil || previous.Run != "first" || !strings.Contains(whom, "`stackrun apply` by me") {
		t.Fatalf("waited for %q after %+v: %v", whom, previous, err)
	}
	unlockAgain()
}
