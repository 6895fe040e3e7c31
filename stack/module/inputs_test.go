package module_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
	"github.com/stackrun/stackrun/stack/module"
)

// received gives what the engine makes of the output "all", with the inputs in a variables file.
func received(t *testing.T, e *enginetest.Engine, v module.VarFile, args ...string) []any {
	t.Helper()
	enginetest.WriteIn(t, e.Dir, files{"inputs.json": string(v.JSON)})
	e.Run(append([]string{"apply", "-auto-approve", "-var-file=inputs.json"}, args...)...)
	return decode[[]any](t, decode[string](t, e.Run("output", "-json", "all")))
}

func TestInputsReachTheEngine(t *testing.T) {
	cases := []struct{ typ, input, want string }{
		// What Terragrunt 1.0.6 gives.
		{"", `"plain"`, `"plain"`},
		{"", `5`, `"5"`},
		{"", `true`, `"true"`},
		{"", `null`, `null`},
		{"", `1e30`, `"1000000000000000000000000000000"`},
		{"", `["a", "b"]`, `"[\"a\",\"b\"]"`},
		{"", `{a = "<&>", b = "$${x}", c = null, d = 1.50}`, `"{\"a\":\"\\u003c\\u0026\\u003e\",\"b\":\"$${x}\",\"c\":null,\"d\":1.5}"`},
		{"", `"$${x} %%{y}"`, `"${x} %{y}"`},
		{"", `[join("", ["$", "$", "{x}"])]`, `"[\"$${x}\"]"`},
		{"string", `5`, `"5"`},
		{"string", `["a"]`, `"[\"a\"]"`},
		{"string", `"$${x}"`, `"${x}"`},
		{"string", `""`, `""`},
		{"string", `"a\r\nü"`, `"a\r\nü"`},
		{"number", `"5"`, `5`},
		{"number", `12345678901234567890123`, `12345678901234567890123`},
		{"bool", `"true"`, `true`},
		{"bool", `1`, `true`},
		{"any", `"5"`, `5`},
		{"any", `"true"`, `true`},
		{"any", `"[1,2]"`, `[1,2]`},
		{"any", `["$${x}"]`, `["${x}"]`},
		{"any", `[join("", ["$", "$", "{x}"])]`, `["${x}"]`},
		{"any", `toset(["b", "a"])`, `["a","b"]`},
		{"list(string)", `jsonencode(["a", "b"])`, `["a","b"]`},
		{"list(string)", `null`, `null`},
		{"map(string)", `"{a = 1}"`, `{"a":"1"}`},
		{"map(number)", `{a = 9007199254740993, b = 0.1}`, `{"a":9007199254740993,"b":0.1}`},
		{`object({a = optional(string, "d")})`, `{a = null}`, `{"a":"d"}`},
		// What Terragrunt damages, or fails on.
		{"any", `"007"`, `"007"`},
		{"any", `"1.10"`, `"1.10"`},
		{"any", `"2024-01-02"`, `"2024-01-02"`},
		{"any", `"1e999999"`, `"1e999999"`},
		{"any", `"two words"`, `"two words"`},
		{"any", `""`, `""`},
		{"list(string)", `["%%{z}"]`, `["%{z}"]`},
		{"list(string)", `jsonencode(["$${x}"])`, `["${x}"]`},
		{"map(string)", `{"$${k}" = "v", "//" = "w"}`, `{"${k}":"v","//":"w"}`},
		{"list(any)", `sensitive([{a = sensitive(1)}])`, `[{"a":1}]`},
	}
	var module, given, all strings.Builder
	for i, c := range cases {
		if c.typ != "" {
			c.typ = "type = " + c.typ
		}
		fmt.Fprintf(&module, "variable \"v%d\" { %s }\n", i, c.typ)
		fmt.Fprintf(&given, "v%d = %s\n", i, c.input)
		fmt.Fprintf(&all, "var.v%d,", i)
	}
	fmt.Fprintf(&module, `output "all" { value = jsonencode([%s]) }`, &all)
	enginetest.Each(t, mainTF(module.String()), func(t *testing.T, e *enginetest.Engine) {
		v, err := readFor(t, e).VarFile(inputs(t, "{\n"+given.String()+"}"), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		for i, got := range received(t, e, v) {
			equal(t, cases[i].typ+" given "+cases[i].input, got, decode[any](t, cases[i].want))
		}
	})
}

func TestOtherSourcesBeatInputsButNotNull(t *testing.T) {
	module := files{
		"terraform.tfvars":   "\uFEFFtfvars = \"tfvars\"\r\nnull_tfvars = \"tfvars\"\r\n",
		"x.auto.tfvars.json": "{\r\n\"auto\": \"autö\",\r\n\"null_auto\": \"auto\"}\r\n",
		"other.tfvars":       `input = "not loaded"`,
	}
	names := []string{"input", "env", "tfvars", "auto", "flag", "null_env", "null_tfvars", "null_auto"}
	for _, name := range names {
		module["main.tf"] += fmt.Sprintf("variable %q { default = \"default\" }\n", name)
	}
	module["main.tf"] += `output "all" { value = jsonencode([var.` + strings.Join(names, ", var.") + `]) }`
	given := inputs(t, `{input = "i", env = "i", tfvars = "i", auto = "i", flag = "i", unused = 1, null_env = null, null_tfvars = null, null_auto = null}`)
	enginetest.Each(t, module, func(t *testing.T, e *enginetest.Engine) {
		e.Env = []string{"TF_VAR_env=env", "TF_VAR_null_env=env"}
		v, err := readFor(t, e).VarFile(given, map[string]string{"TF_VAR_env": "env", "TF_VAR_null_env": "env"}, []string{"flag"})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "file", string(v.JSON), `{"input":"i","null_env":null,"null_tfvars":null}`)
		equal(t, "values", received(t, e, v, "-var=flag=flag"), []any{"i", "env", "tfvars", "autö", "flag", nil, nil, "auto"})
	})
}

func TestUntypedVariableGetsACollectionWhereTextWouldFail(t *testing.T) {
	const out = `output "o" { value = %s }`
	children := files{
		"indexes/main.tf": `variable "in" {}` + "\n" + fmt.Sprintf(out, "var.in[0]"),
		"typed/main.tf":   `variable "in" { type = list(string) }`,
		"text/main.tf":    `variable "in" {}` + "\n" + fmt.Sprintf(out, "var.in"),
	}
	call := func(source string) string { return "module \"m\" {\nsource = \"./" + source + "\"\nin = var.v\n}\n" }
	uses := map[string]bool{
		call("indexes"): true,
		call("typed"):   true,
		call("text"):    false,
		call("text") + fmt.Sprintf(out, "module.m.o[0]"):                                true,
		`resource "terraform_data" "r" { for_each = var.v }`:                            true,
		`resource "terraform_data" "r" { input = var.v }`:                               false,
		"resource \"a_b\" \"r\" {\ndynamic \"d\" {\nfor_each = var.v\ncontent {}\n}\n}": true,
		"locals { l = {a = var.v} }\n" + fmt.Sprintf(out, "local.l.a[0]"):               true,
		"locals { l = {a = var.v, b = [1]} }\n" + fmt.Sprintf(out, "local.l.b[0]"):      false,
		"locals { l = merge(local.l.a, local.l.b, local.l.c, local.l.d, local.l.e) }":   false,
	}
	for _, use := range []string{
		`var.v[0]`, `var.v.name`, `var.v[*].name`, `[for x in var.v : x]`, `"%{for x in var.v}${x}%{endfor}"`, `join(",", var.v)`,
		`keys(var.v)`, `merge(var.v, {})`, `concat(var.v, [])`, `toset(var.v)`, `lookup(var.v, "a", 1)`, `max(var.v...)`,
		`(true ? var.v : null)[0]`, `try(jsondecode(var.v), var.v)[0]`, `coalesce(var.v, [])[0]`, `zipmap(["a"], var.v)`,
	} {
		uses[fmt.Sprintf(out, use)] = true
	}
	for _, use := range []string{
		`var.v`, `jsondecode(var.v)[0]`, `length(var.v)`, `"a${var.v}"`, `try(var.v[0], "")`, `can(var.v.a)`, `[var.v][0]`,
		`join(var.v, ["a"])`, `flatten([var.v])`, `{a = 1}[var.v]`, `[for var in [{v = [1]}] : var.v[0]]`, `concat([var.v], [])`,
	} {
		uses[fmt.Sprintf(out, use)] = false
	}
	for use, isCollection := range uses {
		children["main.tf"] = "variable \"v\" {}\n" + use
		v, err := read(t, children).VarFile(inputs(t, `{v = ["a"]}`), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		want := module.VarFile{JSON: []byte(`{"v":["a"]}`)}
		if !isCollection {
			want = module.VarFile{JSON: []byte(`{"v":"[\"a\"]"}`), Warnings: []string{
				"main.tf:1: variable \"v\" has no type, so it gets its input as JSON text; add `type = any` to get the collection"}}
		}
		equal(t, use, string(v.JSON), string(want.JSON))
		equal(t, use, v.Warnings, want.Warnings)
	}
}

func TestUnknownInputsAreLeftOutByName(t *testing.T) {
	m := read(t, mainTF("variable \"a\" { type = any }\nvariable \"b\" {}\nvariable \"c\" {}\nvariable \"env\" {}"))
	v, err := m.VarFile(inputs(t, `{a = [1, unknown], b = unknown, c = "x", env = unknown}`), map[string]string{"TF_VAR_env": ""}, nil)
	equal(t, "result", v, module.VarFile{JSON: []byte(`{"c":"x"}`), Unknown: []string{"a", "b"}})
	equal(t, "error", err, nil)
}

func TestBrokenVariablesFilesAreNamed(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"terraform.tfvars.json", "\uFEFF{\"a\": 1}", "byte order mark"},
		{"a.auto.tfvars", "\xff\xfea\x00", "UTF-16"},
		{"terraform.tfvars", "a = ", "expression"},
	} {
		_, err := read(t, files{"main.tf": "", c.name: c.text}).VarFile(nil, nil, nil)
		wantError(t, err, c.name+":1:", c.want)
		_, err = module.VariableNames(filepath.Join(enginetest.Write(t, files{c.name: c.text}), c.name))
		wantError(t, err, c.name+":1,", c.want)
	}
}

func TestVariableNames(t *testing.T) {
	dir := enginetest.Write(t, files{"a.tfvars": "b = 1\na = [2]", "a.tfvars.json": `{"b": 1, "a": [2]}`})
	for _, name := range []string{"a.tfvars", "a.tfvars.json"} {
		names, err := module.VariableNames(filepath.Join(dir, name))
		equal(t, "error", err, nil)
		words(t, name, names, "a b")
	}
}

func TestMissingVariables(t *testing.T) {
	mod := files{"terraform.tfvars": "file = 1", "main.tf": "variable \"optional\" { default = null }\n"}
	for _, name := range []string{"input", "env", "file", "flag", "missing"} {
		mod["main.tf"] += fmt.Sprintf("variable %q {}\n", name)
	}
	missing, err := load(t, mod).Missing(module.Given{
		Inputs: inputs(t, "{input = null}"), Env: map[string]string{"TF_VAR_env": ""}, Overridden: []string{"flag"}})
	if err != nil || len(missing) != 1 || missing[0].Name != "missing" || missing[0].Range.Start.Line != 6 {
		t.Errorf("got %+v, %v", missing, err)
	}
}

func TestCheckFindsCertainMismatches(t *testing.T) {
	for _, c := range []struct{ body, input, want string }{
		{"type = number", `"s3cret"`, "v does not fit the type number"},
		{"type = list(string)", `"s3cret"`, "list(string)"},
		{"type = map(object({n = number}))", `{k = {n = "s3cret"}}`, `v["k"].n does not fit`},
		{"type = object({a = string})", `{b = unknown}`, `"a" is required`},
		{"nullable = false", `null`, "nullable = false"},
		{"type = object({a = optional(string)})", `{}`, ""},
		{"type = list(number)", `["1", unknown]`, ""},
		{"type = list(number)", `"x${unknown}"`, ""},
		{"type = number", `unknown`, ""},
	} {
		all, _ := load(t, mainTF(`variable "v" { `+c.body+` }`)).Inputs(module.Given{Inputs: inputs(t, "{v = "+c.input+"}")})
		switch err := all[0].Check(); {
		case c.want == "":
			equal(t, c.body+" given "+c.input, err, nil)
		case err != nil && strings.Contains(err.Error(), "s3cret"):
			t.Errorf("the error shows the value: %v", err)
		default:
			wantError(t, err, c.want)
		}
	}
}
