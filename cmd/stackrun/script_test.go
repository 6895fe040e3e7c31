package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stackrun/stackrun/stack/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"stackrun": main})
}

// TestScripts runs each file of testdata/script on each engine. A script has:
//
//	$ENGINE                     the engine's name, which is stackrun's default
//	$WORK/events                what the resources of `unit` did, a line each
//	$WORK/calls                 each start of the engine, as "UNIT COMMAND"
//	unit PATH [PRODUCER...]     writes a unit, see writeUnit
//	during UNIT SHELL           runs while that unit's resource is created
//	append FILE LINE...
//	exits CODE PROGRAM ARG...   like exec, for one exit code
//	result UNIT FIELD=VALUE...  checks the last run's report
//	before LINE LINE            checks the order of two events
//	await LINE                  waits for an event
func TestScripts(t *testing.T) {
	for _, engine := range testenv.BothEngines() {
		scripts := scriptsFor(t, engine)
		if len(scripts) == 0 {
			continue
		}
		t.Run(engine, func(t *testing.T) {
			program, err := exec.LookPath(engine)
			if err != nil {
				t.Fatalf("%v; `make test-tools` installs it", err)
			}
			scripts, module := fitToVersion(t, program, scripts)
			testscript.Run(t, testscript.Params{
				Files: scripts,
				Setup: func(env *testscript.Env) error { return setUp(env, engine, program, module) },
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"unit": writeUnit, "during": during, "append": appendLines,
					"exits": exits, "result": result, "before": before, "await": await,
				},
			})
		})
	}
}

// spy notes each start of the engine, by the folder of the unit.
const spy = `#!/bin/sh
unit=${PWD#"$WORK"/}
echo "${unit%%%%/.terragrunt-cache/*} $1" >>"$WORK/calls"
exec '%s' "$@"
`

func setUp(env *testscript.Env, engine, program, module string) error {
	env.Values["module"] = module
	home := filepath.Join(env.WorkDir, ".home")
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", os.Getenv("TEST_PROVIDER_MIRROR"))
	env.Vars = append(env.Vars, "ENGINE="+engine, "REAL_ENGINE="+program, "HOME="+home,
		"STACKRUN_ENGINE="+filepath.Join(home, engine), "STACKRUN_REPORT="+filepath.Join(home, "report.json"),
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TF_CLI_CONFIG_FILE="+filepath.Join(home, "cli.tfrc"))
	return errors.Join(
		os.MkdirAll(home, 0o755),
		os.WriteFile(filepath.Join(home, engine), fmt.Appendf(nil, spy, program), 0o755),
		os.WriteFile(filepath.Join(home, "cli.tfrc"), []byte(config), 0o644),
		os.WriteFile(filepath.Join(env.WorkDir, "events"), nil, 0o644),
		os.WriteFile(filepath.Join(env.WorkDir, "calls"), nil, 0o644),
	)
}

const unitModule = `
variable "path" { type = string }
variable "ids" { type = list(string) }
variable "generation" { default = 1 }

resource "terraform_data" "thing" {
  input            = var.path
  triggers_replace = [var.generation, var.ids]
  provisioner "local-exec" {
    environment = { U = self.input }
    command     = <<-SH
      echo "begin $U" >>"$WORK/events"
      if [ -f "$HOME/during/$U.sh" ]; then . "$HOME/during/$U.sh"; fi
      echo "made $U" >>"$WORK/events"
    SH
  }
  provisioner "local-exec" {
    when        = destroy
    environment = { U = self.input }
    command     = "echo \"gone $U\" >>\"$WORK/events\""
  }
}

output "id" { value = terraform_data.thing.id }
output "name" { value = "${var.path}@${var.generation}" }
`

// writeUnit makes a unit whose one resource is replaced with its producers' or
// its variable generation. Its output id is known after apply, and name before.
func writeUnit(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	var config, ids strings.Builder
	for i, producer := range args[1:] {
		path, err := filepath.Rel(dir, ts.MkAbs(producer))
		ts.Check(err)
		fmt.Fprintf(&config, "dependency \"p%d\" { config_path = %q }\n", i, path)
		fmt.Fprintf(&ids, "dependency.p%d.outputs.id,", i)
	}
	fmt.Fprintf(&config, "inputs = { path = %q, ids = [%s] }", args[0], &ids)
	appendLines(ts, false, []string{filepath.Join(dir, "terragrunt.hcl"), config.String()})
	appendLines(ts, false, []string{filepath.Join(dir, "main.tf"), ts.Value("module").(string)})
}

func during(ts *testscript.TestScript, _ bool, args []string) {
	path := filepath.Join(ts.Getenv("HOME"), "during", args[0]+".sh")
	ts.Check(os.RemoveAll(path))
	appendLines(ts, false, []string{path, args[1]})
}

func appendLines(ts *testscript.TestScript, _ bool, args []string) {
	path := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	ts.Check(err)
	_, err = file.WriteString(strings.Join(args[1:], "\n") + "\n")
	ts.Check(errors.Join(err, file.Close()))
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// result compares fields as text. With FIELD~TEXT the field need only contain it.
func result(ts *testscript.TestScript, _ bool, args []string) {
	var report struct{ Units []map[string]any }
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(ts.Getenv("STACKRUN_REPORT"))), &report))
	at := slices.IndexFunc(report.Units, func(unit map[string]any) bool { return unit["path"] == args[0] })
	if at < 0 {
		ts.Fatalf("the report has no unit %s", args[0])
	}
	for _, check := range args[1:] {
		split := strings.IndexAny(check, "=~")
		got, want := fmt.Sprint(report.Units[at][check[:split]]), check[split+1:]
		if got != want && (check[split] == '=' || !strings.Contains(got, want)) {
			ts.Fatalf("%s has %s %q, want %s", args[0], check[:split], got, check)
		}
	}
}

func events(ts *testscript.TestScript) []string {
	return strings.Split(ts.ReadFile(filepath.Join(ts.Getenv("WORK"), "events")), "\n")
}

func before(ts *testscript.TestScript, _ bool, args []string) {
	all := events(ts)
	if first := slices.Index(all, args[0]); first < 0 || first > slices.Index(all, args[1]) {
		ts.Fatalf("%q is not before %q in %q", args[0], args[1], all)
	}
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(2 * time.Minute); !slices.Contains(events(ts), args[0]); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("%q never happened", args[0])
		}
	}
}
