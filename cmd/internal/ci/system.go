package ci

import (
	"context"
	"os"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
	"github.com/stackrun/stackrun/cmd/internal/ci/history"
	"github.com/stackrun/stackrun/cmd/internal/ci/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/ci/review"
)

// takeToken keeps stackrun's own token from engines, hooks and run_cmd. It returns
// the environment as it was.
func takeToken() (getenv func(string) string) {
	token := os.Getenv(api.TokenVariable)
	_ = os.Unsetenv(api.TokenVariable) // it fails only on a name that cannot be set
	return func(name string) string {
		if name == api.TokenVariable {
			return token
		}
		return os.Getenv(name)
	}
}

func earlierRuns(ctx context.Context, system pipeline.System, getenv func(string) string, name string) (history.History, error) {
	if system == pipeline.GitHub {
		return history.FromGitHub(ctx, getenv)
	}
	return history.FromGitLab(ctx, getenv, name)
}

func reviewHost(system pipeline.System, getenv func(string) string, name string) review.Host {
	if system == pipeline.GitHub {
		return review.GitHub(getenv)
	}
	return review.GitLab(getenv, name)
}

// RequireNewest fails if a newer run of the named pipeline has begun to apply, which this one would undo.
func RequireNewest(ctx context.Context, system pipeline.System, name string) error {
	var runs history.History
	var err error
	if system == pipeline.GitHub {
		runs, err = history.NewerFromGitHub(ctx, os.Getenv)
	} else {
		runs, err = history.FromGitLab(ctx, os.Getenv, name)
	}
	if err != nil {
		return err
	}
	return runs.RequireNewest()
}

func howToStart(system pipeline.System) string {
	if system == pipeline.GitHub {
		return "Start the workflow by hand (Actions, Run workflow)"
	}
	return "Start a pipeline by hand (Build, Pipelines, New pipeline)"
}

func howToAllow(system pipeline.System, units string) string {
	return "To allow it: " + howToStart(system) + " with the input allow-destroy: " + units
}
