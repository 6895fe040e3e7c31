package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

func stateWithOutput(t *testing.T, kind, value string) *State {
	t.Helper()
	state, err := ParseState(strings.NewReader(fmt.Sprintf(`{"version": 4, "outputs": {"o": {"value": %s, "type": %s}}}`, value, kind)))
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestOutputsAreReadAsCtyReadsThem(t *testing.T) {
	contents := map[[32]byte]bool{}
	for _, c := range [][2]string{
		{`"number"`, `12345678901234567890.5`}, {`"string"`, `"a"`}, {`"string"`, `"b"`}, {`["list", "string"]`, `[]`},
		{`["set", "string"]`, `["b", "a"]`}, {`["list", "string"]`, `["a", null]`}, {`["map", ["set", "bool"]]`, `{"a": [], "b": [true]}`},
		{`["map", "string"]`, `{}`}, {`["map", "string"]`, `{"a": "x"}`}, {`["map", "string"]`, `{"b": "x"}`}, {`["list", "dynamic"]`, `[]`},
		{`["object", {"a": "dynamic", "b": ["tuple", ["number", ["map", "number"]]]}]`, `{"a": null, "b": [1, null]}`},
	} {
		var kind cty.Type
		if err := kind.UnmarshalJSON([]byte(c[0])); err != nil {
			t.Fatal(err)
		}
		want, err := ctyjson.Unmarshal([]byte(c[1]), kind)
		state := stateWithOutput(t, c[0], c[1])
		if got := state.Outputs["o"].Value; err != nil || !got.RawEquals(want) {
			t.Errorf("got %#v, want %#v (%v)", got, want, err)
		}
		if contents[state.Content] || state.Content != stateWithOutput(t, c[0], strings.ReplaceAll(c[1], " ", "")).Content {
			t.Errorf("the content of %s does not go by its value", c[1])
		}
		contents[state.Content] = true
	}
}

func TestAnOutputThatRevealsAMarkedValueIsNamed(t *testing.T) {
	state, err := ParseState(strings.NewReader(`{"version": 4,
		"outputs": {"url": {"value": "a:p\u003cw1@b", "type": "string"}, "user": {"value": "root", "type": "string"}},
		"resources": [{"instances": [{"attributes": {"login": [{"password": "p\u003cw1", "user": "root"}]}, "sensitive_attributes": [[
			{"type": "get_attr", "value": "login"}, {"type": "index", "value": {"value": 0, "type": "number"}}, {"type": "get_attr", "value": "password"}]]}]}]}`))
	if err != nil || !slices.Equal(state.Revealing, []string{"url"}) {
		t.Errorf("got %+v, %v", state, err)
	}
}

func TestOnlyABlockWithInstancesCounts(t *testing.T) {
	const block = `{"mode": "managed", "module": "module.m[0]", "type": "a", "name": "b", "instances": [%s]}`
	for instances, want := range map[string]string{
		``:   "true []",
		`{}`: "false [module.m[0].a.b]",
		`{"index_key": 1000000}, {"index_key": "${é}"}`: `false [module.m[0].a.b[1000000] module.m[0].a.b["$${é}"]]`,
	} {
		state, err := ParseState(strings.NewReader(`{"version": 4, "resources": [` + fmt.Sprintf(block, instances) + `]}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(state.Empty(), state.InstanceAddresses()); got != want {
			t.Errorf("with %s: %s, want %s", instances, got, want)
		}
	}
}
