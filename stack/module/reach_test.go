package module_test

import (
	"path/filepath"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
	"github.com/stackrun/stackrun/stack/module"
)

func TestOutputsFrom(t *testing.T) {
	m := read(t, files{
		"main.tf": `
variable "x" {}
variable "other" {}
provider "p" {}
provider "p" {
  alias = "from_x"
  token = var.x
}
locals { x = var.x }
resource "p_r" "argument" { a = local.x }
resource "p_r" "counted" { count = var.x }
resource "p_r" "free" { a = var.other }
data "p_d" "aliased" { provider = p.from_x }
data "terraform_remote_state" "s" {}
module "child" {
  source = "./child"
  given  = var.x
}
module "many" {
  source = "./child"
  count  = var.x
}
module "passed" {
  source    = "./child"
  providers = { p = p.from_x }
}
module "far" { source = "example.com/a/b/c" }
output "argument" { value = p_r.argument.id }
output "counted" { value = length(p_r.counted) }
output "provider" { value = data.p_d.aliased.id }
output "child" { value = module.child.given }
output "many" { value = module.many[0].made }
output "passed" { value = module.passed.made }
output "free" { value = [p_r.free.id, module.child.made] }
output "state" { value = data.terraform_remote_state.s.outputs }
output "far" { value = module.far.id }`,
		"child/main.tf": `
variable "given" { default = "" }
resource "p_r" "x" {}
output "given" { value = var.given }
output "made" { value = p_r.x.id }`,
	})
	words(t, "from x", m.OutputsFrom([]string{"x"}, false), "argument child counted many passed provider")
	words(t, "from states", m.OutputsFrom(nil, true), "far state")
}

func TestProviderTargetRounds(t *testing.T) {
	m := read(t, mainTF(`
resource "aws_account" "x" {}
resource "aws_policy" "x" { account = aws_account.x.id }
provider "aws" {
  alias = "member"
  role  = [aws_account.x.role, aws_policy.x.id]
}
resource "aws_cluster" "x" { provider = aws.member }
provider "kubernetes" { host = aws_cluster.x.host }
resource "kubernetes_secret" "x" {}
data "kubernetes_service" "x" {}
resource "tls_key" "x" { name = data.kubernetes_service.x.name }
provider "vault" { token = [kubernetes_secret.x.token, tls_key.x.pem] }`))
	equal(t, "rounds", m.ProviderTargetRounds(), [][]string{{"aws_account.x", "aws_policy.x"}, {"aws_cluster.x"}, {"kubernetes_secret.x", "tls_key.x"}})
	equal(t, "of a cycle", read(t, mainTF("resource \"p_r\" \"x\" {}\nprovider \"p\" { a = p_r.x.id }")).ProviderTargetRounds(), [][]string{{"p_r.x"}})
}

func TestVariableValues(t *testing.T) {
	dir := enginetest.Write(t, files{"a.tfvars": `a = ["x"]`, "a.tfvars.json": `{"a": "${kept}"}`, "bad.tfvars": "\na = var.b"})
	for name, want := range map[string]string{"a.tfvars": `["x"]`, "a.tfvars.json": "${kept}"} {
		values, err := module.VariableValues(filepath.Join(dir, name))
		equal(t, "error", err, nil)
		equal(t, name, module.InputText(values["a"]), want)
	}
	_, err := module.VariableValues(filepath.Join(dir, "bad.tfvars"))
	wantError(t, err, "bad.tfvars:2")
}

func TestRemoteStatesOfProviders(t *testing.T) {
	m := read(t, mainTF(`
data "terraform_remote_state" "account" { count = 1 }
data "terraform_remote_state" "zones" {
  for_each  = toset(["a", "b"])
  workspace = each.key
}
data "p_d" "token" { role = data.terraform_remote_state.account[0].outputs.role }
provider "other" { token = data.p_d.token.value }`))
	const account, zones = "data.terraform_remote_state.account", "data.terraform_remote_state.zones"
	equal(t, "provider", []bool{m.ConfiguresProviderWith([]string{account}), m.ConfiguresProviderWith([]string{zones, "absent"})}, []bool{true, false})
}
