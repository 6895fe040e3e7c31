package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/stack"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print stackrun's version",
		Example:           "  stackrun version",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(a.stdout, "stackrun %s %s/%s\n", stack.Version, runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
