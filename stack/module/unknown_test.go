package module_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
	"github.com/stackrun/stackrun/stack/module"
)

func substitute(t *testing.T, e *enginetest.Engine, object string) {
	t.Helper()
	changed, err := readFor(t, e).WithUnknowns(inputs(t, object))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range changed {
		enginetest.WriteIn(t, e.Dir, files{name: string(text)})
	}
}

type change struct {
	After     any
	Unknown   any `json:"after_unknown"`
	Sensitive any `json:"after_sensitive"`
}

// shown is a planned value with "?" for each unknown part.
func shown(after, unknown any) any {
	switch unknown := unknown.(type) {
	case bool:
		if unknown {
			return "?"
		}
	case []any:
		for i, u := range unknown {
			after.([]any)[i] = shown(after.([]any)[i], u)
		}
	case map[string]any:
		for key, u := range unknown {
			after.(map[string]any)[key] = shown(after.(map[string]any)[key], u)
		}
	}
	return after
}

func plan(t *testing.T, e *enginetest.Engine) (resources []string, outputs map[string]change) {
	t.Helper()
	e.Run("plan", "-no-color", "-out=plan")
	p := decode[struct {
		Resources []struct{ Address string } `json:"resource_changes"`
		Outputs   map[string]change          `json:"output_changes"`
	}](t, e.Run("show", "-json", "plan"))
	for _, r := range p.Resources {
		resources = append(resources, r.Address)
	}
	return resources, p.Outputs
}

func TestUnknownsKeepKnownPartsAndTypes(t *testing.T) {
	cases := []struct{ body, input, use, want string }{
		{"type = string", `unknown`, "V", `"?"`},
		{"", `unknown`, `"a${V}"`, `"?"`},
		{"", `["a", unknown]`, `V[*]`, `["a","?"]`},
		{"", `["a", unknown]`, `upper(V)`, `"?"`},
		{"type = any", `{a = unknown, b = [1, "$${x} %%{y}\n\"", null]}`, "V", `{"a":"?","b":[1,"${x} %{y}\n\"",null]}`},
		{"type = any", `{"for" = unknown, "a b" = 9007199254740993, n = -0.5}`, "V", `{"for":"?","a b":9007199254740993,"n":-0.5}`},
		{"type = list(string)", `[1, unknown]`, "V", `["1","?"]`},
		{"type = list(string)", `[1, unknown]`, "length(V)", `2`},
		{"type = list(string)", `unknown`, `V[3]`, `"?"`},
		{"type = list(any)", `["a", unknown]`, "length(V)", `2`},
		{"type = map(any)", `{a = "x", b = unknown}`, "keys(V)", `["a","b"]`},
		{"type = map(any)", `{a = "x", b = unknown}`, "V.a", `"x"`},
		{"type = list(any)", `[{a = "x"}, {a = unknown}]`, "V[0].a", `"x"`},
		{"type = map(number)", `{a = "1", b = unknown}`, "V", `{"a":1,"b":"?"}`},
		{"type = set(string)", `["a", unknown]`, `contains(V, "a")`, `true`},
		{"type = tuple([bool, string])", `["true", unknown]`, "V", `[true,"?"]`},
		{"type = object({a = string})", `{a = unknown, extra = 1}`, "V", `{"a":"?"}`},
		{`type = map(object({id = string, n = optional(number, 3), o = optional(list(string))}))`,
			`{x = {id = unknown}, y = {id = "y", n = 4, o = []}}`, "V", `{"x":{"id":"?","n":3,"o":null},"y":{"id":"y","n":4,"o":[]}}`},
		{`type = object({id = string, n = optional(number, 3)})`, `unknown`, "V.n", `"?"`},
		{`type = list(object({id = string, extra = optional(any)}))`, `[{id = unknown}, {id = "b"}]`, "V[1].id", `"b"`},
		{"type = object({id = string, l = list(string), s = set(number), m = map(bool)})", `{id = unknown, l = [], s = [], m = {}}`,
			`[V.l == slice(tolist([""]), 0, 0), length(V.s), V.m]`, `[true,0,{}]`},
		{"type = string\nnullable = false", `unknown`, "V", `"?"`},
		{"type = string\nnullable = false\ndefault = \"d\"", `unknown`, "V", `"?"`},
		{"type = list(string)", `sensitive(["a", unknown])`, "V", `["a","?"]`},
	}
	var module, given strings.Builder
	for i, c := range cases {
		name := fmt.Sprint("v", i)
		fmt.Fprintf(&module, "variable %q {\n%s\n}\noutput %[1]q { value = %[3]s }\n", name, c.body, strings.ReplaceAll(c.use, "V", "var."+name))
		fmt.Fprintf(&given, "%s = %s\n", name, c.input)
	}
	enginetest.Each(t, mainTF(module.String()), func(t *testing.T, e *enginetest.Engine) {
		substitute(t, e, "{\n"+given.String()+"}")
		_, outputs := plan(t, e)
		for i, c := range cases {
			got := outputs[fmt.Sprint("v", i)]
			equal(t, c.use+" of "+c.input+" as "+c.body, shown(got.After, got.Unknown), decode[any](t, c.want))
		}
	})
}

func TestUnknownsReachEveryKindOfFile(t *testing.T) {
	module := files{
		"main.tf": "\uFEFF" + strings.ReplaceAll(`# é
			variable "subnets" {
			  type = map(object({id = string}))
			  validation {
			    condition = alltrue([
			      for s in var.subnets : s.id != ""
			    ])
			    error_message = <<-EOT
			      Not ${jsonencode(var.subnets)}.
			    EOT
			  }
			}
			variable "other" {
			  default = "a"
			  validation {
			    condition     = contains(keys(var.subnets), var.other)
			    error_message = "No such subnet."
			  }
			}
			variable "secret" { sensitive = true }
			resource "terraform_data" "each" { for_each = var.subnets }
			module "child" {
			  source = "./child"
			  in     = var.subnets
			}
			output "text" {
			  value = <<EOT
${var.other} var.subnets ${length(var.subnets)}
EOT
			}
			output "overridden" { value = 0 }
			output "shadowed" { value = [for var in [{subnets = 1}] : var.subnets] }
			output "secret" {
			  value     = [issensitive(var.secret[0]), var.secret[0]]
			  sensitive = true
			}
			`, "\n", "\r\n"),
		"z_override.tf": "output \"overridden\" { value = var.subnets.b.id }\nvariable \"secret\" { nullable = false }",
		"json.tf.json": `{"variable": {"name": {"validation": [{"condition": "${length(var.name) > 1}", "error_message": "Short: ${var.name}."}]}},
			"output": {"json": {"value": {"${var.subnets.b.id}": "\u00e9 ${var.name}", "n": "${length(var.subnets)}"}}}}`,
		"child/main.tf": "variable \"in\" {}\nresource \"terraform_data\" \"n\" { count = length(var.in) }",
	}
	enginetest.Each(t, module, func(t *testing.T, e *enginetest.Engine) {
		e.Run("init")
		substitute(t, e, `{subnets = {a = {id = unknown}, b = {id = "known"}}, secret = ["s", unknown], name = unknown}`)
		resources, outputs := plan(t, e)
		words(t, "resources", resources, `terraform_data.each["a"] terraform_data.each["b"] module.child.terraform_data.n[0] module.child.terraform_data.n[1]`)
		for name, want := range map[string]string{
			"text": `"a var.subnets 2\r\n"`, "overridden": `"known"`, "shadowed": `[1]`, "secret": `[true,"s"]`, "json": `{"known":"?","n":2}`,
		} {
			equal(t, name, shown(outputs[name].After, outputs[name].Unknown), decode[any](t, want))
		}
	})
}

func TestErrorsKeepTheirLinesAmongUnknowns(t *testing.T) {
	module := mainTF(`variable "v" {
		  validation {
		    condition = (
		      var.v != ""
		    )
		    error_message = <<-EOT
		      Empty.
		    EOT
		  }
		}
		resource "terraform_data" "r" { count = length(var.v) }`)
	enginetest.Each(t, module, func(t *testing.T, e *enginetest.Engine) {
		m := readFor(t, e)
		substitute(t, e, `{v = unknown}`)
		_, faults := tryPlan(t, e)
		equal(t, "faults", faults, []place{{"main.tf", 11}})
		targets, variables := m.Trace("main.tf", 11, nil)
		words(t, "targets", targets, "")
		words(t, "variables", variables, "v")
	})
}

func TestKnownPartsMustBeValid(t *testing.T) {
	m := read(t, mainTF(`variable "v" {
		  type = object({name = string, id = string, n = optional(number)})
		  validation {
		    condition     = length(var.v.name) < 4
		    error_message = "${var.v.name} is too long."
		  }
		}`))
	_, err := m.WithUnknowns(inputs(t, `{v = {name = "s3cret", id = unknown}}`))
	wantError(t, err, "main.tf:3:", "s3cret is too long")
	_, err = m.WithUnknowns(inputs(t, `{v = {name = sensitive("s3cret"), id = unknown}}`))
	if err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want an error without the secret", err)
	}
	_, err = m.WithUnknowns(inputs(t, `{v = {name = "a", id = unknown, n = "x"}}`))
	wantError(t, err, "main.tf:1:", "v.n does not fit")
}

func TestVariablesThatInitNeedsCannotBeUnknown(t *testing.T) {
	for _, text := range []string{
		"terraform {\nbackend \"local\" { path = local.l }\n}",
		"terraform {\nencryption {\nkey_provider \"pbkdf2\" \"k\" { passphrase = var.v }\n}\n}",
		`module "m" { source = "./${var.v}" }`,
		"module \"m\" {\nsource = \"./child\"\nin = var.v\n}",
		"provider \"p\" {\nalias = \"a\"\nfor_each = var.v\n}",
	} {
		m := read(t, files{
			"main.tf":       "variable \"v\" {}\nvariable \"late\" {}\nlocals { l = var.v }\n" + text,
			"child/main.tf": "variable \"in\" {}\nmodule \"n\" { source = var.in }",
		})
		_, early := m.WithUnknowns(inputs(t, `{v = unknown}`))
		_, late := m.WithUnknowns(inputs(t, `{late = unknown}`))
		if !errors.Is(early, module.ErrNeededEarly) || late != nil || !m.NeedsVariablesEarly() {
			t.Errorf("%s: got %v and %v", text, early, late)
		}
	}
}
