package states

import (
	"reflect"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
)

func TestAStateIsRememberedForItsIdentityAlone(t *testing.T) {
	var store Store
	pulls := uint64(0)
	serial := func(key string) uint64 {
		state, _ := store.Read(Identity{Unit: "u", Key: key}, func() (*engine.State, error) {
			pulls++
			return &engine.State{Serial: pulls}, nil
		})
		return state.Serial
	}
	got := []uint64{serial("dev"), serial("dev"), serial("prod")}
	store.Forget("u")
	if got = append(got, serial("prod")); !reflect.DeepEqual(got, []uint64{1, 1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestARecordOfTheFirstReleaseIsFound(t *testing.T) {
	former := journal.Record{Unfinished: true, Series: "s", Fingerprint: "f"}
	for exact, want := range map[bool]journal.Record{true: former, false: {Unfinished: true}} {
		id := Identity{Unit: t.TempDir(), Key: "new", FormerKey: "old", FormerKeyIsExact: exact}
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
