package module

import (
	"testing"

	addresses "github.com/stackrun/stackrun/stack/address"
)

func TestWhatCodeMakesAndRulesOut(t *testing.T) {
	m, err := Load(Source{Dirs: []string{t.TempDir()}, Generated: map[string][]byte{"main.tf": []byte(`
resource "a" "one" {}
resource "a" "none" { count = 0 }
resource "a" "keyed" { for_each = toset(["x"]) }
resource "a" "open" { count = length(a.one.id) }
module "remote" { source = "example.invalid/a/b/c" }
`)}})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][2]bool{
		"a.one": {true, false}, "a.other": {false, true}, "a.none": {false, true}, `a.keyed["x"]`: {}, `a.keyed["y"]`: {false, true},
		"a.open[3]": {}, "module.remote": {true, false}, "module.remote.a.b": {},
	} {
		a, _ := addresses.Parse(text)
		if got := [2]bool{m.Makes(text), m.RulesOut(a, nil)}; got != want {
			t.Errorf("%s: makes it, rules it out: %v", text, got)
		}
	}
}
