package differential

import (
	"fmt"
	"strings"
)

// module gives the files of a unit's root module, by their paths in it.
func (t *tree) module(u *unit, s side) map[string]string {
	files := map[string]string{
		"settings.tf":  t.terraformBlock(u, s.store),
		"variables.tf": t.variables(u, s.store),
		"main.tf":      u.resources(),
		"network.tf":   u.networkResources(s.isReference),
	}
	if u.provider == "local" {
		files["function.tf"] = fmt.Sprintf(functionResources, u.name)
		files["handler.py"] = fmt.Sprintf("release-%d\n", u.release)
		files["package.zip"] = "stale\n"
	}
	for _, p := range u.statesRead {
		if u.layout != ownModule { // it reads through a child module
			files[p.name+"/main.tf"] = fmt.Sprintf("variable \"stage\" {}\n%s\noutput \"value\" { value = %s }\noutput \"network\" { value = %s }\n",
				t.stateRead(p, s.store), stateOutput(p, p.output()), stateOutput(p, "network"))
		}
	}
	return files
}

// functionResources write a package during the plan, as archive_file does, and deploy it during the apply.
const functionResources = `data "local_command" "package" {
  command   = "sh"
  arguments = ["-c", "cp handler.py package.zip && cksum <package.zip"]
}
resource "terraform_data" "function" {
  triggers_replace = data.local_command.package.stdout
  provisioner "local-exec" { command = "echo %s deploy function $(cat package.zip) >>$EVENTS" }
}
`

// stateRead gives the data source for a producer's state.
func (t *tree) stateRead(p *unit, s store) string {
	return fmt.Sprintf("data \"terraform_remote_state\" %q {\n  backend   = %q\n  workspace = terraform.workspace\n  config = {\n%s  }\n}",
		p.name, t.storage, t.backendSettings(p, s, "${var.stage}"))
}

func stateOutput(p *unit, name string) string {
	return fmt.Sprintf("data.terraform_remote_state.%s.outputs.%s", p.name, name)
}

// variables also has the locals "parts" and "networks", which gather all that comes from outside the module.
func (t *tree) variables(u *unit, s store) string {
	var f text
	size := "unset"
	if u.sizeFrom == fromDefault {
		size = fmt.Sprint("s", u.size)
	}
	f.add(`variable "stage" { default = "dev" }`)
	f.add(`variable "label" { default = "unset" }`)
	f.add(`variable "size_%s" { default = %q }`, u.name, size)
	for _, name := range []string{"upstream", "switches", "networks"} {
		f.add("variable %q {\n  type    = list(string)\n  default = []\n}", name)
	}
	parts := []string{"var.stage", "terraform.workspace", "var.label", "var.size_" + u.name}
	var networks []string
	for _, p := range u.statesRead {
		if u.layout == ownModule {
			f.add("%s", t.stateRead(p, s))
			parts, networks = append(parts, stateOutput(p, p.output())), append(networks, stateOutput(p, "network"))
		} else {
			f.add("module %q {\n  source = \"./%[1]s\"\n  stage  = var.stage\n}", p.name)
			parts, networks = append(parts, "module."+p.name+".value"), append(networks, "module."+p.name+".network")
		}
	}
	f.add("locals {\n  parts    = concat([%s], var.upstream)\n  networks = concat(var.networks, [%s])\n}", strings.Join(parts, ", "), strings.Join(networks, ", "))
	return f.String()
}

// resources gives those that show in the state alone.
func (u *unit) resources() string {
	var f text
	main := fmt.Sprint("terraform_data.main", u.renames)
	f.add("resource \"terraform_data\" \"main%d\" {\n  input            = join(\"/\", local.parts)\n  triggers_replace = %d\n}", u.renames, u.generation)
	for i := range u.renames {
		f.add("moved {\n  from = terraform_data.main%d\n  to   = terraform_data.main%d\n}", i, i+1)
	}
	order := ""
	if u.ordered {
		order = "terraform_data.sized"
	}
	f.add("resource \"terraform_data\" \"item\" {\n  for_each   = toset([\"%s\"])\n  depends_on = [%s]\n}", strings.Join(u.items, `", "`), order)
	f.add(`resource "terraform_data" "sized" { triggers_replace = var.size_%s }`, u.name)
	f.add(`resource "terraform_data" "follower" { triggers_replace = var.upstream }`)
	f.add(`resource "terraform_data" "switched" { count = length(compact(var.switches)) }`)
	if u.provider == "null" {
		f.add(`resource "null_resource" "provided" { triggers = { of = %s.output } }`, main)
	}
	if u.forgets {
		f.add("removed {\n  from = terraform_data.spare\n  lifecycle { destroy = false }\n}")
	} else {
		f.add(`resource "terraform_data" "spare" {}`)
	}
	switch u.fault {
	case failsApply:
		f.add("resource \"terraform_data\" \"faulty\" {\n  triggers_replace = true\n  provisioner \"local-exec\" { command = \"exit 1\" }\n}")
	case failsPlan:
		f.add("resource \"terraform_data\" \"faulty\" {\n  lifecycle {\n    precondition {\n      condition     = var.stage == \"\"\n      error_message = \"Broken.\"\n    }\n  }\n}")
	case repaired:
		f.add(`resource "terraform_data" "faulty" {}`)
	}
	f.add(`output %q { value = %s.output }`, u.output(), main)
	switch u.switchOutput {
	case isNull:
		f.add(`output "switch" { value = null }`)
	case isSet:
		f.add(`output "switch" { value = "on" }`)
	}
	return f.String()
}

// backendSettings are the lines that lead to a unit's state, where stage is a template for the stage's name.
func (t *tree) backendSettings(u *unit, s store, stage string) string {
	name, tenant := stage+"-"+u.name, ""
	if t.chooser == backendEnvironment {
		name, tenant = u.name, stage
	} else if t.chooser == oneState || t.chooser.isWorkspace() {
		name = u.name
	}
	return s.settings(name, tenant)
}

func (t *tree) terraformBlock(u *unit, s store) string {
	var f text
	f.add("terraform {")
	switch {
	case t.chooser == backendArguments, t.chooser == backendFile, t.chooser == instanceBackends:
		f.add("  backend %q {}", t.storage)
	case t.chooser == backendEnvironment, t.plain:
		f.add("  backend %q {\n%s  }", t.storage, t.backendSettings(u, s, "dev"))
	case t.chooser == earlyInput, t.chooser == earlyFlag:
		f.add("  backend %q {\n%s  }", t.storage, t.backendSettings(u, s, "${var.stage}"))
	}
	if u.key > 0 {
		f.add("  encryption {")
		method, fallback := f.addMethod(u.key), ""
		if u.rotating {
			fallback = "      fallback { method = " + f.addMethod(u.key-1) + " }\n"
		}
		f.add("    state {\n      method = %s\n%s    }\n    plan { method = %[1]s }\n  }", method, fallback)
	}
	f.add("}")
	return f.String()
}

func passphrase(key int) string { return fmt.Sprint("a passphrase for the key ", key) }

// addMethod declares the way to encrypt with a key, and returns its address.
func (t *text) addMethod(key int) string {
	if key == 0 {
		t.add(`    method "unencrypted" "k0" {}`)
		return "method.unencrypted.k0"
	}
	t.add("    key_provider \"pbkdf2\" \"k%d\" {\n      passphrase    = %q\n      iterations    = 200000\n      hash_function = \"sha256\"\n    }", key, passphrase(key))
	t.add(`    method "aes_gcm" "k%d" { keys = key_provider.pbkdf2.k%[1]d }`, key)
	return fmt.Sprint("method.aes_gcm.k", key)
}
