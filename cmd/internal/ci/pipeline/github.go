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

// maxWorkflowBytes is GitHub's limit on the file.
const maxWorkflowBytes = 500_000

// A Workflow describes a GitHub Actions workflow.
type Workflow struct {
	Options
	// RunsOn holds the labels of the runners.
	RunsOn []string
	// Schedule is when to look for drift, in cron's syntax.
	Schedule string
	// Environment, if set, is the GitHub environment of the jobs that apply a layer which has none.
	Environment string
	// OIDC lets the jobs that reach the cloud ask for an identity token.
	OIDC bool
	// Setup is a YAML list of the steps that install stackrun and the engine and
	// get credentials. If it is nil, a step checks that the runner has them.
	Setup []byte
	// EnterpriseServer keeps to the artifact action that GitHub Enterprise Server has.
	EnterpriseServer bool
}

var cronLine = regexp.MustCompile(`^[\w*,/-]+( [\w*,/-]+){4}$`)

// Generate writes the workflow for a rollout's stages, if it could carry that out.
func (w Workflow) Generate(everything Rollout) ([]byte, error) {
	if err := w.validate(); err != nil {
		return nil, err
	}
	// Any push may select everything, so this is the time to hear of a limit.
	if _, err := everything.Outputs(w.MaxJobs); err != nil {
		return nil, err
	}
	steps, err := setupSteps(w.Setup)
	if err != nil {
		return nil, err
	}
	text, err := render("github.yml.tmpl", struct {
		Workflow
		Jobs                                             []stageJob
		Stages, SetupSteps, ChangesTitle, ReviewArtifact string
	}{w, stageJobs(everything.Stages), everything.Stages.Digest(), steps, history.ChangesTitle, review.Artifact})
	if len(text) > maxWorkflowBytes {
		return nil, fmt.Errorf("with %d stages the workflow takes %d bytes, and GitHub limits it to 500 KB\n"+
			"Shorten the set-up, or join some layers", len(everything.Stages), len(text))
	}
	return text, err
}

func (w Workflow) validate() error {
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
