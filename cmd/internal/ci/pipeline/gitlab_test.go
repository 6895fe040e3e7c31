package pipeline

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack"
)

type gitlabJob struct {
	Needs       []string
	Environment string
	Extends     any
	Script      []yaml.Node
}

func (j gitlabJob) lastCommand() string { return j.Script[len(j.Script)-1].Value }

// jobsOf fails on a name that is used twice, as the YAML decoder does.
func jobsOf(t *testing.T, text []byte) map[string]gitlabJob {
	t.Helper()
	jobs := map[string]gitlabJob{}
	if _, body, hasHeader := bytes.Cut(text, []byte("\n---\n")); hasHeader {
		text = body
	}
	for name, node := range decode[map[string]yaml.Node](t, text) {
		if strings.HasPrefix(name, ".") || slices.Contains([]string{"workflow", "stages", "include"}, name) {
			continue
		}
		var job gitlabJob
		if err := node.Decode(&job); err != nil {
			t.Fatal(err)
		}
		jobs[name] = job
	}
	return jobs
}

func TestChildOrder(t *testing.T) {
	want := func(name string, r Rollout, maxJobs int, want map[string]string) {
		t.Helper()
		p, got := Parent{Options: options(GitLab)}, map[string]string{}
		p.MaxJobs = maxJobs
		for name, job := range jobsOf(t, must(p.Child(r))) {
			if (job.Extends == ".approve") != (job.Environment != "") {
				t.Errorf("%s extends %s", name, job.Extends)
			}
			if name != "report" {
				got[strings.TrimSuffix(name+" in "+job.Environment, " in ")] = strings.Join(job.Needs, ", ")
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(name, diff)
		}
	}
	r := devThenProd()
	want("one approval for two groups", r, 400, map[string]string{
		"apply shared/net": "", "apply dev/app": "apply shared/net", "plan prod": "apply shared/net, apply dev/app", "apply prod/cdn +2 in production": "plan prod",
	})
	r.Hotfix = map[string]bool{"shared/net": true, "prod/cdn": true}
	want("a hotfix", r, 400, map[string]string{
		"apply shared/net": "", "plan prod": "apply shared/net", "apply prod/cdn in production": "plan prod",
		"apply dev/app": "apply shared/net, apply prod/cdn", "plan prod (2)": "apply shared/net, apply prod/cdn, apply dev/app", "apply prod/db +1 in production": "plan prod (2)",
	})
	r = rolloutIn(threeLayers[:2], graphOf([]string{"dev/app"}))
	r.Removals = []stage.Removal{{Path: "prod/old", Since: "abc", Layer: "prod", Environment: "production"}, {Path: "shared/old", Since: "abc", Layer: "shared"}}
	want("a layer that is gone", r, 400, map[string]string{
		"apply dev/app": "", "plan prod": "apply dev/app", "destroy prod/old in production": "plan prod", "destroy shared/old": "apply dev/app, destroy prod/old",
	})
	want("one runner", rolloutIn([]stack.Layer{{Name: "a"}, {Name: "b"}}, flat([]string{"a/1", "a/2", "b/1"})), 1, map[string]string{"apply a/1 +1": "", "apply b/1": "apply a/1 +1"})
}

func TestNamesThatASystemWouldAlterAreRefused(t *testing.T) {
	p := Parent{Options: options(GitLab)}
	for want, layer := range map[string]stack.Layer{
		"another --name": {Name: "a", Environment: "stackrun"}, `environment "$SECRET" of layer "a"`: {Name: "a", Environment: "$SECRET"}, "leave out $": {Name: "${{ x }}"},
	} {
		_, err := p.Child(rolloutIn([]stack.Layer{layer}, graphOf()))
		wantError(t, err, want)
	}
}

func TestEmptyChildHasAJob(t *testing.T) {
	jobs := jobsOf(t, must(Parent{Options: options(GitLab)}.Child(rolloutOf(&dag.Graph{}))))
	if _, ok := jobs["nothing to apply"]; !ok || len(jobs) != 1 {
		t.Errorf("got %v", jobs)
	}
}

func TestAwkwardPathsReachTheChildJobs(t *testing.T) {
	var got []string
	for name, job := range jobsOf(t, must(Parent{Options: options(GitLab)}.Child(rolloutOf(flat(awkwardPaths))))) {
		if utf8.RuneCountInString(name) > 255 || name != strings.TrimSpace(name) {
			t.Errorf("GitLab would refuse or alter the name %q", name)
		}
		if name != "report" {
			arguments := argumentsOf(t, "sh", job.lastCommand())
			got = append(got, must(Unpack(arguments[len(arguments)-1])).Jobs[0][0].Units...)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(awkwardPaths)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Error(diff)
	}
}

func TestParentPassesItsOptionsToTheChild(t *testing.T) {
	p := Parent{Options: options(GitLab), Setup: "ci/setup.yml"}
	p.Name, p.Dir, p.Selectors, p.Flags = "prod", "it's $here", []string{"env/*"}, []string{"--feature=a=b c"}
	script := jobsOf(t, must(p.Generate(devThenProd())))["prod-select"].lastCommand()
	want := []string{"-C", "it's $here", "ci", "select", "gitlab", "--feature=a=b c", "--max-jobs", "400", "--name", "prod", "--pipeline-version", "3", "--setup", "ci/setup.yml", "env/*"}
	if diff := cmp.Diff(want, argumentsOf(t, "sh", strings.TrimSuffix(script, ">.stackrun-ci/child.yml"))); diff != "" {
		t.Error(diff)
	}
	p.Setup = "ci/*.yml"
	_, err := p.Generate(devThenProd())
	wantError(t, err, "--setup")
}

// twoLayers has so many independent units in each.
func twoLayers(first, second int) Rollout {
	r := rolloutOf(layered(first, second))
	r.Stages = stage.Of(threeLayers[:2])
	for i := range r.Units {
		r.Units[i].Layer = threeLayers[min(i/first, 1)].Name
	}
	return r
}

func TestChildOf5000Units(t *testing.T) {
	text := must(Parent{Options: options(GitLab)}.Child(twoLayers(200, 4800)))
	jobs := jobsOf(t, text)
	t.Logf("%d jobs, %d bytes", len(jobs), len(text))
	if len(jobs) < 400 || len(jobs) > 405 {
		t.Error("the child is past a limit, or wastes its runners")
	}
	var appliesBefore func(name string) int
	appliesBefore = func(name string) (count int) {
		for _, need := range jobs[name].Needs {
			if strings.HasPrefix(need, "join") {
				count += appliesBefore(need)
			} else {
				count++
			}
		}
		return count
	}
	for name, job := range jobs {
		if len(job.Needs) > 50 || strings.Contains(name, "layer-0001") && appliesBefore(name) != 200 {
			t.Fatalf("%s needs %d jobs, and waits for %d", name, len(job.Needs), appliesBefore(name))
		}
	}
}

func TestChildPastTheFileLimit(t *testing.T) {
	p := Parent{Options: options(GitLab)}
	p.MaxJobs = 10_000
	_, err := p.Child(twoLayers(50, 1000))
	wantError(t, err, "limits a YAML file to 2 MB")
}
