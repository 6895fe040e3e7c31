package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

func allCommands() []*cobra.Command {
	commands := []*cobra.Command{new(app).rootCommand()}
	for i := 0; i < len(commands); i++ {
		commands = append(commands, commands[i].Commands()...)
	}
	return commands
}

func TestEveryHelpHasExamplesWhoseFlagsExist(t *testing.T) {
	for _, cmd := range allCommands() {
		assert.Contains(t, succeeds(t, strings.TrimPrefix(cmd.CommandPath(), "stackrun")+" --help"), "Examples:\n  ")
		for example := range strings.Lines(cmd.Example) {
			_, example, _ = strings.Cut(example, "stackrun ")
			example, _, _ = strings.Cut(example, "#")
			root := new(app).rootCommand()
			found, args, err := root.Find(strings.Fields(example))
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err != nil || found.HasSubCommands() {
				t.Errorf("%s: %s: %v", cmd.CommandPath(), example, err)
			}
		}
	}
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	manual := read(t, "../../../docs/commands.md") + read(t, "../../../docs/ci.md")
	all := allFlags(new(app).rootCommand())
	for _, cmd := range allCommands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(manual, "--"+flag.Name) {
				t.Errorf("%s --%s is not in the manual", cmd.CommandPath(), flag.Name)
			}
			if flag.NoOptDefVal != all.Lookup(flag.Name).NoOptDefVal {
				t.Errorf("--%s takes a value in only some commands", flag.Name)
			}
		})
		if cmd.HasParent() && !cmd.Parent().HasParent() && !strings.Contains(manual, "| `"+cmd.Name()) {
			t.Errorf("%s is not in the manual", cmd.Name())
		}
	}
}

func TestUsageErrors(t *testing.T) {
	enter(t, estate)
	for line, want := range map[string]string{
		"":                                  "Usage:",
		"aply --all":                        `unknown command "aply". Did you mean apply?`,
		"ci generate jenkins":               "stackrun ci generate --help",
		"plan --with-dep":                   "Did you mean --with-deps?\n  See: stackrun plan --help",
		"plan -nonsense":                    "unknown flag: --nonsense",
		"plan --all -j 0":                   "at least 1",
		"plan --all -j":                     "needs an argument",
		"plan --all --timeout 5":            "missing unit",
		"plan --all --timeout -5s":          "cannot be negative",
		"plan --all --report env":           "is a folder",
		"apply --all":                       "--auto-approve",
		"destroy --all":                     "--auto-approve",
		"run --all -- apply":                "--auto-approve",
		"apply --resume --plan x":           "one at a time",
		"run --all":                         "after --",
		"graph --format png":                "text, json, dot",
		"graph -- -target a.b":              "passes nothing to the engine",
		"graph --feature x":                 "NAME=VALUE",
		"-C nowhere graph":                  "-C nowhere",
		"unlock stacks":                     "2 units are selected",
		"unlock a b":                        "takes one unit",
		"output --all --name id":            "4 are selected",
		"report merge":                      "takes the files",
		"report merge stacks/net/main.tf":   "is not a report",
		"matrix --max-jobs 0":               "at least 1",
		"matrix --github-output":            "GITHUB_OUTPUT is not set",
		"completion tcsh":                   "bash, zsh or fish",
		"ci generate gitlab --setup no.yml": "--setup",
	} {
		fails(t, line, want)
	}
}

func TestVersion(t *testing.T) {
	t.Setenv("STACKRUN_VERSION", "1.2.3") // as set-up scripts do, for their own ends
	for _, line := range []string{"version", "--version", "-version"} {
		assert.Contains(t, succeeds(t, line), "stackrun "+stack.Version)
	}
}

func selected(t *testing.T, line string) string {
	t.Helper()
	var graph struct{ Units []struct{ Path string } }
	assert.OK(t, json.Unmarshal([]byte(succeeds(t, line+" --json")), &graph))
	var paths []string
	for _, unit := range graph.Units {
		paths = append(paths, unit.Path)
	}
	return strings.Join(paths, ", ")
}

func TestFlagsSelectUnits(t *testing.T) {
	enter(t, estate)
	commit(t)
	write(t, "stacks/net/new.tf", "")
	for line, want := range map[string]string{
		"graph":                                    "stacks/net, stacks/dns, env/dev/app, env/prod/my app",
		"graph --all env/dev":                      "env/dev/app",
		"graph env/dev --with-deps":                "stacks/net, stacks/dns, env/dev/app",
		"graph stacks/net --with-dependents":       "stacks/net, stacks/dns",
		"graph --exclude stacks --exclude env/dev": "env/prod/my app",
		"graph --changed-since HEAD":               "stacks/net, stacks/dns",
		"-C stacks/dns graph --with-deps":          "../net, .",
	} {
		assert.Equal(t, selected(t, line), want)
	}
}

func TestVariablesSetFlagsThatAreNotTyped(t *testing.T) {
	enter(t, estate)
	t.Setenv("STACKRUN_EXCLUDE", "stacks/{net,dns},env/dev")
	t.Setenv("STACKRUN_FORMAT", "dot")
	assert.Equal(t, selected(t, "graph"), "env/prod/my app")
	assert.Equal(t, selected(t, "graph --exclude env"), "stacks/net, stacks/dns")
	assert.Contains(t, succeeds(t, "graph"), "digraph")
	t.Setenv("STACKRUN_WITH_DEPS", "perhaps")
	fails(t, "graph", "STACKRUN_WITH_DEPS", "perhaps")
}

func TestARunThatCannotStartStillWritesItsReports(t *testing.T) {
	enter(t, estate)
	fails(t, "-C env plan nowhere --report out/r.json --report out/r.md", "nowhere")
	r, err := report.Read("env/out/r.json")
	assert.OK(t, err)
	assert.Contains(t, r.Error, "nowhere")
	assert.Contains(t, read(t, "env/out/r.md"), "nowhere")
}

func TestExitCodes(t *testing.T) {
	for status, want := range map[runner.Status][2]error{
		runner.Unchanged: {}, runner.Skipped: {}, runner.Ran: {},
		runner.Planned: {nil, exitChanges}, runner.Deferred: {nil, exitChanges},
		runner.Failed: {exitFailed, exitFailed}, runner.Interrupted: {exitFailed, exitFailed},
	} {
		report := &runner.Report{Units: []runner.Result{{Status: runner.Unchanged}, {Status: status}}}
		assert.Equal(t, [2]error{outcome(report, false), outcome(report, true)}, want)
	}
}

func TestNextStep(t *testing.T) {
	for _, c := range []struct {
		flags   string
		options runner.Options
		status  runner.Status
		want    string
	}{
		{"--all -j 2 --exclude a*", runner.Options{Command: runner.Plan}, runner.Planned, "To apply: stackrun apply --all --exclude 'a*'"},
		{"--all", runner.Options{Command: runner.Plan, SavePlans: "p"}, runner.Deferred, "To apply these plans: stackrun apply --plan p"},
		{"--all", runner.Options{Command: runner.Plan}, runner.Unchanged, ""},
		{"--all -C x", runner.Options{Command: runner.Apply}, runner.Interrupted, "To go on: stackrun apply --resume --chdir x"},
		{"--all", runner.Options{Command: runner.Apply}, runner.Failed, "After a fix, go on with: stackrun apply --all"}, // in its preview
		{"--all", runner.Options{Command: runner.Destroy, Args: []string{"-var=key=secret"}}, runner.Failed,
			"After a fix, go on with: stackrun destroy --all -- (the same engine flags)"},
	} {
		cmd, _, err := new(app).rootCommand().Find([]string{"plan"})
		assert.OK(t, err)
		assert.OK(t, cmd.ParseFlags(strings.Fields(c.flags)))
		e := &execution{options: c.options}
		e.resumable.Store(c.status == runner.Interrupted)
		assert.Equal(t, e.nextStep(cmd, &runner.Report{Units: []runner.Result{{Status: c.status}}}), c.want)
	}
	e := &execution{options: runner.Options{Command: runner.Plan}, selector: selector{arguments: []string{"-var-file=prod.tfvars"}}}
	assert.Contains(t, e.nextStep(&cobra.Command{}, &runner.Report{Units: []runner.Result{{Status: runner.Planned}}}), "(the same engine flags)")
}

func TestCheck(t *testing.T) {
	enter(t, estate)
	assert.Equal(t, succeeds(t, "check"), "No problems in 4 units.\n")
	assert.Equal(t, succeeds(t, "check --format json"), `{"version":1,"problems":[]}`+"\n")
	// One fault is found by the check, and one keeps the tree from loading.
	for content, line := range map[string]int{strings.Replace(estate["stacks/dns/terragrunt.hcl"], "outputs.id", "outputs.di", 1): 4, "\ninputs = = 1": 2} {
		write(t, "stacks/dns/terragrunt.hcl", content)
		stdout, _ := stackrun(t, 1, "check")
		assert.Contains(t, stdout, fmt.Sprint("stacks/dns/terragrunt.hcl:", line), "│ inputs = ", "1 error")
		stdout, _ = stackrun(t, 1, "check --json")
		assert.Contains(t, stdout, fmt.Sprintf(`"file":"stacks/dns/terragrunt.hcl","line":%d`, line))
	}
}

func TestCompletion(t *testing.T) {
	enter(t, estate)
	for line, want := range map[string]string{
		"de":                      "destroy",
		"plan --with-depe":        "--with-dependents",
		"graph --format m":        "text,json,dot,mermaid,html",
		"plan e":                  "env/",
		"plan env/":               "env/dev/,env/prod/",
		"render ./env/prod/":      "./env/prod/my app",
		"apply --exclude stacks/": "stacks/dns,stacks/net",
		"-C stacks unlock d":      "dns",
		"unlock stacks/net s":     "",
	} {
		var choices []string
		for choice := range strings.Lines(succeeds(t, "__completeNoDesc "+line)) {
			if !strings.HasPrefix(choice, ":") {
				choices = append(choices, strings.TrimSpace(choice))
			}
		}
		assert.Equal(t, strings.Join(choices, ","), want)
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		assert.Contains(t, succeeds(t, "completion "+shell), "__complete")
	}
}

func TestInitDescribesTheTreeAndChangesNothing(t *testing.T) {
	files := map[string]string{}
	for name, content := range estate {
		files[name], files["acme[eu]${x}/"+name] = content, content
	}
	enter(t, files)
	waves := func() string {
		_, waves, _ := strings.Cut(succeeds(t, "graph"), "Wave")
		return waves
	}
	before := waves()
	fails(t, "-C stacks/net init", "stackrun run -- init")
	assert.Contains(t, succeeds(t, "-C env init"), "Wrote ../stackrun.hcl, for 8 units in 4 layers.")
	assert.Contains(t, read(t, "stackrun.hcl"), "layer \"environments\" {\n  paths = [\"env/**\"]\n  after = [\"stacks\"]\n}")
	assert.Equal(t, waves(), before)

	write(t, "stackrun.hcl", "# mine\n")
	fails(t, "init", "already exists")
	assert.Equal(t, read(t, "stackrun.hcl"), "# mine\n")
}

func TestInitSuggestsLayersThatWork(t *testing.T) {
	enter(t, map[string]string{"base/a/terragrunt.hcl": "", "base/a/main.tf": "", "live/b/terragrunt.hcl": "", "live/b/main.tf": ""})
	succeeds(t, "init")
	var uncommented string
	for line := range strings.Lines(read(t, "stackrun.hcl")) {
		if strings.Contains(line, "unit \"") {
			break
		}
		if strings.ContainsAny(line, "={}") {
			uncommented += strings.TrimPrefix(line, "# ")
		}
	}
	write(t, "stackrun.hcl", uncommented)
	assert.Contains(t, succeeds(t, "graph"), "Layers: base, live (after base)")

	assert.OK(t, os.Remove("stackrun.hcl"))
	write(t, "base/a/terragrunt.hcl", "{")
	_, stderr := stackrun(t, 0, "init")
	assert.Contains(t, stderr, "does not load")
}
