package engine

import (
	"fmt"
	"testing"
)

// planOf reads a plan with one resource, a.b, given its change and what happened to it outside.
func planOf(t *testing.T, change, outside string) *Details {
	t.Helper()
	resource := func(change string) string {
		if change == "" {
			return "[]"
		}
		return `[{"address": "a.b", "mode": "managed", "change": {` + change + `}}]`
	}
	details, err := ParseDetails([]byte(`{"format_version": "1.2", "resource_changes": ` + resource(change) + `, "resource_drift": ` + resource(outside) + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return details
}

func update(before, after string) string {
	return `"actions": ["update"], "before": ` + before + `, "after": ` + after
}

func TestDriftIsWhatAnApplyWouldUndo(t *testing.T) {
	for name, c := range map[string]struct{ change, outside, want string }{
		"undone":             {update(`{"n": 2}`, `{"n": 1}`), update(`{"n": 1}`, `{"n": 2}`), "[{a.b update}]"},
		"a tag taken off":    {update(`{"tags": {"x": "1"}}`, `{"tags": null}`), update(`{"tags": {}}`, `{"tags": {"x": "1"}}`), "[{a.b update}]"},
		"made again":         {`"actions": ["create"], "after": {}`, `"actions": ["delete"], "before": {}`, "[{a.b delete}]"},
		"left as it is":      {`"actions": ["no-op"], "after": {"n": 2}`, update(`{"n": 1}`, `{"n": 2}`), "[]"},
		"only the code":      {update(`{"n": 1, "m": 2}`, `{"n": 5, "m": 2}`), update(`{"n": 1, "m": 1}`, `{"n": 1, "m": 2}`), "[]"},
		"null read as empty": {update(`{"tags": {}}`, `{"tags": {"x": "1"}}`), update(`{"tags": null}`, `{"tags": {}}`), "[]"},
		"going anyway":       {`"actions": ["delete"], "before": {"n": 2}`, update(`{"n": 1}`, `{"n": 2}`), "[]"},
	} {
		if got := fmt.Sprint(planOf(t, c.change, c.outside).Drift()); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestDeparturesAreKnownValuesThatDiffer(t *testing.T) {
	shown := planOf(t, update(`{}`, `{"image": "v2", "rules": [{}, {"port": 1}]}`)+`, "after_unknown": {"id": true, "rules": [{"port": true}, {}]}`, "")
	for after, want := range map[string]int{
		`{"image": "v2", "id": "made", "rules": [{"port": 1}, {"port": 7}]}`: 0,
		`{"image": "v3", "id": "made", "rules": []}`:                         1,
		`{"image": "v2", "public": true}`:                                    1,
	} {
		if got := planOf(t, update(`{}`, after), "").Departures(shown); len(got) != want {
			t.Errorf("%s: got %v", after, got)
		}
	}
}

func TestAnImportIsListedBesideItsUpdate(t *testing.T) {
	if got := fmt.Sprint(planOf(t, update(`{}`, `{}`)+`, "importing": {"id": "x"}`, "").Changes); got != "[{a.b import} {a.b update}]" {
		t.Errorf("got %s", got)
	}
}
