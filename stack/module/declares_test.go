package module

import (
	"fmt"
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
	if got := fmt.Sprint(m.Resources(nil)); got != `[a.keyed["x"] a.one] [a.open module.remote]` {
		t.Errorf("its resources are %s", got)
	}
}

func TestRenamedFollowsChainsAndKeys(t *testing.T) {
	var code string
	for _, move := range [][2]string{{"x.b", "x.c"}, {"x.a", "x.b"}, {`x.db["b"]`, "x.reports"}, {"module.m", `module.n["k"]`}} {
		code += "moved {\nfrom = " + move[0] + "\nto = " + move[1] + "\n}\n"
	}
	m, err := Load(Source{Dirs: []string{t.TempDir()}, Generated: map[string][]byte{"main.tf": []byte(code)}})
	if err != nil {
		t.Fatal(err)
	}
	for from, want := range map[string]string{"x.a[0]": "x.c[0]", `x.db["b"]`: "x.reports", `x.db["a"]`: `x.db["a"]`, "module.m.x.y": `module.n["k"].x.y`} {
		if got := m.Renamed(addressOf(from)).String(); got != want {
			t.Errorf("%s becomes %s, want %s", from, got, want)
		}
	}
}

func TestImportsToGoesByTheBlockWhereAKeyIsComputed(t *testing.T) {
	var code string
	for _, to := range []string{"x.a", `x.b["k"]`, "x.c[each.key]", "module.m[each.key].x.d"} {
		code += "import {\nid = \"i\"\nto = " + to + "\n}\n"
	}
	m, err := Load(Source{Dirs: []string{t.TempDir()}, Generated: map[string][]byte{"main.tf": []byte(code)}})
	if err != nil {
		t.Fatal(err)
	}
	for a, want := range map[string]bool{"x.a": true, `x.b["k"]`: true, `x.b["l"]`: false, `x.c["k"]`: true, `module.m["k"].x.d`: true, "x.d": false} {
		if got := m.ImportsTo(addressOf(a)); got != want {
			t.Errorf("for %s it gives %t", a, got)
		}
	}
}
