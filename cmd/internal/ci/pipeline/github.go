package pipeline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/cmd/internal/ci/history"
	"github.com/stackrun/stackrun/cmd/internal/ci/review"
)

const (
	maxWorkflowWaves = 100
	// maxWorkflowBytes is GitHub's limit on the file.
	maxWorkflowBytes = 500_000
	// removalID stands in the place of a wave's number for the job that destroys removed units.
	removalID     = "removed"
	generateAgain = "Write the workflow again with `stackrun ci generate github`, and commit it"
)

// A Workflow describes a GitHub Actions workflow.
type Workflow struct {
	Options
	// SpareWaves is how much deeper the graph may grow before the file must be
	// written again.
	SpareWaves int
	// RunsOn holds the labels of the runners.
	RunsOn []string
	// Schedule is when to look for drift, in cron's syntax.
	Schedule string
	// Environment, if set, is the GitHub environment of the jobs that apply.
	Environment string
	// OIDC lets the jobs that reach the cloud ask for an identity token.
	OIDC bool
	// Setup is a YAML list of the steps that install stackrun and the engine and
	// get credentials. If it is nil, a step checks that the runner has them.
	Setup []byte
	// EnterpriseServer keeps to the artifact action that GitHub Enterprise Server has.
	EnterpriseServer bool
	// Approvals and Follows say whether a layer has an environment, and whether one
	// follows another. The layer may have no unit yet.
	Approvals, Follows bool
}

// A waveJob is one of a workflow's jobs that apply or destroy.
type waveJob struct {
	ID, Verb string
	// Needs has every job before it, and not only the last: a job that is
	// skipped does not say whether it had nothing to do or was stopped.
	Needs string
	// ApprovalNeeds is the same for the job before it that asks for approvals, if it has one.
	ApprovalNeeds string
}

var cronLine = regexp.MustCompile(`^[\w*,/-]+( [\w*,/-]+){4}$`)

// Generate writes a workflow that is deep enough for any part of everything.
func (w Workflow) Generate(everything Rollout) ([]byte, error) {
	if err := w.validate(); err != nil {
		return nil, err
	}
	depth, err := w.depth(everything)
	if err != nil {
		return nil, err
	}
	// Any push may select everything, so this is the time to hear of a limit.
	if _, _, err := (Capacity{Version, w.MaxJobs, depth, w.Approvals}).Outputs(everything); err != nil {
		return nil, err
	}
	steps, err := setupSteps(w.Setup)
	if err != nil {
		return nil, err
	}
	waves, needs := w.waveJobs(depth)
	text, err := render("github.yml.tmpl", struct {
		Workflow
		Depth                                           int
		Waves                                           []waveJob
		SetupSteps, Needs, ChangesTitle, ReviewArtifact string
	}{w, depth, waves, steps, needs, history.ChangesTitle, review.Artifact})
	if len(text) > maxWorkflowBytes {
		return nil, fmt.Errorf("with %d waves the workflow takes %d bytes, and GitHub limits it to 500 KB\n"+
			"Shorten the set-up, or split the units between several workflows with selectors", depth, len(text))
	}
	return text, err
}

func (w Workflow) depth(everything Rollout) (int, error) {
	units, err := textWaves(everything.Graph)
	if err != nil {
		return 0, err
	}
	if w.OneRunner() && !w.Approvals && !w.Follows {
		return 1, nil
	}
	if len(units) > maxWorkflowWaves && !w.OneRunner() {
		return 0, fmt.Errorf("the graph is %d waves deep, and a workflow is limited to %d\n"+
			"Apply it in one job with --max-jobs 1, or split it between several workflows with selectors", len(units), maxWorkflowWaves)
	}
	needed := len(wavesOf(everything.stages(units), w.MaxJobs))
	return min(max(1, needed)+min(w.SpareWaves, maxWorkflowWaves), maxWorkflowWaves), nil
}

// waveJobs also returns the needs of a job after them all.
func (w Workflow) waveJobs(depth int) ([]waveJob, string) {
	var jobs []waveJob
	needs := "select"
	add := func(job waveJob, approval bool) {
		if approval {
			job.ApprovalNeeds = needs
			needs += ", approve-" + job.ID
		}
		job.Needs = needs
		needs += ", wave-" + job.ID
		jobs = append(jobs, job)
	}
	for number := 1; number <= depth; number++ {
		add(waveJob{ID: fmt.Sprint(number), Verb: "apply"}, w.Approvals)
	}
	// The layer of a removed unit, and its environment, may be gone from the files too.
	add(waveJob{ID: removalID, Verb: "destroy"}, true)
	return jobs, needs
}

func (w Workflow) validate() error {
	if w.SpareWaves < 0 {
		return fmt.Errorf("--spare-waves is %d: it cannot be negative", w.SpareWaves)
	}
	if !cronLine.MatchString(w.Schedule) {
		return fmt.Errorf("--schedule %q: write cron's five fields, such as \"17 5 * * *\"", w.Schedule)
	}
	if len(w.RunsOn) == 0 || slices.Contains(w.RunsOn, "") {
		return errors.New("--runs-on needs the label of a runner, such as ubuntu-latest")
	}
	return cmp.Or(w.Options.validate(), requirePlain("--branch", w.Branch), requireText(w.RunsOn), requireText([]string{w.Environment}))
}

// setupSteps indents a list of steps to its place in a job.
func setupSteps(source []byte) (string, error) {
	if source == nil {
		return "", nil
	}
	const example = "write a YAML list of steps, such as `- run: ./install-tools.sh`"
	var document yaml.Node
	if err := yaml.Unmarshal(source, &document); err != nil {
		return "", fmt.Errorf("--setup: %w: %s", err, example)
	}
	var steps []struct{ Run, Uses string }
	if err := document.Decode(&steps); err != nil || len(steps) == 0 {
		return "", errors.New("--setup: " + example)
	}
	for i, step := range steps {
		if (step.Run == "") == (step.Uses == "") {
			return "", fmt.Errorf("--setup: line %d: a step needs either run or uses", document.Content[0].Content[i].Line)
		}
	}
	document.Content[0].Style = 0 // a list in brackets could not join the job's own steps
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return "", err
	}
	return strings.ReplaceAll("\n"+strings.TrimSuffix(text.String(), "\n"), "\n", "\n      "), nil
}
