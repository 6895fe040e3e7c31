package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
)

// A job is the same work as a command of each tool: Terragrunt's, then stackrun's. Without a command, a tool keeps its cost from the stage before.
type job [2]string

var (
	apply = job{"terragrunt run --all --non-interactive -- apply", "stackrun apply --all --auto-approve"}
	plan  = job{"terragrunt run --all --non-interactive -- plan", "stackrun plan --all"}
	// Terragrunt has no such plan.
	minimalPlan = job{"", "stackrun plan --all --minimal-refresh"}
	order       = job{"terragrunt find --json --dependencies --dag", "stackrun graph --all --format json"}
)

// allApplied fails unless the tool that ran in a tree has done all of its work.
const allApplied = "stackrun plan --all --detailed-exitcode"

// A stage is one row of the table. A new release changes every unit, or one resource.
type stage struct {
	name    string
	job     job
	release int
	// far puts the cloud at a distance, and newCheckout first removes all that git would not have.
	far, newCheckout bool
}

var (
	firstApply   = stage{name: "first apply", job: apply, release: 1}
	quietLife    = []stage{firstApply, {name: "plan", job: plan, release: 1}, {name: "apply, no change", job: apply, release: 1}}
	changingLife = []stage{firstApply, {name: "plan", job: plan, release: 1}, {name: "plan with changes", job: plan, release: 2},
		{name: "apply with changes", job: apply, release: 2}, {name: "plan in a new checkout", job: plan, release: 2, newCheckout: true}}
	largeLife = []stage{firstApply, {name: "plan of a small change, slow cloud", job: plan, release: 2, far: true},
		{name: "the same with `--minimal-refresh`", job: minimalPlan, release: 2, far: true}}
)

// A benchmark takes a new tree, with cold caches, through its stages.
type benchmark struct {
	name   string
	shape  shape
	stages []stage
}

type bench struct {
	*sandbox.Sandbox
	runs, made int
	farCloud   string
}

// A cost is that of one command.
type cost struct{ seconds, megabytes float64 }

func (b *bench) newTree(s shape) (string, error) {
	b.made++
	name := fmt.Sprint("tree-", b.made)
	dir := filepath.Join(b.Dir, name)
	return dir, errors.Join(b.S3.MakeBucket(name), s.write(dir, b.S3.Settings(name)))
}

// removeCaches leaves the code and the lock files.
func removeCaches(tree string) error {
	return errors.Join(os.RemoveAll(tree+"-cache"), filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == ".terragrunt-cache" || entry.Name() == ".stackrun") {
			return cmp.Or(os.RemoveAll(path), fs.SkipDir)
		}
		return err
	}))
}

func (b *bench) run(tree, line string, at stage) (cost, error) {
	if at.newCheckout {
		if err := removeCaches(tree); err != nil {
			return cost{}, err
		}
	}
	words := strings.Fields(line)
	cmd := b.Command(tree, words[0], words[1:]...)
	// Terragrunt's shared provider cache crashes OpenTofu when a mirror feeds it. Without
	// it each unit links to the mirror, which costs no more.
	cmd.Env = append(cmd.Env, "TG_TF_PATH=tofu", "TG_NO_AUTO_PROVIDER_CACHE_DIR=true",
		"AWS_REGION=us-east-1", "XDG_CACHE_HOME="+tree+"-cache", fmt.Sprint("RELEASE=", at.release))
	if at.far {
		cmd.Env = append(cmd.Env, "AWS_ENDPOINT_URL="+b.farCloud)
	}
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	peak := watchMemory(cmd.Process.Pid)
	err := cmd.Wait()
	c := cost{time.Since(began).Seconds(), peak()}
	if err != nil {
		return c, fmt.Errorf("%s\n%s: %w", out.Bytes()[max(out.Len()-4000, 0):], line, err)
	}
	return c, nil
}

// measure returns the costs by stage and tool. The tools take turns, so that a busy moment does not fall on one alone.
func (b *bench) measure(m benchmark) (costs [][2]cost, err error) {
	var trees [2]string
	for tool := range trees {
		if trees[tool], err = b.newTree(m.shape); err != nil {
			return nil, err
		}
	}
	costs = make([][2]cost, len(m.stages))
	applied := 0
	for i, stage := range m.stages {
		for tool, line := range stage.job {
			if line == "" {
				costs[i][tool] = costs[i-1][tool]
			} else if costs[i][tool], err = b.run(trees[tool], line, stage); err != nil {
				return nil, err
			}
		}
		if stage.job == apply {
			applied = stage.release
		}
	}
	for _, tree := range trees {
		if applied > 0 && err == nil {
			_, err = b.run(tree, allApplied, stage{release: applied})
		}
	}
	return costs, err
}

// report prints a row for each stage, with the median time and the highest memory.
func (b *bench) report(m benchmark) error {
	var runs [][][2]cost
	for range b.runs {
		costs, err := b.measure(m)
		if err != nil {
			return err
		}
		runs = append(runs, costs)
	}
	for i, stage := range m.stages {
		var typical [2]cost
		for tool := range typical {
			var seconds []float64
			for _, costs := range runs {
				seconds = append(seconds, costs[i][tool].seconds)
				typical[tool].megabytes = max(typical[tool].megabytes, costs[i][tool].megabytes)
			}
			slices.Sort(seconds)
			typical[tool].seconds = seconds[b.runs/2]
		}
		theirs, ours := typical[0], typical[1]
		fmt.Printf("| %s: %s | %d | %.2f s | %.2f s | %.1f× | %s | %s |\n", m.name, stage.name, m.shape.units,
			theirs.seconds, ours.seconds, theirs.seconds/ours.seconds, theirs.memory(), ours.memory())
	}
	return nil
}

// memory is empty for a command that ended before it was sampled.
func (c cost) memory() string {
	if c.megabytes == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f MB", c.megabytes)
}
