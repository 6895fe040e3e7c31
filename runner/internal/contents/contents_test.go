package contents

import (
	"fmt"
	"strings"
	"testing"
)

func parse(t *testing.T, instances string) *State {
	t.Helper()
	s, err := Parse([]byte(`{"resources": [{"module": "module.m", "mode": "managed", "type": "a_b", "name": "c", "instances": [` + instances + `]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSearch(t *testing.T) {
	schemas, err := ParseSchemas([]byte(`{"format_version": "1.0", "provider_schemas": {"p": {"resource_schemas": {"a_b": {"block": {
		"attributes": {"key": {"type": "string", "sensitive": true},
			"users": {"nested_type": {"nesting_mode": "map", "attributes": {"password": {"type": "string", "sensitive": true}}}}},
		"block_types": {"env": {"nesting_mode": "list", "block": {"attributes": {"value": {"type": "string", "sensitive": true}}}}}}}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	const name, index = `{"type": "get_attr", "value": "v"}`, `{"type": "index", "value": {"value": %s, "type": "string"}}`
	for _, c := range []struct{ about, attributes, marked, want string }{
		{"every digit", `{"n": 90071992547409942, "t": {"a b": ["x42"], "42": "no"}}`, ``, `n t["42"] t["a b"][0]`},
		{"a marked attribute", `{"v": {"a": ["42"]}, "w": "42"}`, name, `w`},
		{"a marked index", `{"v": ["42", "42"]}`, name + "," + fmt.Sprintf(index, `1`), `v[0]`},
		{"a marked element of a set", `{"v": [{"a": "42"}]}`, name + "," + fmt.Sprintf(index, `{"a": "42"}`), ``},
		{"a value of any type", `{"v": {"value": {"a": "42", "b": "42"}, "type": ["map", "string"]}}`, name + "," + fmt.Sprintf(index, `"a"`), `v.b`},
		{"an object that looks like one", `{"v": {"value": "42", "type": "string"}}`, name + `, {"value": "value"}`, ``},
		{"the schema's marks", `{"key": "42", "users": {"u": {"password": "42", "id": "42"}}, "env": [{"value": "42", "type": "string"}]}`, ``, `users.u.id`},
	} {
		if c.marked != "" {
			c.marked = "[" + c.marked + "]"
		}
		matches, _ := parse(t, `{"attributes": `+c.attributes+`, "sensitive_attributes": [`+c.marked+`]}`).Search("42", schemas)
		var got []string
		for _, m := range matches {
			got = append(got, m.Attribute())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.about, got, c.want)
		}
	}
}

func TestTainted(t *testing.T) {
	s := parse(t, `{"index_key": "a\"", "status": "tainted"}, {"index_key": 1, "status": "tainted"}, {"index_key": 1, "deposed": "d"},
		{"index_key": 2, "status": "tainted", "deposed": "d"}, {"index_key": 2}`)
	const want = `[module.m.a_b.c["a\""] module.m.a_b.c[1]] [module.m.a_b.c[1]]`
	if got := fmt.Sprint(s.Tainted(false), s.Tainted(true)); got != want {
		t.Errorf("got %s", got)
	}
}
