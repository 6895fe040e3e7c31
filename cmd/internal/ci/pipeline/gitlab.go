package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/ci/history"
)

// maxChildBytes is GitLab's default limit on one YAML file, which is lower than
// its 5 MB for the artifact.
const maxChildBytes = 2 << 20

// A Parent describes the GitLab pipeline that a team commits, and the child
// pipelines that its runs make.
type Parent struct {
	Options
	// Setup is the path, in the repository, of a file that defines the hidden job
	// .stackrun-setup, which installs stackrun and the engine and gets
	// credentials. If it is empty, the jobs check that the runner has them.
	Setup string
}

func (p Parent) validate() error {
	if p.Setup == "" {
		return p.Options.validate()
	}
	return cmp.Or(p.Options.validate(), requirePlain("--setup", p.Setup))
}

// Generate writes the parent pipeline, if a child for everything is within
// GitLab's limits.
func (p Parent) Generate(everything Rollout) ([]byte, error) {
	if err := requirePlain("--branch", p.Branch); err != nil {
		return nil, err
	}
	if _, err := p.Child(everything); err != nil {
		return nil, err
	}
	return render("gitlab.yml.tmpl", struct {
		Parent
		ChangesJob string
	}{p, history.ChangesJob})
}

// A child is the pipeline of one run.
type child struct {
	Parent
	rollout Rollout
	Jobs    []childJob
	// Removal has the approvals to destroy removed units, and then the job that does.
	Removal []childJob
}

// Child writes the pipeline that carries out a rollout.
func (p Parent) Child(r Rollout) ([]byte, error) {
	if err := cmp.Or(p.validate(), r.validate()); err != nil {
		return nil, err
	}
	waves, err := textWaves(r.Graph)
	if err != nil {
		return nil, err
	}
	c := child{Parent: p, rollout: r, Jobs: childJobs(r, waves, p.MaxJobs), Removal: removalJobs(r)}
	for _, job := range slices.Concat(c.Jobs, c.Removal) {
		if strings.EqualFold(job.Approval.Environment, p.Name) {
			return nil, fmt.Errorf("layer %q has the environment %q, whose deployments are this pipeline's record of its runs\n"+
				"Rename the environment in stackrun.hcl, or generate the pipeline with another --name", job.Approval.Layer, p.Name)
		}
	}
	text, err := render("gitlab-child.yml.tmpl", c)
	if len(text) > maxChildBytes {
		return nil, fmt.Errorf("the child pipeline takes %d bytes, and GitLab limits a YAML file to 2 MB\n"+
			"Lower --max-jobs, or split the units between several pipelines with selectors and --name", len(text))
	}
	return text, err
}

func removalJobs(r Rollout) []childJob {
	if len(r.Removals) == 0 {
		return nil
	}
	var jobs []childJob
	labels := labeller{}
	for _, approval := range r.removalApprovals() {
		jobs = append(jobs, childJob{Name: "allow removal in " + labels.label([]string{approval.Layer}), Approval: approval})
	}
	return append(jobs, childJob{Name: "destroy " + labeller{}.label(r.removed()), Units: r.removed()})
}

// ApplyWork, RemovalWork and Depth are for the template.

func (c child) ApplyWork(job childJob) (string, error) { return pack(c.rollout.applySteps(job.Units)) }

func (c child) RemovalWork() (string, error) { return pack(c.rollout.removalSteps()) }

func (c child) Depth() int { return c.rollout.fetchDepth() }
