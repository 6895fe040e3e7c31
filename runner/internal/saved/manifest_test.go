package saved

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

var partlyKnown = cty.ObjectVal(map[string]cty.Value{
	"big": cty.MustParseNumberVal("123456789012345678901234567890"),
	"id":  cty.DynamicVal,
	"set": cty.SetVal([]cty.Value{cty.StringVal("a")}),
})

// testdata/v1 is what version 1 stored. It must open in every later release.
func TestVersion1Opens(t *testing.T) {
	m, err := Read("testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	unit := m.Units[0]
	if output := unit.Outputs.Planned["o"]; !output.Value.RawEquals(partlyKnown) || !output.Sensitive {
		t.Errorf("got %#v", output)
	}
	if unit.Path != "a" || unit.State != "lineage/3" || unit.Fingerprint != (Fingerprint{Configuration: "c", Inputs: "i", Engine: "tofu 1.11.5"}) || !unit.HasChanges ||
		unit.Changes[0] != (engine.Change{Address: "x.y", Action: engine.Replace}) || m.Args[0] != "-var=a=1" || m.Features["f"] != "1" ||
		m.Units[1].Deferred != "waits" || !m.Units[1].Outputs.Unread || !m.Units[2].Skipped {
		t.Errorf("got %+v", m)
	}
	if err := unit.Load("testdata/v1", filepath.Join(t.TempDir(), "plan"), nil); err != nil {
		t.Error(err)
	}
}

func save(t *testing.T, dir, plan string) *Manifest {
	t.Helper()
	file := filepath.Join(t.TempDir(), "plan")
	if err := os.WriteFile(file, []byte(plan), 0o600); err != nil {
		t.Fatal(err)
	}
	m := &Manifest{Args: []string{"-var=a=1"}, Features: map[string]string{"f": "1"}, Units: []Unit{
		{
			Path: "a", PlanFile: file, HasChanges: true, State: "lineage/3", Fingerprint: Fingerprint{Configuration: "c", Inputs: "i", Engine: "tofu 1.11.5"},
			Changes: []engine.Change{{Address: "x.y", Action: engine.Replace}},
			Outputs: Outputs{Planned: map[string]engine.Output{"o": {Value: partlyKnown, Sensitive: true}}},
		},
		{Path: "b", Deferred: "waits", Outputs: Outputs{Unread: true}},
		{Path: "c", Skipped: true},
	}}
	if err := Clear(dir); err != nil {
		t.Fatal(err)
	}
	if err := m.Write(dir, nil); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestNewPlansReplaceOldOnesAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	old := save(t, dir, "old")
	current := save(t, dir, "new")
	to := filepath.Join(t.TempDir(), "copy")
	if old.Units[0].Load(dir, to, nil) == nil || current.Units[0].Load(dir, to, nil) != nil {
		t.Error("the folder does not hold just the new plan")
	}
	if err := os.WriteFile(filepath.Join(dir, current.Units[0].Digest+planSuffix), []byte("altered"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := current.Units[0].Load(dir, to, nil); err == nil {
		t.Error("an altered plan was taken")
	}
	if err := os.WriteFile(filepath.Join(dir, "mine.tfplan"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Clear(dir); err == nil || !strings.Contains(err.Error(), "mine.tfplan") {
		t.Errorf("got %v", err)
	}
	if _, err := Read(dir); err != nil {
		t.Errorf("a refusal removed something: %v", err)
	}
}

func TestBadManifests(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":4,"units":7}`: "format version 4",
		`{"version":1,"uni`:       "is damaged",
		`{"version":1,"units":[{"path":"a","digest":"../../x"}]}`:                                            "has no plan",
		`{"version":1,"units":[{"path":"a","deferred":"x","offer":{"planned":{"o":null}}}]}`:                 "is damaged",
		`{"version":1,"units":[{"path":"a","deferred":"x","offer":{"planned":{"o":{"value":"AAAAAA=="}}}}]}`: "is damaged",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzManifest(f *testing.F) {
	seed, err := os.ReadFile(filepath.Join("testdata/v1", manifestName))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text []byte) {
		if m, err := parse(text); err == nil {
			if _, err := json.Marshal(m); err != nil {
				t.Fatalf("it opens, but its values are unusable: %v", err)
			}
		}
	})
}
