package pipeline

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/testenv"
)

type workflowFile struct {
	Permissions map[string]string
	Jobs        map[string]workflowJob
}

type workflowJob struct {
	Needs       []string
	Environment string
	Env         map[string]string
	Permissions map[string]string
	Steps       []struct{ Name, Run, Uses string }
}

func (j workflowJob) script(t *testing.T, step string) string {
	t.Helper()
	for _, s := range j.Steps {
		if s.Name == step {
			return s.Run
		}
	}
	t.Fatalf("no step is named %q", step)
	return ""
}

func workflow() Workflow {
	return Workflow{Options: options(GitHub), RunsOn: []string{"ubuntu-latest"}, Schedule: "17 5 * * *"}
}

func lint(t *testing.T, text []byte) {
	t.Helper()
	command := exec.Command("actionlint", "-")
	command.Stdin = bytes.NewReader(text)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("actionlint: %v\n%s", err, out)
	}
}

func TestWorkflowsPassActionlint(t *testing.T) {
	testenv.NeedsTools(t)
	for name, change := range map[string]func(*Workflow){
		"defaults":   func(*Workflow) {},
		"one runner": func(w *Workflow) { w.MaxJobs, w.RunsOn = 1, []string{"self-hosted", "linux"} },
		"everything set": func(w *Workflow) {
			w.Name, w.Branch, w.Environment, w.OIDC = "123", "release/1.0", "prod: eu", true
			w.Dir, w.Selectors, w.Exclude = "my infra", []string{"env/*"}, []string{"${{ x }}"}
			w.Setup = []byte("\ufeff---\r\n# tools\r\n- uses: opentofu/setup-opentofu@v1\r\n- run: |\r\n    echo a\r\n\r\n    echo b\r\n")
		},
		"unguarded":          func(w *Workflow) { w.Unguarded = []string{"env/${{ x }}"} },
		"Enterprise Server":  func(w *Workflow) { w.EnterpriseServer = true },
		"set-up in brackets": func(w *Workflow) { w.Setup = []byte(`[{"run": "true"}]`) },
	} {
		t.Run(name, func(t *testing.T) {
			w := workflow()
			change(&w)
			lint(t, must(w.Generate(devThenProd())))
		})
	}
	for _, layers := range [][]stack.Layer{
		nil, {{Name: "stacks", Default: true}}, {{Name: "a"}, {Name: "b"}},
		{{Name: "Zürich: \"a\"", Environment: "one"}, {Name: "zürich, 'a'", Follows: []string{"Zürich: \"a\""}, Environment: "eu/two"}},
	} {
		lint(t, must(workflow().Generate(rolloutIn(layers, graphOf()))))
	}
}

func TestWorkflowAsksForLeastPrivileges(t *testing.T) {
	w := workflow()
	for _, w.OIDC = range []bool{false, true} {
		file := decode[workflowFile](t, must(w.Generate(devThenProd())))
		if file.Permissions == nil || len(file.Permissions) != 0 {
			t.Errorf("the workflow's own permissions are %v", file.Permissions)
		}
		for id, job := range file.Jobs {
			for scope, level := range job.Permissions {
				if level != "read" && scope != "id-token" && id+" "+scope != "plan pull-requests" {
					t.Errorf("%s has %s: %s", id, scope, level)
				}
			}
			if got := job.Permissions["id-token"] == "write"; got != (w.OIDC && id != "report") {
				t.Errorf("OIDC %v: %s has an identity token: %v", w.OIDC, id, got)
			}
		}
	}
}

func TestEachLayerHasItsJobsAndItsIdentity(t *testing.T) {
	w := workflow()
	w.Environment = "others"
	text := must(w.Generate(devThenProd()))
	got := map[string]string{}
	for id, job := range decode[workflowFile](t, text).Jobs {
		if layer, ok := job.Env["STACKRUN_CI_LAYER"]; ok {
			got[id] = fmt.Sprint(job.Env["STACKRUN_CI_JOB"], " ", layer, " in ", job.Environment, " after ", job.Needs[1:])
		}
	}
	const all = "apply-shared apply-dev plan-prod apply-prod"
	want := map[string]string{
		"apply-shared": "apply shared in others after []",
		"apply-dev":    "apply dev in others after [apply-shared]",
		"plan-prod":    "plan prod in  after [apply-shared apply-dev]",
		"apply-prod":   "apply prod in production after [apply-shared apply-dev plan-prod]",
		"late-dev":     "apply dev in others after [" + all + "]",
		"late-shared":  "apply shared in others after [" + all + " late-dev]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !bytes.Equal(text, must(w.Generate(rolloutIn(threeLayers, graphOf())))) {
		t.Error("the workflow depends on the units")
	}
	if lines := bytes.Count(text, []byte("\n")); lines > 275 {
		t.Errorf("three layers take %d lines", lines)
	}
}

func TestEnterpriseServer(t *testing.T) {
	w := workflow()
	usual := must(w.Generate(devThenProd()))
	w.EnterpriseServer = true
	wantError(t, RequireArtifacts("https://git.example.com", usual), "--enterprise-server")
	for server, text := range map[string][]byte{
		"https://github.com": usual, "https://acme.ghe.com": usual, "": usual,
		"https://git.example.com": must(w.Generate(devThenProd())),
	} {
		if err := RequireArtifacts(server, text); err != nil {
			t.Errorf("%s: %v", server, err)
		}
	}
}

func TestAwkwardFolderAndSelectorsStayText(t *testing.T) {
	for _, path := range awkwardPaths {
		w := workflow()
		w.Dir, w.Selectors, w.Exclude = path+"/x", []string{path}, []string{path}
		script := decode[workflowFile](t, must(w.Generate(devThenProd()))).Jobs["select"].script(t, "Select the units to apply")
		word := asArgument(path)
		want := []string{"-C", word + "/x", "ci", "select", "github", "--max-jobs", "256", "--stages", devThenProd().Stages.Digest(), "--pipeline-version", "3", word, "--exclude", word}
		if diff := cmp.Diff(want, argumentsOf(t, "bash", script)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestDefaultSetupSaysWhatToFillIn(t *testing.T) {
	script := decode[workflowFile](t, must(workflow().Generate(devThenProd()))).Jobs["plan"].Steps[2].Run
	command := exec.Command("bash", "-ec", script)
	command.Env = []string{"PATH=" + t.TempDir()}
	if out, err := command.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("--setup FILE")) {
		t.Errorf("on a bare runner: %v: %s", err, out)
	}
}

func TestWorkflowLimits(t *testing.T) {
	w := workflow()
	w.Setup = []byte("- run: " + strings.Repeat("x", 100_000))
	_, err := w.Generate(devThenProd())
	wantError(t, err, "500 KB")
}

func TestWorkflowRefusesBadOptions(t *testing.T) {
	for want, change := range map[string]func(*Workflow){
		"--branch":             func(w *Workflow) { w.Branch = "it's" },
		"--name":               func(w *Workflow) { w.Name = "" },
		"--schedule":           func(w *Workflow) { w.Schedule = "daily" },
		"--runs-on":            func(w *Workflow) { w.RunsOn = nil },
		"--max-jobs":           func(w *Workflow) { w.MaxJobs = 0 },
		"list of steps":        func(w *Workflow) { w.Setup = []byte("#!/bin/sh\nmake tools\n") },
		"--setup: write":       func(w *Workflow) { w.Setup = []byte{} },
		"--setup: yaml":        func(w *Workflow) { w.Setup = []byte("- [") },
		"line 2: a step needs": func(w *Workflow) { w.Setup = []byte("- run: a\n- name: b\n") },
	} {
		w := workflow()
		change(&w)
		_, err := w.Generate(devThenProd())
		wantError(t, err, want)
	}
}

func TestReadCommitted(t *testing.T) {
	r := devThenProd()
	text := must(workflow().Generate(r))
	edited := strings.NewReplacer("checkout@v6", "checkout@0123abc # v6", "\n", "\r\n", `environment: "production"`, "environment: {name: production}").Replace(string(text))
	committed := must(ReadCommitted(GitHub, []byte(edited)))
	if err := committed.RequireJobs([]byte(edited), must(committed.StagesFor(threeLayers))); err != nil || committed.MaxJobs != 256 {
		t.Errorf("got %+v, %v", committed, err)
	}
	if got := must(ReadCommitted(GitLab, must(Parent{Options: options(GitLab)}.Generate(r)))); got != (Committed{System: GitLab, Version: 3, MaxJobs: 400}) {
		t.Errorf("got %+v", got)
	}
	_, err := committed.StagesFor(threeLayers[:2])
	wantError(t, err, "have changed since")
	wantError(t, committed.RequireJobs(bytes.Replace(text, []byte("\n  apply-dev:\n"), []byte("\n  other:\n"), 1), r.Stages), "apply-dev is missing")
	wantError(t, committed.RequireJobs(bytes.Replace(text, []byte(`environment: "production"`), nil, 1), r.Stages), "nobody would be asked")
	_, err = ReadCommitted(GitLab, text)
	wantError(t, err, "stackrun ci generate gitlab")
}
