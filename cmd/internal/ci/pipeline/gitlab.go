package pipeline

import (
	"cmp"

	"github.com/stackrun/stackrun/cmd/internal/ci/history"
)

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
