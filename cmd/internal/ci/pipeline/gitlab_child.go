package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
)

const (
	// maxChildBytes is GitLab's default limit on one YAML file, which is lower than
	// its 5 MB for the artifact.
	maxChildBytes = 2 << 20
	// maxNeeds is the most jobs that a GitLab job may wait for.
	maxNeeds = 50
)

// A child is the pipeline of one run.
type child struct {
	Parent
	Jobs []childJob

	labels labeller
}

// A childJob extends the hidden job of its kind: plan, apply, approve (which applies once someone starts it) or join.
type childJob struct {
	Name, Kind         string
	Needs              []string
	Layer, Environment string
	Work               string
	// Plan is the job whose plan binds this one, and PlanFile that plan's name.
	Plan, PlanFile string
}

// Child writes the pipeline that carries out a rollout.
func (p Parent) Child(r Rollout) ([]byte, error) {
	if err := p.validate(); err != nil {
		return nil, err
	}
	r.Stages = r.Stages.WithFormer(r.Removals)
	for _, s := range r.Stages {
		if strings.EqualFold(s.Environment, p.Name) {
			return nil, fmt.Errorf("layer %q has the environment %q, whose deployments are this pipeline's record of its runs\n"+
				"Rename the environment in stackrun.hcl, or generate the pipeline with another --name", s.Layer, p.Name)
		}
	}
	c := &child{Parent: p, labels: labeller{}}
	if err := c.addRollout(r); err != nil {
		return nil, err
	}
	text, err := render("gitlab-child.yml.tmpl", c)
	if len(text) > maxChildBytes {
		return nil, fmt.Errorf("the child pipeline takes %d bytes, and GitLab limits a YAML file to 2 MB\n"+
			"Lower --max-jobs, or split the units between several pipelines with selectors and --name", len(text))
	}
	return text, err
}

// addRollout puts a hotfix before all else, since a GitLab job cannot learn whether one that it needs has failed.
func (c *child) addRollout(r Rollout) error {
	maxJobs := max(1, c.MaxJobs/len(r.Stages))
	shares, err := r.arrange(maxJobs)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(shares, func(share stage.Share) bool { return share.Hotfix }) {
		_, err := c.addShares(r, shares, nil)
		return err
	}
	var ends []string
	hotfix, rest := r.Split()
	for _, r.Rollout = range []stage.Rollout{hotfix, rest} {
		if shares, err = r.arrange(max(1, maxJobs/2)); err != nil {
			return err
		}
		if ends, err = c.addShares(r, shares, ends); err != nil {
			return err
		}
	}
	return nil
}

// addShares adds jobs that start after the given ones, and returns those that apply.
func (c *child) addShares(r Rollout, shares []stage.Share, after []string) (all []string, err error) {
	ends, lateEnds, plans := make([][]string, len(shares)), make([][]string, len(shares)), make([]childJob, len(shares))
	for i, share := range shares {
		needs := slices.Clone(after)
		for _, earlier := range share.Earlier() {
			needs = append(needs, ends[earlier]...)
		}
		if share.Environment != "" && !share.Idle() {
			plan := childJob{Kind: "plan", Needs: needs, Layer: share.Layer, PlanFile: fmt.Sprint(len(c.Jobs))}
			if plan.Work, err = r.pack(share); err != nil {
				return nil, err
			}
			plan.Name = c.add("plan", []string{share.Layer}, plan)
			plans[i], needs = plan, nil
		}
		if ends[i], err = c.addJobs(r, share.Stage, share.Jobs, plans[i], needs); err != nil {
			return nil, err
		}
		all = append(all, ends[i]...)
	}
	for i, share := range slices.Backward(shares) {
		needs := slices.Concat(after, all)
		for later, other := range shares {
			if other.WaitsFor(i) {
				needs = append(needs, lateEnds[later]...)
			}
		}
		if lateEnds[i], err = c.addJobs(r, share.Stage, share.Late, plans[i], needs); err != nil {
			return nil, err
		}
	}
	return slices.Concat(all, slices.Concat(lateEnds...)), nil
}

// addJobs adds jobs that run side by side, or a single manual one if the stage needs approval. GitLab
// asks for each job, and one behind a manual job would run as whoever merged, who may not deploy.
func (c *child) addJobs(r Rollout, s stage.Stage, jobs []stage.Job, plan childJob, needs []string) (names []string, err error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	kind := "apply"
	if s.Environment != "" {
		var whole stage.Job
		for _, job := range jobs {
			whole.Units, whole.Removals = append(whole.Units, job.Units...), append(whole.Removals, job.Removals...)
		}
		kind, jobs = "approve", []stage.Job{whole}
		// The plan is needed directly, for its artifact, and one runner adds a need of its own.
		needs = append(c.joined(needs, maxNeeds-2), plan.Name)
	}
	needs = c.joined(needs, maxNeeds)
	for _, job := range jobs {
		work, err := r.pack(stage.Share{Stage: s, Jobs: []stage.Job{job}})
		if err != nil {
			return nil, err
		}
		verb := "apply"
		if len(job.Units) == 0 {
			verb = "destroy"
		}
		names = append(names, c.add(verb, job.Paths(),
			childJob{Kind: kind, Needs: needs, Layer: s.Layer, Environment: s.Environment, Work: work, Plan: plan.Name, PlanFile: plan.PlanFile}))
	}
	return names, nil
}

func (c *child) add(verb string, subjects []string, job childJob) string {
	job.Name = c.labels.unique(verb + " " + labelOf(subjects))
	if c.OneRunner() && len(c.Jobs) > 0 { // a single runner has a single checkout
		if previous := c.Jobs[len(c.Jobs)-1].Name; !slices.Contains(job.Needs, previous) {
			job.Needs = append(slices.Clone(job.Needs), previous)
		}
	}
	job.Needs = c.joined(job.Needs, maxNeeds)
	c.Jobs = append(c.Jobs, job)
	return job.Name
}

// joined puts jobs that only wait in the place of needs, until at most so many are left.
func (c *child) joined(needs []string, most int) []string {
	for len(needs) > most {
		taken := min(len(needs), maxNeeds)
		join := childJob{Name: c.labels.unique("join"), Kind: "join", Needs: needs[:taken]}
		c.Jobs = append(c.Jobs, join)
		needs = slices.Concat(needs[taken:], []string{join.Name})
	}
	return needs
}
