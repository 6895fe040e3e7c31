package state

import (
	"reflect"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/stack/backend"
)

func TestAStateIsRememberedForItsIdentityAlone(t *testing.T) {
	var cache Cache
	pulls := uint64(0)
	serial := func(key string) uint64 {
		state, _ := cache.Read(Identity{Unit: "u", Key: key}, func() (*engine.State, error) {
			pulls++
			return &engine.State{Serial: pulls}, nil
		})
		return state.Serial
	}
	got := []uint64{serial("dev"), serial("dev"), serial("prod")}
	cache.Forget("u")
	if got = append(got, serial("prod")); !reflect.DeepEqual(got, []uint64{1, 1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestARecordOfTheFirstReleaseIsFound(t *testing.T) {
	former := journal.Record{Unfinished: true, Series: "s", Fingerprint: "f"}
	for exact, want := range map[bool]journal.Record{true: former, false: {Unfinished: true}} {
		id := Identity{Unit: t.TempDir(), Key: "new", formerKey: "old", formerKeyIsExact: exact}
		if err := former.Save(id.Unit, "old"); err != nil {
			t.Fatal(err)
		}
		if got, err := id.Record(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("exact %v: got %+v, %v", exact, got, err)
		}
		if err := id.SaveRecord(journal.Record{Series: "t"}); err != nil {
			t.Fatal(err)
		}
		if got, err := id.Record(); err != nil || got.Series != "t" || got.Unfinished {
			t.Errorf("exact %v, after an apply: got %+v, %v", exact, got, err)
		}
	}
}

// The keys are those under which the last release stores its records.
func TestKeysStayAsTheyWereReleased(t *testing.T) {
	for want, record := range map[string]backend.Record{
		"572b11320dfea1284232": {Kind: "local", Settings: map[string]any{"path": "./s.tfstate", "workspace_dir": nil}},
		"6a9d64a80ce23660a182": {Kind: "http", Settings: map[string]any{"address": "http://127.0.0.1:47391/s", "username": "anyone", "headers": nil}},
	} {
		if got := (Choice{Root: "/r", WorkingDir: "/r/u", Backend: record, Workspace: "default"}).Identity().Key; got != want {
			t.Errorf("%s: got %s, want %s", record.Kind, got, want)
		}
	}
}
