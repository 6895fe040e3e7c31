package pipeline

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stackrun/stackrun/stack/testenv"
)

type workflowFile struct {
	Permissions map[string]string
	Jobs        map[string]workflowJob
}

type workflowJob struct {
	Needs       []string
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
	return Workflow{Options: options(GitHub), SpareWaves: 2, RunsOn: []string{"ubuntu-latest"}, Schedule: "17 5 * * *"}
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
		"approvals":          func(w *Workflow) { w.Approvals, w.Unguarded = true, []string{"env/${{ x }}"} },
		"Enterprise Server":  func(w *Workflow) { w.EnterpriseServer = true },
		"set-up in brackets": func(w *Workflow) { w.Setup = []byte(`[{"run": "true"}]`) },
	} {
		t.Run(name, func(t *testing.T) {
			w := workflow()
			change(&w)
			lint(t, must(w.Generate(Rollout{Graph: layered(1)})))
		})
	}
}

func TestWorkflowAsksForLeastPrivileges(t *testing.T) {
	w := workflow()
	for _, w.OIDC = range []bool{false, true} {
		file := decode[workflowFile](t, must(w.Generate(Rollout{Graph: layered(1)})))
		if file.Permissions == nil || len(file.Permissions) != 0 {
			t.Errorf("the workflow's own permissions are %v", file.Permissions)
		}
		for id, job := range file.Jobs {
			for scope, level := range job.Permissions {
				if level != "read" && scope != "id-token" && id+" "+scope != "plan pull-requests" {
					t.Errorf("%s has %s: %s", id, scope, level)
				}
			}
			if got := job.Permissions["id-token"] == "write"; got != (w.OIDC && id != "report" && !strings.HasPrefix(id, "approve-")) {
				t.Errorf("OIDC %v: %s has an identity token: %v", w.OIDC, id, got)
			}
		}
	}
}

func TestEachWaveNeedsAllBeforeIt(t *testing.T) {
	file := decode[workflowFile](t, must(workflow().Generate(Rollout{Graph: layered(1, 1)})))
	if diff := cmp.Diff([]string{"select", "wave-1", "wave-2", "wave-3"}, file.Jobs["wave-4"].Needs); diff != "" {
		t.Error(diff)
	}
	if _, ok := file.Jobs["wave-5"]; ok {
		t.Error("two waves and two spare ones made five")
	}
	w := workflow()
	w.Approvals, w.SpareWaves = true, 0
	file = decode[workflowFile](t, must(w.Generate(Rollout{Graph: layered(1, 1)})))
	want := []string{"select", "approve-1", "wave-1", "approve-2", "wave-2", "approve-removed", "wave-removed", "report"}
	for i, id := range want[1:] {
		if diff := cmp.Diff(want[:i+1], file.Jobs[id].Needs); diff != "" {
			t.Error(id, diff)
		}
	}
}

func TestEnterpriseServer(t *testing.T) {
	w := workflow()
	usual := must(w.Generate(Rollout{Graph: layered(1)}))
	w.EnterpriseServer = true
	wantError(t, RequireArtifacts("https://git.example.com", usual), "--enterprise-server")
	for server, text := range map[string][]byte{
		"https://github.com": usual, "https://acme.ghe.com": usual, "": usual,
		"https://git.example.com": must(w.Generate(Rollout{Graph: layered(1)})),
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
		script := decode[workflowFile](t, must(w.Generate(Rollout{Graph: layered(1)}))).Jobs["select"].script(t, "Select the units to apply")
		word := asArgument(path)
		want := []string{"-C", word + "/x", "ci", "select", "github", "--max-jobs", "256", "--max-waves", "3", "--pipeline-version", "2", word, "--exclude", word}
		if diff := cmp.Diff(want, argumentsOf(t, "bash", script)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestDefaultSetupSaysWhatToFillIn(t *testing.T) {
	script := decode[workflowFile](t, must(workflow().Generate(Rollout{Graph: layered(1)}))).Jobs["plan"].script(t, "Set up stackrun, the engine and credentials")
	command := exec.Command("bash", "-ec", script)
	command.Env = []string{"PATH=" + t.TempDir()}
	if out, err := command.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("--setup FILE")) {
		t.Errorf("on a bare runner: %v: %s", err, out)
	}
}

func TestWorkflowLimits(t *testing.T) {
	if size := len(must(workflow().Generate(Rollout{Graph: layered(slices.Repeat([]int{20}, 100)...)}))); size > 500_000 {
		t.Errorf("the deepest workflow takes %d bytes", size)
	}
	if _, err := workflow().Generate(Rollout{Graph: layered(500, 1500, 3000)}); err != nil {
		t.Errorf("5,000 units: %v", err)
	}
	_, err := workflow().Generate(Rollout{Graph: layered(slices.Repeat([]int{1}, 101)...)})
	wantError(t, err, "limited to 100")
	w := workflow()
	w.Approvals = true
	_, err = w.Generate(Rollout{Graph: layered(slices.Repeat([]int{1}, 100)...)})
	wantError(t, err, "500 KB")
	_, _, err = Capacity{Version: Version, MaxJobs: 256, MaxWaves: 1}.Outputs(Rollout{Graph: layered(1, 1)})
	wantError(t, err, "outgrown")
}

func TestWorkflowRefusesBadOptions(t *testing.T) {
	for want, change := range map[string]func(*Workflow){
		"--branch":             func(w *Workflow) { w.Branch = "it's" },
		"--name":               func(w *Workflow) { w.Name = "" },
		"--schedule":           func(w *Workflow) { w.Schedule = "daily" },
		"--runs-on":            func(w *Workflow) { w.RunsOn = nil },
		"--spare-waves":        func(w *Workflow) { w.SpareWaves = -1 },
		"--max-jobs":           func(w *Workflow) { w.MaxJobs = 0 },
		"list of steps":        func(w *Workflow) { w.Setup = []byte("#!/bin/sh\nmake tools\n") },
		"--setup: write":       func(w *Workflow) { w.Setup = []byte{} },
		"--setup: yaml":        func(w *Workflow) { w.Setup = []byte("- [") },
		"line 2: a step needs": func(w *Workflow) { w.Setup = []byte("- run: a\n- name: b\n") },
	} {
		w := workflow()
		change(&w)
		_, err := w.Generate(Rollout{Graph: layered(1)})
		wantError(t, err, want)
	}
}

func TestReadCapacity(t *testing.T) {
	text := must(workflow().Generate(Rollout{Graph: layered(1, 1)}))
	edited := strings.NewReplacer("checkout@v6", "checkout@0123abc # v6", "\n", "\r\n").Replace(string(text))
	if got := must(ReadCapacity(GitHub, []byte(edited))); got != (Capacity{Version: 2, MaxJobs: 256, MaxWaves: 4}) {
		t.Errorf("got %+v", got)
	}
	if got := must(ReadCapacity(GitLab, must(Parent{Options: options(GitLab)}.Generate(Rollout{Graph: layered(1)})))); got != (Capacity{Version: 2, MaxJobs: 400}) {
		t.Errorf("got %+v", got)
	}
	_, err := ReadCapacity(GitHub, bytes.Replace(text, []byte("\n  wave-3:\n"), []byte("\n  other:\n"), 1))
	wantError(t, err, "wave-3 is missing")
	_, err = ReadCapacity(GitHub, bytes.ReplaceAll(text, []byte(" --max-waves 4"), nil))
	wantError(t, err, "--max-waves")
	_, err = ReadCapacity(GitLab, text)
	wantError(t, err, "stackrun ci generate gitlab")
}
