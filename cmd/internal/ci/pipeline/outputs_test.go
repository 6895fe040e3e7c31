package pipeline

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
	"github.com/stackrun/stackrun/runner"
)

func outputsOf(r Rollout) map[string]string {
	outputs := map[string]string{}
	for line := range strings.Lines(string(must(r.Outputs(256)))) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		outputs[name] = value
	}
	return outputs
}

func TestNoSecretCanBlankTheWork(t *testing.T) {
	outputs := outputsOf(rolloutOf(flat(awkwardPaths)))
	for name, value := range outputs {
		// A name that is dropped only leaves its job that of the stage.
		if strings.ContainsAny(value, "{}[]") || !strings.HasPrefix(name, "names-") && regexp.MustCompile(`app|prod`).MatchString(value) {
			t.Errorf("%s=%s", name, value)
		}
	}
	var jobs []int
	if err := json.Unmarshal([]byte("["+outputs["jobs-units"]+"]"), &jobs); err != nil {
		t.Fatal(err)
	}
	var units []string
	for _, job := range jobs {
		units = append(units, must(must(Unpack(outputs["work-units"])).Job(job))[0].Units...)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(awkwardPaths)), slices.Sorted(slices.Values(units))); diff != "" {
		t.Error(diff)
	}
}

func TestAGroupIsOneRunWithAllItsGuards(t *testing.T) {
	gone := []runner.Change{{Address: "x", Action: "delete", Digest: "salt:hash"}}
	r := devThenProd()
	r.Reviewed, r.Unguarded = map[string][]runner.Change{"prod/db": gone, "elsewhere": gone}, map[string]bool{"prod/app": true}
	r.Hotfix = map[string]bool{"prod/cdn": true}
	r.Removals = []stage.Removal{{Path: "dev/old", Since: "abc", Layer: "dev"}}
	outputs := outputsOf(r)
	want := Work{Version: 2, NeedsApproval: true, Jobs: [][]Step{
		{{Units: []string{"prod/cdn"}, Hotfix: []string{"prod/cdn"}}},
		{{Units: []string{"prod/db", "prod/app"}, Reviewed: map[string][]runner.Change{"prod/db": gone}, Unguarded: []string{"prod/app"}}},
	}}
	work := outputs["work-prod"]
	if diff := cmp.Diff(want, must(Unpack(work))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]Step{{Units: []string{"dev/old"}, RemovedSince: "abc"}}, must(Unpack(outputs["work-dev"])).Late); diff != "" {
		t.Error(diff)
	}
	if got := outputs["late-dev"] + outputs["late-shared"] + outputs["hotfix-prod"]; got != "truefalsetrue" {
		t.Errorf("got %v", outputs)
	}
	for want, text := range map[string]string{"Skip output": "", "was not written by": work[:len(work)-2], "invalid byte": "{}"} {
		_, err := Unpack(text)
		wantError(t, err, want)
	}
	_, err := want.Job(2)
	wantError(t, err, "--job is 2")
}

func TestOutputsOf5000Units(t *testing.T) {
	t.Logf("%d bytes in UTF-16", 2*len(must(twoLayers(200, 4800).Outputs(256))))
	_, err := rolloutOf(layered(40_000)).Outputs(256)
	wantError(t, err, "128 KiB")
}
