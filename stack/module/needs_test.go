package module_test

import (
	"strings"
	"testing"
)

func TestProviderTypes(t *testing.T) {
	code := files{
		"main.tf": `
resource "a_resource" "x" {}
data "a_data" "x" {}
ephemeral "a_ephemeral" "x" {}
action "a_action" "x" {}
check "c" {
  data "a_checked" "x" {}
}
import {
  for_each = {}
  to       = module.child[each.key].a_imported.x[each.key]
  id       = each.value
}
moved {
  from = a_old.x["k"]
  to   = module.child.a_new.x
}
moved {
  from = module.a
  to   = module.b.module.c[0]
}
module "child" { source = "./child" }`,
		"child/main.tf.json": `{"removed": [{"from": "a_removed.x"}], "moved": {"from": "data.a_json.x", "to": "a_resource.y"}}`,
	}
	const want = "a_action a_checked a_data a_ephemeral a_imported a_json a_new a_old a_removed a_resource"
	names, complete := read(t, code).ProviderTypes()
	words(t, "types", names, want)
	equal(t, "complete", complete, true)

	code["child/more.tf"] = `module "far" { source = "example.com/a/b/c" }`
	names, complete = read(t, code).ProviderTypes()
	words(t, "types", names, want)
	equal(t, "complete before a fetch", complete, false)
}

func TestProviderTargets(t *testing.T) {
	for setting, want := range map[string]string{
		`region = "here"`:                      "",
		`region = data.p_plain.x.id`:           "",
		`region = p_role.literal.name`:         "p_role.literal",
		`assume { role = local.roles.second }`: "p_role.second",
		`token = data.p_auth.x.token`:          "p_role.literal p_role.second",
		`token = ephemeral.p_auth.x.token`:     "p_role.second",
		`host = module.cluster.host`:           "module.cluster.p_cluster.x",
		`host = module.cluster.passed`:         "p_role.second",
		`host = module.many[0].host`:           "module.many",
		`host = module.far.host`:               "module.far",
	} {
		m := read(t, files{
			"main.tf": "provider \"p\" {\n" + setting + "\n}" + `
resource "p_role" "literal" { name = "deploy" }
resource "p_role" "second" {}
locals { roles = { first = p_role.literal.arn, second = p_role.second.arn } }
data "p_plain" "x" {}
data "p_auth" "x" {
  name       = p_role.literal.name
  depends_on = [p_role.second]
}
ephemeral "p_auth" "x" { role = p_role.second.arn }
module "cluster" {
  source = "./cluster"
  given  = p_role.second.arn
}
module "many" {
  source = "./cluster"
  count  = 2
}
module "far" { source = "example.com/a/b/c" }`,
			"cluster/main.tf": `
variable "given" { default = "" }
resource "p_cluster" "x" {}
resource "p_other" "x" {}
output "host" { value = p_cluster.x.host }
output "passed" { value = var.given }`,
		})
		words(t, setting, m.ProviderTargets(), want)
	}
	m := read(t, files{
		"main.tf":       "resource \"p_role\" \"x\" {}\nmodule \"child\" {\n source = \"./child\"\n role = p_role.x.arn\n}",
		"child/main.tf": "variable \"role\" {}\nprovider \"p\" { role = var.role }",
	})
	words(t, "a provider in a child", m.ProviderTargets(), "p_role.x")
}

func TestEarlyVariables(t *testing.T) {
	code := files{"main.tf": `
variable "bucket" {}
variable "phrase" { sensitive = true }
variable "regions" {}
variable "fixed" { const = true }
variable "ref" {}
variable "late" { ephemeral = true }
locals { bucket = "state-${var.bucket}" }
terraform {
  backend "s3" { bucket = local.bucket }
  encryption {
    key_provider "pbkdf2" "k" { passphrase = var.phrase }
  }
}
provider "p" { for_each = var.regions }
module "far" {
  source = "example.com/a/b/c"
  ref    = var.ref
  late   = var.late
}`}
	m := read(t, code)
	words(t, "before a fetch", m.EarlyVariables(), "bucket fixed late phrase ref regions")
	words(t, "of the backend", m.BackendVariables(), "bucket")
	equal(t, "ephemeral", m.HasEphemeralVariables(), true)
	equal(t, "encrypted", m.Encrypted(), true)

	code[".terraform/modules/modules.json"] = `{"Modules": [{"Key": "far", "Dir": "far"}]}`
	code["far/main.tf"] = "variable \"ref\" {}\nvariable \"late\" {}\nmodule \"inner\" { source = \"git::x?ref=${var.ref}\" }"
	words(t, "after it", read(t, code).EarlyVariables(), "bucket fixed phrase ref regions")

	m = read(t, mainTF(`variable "fixed" { const = true }`))
	equal(t, "a const variable is needed early", m.NeedsVariablesEarly(), true)
	equal(t, "encrypted", m.Encrypted(), false)
	equal(t, "the digest of no backend", m.BackendDigest(), "")
}

func TestBackendDigest(t *testing.T) {
	const code = `
variable "env" { default = "dev" }
locals {
  names = { a = "x", b = 1 + 2 }
  name  = upper(local.names.a)
  other = "unused"
}
terraform {
  cloud {
    workspaces { name = "${var.env}-${local.name}" }
  }
}`
	first := read(t, mainTF(code))
	equal(t, "reads files", first.BackendReadsFiles(), false)
	for _, edit := range []struct {
		from, to string
		changes  bool
	}{
		{`{ a = "x", b = 1 + 2 }`, "{\n # why\n a = \"x\"\n b = 1+2 /* so */\n }", false},
		{"\n", "\r\n\r\n", false},
		{"unused", "edited", false},
		{`"x"`, `"y"`, true},
		{`{ a =`, `{ c =`, true},
		{"1 + 2", "1 - 2", true},
		{"upper", "lower", true},
		{"names.a", "names.b", true},
		{`"dev"`, `"prod"`, true},
		{"}-$", "}_$", true},
		{"{ name =", "{ project =", true},
		{"cloud", `backend "remote"`, true},
	} {
		edited := read(t, mainTF(strings.ReplaceAll(code, edit.from, edit.to)))
		equal(t, "changed by "+edit.to, edited.BackendDigest() != first.BackendDigest(), edit.changes)
	}
	equal(t, "reads files", read(t, mainTF(strings.ReplaceAll(code, "upper", "file"))).BackendReadsFiles(), true)
}

func TestVolatile(t *testing.T) {
	m := read(t, files{
		"main.tf": `
locals { values = { now = "at ${timestamp()}", fixed = "x" } }
resource "p" "direct" { id = uuid() }
resource "p" "nested" {
  rule { at = plantimestamp() }
}
resource "p" "fixed" { id = local.values.fixed }
resource "p" "indirect" { id = p.direct.id }
resource "p" "ignored" {
  id = uuid()
  lifecycle { ignore_changes = [id] }
  provisioner "local-exec" { command = timestamp() }
}
module "child" {
  source = "./child"
  count  = 1
  given  = local.values.now
}`,
		"child/main.tf": "variable \"given\" {}\nresource \"p\" \"x\" { id = var.given }",
	})
	for address, want := range map[string]bool{
		"p.direct": true, "p.nested": true, `module.child[0].p.x["k"]`: true,
		"p.fixed": false, "p.indirect": false, "p.ignored": false, "p.missing": false, "module.child": false, "[": false,
	} {
		equal(t, address, m.Volatile(address), want)
	}
}

func TestRunsLocalExec(t *testing.T) {
	for want, code := range map[bool]string{
		true:  `{"removed": {"from": "p.x", "provisioner": {"local-exec": {"command": "x"}}}}`,
		false: `{"resource": {"p": {"x": {"provisioner": [{"file": {}}]}}}}`,
	} {
		m := read(t, files{"main.tf": `module "child" { source = "./child" }`, "child/main.tf.json": code})
		equal(t, code, m.RunsLocalExec(), want)
	}
}

func TestChildSeesFolder(t *testing.T) {
	for child, want := range map[string]bool{
		`locals { a = path.module }`:                    false,
		`locals { a = "${path.cwd}/x" }`:                true,
		`locals { a = basename(abspath(path.root)) }`:   true,
		`module "far" { source = "example.com/a/b/c" }`: true,
	} {
		m := read(t, files{"main.tf": "locals { a = path.cwd }\nmodule \"child\" { source = \"./child\" }", "child/main.tf": child})
		equal(t, child, m.ChildSeesFolder(), want)
	}
}
