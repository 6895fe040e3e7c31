package pipeline

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
	"github.com/stackrun/stackrun/runner"
)

// A Rollout is all that the jobs of one run are told.
type Rollout struct {
	stage.Rollout
	Stages stage.Stages
	// Reviewed has, by unit, all that may be destroyed or replaced.
	Reviewed map[string][]runner.Change
	// Unguarded holds the units that need no review for that.
	Unguarded map[string]bool
	// RenamedSince has the commits at which the units may last have been applied. The jobs look
	// there for units that were renamed since, and for secrets that a unit no longer reads.
	RenamedSince []string
}

// Paths lists the units to apply, and then those to destroy.
func (r Rollout) Paths() []string {
	var paths []string
	for _, unit := range r.Units {
		paths = append(paths, unit.Path)
	}
	for _, removal := range r.Removals {
		paths = append(paths, removal.Path)
	}
	return paths
}

// environmentName matches what both systems accept, and neither expands.
var environmentName = regexp.MustCompile(`^\w([\w ./-]{0,200}\w)?$`)

func (r Rollout) arrange(maxJobs int) ([]stage.Share, error) {
	for _, s := range r.Stages {
		if s.Environment != "" && !environmentName.MatchString(s.Environment) {
			return nil, fmt.Errorf("the environment %q of layer %q in stackrun.hcl: use ASCII letters, digits and _, with spaces and . - / between them", s.Environment, s.Layer)
		}
		if strings.ContainsFunc(s.Layer, func(r rune) bool { return r == '$' || !unicode.IsPrint(r) }) {
			return nil, fmt.Errorf("the layer %q in stackrun.hcl: CI systems would alter its name, so leave out $ and control characters", s.Layer)
		}
	}
	if err := cmp.Or(requireJobs(maxJobs), requireText(r.Paths())); err != nil {
		return nil, err
	}
	return r.Stages.Arrange(r.Rollout, maxJobs)
}

var notInID = regexp.MustCompile(`[^a-z0-9_-]`)

// stageIDs names the stages in a way that can be part of a job's id, an output's name or a file's.
func stageIDs(stages stage.Stages) []string {
	ids, taken := make([]string, len(stages)), map[string]bool{}
	for i, s := range stages {
		id := fmt.Sprintf("%.60s", notInID.ReplaceAllString(strings.ToLower(cmp.Or(s.Layer, "units")), "_"))
		for taken[id] {
			id += "_"
		}
		ids[i], taken[id] = id, true
	}
	return ids
}
