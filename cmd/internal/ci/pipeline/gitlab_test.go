package pipeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/dag"
)

type gitlabJob struct {
	Needs              []string
	Environment, Stage string
	Script             []yaml.Node
}

func (j gitlabJob) lastCommand() string { return j.Script[len(j.Script)-1].Value }

// jobsOf fails on a name that is used twice, as the YAML decoder does.
func jobsOf(t *testing.T, text []byte) map[string]gitlabJob {
	t.Helper()
	jobs := map[string]gitlabJob{}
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

func TestChildNeedsEachRealEdge(t *testing.T) {
	g := graphOf([]string{"net"}, []string{"db"}, []string{"dns", "net"}, []string{"app", "dns", "not selected"})
	g.Wait("not selected", "db")
	got := map[string][]string{}
	for name, job := range jobsOf(t, must(Parent{Options: options(GitLab)}.Child(Rollout{Graph: g}))) {
		got[name] = job.Needs
	}
	want := map[string][]string{
		"apply net": {}, "apply db": {}, "apply dns": {"apply net"}, "apply app": {"apply db", "apply dns"}, "report": nil,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEmptyChildHasAJob(t *testing.T) {
	jobs := jobsOf(t, must(Parent{Options: options(GitLab)}.Child(Rollout{Graph: &dag.Graph{}})))
	if _, ok := jobs["nothing to apply"]; !ok || len(jobs) != 1 {
		t.Errorf("got %v", jobs)
	}
}

func TestAwkwardPathsReachTheChildJobs(t *testing.T) {
	var got []string
	for name, job := range jobsOf(t, must(Parent{Options: options(GitLab)}.Child(Rollout{Graph: flat(awkwardPaths)}))) {
		if utf8.RuneCountInString(name) > 255 || name != strings.TrimSpace(name) {
			t.Errorf("GitLab would refuse or alter the name %q", name)
		}
		if name != "report" {
			arguments := argumentsOf(t, "sh", job.lastCommand())
			got = append(got, must(Unpack(arguments[len(arguments)-1], 0))[0].Units...)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(awkwardPaths)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Error(diff)
	}
}

func TestParentPassesItsOptionsToTheChild(t *testing.T) {
	p := Parent{Options: options(GitLab), Setup: "ci/setup.yml"}
	p.Name, p.Dir, p.Selectors, p.Flags = "prod", "it's $here", []string{"env/*"}, []string{"--feature=a=b c"}
	script := jobsOf(t, must(p.Generate(Rollout{Graph: layered(1)})))["prod-select"].lastCommand()
	want := []string{"-C", "it's $here", "ci", "select", "gitlab", "--feature=a=b c", "--max-jobs", "400", "--name", "prod", "--pipeline-version", "2", "--setup", "ci/setup.yml", "env/*"}
	if diff := cmp.Diff(want, argumentsOf(t, "sh", strings.TrimSuffix(script, ">.stackrun-ci/child.yml"))); diff != "" {
		t.Error(diff)
	}
	p.Setup = "ci/*.yml"
	_, err := p.Generate(Rollout{Graph: layered(1)})
	wantError(t, err, "--setup")
}

// checkJobs holds jobs to GitLab's limits, and to every edge of g. It returns, by
// job, all jobs that end before it starts.
func checkJobs(t *testing.T, g *dag.Graph, jobs []childJob, maxJobs int) (before map[string]map[string]bool) {
	t.Helper()
	if len(jobs) > maxJobs {
		t.Fatalf("%d jobs, with a limit of %d", len(jobs), maxJobs)
	}
	before = map[string]map[string]bool{}
	jobOf := map[string]string{}
	for _, job := range jobs {
		if len(job.Needs) > 50 || before[job.Name] != nil {
			t.Fatalf("%s is there twice, or has too many needs: %d", job.Name, len(job.Needs))
		}
		earlier := map[string]bool{}
		for _, need := range job.Needs {
			if before[need] == nil {
				t.Fatalf("%s needs %s, which is not before it", job.Name, need)
			}
			earlier[need] = true
			for name := range before[need] {
				earlier[name] = true
			}
		}
		before[job.Name] = earlier
		for _, unit := range job.Units {
			if jobOf[unit] != "" {
				t.Fatalf("%s is in two jobs", unit)
			}
			jobOf[unit] = job.Name
		}
	}
	for _, unit := range slices.Concat(must(g.Waves())...) {
		job := jobOf[unit]
		if job == "" {
			t.Fatalf("%s is in no job", unit)
		}
		for _, prerequisite := range g.Prerequisites(unit) {
			if other := jobOf[prerequisite]; other != job && !before[job][other] {
				t.Fatalf("%s does not wait for %s", unit, prerequisite)
			}
		}
	}
	return before
}

func randomGraph(random *rand.Rand, units, edges int) *dag.Graph {
	g := &dag.Graph{}
	for i := range units {
		name := fmt.Sprint("unit-", i)
		if random.IntN(10) > 0 {
			g.Add(name)
		}
		for range min(i, random.IntN(edges+1)) {
			g.Wait(name, fmt.Sprint("unit-", random.IntN(i)))
		}
	}
	return g
}

func TestChildJobsKeepTheOrderOfRandomGraphs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		g := randomGraph(random, random.IntN(150), 1<<random.IntN(9))
		maxJobs := 1 + random.IntN(200)
		checkJobs(t, g, childJobs(Rollout{Graph: g}, must(g.Waves()), maxJobs), maxJobs)
	}
}

func TestWideLayersShareJoins(t *testing.T) {
	g := layered(120, 120)
	jobs := childJobs(Rollout{Graph: g}, must(g.Waves()), 400)
	checkJobs(t, g, jobs, 400)
	if len(jobs) != 242 {
		t.Errorf("got %d jobs, want one for each unit and two joins", len(jobs))
	}
}

func TestChildOf5000Units(t *testing.T) {
	for name, g := range map[string]*dag.Graph{
		"flat":   layered(5000),
		"layers": layered(200, 4800),
		"chain":  layered(slices.Repeat([]int{1}, 5000)...),
		"random": randomGraph(rand.New(rand.NewPCG(3, 4)), 5600, 4),
	} {
		t.Run(name, func(t *testing.T) {
			checkJobs(t, g, childJobs(Rollout{Graph: g}, must(g.Waves()), 400), 400)
			text := must(Parent{Options: options(GitLab)}.Child(Rollout{Graph: g}))
			jobs := len(jobsOf(t, text))
			t.Logf("%d jobs, %d bytes", jobs, len(text))
			if jobs < 100 || jobs > 401 || len(text) > 1<<20 {
				t.Error("the child is past a limit, or wastes its runners")
			}
		})
	}
}

func TestChildPastTheFileLimit(t *testing.T) {
	p := Parent{Options: options(GitLab)}
	p.MaxJobs = 10_000
	_, err := p.Child(Rollout{Graph: layered(50, 1000)})
	wantError(t, err, "limits a YAML file to 2 MB")
}
