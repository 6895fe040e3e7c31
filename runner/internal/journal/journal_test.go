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
	first, err := LockUnit(t.Context(), dir, Holder{Run: "first", Command: "apply", User: "me"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var whom string
	second, err := LockUnit(t.Context(), dir, Holder{Run: "second"}, func(holder string) { whom = holder; first.Release() })
	if err != nil || second.Previous.Run != "first" || !strings.Contains(whom, "`stackrun apply` by me") {
		t.Fatalf("waited for %q and got %+v: %v", whom, second, err)
	}
	second.Release()
}

func TestAUnitIsLentToOneOfTheFamilyAtATime(t *testing.T) {
	dir := t.TempDir()
	take := func(run, family string) *UnitLock { // nil if it would have to wait
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		lock, err := LockUnit(ctx, dir, Holder{Run: run, Family: family}, func(string) { cancel() })
		if err != nil && !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		return lock
	}
	parent := take("parent", "")
	defer parent.Release()
	if take("child", "parent") != nil {
		t.Fatal("it was taken before it was lent")
	}
	if err := parent.Lend(Loan{Hooks: []string{"outer"}, Dir: "here"}); err != nil {
		t.Fatal(err)
	}
	if take("stranger", "") != nil || take("other", "stranger") != nil {
		t.Fatal("it was lent outside the family")
	}
	child := take("child", "parent")
	if child == nil || child.Borrowed.Dir != "here" || take("sibling", "parent") != nil {
		t.Fatalf("the child alone must have it, and got %+v", child)
	}
	if err := child.Lend(Loan{Hooks: []string{"inner"}}); err != nil {
		t.Fatal(err)
	}
	grandchild := take("grandchild", "parent")
	if grandchild == nil || strings.Join(grandchild.Borrowed.Hooks, " ") != "outer inner" {
		t.Fatalf("the grandchild got %+v", grandchild)
	}
	grandchild.Release()
	child.Release()
	parent.Reclaim(t.Context())
	if take("late", "parent") != nil {
		t.Fatal("it was taken after the loan")
	}
}
