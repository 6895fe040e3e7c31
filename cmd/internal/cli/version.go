package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// version is the release that this source is, or leads up to. docs/changelog.md has a section for it, and .ci/dist
// names the archives after it.
const version = "0.3.0"

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print stackrun's version",
		Example:           "  stackrun version",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(a.stdout, "stackrun %s %s/%s\n", version, runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
