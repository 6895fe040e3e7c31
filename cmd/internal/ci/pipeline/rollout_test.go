package pipeline

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stackrun/stackrun/runner"
)

var production = Approval{Layer: "prod", Environment: "production"}

// devThenProd has two waves in each layer, and one unit that waits for nothing.
func devThenProd() Rollout {
	g := graphOf([]string{"dev/db"}, []string{"dev/app", "dev/db"}, []string{"prod/db", "dev/app"}, []string{"prod/app", "prod/db", "dev/app"}, []string{"dns"})
	return Rollout{Graph: g, Approvals: map[string]Approval{"prod/db": production, "prod/app": production}}
}

func outputsOf(t *testing.T, c Capacity, r Rollout) (outputs map[string]string, compacted bool) {
	t.Helper()
	text, compacted, err := c.Outputs(r)
	if err != nil {
		t.Fatal(err)
	}
	outputs = map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		outputs[name] = value
	}
	return outputs, compacted
}

// listOf reads an output as a workflow does.
func listOf[T any](t *testing.T, output string) (list []T) {
	t.Helper()
	if output != none {
		if err := json.Unmarshal([]byte("["+output+"]"), &list); err != nil {
			t.Fatal(err)
		}
	}
	return list
}

// played lists what a workflow would do, an approval or a wave at a time.
func played(t *testing.T, outputs map[string]string) []string {
	var ids, played []string
	for number := 1; outputs[fmt.Sprint("jobs-", number)] != ""; number++ {
		ids = append(ids, fmt.Sprint(number))
	}
	for _, id := range append(ids, removalID) {
		for _, environment := range listOf[string](t, outputs["approve-"+id]) {
			played = append(played, environment+"?")
		}
		var units []string
		for _, job := range listOf[int](t, outputs["jobs-"+id]) {
			for _, step := range must(Unpack(outputs["work-"+id], job)) {
				units = append(units, step.Units...)
			}
		}
		if units != nil {
			played = append(played, strings.Join(units, " "))
		}
	}
	return played
}

func TestWorkflowOrder(t *testing.T) {
	for name, c := range map[string]struct {
		maxJobs, maxWaves int
		change            func(*Rollout)
		want              string
		compacted         bool
	}{
		"one approval for two waves": {256, 6, func(*Rollout) {}, "dev/db dns, dev/app, production?, prod/db, prod/app", false},
		"one runner":                 {1, 2, func(*Rollout) {}, "dev/db dns dev/app, production?, prod/db prod/app", false},
		"one runner with one wave":   {1, 1, func(*Rollout) {}, "production?, dev/db dns dev/app prod/db prod/app", true},
		"all else goes before an approval": {
			256, 6, func(r *Rollout) { r.Approvals["dns"] = Approval{"dns", "zones"} },
			"dev/db, dev/app, zones?, production?, dns prod/db, prod/app", false,
		},
		"a hotfix": {
			256, 6, func(r *Rollout) { r.Hotfix = map[string]bool{"prod/db": true} },
			"production?, prod/db, dev/db dns, dev/app, prod/app", false,
		},
		"a hotfix without room": {
			256, 4, func(r *Rollout) { r.Hotfix = map[string]bool{"prod/db": true, "prod/app": true, "dns": true} },
			"dev/db dns, dev/app, production?, prod/db, prod/app", true,
		},
		"a removal": {
			256, 4, func(r *Rollout) {
				r.Removals = []Removal{{"abc", []string{"prod/b", "prod/a"}, []Approval{production, production}}}
			},
			"dev/db dns, dev/app, production?, prod/db, prod/app, production?, prod/b prod/a", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := devThenProd()
			c.change(&r)
			outputs, compacted := outputsOf(t, Capacity{Version, c.maxJobs, c.maxWaves, true}, r)
			if got := strings.Join(played(t, outputs), ", "); got != c.want || compacted != c.compacted {
				t.Errorf("got %s (compacted: %v), want %s", got, compacted, c.want)
			}
		})
	}
}

func TestAnApprovalIsNeverPassedOver(t *testing.T) {
	_, _, err := Capacity{Version: Version, MaxJobs: 256}.Outputs(devThenProd())
	wantError(t, err, `layer "prod" has an environment`)
	p := Parent{Options: options(GitLab)}
	p.Name = "production"
	_, err = p.Child(devThenProd())
	wantError(t, err, "another --name")
	r := devThenProd()
	r.Approvals["dns"] = Approval{"dns", "$SECRET"}
	_, err = p.Child(r)
	wantError(t, err, `environment "$SECRET" of layer "dns"`)
}

func TestChildOrder(t *testing.T) {
	needs := func(r Rollout, maxJobs int) map[string]string {
		p, needs := Parent{Options: options(GitLab)}, map[string]string{}
		p.MaxJobs = maxJobs
		for name, job := range jobsOf(t, must(p.Child(r))) {
			if name != "report" {
				needs[name] = strings.Join(job.Needs, ", ") + job.Stage
			}
		}
		return needs
	}
	r := devThenProd()
	want := map[string]string{
		"apply dns": "", "apply dev/db": "", "apply dev/app": "apply dev/db", "approve prod": "apply dev/app",
		"apply prod/db": "apply dev/app, approve prod", "apply prod/app": "apply dev/app, approve prod, apply prod/db",
	}
	if diff := cmp.Diff(want, needs(r, 400)); diff != "" {
		t.Error(diff)
	}
	r.Hotfix = map[string]bool{"prod/db": true}
	want["approve prod"], want["apply prod/db"], want["apply prod/app"] = "", "approve prod", "approve prod, apply prod/db, apply dev/app"
	if diff := cmp.Diff(want, needs(r, 400)); diff != "" {
		t.Error("a hotfix:", diff)
	}
	r.Removals = []Removal{{"abc", []string{"prod/old"}, []Approval{production}}}
	want = map[string]string{
		"approve prod": "", "apply prod/db": "approve prod", "apply dev/db +3": "apply prod/db",
		"allow removal in prod": "allow removal", "destroy prod/old": "destroy",
	}
	if diff := cmp.Diff(want, needs(r, 1)); diff != "" {
		t.Error("one runner:", diff)
	}
}

func TestRandomRolloutsKeepOrderAndApprovals(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 60 {
		r := Rollout{Graph: randomGraph(random, 1+random.IntN(80), 1<<random.IntN(7)), Approvals: map[string]Approval{}}
		waves := must(r.Graph.Waves())
		for _, unit := range slices.Concat(waves...) {
			if layer := fmt.Sprint("l", random.IntN(6)); layer < "l3" {
				r.Approvals[unit] = Approval{layer, layer}
			}
		}
		maxJobs := []int{1, 3, 20, 256}[random.IntN(4)]
		jobs := childJobs(r, waves, maxJobs)
		before := checkJobs(t, r.Graph, jobs, max(maxJobs, 16))
		for _, job := range jobs {
			for _, unit := range job.Units {
				if layer := r.Approvals[unit].Layer; layer != "" && !before[job.Name]["approve "+layer] {
					t.Fatalf("%s does not wait for its approval", unit)
				}
			}
		}

		outputs, _ := outputsOf(t, Capacity{Version, maxJobs, len(waves) + random.IntN(20), true}, r)
		position := map[string]int{}
		for i, line := range played(t, outputs) {
			for word := range strings.FieldsSeq(line) {
				if position[word] != 0 {
					t.Fatalf("%s is there twice", word)
				}
				position[word] = i + 1
			}
		}
		for _, unit := range slices.Concat(waves...) {
			earlier := r.Graph.Prerequisites(unit)
			if layer := r.Approvals[unit].Layer; layer != "" {
				earlier = append(earlier, layer+"?")
			}
			for _, other := range earlier {
				if position[other] == 0 || position[other] > position[unit] || position[other] == position[unit] && maxJobs > 1 {
					t.Fatalf("%s does not wait for %s", unit, other)
				}
			}
		}
	}
}

func TestNoSecretCanBlankTheWork(t *testing.T) {
	r := Rollout{Graph: flat(awkwardPaths), Approvals: map[string]Approval{"my app": production}}
	outputs, _ := outputsOf(t, Capacity{Version, 256, 3, true}, r)
	for name, value := range outputs {
		// A name that is dropped only leaves its job a number.
		if strings.ContainsAny(value, "{}[]") || !strings.HasPrefix(name, "names-") && regexp.MustCompile(`app|prod`).MatchString(value) {
			t.Errorf("%s=%s", name, value)
		}
	}
	var units []string
	for _, id := range []string{"1", "2"} {
		for _, job := range listOf[int](t, outputs["jobs-"+id]) {
			units = append(units, must(Unpack(outputs["work-"+id], job))[0].Units...)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(awkwardPaths)), slices.Sorted(slices.Values(units))); diff != "" {
		t.Error(diff)
	}
}

func TestAStepIsGuardedWholeOrNotAtAll(t *testing.T) {
	gone := []runner.Change{{Address: "x", Action: "delete"}}
	r := Rollout{Reviewed: map[string][]runner.Change{"a": gone, "elsewhere": gone}, Unguarded: map[string]bool{"c": true}}
	want := []Step{{Units: []string{"a", "b"}, Reviewed: map[string][]runner.Change{"a": gone}}, {Units: []string{"c"}, Unguarded: true}, {Units: []string{"d"}}}
	work := must(pack(r.applySteps([]string{"a", "b", "c", "d"})))
	if diff := cmp.Diff(want, must(Unpack(work, 0))); diff != "" {
		t.Error(diff)
	}
	for want, text := range map[string]string{"Skip output": "", "was not written by": work[:len(work)-2], "invalid byte": "{}"} {
		_, err := Unpack(text, 0)
		wantError(t, err, want)
	}
	_, err := Unpack(work, 1)
	wantError(t, err, "--job is 1")
}

func TestOutputsOf5000Units(t *testing.T) {
	for _, maxJobs := range []int{1, 256} {
		text, _, err := Capacity{Version: Version, MaxJobs: maxJobs}.Outputs(Rollout{Graph: layered(500, 1500, 3000)})
		t.Logf("--max-jobs %d: %d bytes in UTF-16", maxJobs, 2*len(must(text, err)))
	}
	_, _, err := Capacity{Version: Version, MaxJobs: 256}.Outputs(Rollout{Graph: layered(40_000)})
	wantError(t, err, "128 KiB")
}
