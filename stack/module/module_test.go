package module_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
	"github.com/stackrun/stackrun/stack/module"
)

func output(name string) string { return fmt.Sprintf("output %q { value = 1 }\n", name) }

func TestEachEngineReadsItsOwnFiles(t *testing.T) {
	module := files{
		"main.tf":          output("always") + "terraform {\nbackend \"http\" {}\n}\nvariable \"v\" {}\n" + `output "v" { value = var.v }`,
		"twin.tf":          output("tf"),
		"twin.tofu":        output("tofu"),
		"j.tf.json":        `{"//": "a comment", "output": {"tf_json": {"value": 1, "description": "${"}}}`,
		"j.tofu.json":      `{"output": [{"tofu_json": {"value": 1}}]}`,
		"a_override.tf":    "terraform {\nbackend \"local\" { path = \"a.tfstate\" }\n}\n" + `variable "v" { type = list(number) }`,
		"override.tf.json": `{"terraform": {"backend": {"local": {"path": "last.tfstate"}}}}`,
		".hidden.tf":       output("hidden"),
		"main.tf.bak":      output("backup"),
		"dir.tf/main.tf":   output("below"),
	}
	enginetest.Each(t, module, func(t *testing.T, e *enginetest.Engine) {
		m := readFor(t, e)
		v, _ := m.VarFile(inputs(t, `{v = [1]}`), nil, nil)
		enginetest.WriteIn(t, e.Dir, files{"inputs.json": string(v.JSON)})
		e.Run("init")
		e.Run("apply", "-auto-approve", "-var-file=inputs.json")
		kind, settings := m.WrittenBackend()
		equal(t, "backend", kind, "local")
		state, err := os.ReadFile(filepath.Join(e.Dir, settings["path"].AsString()))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "outputs", m.Outputs(), slices.Sorted(maps.Keys(decode[struct{ Outputs map[string]any }](t, string(state)).Outputs)))
	})
}

func TestUnreadableModules(t *testing.T) {
	_, err := module.Open(enginetest.Write(t, files{"main.tofu": ""}), "", false)
	equal(t, "no module", errors.Is(err, module.ErrNoModule), true)
	for _, c := range []struct{ name, text, want string }{
		{"main.tf", "\nlocals { a = }", "main.tf:2: Invalid expression"},
		{"main.tf", "\n\nresource \"a\" {}", "main.tf:3: Wrong number of labels"},
		{"main.tf", "terraform {\nbackend {}\n}", "main.tf:2: Wrong number of labels"},
		{"main.tf", "# caf\xe9", "main.tf:1: Unsupported encoding"},
		{"main.tf.json", `{"output": 1}`, "main.tf.json:1: "},
		{"main.tf.json", "\uFEFF{}", "byte order mark"},
	} {
		_, err := module.Open(enginetest.Write(t, files{c.name: c.text}), "", false)
		wantError(t, err, c.want)
	}
}

func TestHas(t *testing.T) {
	m := read(t, files{
		"main.tf": output("o") + `resource "a_b" "r" {}
			data "a_b" "d" {}
			variable "v" {}
			module "local" { source = "./child" }
			module "fetched" { source = "example/x/y" }
			module "remote" { source = "example/x/z" }
			module "itself" { source = "./" }`,
		"child/main.tf":                      `resource "a_b" "c" {}`,
		".terraform/modules/modules.json":    `{"Modules": [{"Key": "fetched", "Dir": ".terraform/modules/fetched"}]}`,
		".terraform/modules/fetched/main.tf": `resource "a_b" "f" {}`,
	})
	for _, address := range []string{"a_b.r", `a_b.r["k"]`, "resource.a_b.r", "data.a_b.d", "module.local", "module.local[0].a_b.c",
		"module.fetched.a_b.f", "module.remote.any_thing.x", "module.itself.a_b.r"} {
		equal(t, address, m.Has(address), true)
	}
	for _, address := range []string{"", "a_b", "a_b.d", "a_b.r.id", "var.v", "output.o", "module", "module.nope", "module.local.a_b.r",
		"module.fetched.a_b.c", "a_b.r[", "1 + 1"} {
		equal(t, address, m.Has(address), false)
	}
}

func TestInitDigest(t *testing.T) {
	base := files{
		"main.tf": `terraform {
			  backend "s3" { bucket = local.bucket }
			  required_providers {
			    aws = { source = "hashicorp/aws", version = "1.0" }
			  }
			}
			locals {
			  bucket = "one"
			  other  = "other"
			}
			resource "aws_vpc" "r" { cidr = "10" }
			module "child" {
			  source = "./child"
			  in     = "argument"
			}`,
		"child/main.tf": "module \"far\" {\nsource = \"example/x/y\"\nversion = \"2.0\"\n}\n# end",
	}
	before := read(t, base).InitDigest()
	for _, c := range []struct {
		old, new string
		changes  bool
	}{
		{`"10"`, `"11"`, false},
		{`"other"`, `"another"`, false},
		{`"argument"`, `"changed"`, false},
		{"\n", "\r\n\r\n", false},
		{`"aws_vpc" "r"`, `"aws_subnet" "s"`, false},
		{"# end", `resource "terraform_data" "d" {}`, false},
		{`"one"`, `"two"`, true},
		{`"s3"`, `"gcs"`, true},
		{`{ bucket =`, `{ key =`, true},
		{`"1.0"`, `"1.1"`, true},
		{`"2.0"`, `"2.1"`, true},
		{`"hashicorp/aws"`, `"fork/aws"`, true},
		{`"example/x/y"`, `"example/x/z"`, true},
		{`module "far"`, `module "renamed"`, true},
		{"# end", `resource "null_resource" "n" {}`, true},
		{"# end", `provider "random" {}`, true},
		{"# end", "check \"c\" {\ndata \"http\" \"h\" {}\n}", true},
	} {
		edited := files{}
		for name, text := range base {
			edited[name] = strings.ReplaceAll(text, c.old, c.new)
		}
		equal(t, "a change to "+c.new+" counts", read(t, edited).InitDigest() != before, c.changes)
	}
}

func TestWhatInitNeeds(t *testing.T) {
	dir := enginetest.Write(t, files{
		"root/main.tf": `terraform {
			  cloud {
			    organization = "o"
			    workspaces { name = "w" }
			  }
			  required_providers {
			    cloud = { source = "Example/Cloud", version = ">= 1", configuration_aliases = [cloud.b] }
			    old   = "~> 2"
			  }
			}
			variable "region" { ephemeral = true }
			variable "name" {}
			locals { config = {region = var.region, name = var.name} }
			provider "cloud" { region = local.config.region }
			resource "other_thing" "r" { provider = cloud.b }
			resource "terraform_data" "d" { input = var.name }
			module "a" { source = "../a" }
			module "gone" { source = "../gone" }`,
		"a/main.tf": "terraform {\nrequired_providers { old = \"< 3\" }\n}\n" + `data "http" "h" {}`,
	})
	m := readFor(t, &enginetest.Engine{Dir: filepath.Join(dir, "root")})
	equal(t, "providers", m.Providers(), map[string]string{"example/cloud": ">= 1", "hashicorp/old": "< 3, ~> 2", "hashicorp/http": ""})
	equal(t, "folders", m.LocalModuleDirs(), []string{filepath.Join(dir, "a"), filepath.Join(dir, "gone")})
	kind, settings := m.WrittenBackend()
	equal(t, "backend", kind+" "+module.InputText(settings["workspaces"]), `cloud {"name":"w"}`)
	equal(t, "remote, early, ephemeral",
		[]bool{m.CallsRemoteModules(), m.NeedsVariablesEarly(), m.HasEphemeralVariables()}, []bool{false, false, true})
	equal(t, "configured with region, name",
		[]bool{m.ConfiguresProviderWith([]string{"region"}), m.ConfiguresProviderWith([]string{"name"})}, []bool{true, false})

	m = read(t, mainTF(`module "m" { source = "example/x/y" }`))
	equal(t, "remote, ephemeral", []bool{m.CallsRemoteModules(), m.HasEphemeralVariables()}, []bool{true, false})
}

func TestLaterLayersReplaceFiles(t *testing.T) {
	lower := enginetest.Write(t, files{"a.tf": output("replaced"), "b.tf": output("lower") + `module "m" { source = "./m" }`, "c.tf": output("stale")})
	upper := enginetest.Write(t, files{"a.tf": output("upper"), "m/main.tf": `resource "a_b" "upper" {}`})
	m, err := module.Load(module.Source{Dirs: []string{lower, upper}, Generated: map[string][]byte{
		"c.tf": []byte(output("generated")), "m/more.tf": []byte(`resource "a_b" "generated" {}`)}})
	if err != nil {
		t.Fatal(err)
	}
	words(t, "outputs", m.Outputs(), "generated lower upper")
	equal(t, "the child has", []bool{m.Has("module.m.a_b.upper"), m.Has("module.m.a_b.generated"), m.Has("module.m.a_b.no")}, []bool{true, true, false})
}

func TestSelfReferences(t *testing.T) {
	m := load(t, files{
		"main.tf": `resource "a_b" "direct" { count = length(a_b.direct) }
			resource "a_b" "fine" { count = length(a_b.direct) + length(data.a_b.fine) }
			resource "a_b" "shadowed" { for_each = {for a_b in [] : a_b.shadowed => 1} }
			module "one" { source = "./child" }
			module "two" { source = "./child" }`,
		"child/main.tf": "locals { seen = data.a_b.d[0].names }\n" + `data "a_b" "d" { for_each = local.seen }`,
	})
	var got []string
	for _, s := range m.SelfReferences() {
		got = append(got, fmt.Sprintf("%s:%s:%d", s.Address, s.Argument, s.Range.Start.Line))
	}
	words(t, "found", got, "a_b.direct:count:1 module.one.data.a_b.d:for_each:2")
}
