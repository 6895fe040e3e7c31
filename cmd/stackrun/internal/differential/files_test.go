package differential

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// text is a file that is being written.
type text struct{ strings.Builder }

func (t *text) add(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// files gives the files of a checkout by path. The modules of git sources are not among them.
func (t *tree) files(s side) map[string]string {
	files := map[string]string{"stackrun.hcl": "", "label.tfvars": fmt.Sprintf("label = \"l%d\"\n", t.label)}
	for _, u := range t.units {
		switch u.layout {
		case ownModule:
			addBelow(files, u.name, t.module(u, s))
		case localSource:
			addBelow(files, "modules/"+u.name, t.module(u, s))
		}
		if !t.plain {
			files[u.name+"/terragrunt.hcl"] = t.unitFile(u, s)
		}
		if t.chooser.hasInstances() {
			t.addInstances(files, u, s.store)
		}
		if u.network.pinned {
			files["stackrun.hcl"] += fmt.Sprintf("unit %q { meta_targets = [\"terraform_data.subnet\"] }\n", u.name)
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

// addInstances gives a unit an instance for each stage. The reference is passed the same files by hand.
func (t *tree) addInstances(files map[string]string, u *unit, s store) {
	chooses := "workspace = instance"
	for _, stage := range []string{"dev", "prod"} {
		files[u.name+"/env/"+stage+".tfvars"] = fmt.Sprintf("stage = %q\n", stage)
		if t.chooser == instanceBackends {
			files[u.name+"/env/"+stage+".tfbackend"] = t.backendSettings(u, s, stage)
			chooses = `backend_config = ["${unit.path}/env/${instance}.tfbackend"]`
		}
	}
	files["stackrun.hcl"] += fmt.Sprintf("unit %q {\n  instances_from = \"env/*.tfvars\"\n  var_files = [\"${unit.path}/env/${instance}.tfvars\"]\n  %s\n}\n", u.name, chooses)
}

func (u *unit) sizeLine() string { return fmt.Sprintf("size_%s = \"s%d\"\n", u.name, u.size) }

func addBelow(files map[string]string, dir string, more map[string]string) {
	for name, text := range more {
		files[dir+"/"+name] = text
	}
}

// tagOf names a version of a module by its content.
func tagOf(module map[string]string) string {
	return fmt.Sprintf("v%.6x", sha256.Sum256([]byte(asJSON(module))))
}

func (t *tree) unitFile(u *unit, s side) string {
	var f text
	f.add(`locals { stage = get_env("STAGE") }`)
	t.addBackend(&f, u, s.store)
	t.addTerraform(&f, u, s)
	var upstream, switches, networks []string
	for _, p := range u.producers {
		f.add(`dependency %q { config_path = "../%[1]s" }`, p.name)
		upstream = append(upstream, fmt.Sprintf("dependency.%s.outputs.%s", p.name, p.output()))
		switches = append(switches, fmt.Sprintf(`try(dependency.%s.outputs.switch, "")`, p.name))
		networks = append(networks, fmt.Sprintf("dependency.%s.outputs.network", p.name))
	}
	if len(u.statesRead) > 0 { // Terragrunt would not order them otherwise
		f.add(`dependencies { paths = ["../%s"] }`, strings.Join(names(u.statesRead), `", "../`))
	}
	f.add("inputs = {\n  upstream = [%s]\n  switches = [%s]\n  networks = [%s]",
		strings.Join(upstream, ", "), strings.Join(switches, ", "), strings.Join(networks, ", "))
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

func (t *tree) addTerraform(f *text, u *unit, s side) {
	const changing, withOutput = `["plan", "apply", "destroy"]`, `["plan", "apply", "destroy", "output"]`
	extra := func(name, commands, line string, args ...any) {
		f.add("  extra_arguments %q {\n    commands = %s\n    %s\n  }", name, commands, fmt.Sprintf(line, args...))
	}
	hook := func(kind, name, commands, execute string) {
		f.add("  %s_hook %q {\n    commands = %s\n    execute  = [%s]\n  }", kind, name, commands, execute)
	}
	f.add("terraform {")
	switch u.layout {
	case localSource:
		f.add(`  source = "../modules/%s"`, u.name)
	case gitSource:
		f.add(`  source = "git::file://%s//%s?ref=%s"`, s.repository(), u.name, tagOf(t.module(u, s)))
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
		logs := func(kind string) string {
			return fmt.Sprintf(`"sh", "-c", "echo %s hook %s $TG_CTX_COMMAND >>$EVENTS"`, u.name, kind)
		}
		hook("before", "first", changing, logs("before"))
		hook("after", "last", changing, logs("after"))
		f.add("  error_hook \"alarm\" {\n    commands  = %s\n    execute   = [%s]\n    on_errors = [\".*\"]\n  }", changing, logs("error"))
	}
	f.add("}")
}

// circumstances gives the environment, and the arguments for the engine, of a run in the checkout dir.
func (t *tree) circumstances(dir string, s store) (env, args []string) {
	env = []string{"STAGE=" + t.stage, "TG_TF_PATH=" + t.engine}
	if t.plain && !t.chooser.hasInstances() {
		env = append(env, "TF_VAR_stage="+t.stage)
	}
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
