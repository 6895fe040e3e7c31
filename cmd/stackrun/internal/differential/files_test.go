package differential

import (
	"fmt"
	"path"
	"strings"
)

// text is a file that is being written.
type text struct{ strings.Builder }

func (t *text) add(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// files gives the tree's files by path. They differ between the copies only in where the states are.
func (t *tree) files(s store) map[string]string {
	files := map[string]string{"stackrun.hcl": "", "label.tfvars": fmt.Sprintf("label = \"l%d\"\n", t.label)}
	if t.metaTarget {
		files["stackrun.hcl"] = "unit \"u*\" {\n  meta_targets = [\"terraform_data.sized\"]\n}\n"
	}
	for _, u := range t.units {
		module := u.name
		if !u.ownModule {
			module = "modules/" + u.name
		}
		files[module+"/main.tf"] = t.resources(u, s)
		files[module+"/settings.tf"] = t.terraformBlock(u, s)
		files[u.name+"/terragrunt.hcl"] = t.unitFile(u, s)
		for _, p := range u.statesRead {
			if block, value := t.stateRead(p, s); !u.ownModule { // it reads through a child module
				files[module+"/"+p.name+"/main.tf"] = fmt.Sprintf("variable \"stage\" {}\n%s\noutput \"value\" { value = %s }\n", block, value)
			}
		}
		// Each file that gives the size lies over weaker sources, which give a wrong one.
		switch u.sizeFrom {
		case fromTfvars:
			files[u.name+"/terraform.tfvars"] = u.sizeLine()
		case fromAutoFile:
			files[u.name+"/size.auto.tfvars.json"] = fmt.Sprintf(`{"size_%s": "s%d"}`, u.name, u.size)
		case fromVarFile:
			files[u.name+"/size.tfvars"] = u.sizeLine()
			fallthrough
		case fromArguments:
			files[u.name+"/terraform.tfvars"] = fmt.Sprintf("size_%s = \"beaten\"\n", u.name)
		}
	}
	return files
}

func (u *unit) sizeLine() string { return fmt.Sprintf("size_%s = \"s%d\"\n", u.name, u.size) }

// stateRead gives the data source for a producer's state, and the reference to its output.
func (t *tree) stateRead(p *unit, s store) (block, value string) {
	block = fmt.Sprintf("data \"terraform_remote_state\" %q {\n  backend   = %q\n  workspace = terraform.workspace\n  config = {\n%s  }\n}",
		p.name, t.storage, t.backendSettings(p, s, "${var.stage}"))
	return block, fmt.Sprintf("data.terraform_remote_state.%s.outputs.%s", p.name, p.output())
}

func (t *tree) resources(u *unit, s store) string {
	var f text
	size := "unset"
	if u.sizeFrom == fromDefault {
		size = fmt.Sprint("s", u.size)
	}
	f.add(`variable "stage" { default = "dev" }`)
	f.add(`variable "label" { default = "unset" }`)
	f.add(`variable "size_%s" { default = %q }`, u.name, size)
	f.add("variable \"upstream\" {\n  type    = list(string)\n  default = []\n}")
	f.add("variable \"switches\" {\n  type    = list(string)\n  default = []\n}")
	parts := "var.stage, terraform.workspace, var.label, var.size_" + u.name
	for _, p := range u.statesRead {
		block, value := t.stateRead(p, s)
		if !u.ownModule {
			block, value = fmt.Sprintf("module %q {\n  source = \"./%[1]s\"\n  stage  = var.stage\n}", p.name), "module."+p.name+".value"
		}
		f.add("%s", block)
		parts += ", " + value
	}
	main := fmt.Sprint("terraform_data.main", u.renames)
	f.add("resource \"terraform_data\" \"main%d\" {\n  input            = join(\"/\", concat([%s], var.upstream))\n  triggers_replace = %d\n}", u.renames, parts, u.generation)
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
	switch t.provider {
	case "null":
		f.add(`resource "null_resource" "provided" { triggers = { of = %s.output } }`, main)
	case "random":
		f.add("resource \"random_id\" \"provided\" {\n  byte_length = 8\n  keepers     = { of = %s.output }\n}", main)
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
	switch t.chooser {
	case backendArguments, backendFile:
		f.add("  backend %q {}", t.storage)
	case backendEnvironment:
		f.add("  backend %q {\n%s  }", t.storage, t.backendSettings(u, s, "dev"))
	case earlyInput, earlyFlag:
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

func (t *tree) unitFile(u *unit, s store) string {
	var f text
	f.add(`locals { stage = get_env("STAGE") }`)
	t.addBackend(&f, u, s)
	t.addTerraform(&f, u)
	var upstream, switches []string
	for _, p := range u.producers {
		f.add(`dependency %q { config_path = "../%[1]s" }`, p.name)
		upstream = append(upstream, fmt.Sprintf("dependency.%s.outputs.%s", p.name, p.output()))
		switches = append(switches, fmt.Sprintf(`try(dependency.%s.outputs.switch, "")`, p.name))
	}
	if len(u.statesRead) > 0 { // Terragrunt would not order them otherwise
		f.add(`dependencies { paths = ["../%s"] }`, strings.Join(names(u.statesRead), `", "../`))
	}
	f.add("inputs = {\n  upstream = [%s]\n  switches = [%s]", strings.Join(upstream, ", "), strings.Join(switches, ", "))
	if t.chooser != earlyFlag {
		f.add("  stage = local.stage")
	}
	if t.labelFrom == fromInputs {
		f.add(`  label = "l%d"`, t.label)
	} else {
		f.add(`  label = "beaten"`)
	}
	switch u.sizeFrom {
	case fromInputs:
		f.WriteString("  " + u.sizeLine())
	case fromDefault:
	default:
		f.add(`  size_%s = "beaten"`, u.name)
	}
	f.add("}")
	return f.String()
}

func (t *tree) addBackend(f *text, u *unit, s store) {
	if t.storage == inWorkingDir {
		return
	}
	settings := t.backendSettings(u, s, "${local.stage}")
	switch t.chooser {
	case backendEnvironment, earlyInput, earlyFlag:
	case backendFile:
		f.add("generate \"settings\" {\n  path      = \"state.tfbackend\"\n  if_exists = \"overwrite\"\n  contents  = <<EOF\n%sEOF\n}", settings)
	default:
		f.add("remote_state {\n  backend = %q\n  config = {\n%s  }", t.storage, settings)
		if t.chooser != backendArguments {
			f.add(`  generate = { path = "backend.tf", if_exists = "overwrite" }`)
		}
		if t.encrypted || t.chooser == workspaceHook { // its shortcut to the outputs knows of neither
			f.add("  disable_dependency_optimization = true")
		}
		f.add("}")
	}
}

func (t *tree) addTerraform(f *text, u *unit) {
	const changing, withOutput = `["plan", "apply", "destroy"]`, `["plan", "apply", "destroy", "output"]`
	extra := func(name, commands, line string, args ...any) {
		f.add("  extra_arguments %q {\n    commands = %s\n    %s\n  }", name, commands, fmt.Sprintf(line, args...))
	}
	hook := func(kind, name, commands, execute string) {
		f.add("  %s_hook %q {\n    commands = %s\n    execute  = [%s]\n  }", kind, name, commands, execute)
	}
	f.add("terraform {")
	if !u.ownModule {
		f.add("  source = %q", path.Join("../modules", u.name))
	}
	switch t.chooser {
	case generatedBackend, backendArguments, earlyInput, earlyFlag:
		extra("backend", `["init"]`, `arguments = ["-reconfigure"]`)
	case backendFile:
		extra("backend", `["init"]`, `arguments = ["-reconfigure", "-backend-config=state.tfbackend"]`)
	case workspaceArguments:
		extra("workspace", `["init", "plan", "apply", "destroy", "output"]`, `env_vars = { TF_WORKSPACE = local.stage }`)
	case workspaceHook:
		hook("before", "workspace", withOutput, fmt.Sprintf(`%q, "workspace", "select", "-or-create", local.stage`, t.engine))
	}
	switch u.sizeFrom {
	case fromVarFile:
		extra("size", changing, `required_var_files = ["${get_terragrunt_dir()}/size.tfvars"]`)
	case fromArguments:
		extra("size", changing, `arguments = ["-var", "size_%s=s%d"]`, u.name, u.size)
	case fromEnvVars:
		extra("size", changing, `env_vars = { TF_VAR_size_%s = "s%d" }`, u.name, u.size)
	case fromHook:
		hook("before", "size", changing, fmt.Sprintf(`"sh", "-c", %q`, "printf '"+u.sizeLine()+"' >size.auto.tfvars"))
	}
	if u.hasHooks {
		hook("before", "first", changing, `"true"`)
		hook("after", "last", changing, `"true"`)
	}
	f.add("}")
}

// circumstances gives the environment, and the arguments for the engine, of a run in the checkout dir.
func (t *tree) circumstances(dir string, s store) (env, args []string) {
	env = []string{"STAGE=" + t.stage, "TG_TF_PATH=" + t.engine}
	switch t.chooser {
	case backendEnvironment:
		env = append(env, "TF_CLI_ARGS_init=-reconfigure -backend-config=bucket="+s.(s3Store).bucket(t.stage))
	case earlyFlag:
		args = append(args, "-var", "stage="+t.stage)
	case workspaceVariable:
		env = append(env, "TF_WORKSPACE="+t.stage)
	}
	label := fmt.Sprint("label=l", t.label)
	switch t.labelFrom {
	case fromEnvironment:
		env = append(env, "TF_VAR_"+label)
	case fromFlag:
		args = append(args, "-var", label)
	case fromFlagFile:
		args = append(args, "-var-file="+dir+"/label.tfvars")
	case fromCLIArguments:
		env = append(env, "TF_CLI_ARGS_plan=-var "+label, "TF_CLI_ARGS_apply=-var "+label, "TF_CLI_ARGS_destroy=-var "+label)
	}
	for _, u := range t.units {
		if u.sizeFrom == fromEnvironment {
			env = append(env, fmt.Sprintf("TF_VAR_size_%s=s%d", u.name, u.size))
		}
	}
	return env, args
}
