package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/pipeline"
	"github.com/stackrun/stackrun/cmd/internal/pipeline/history"
)

func ciGuardCommand(system pipeline.System) *cobra.Command {
	cmd := &cobra.Command{
		Use:     string(system),
		Long:    "Fail if a newer run of the pipeline has begun to apply, which this one would undo.",
		Example: "  stackrun ci guard " + string(system),
		Args:    noArguments,
	}
	name := cmd.Flags().String("name", defaultPipelineName, "the `NAME` that the pipeline was generated with")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var runs history.History
		var err error
		if system == pipeline.GitHub {
			runs, err = history.NewerFromGitHub(cmd.Context(), os.Getenv)
		} else {
			runs, err = history.FromGitLab(cmd.Context(), os.Getenv, *name)
		}
		if err != nil {
			return err
		}
		return runs.RequireNewest()
	}
	return cmd
}
