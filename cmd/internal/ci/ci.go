// Package ci decides what the jobs of a generated pipeline do.
//
// Each job has a type here, whose fields are the flags of its command. [Generation]
// writes the file that a team commits. [Request] plans a pull or merge request,
// comments on it, and records what it would destroy. After a merge, [Push] works out
// from the earlier runs which units are behind and what their reviews allow, and
// hands that to the jobs as packed work. [Job] plans a stage's share of it for the
// approver, or applies one job's, once [RequireNewest] has made sure that no later run would be undone.
//
// The command line supplies the ways to select units, to run them and to print. Of the
// packages below, stage arranges the jobs, pipeline writes the YAML, history and review
// ask the CI system through api, and checkout asks git.
package ci

import (
	"context"
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/ci/checkout"
	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// DefaultName names a workflow, or GitLab's jobs and environment.
const DefaultName = "stackrun"

// A Log is the log of a job.
type Log interface {
	Tell(format string, args ...any)
	Warn(format string, args ...any)
	Error(error)
}

// A Selector selects units of the project in the working directory.
type Selector func(context.Context, stack.Query) (*stack.Selection, error)

// A Runner carries out a run, and shows it in the log. It returns a report even of a
// run that could not start, and an error unless every unit succeeded.
type Runner func(context.Context, runner.Options) (*runner.Report, error)

// A Scope is the units that a pipeline looks after, and how it runs them. The fields
// that it shares with [pipeline.Options] mean the same.
type Scope struct {
	System             pipeline.System
	Name               string
	Selectors, Exclude []string
	// Features are NAME=VALUE, as for --feature.
	Features  []string
	Unguarded []string
	MaxJobs   int
}

// query selects the units that have changed since a commit, or all for "".
func (s Scope) query(changedSince string) stack.Query {
	return stack.Query{Selectors: s.Selectors, All: len(s.Selectors) == 0, Exclude: s.Exclude, ChangedSince: changedSince}
}

func (s Scope) options(repository checkout.Checkout) (pipeline.Options, error) {
	dir, err := repository.Locate(".")
	options := pipeline.Options{Name: s.Name, Dir: dir, Selectors: s.Selectors, Exclude: s.Exclude, Unguarded: s.Unguarded, MaxJobs: s.MaxJobs}
	for _, feature := range s.Features {
		options.Flags = append(options.Flags, "--feature="+feature)
	}
	return options, err
}

func withLocalState(ctx context.Context, selection *stack.Selection) []string {
	var paths []string
	for _, unit := range selection.Units {
		if unit.LocalState(ctx) {
			paths = append(paths, unit.Path)
		}
	}
	return paths
}

// requireSharedState fails if the units with local state would be spread over runners.
func requireSharedState(local []string, maxJobs int) error {
	const named = 10
	if len(local) == 0 || maxJobs == 1 {
		return nil
	}
	list := strings.Join(local[:min(len(local), named)], ", ")
	if len(local) > named {
		list += fmt.Sprintf(" and %d more", len(local)-named)
	}
	return fmt.Errorf("runners cannot share local state, which these units have: %s\n"+
		"Give them a remote backend, leave them out with --exclude, or generate the pipeline with --max-jobs 1 for a single runner that keeps its files", list)
}
