package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/stack/rewrite"
)

func (a *app) fmtCommand() *cobra.Command {
	var s selector
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt [PATH...]",
		Short: "Format the unit, stack, .tf and .tfvars files",
		Long: `Rewrite the .hcl, .tf, .tofu and .tfvars files at or below the paths in the
standard layout, and list those that changed. Without a path it starts at the
working directory. It needs no engine, and leaves hidden folders and generated
files alone.`,
		Example: `  stackrun fmt
  stackrun fmt --check   # in CI`,
		Args: onlySelectors,
	}
	flags := cmd.Flags()
	flags.BoolVar(&check, "check", false, "change nothing, and exit 1 if a file needs it")
	flags.StringArrayVar(&s.Exclude, "exclude", nil, "leave out a `PATH` or a glob (repeatable)")
	for _, habit := range []string{"all", "recursive"} { // it does both anyway
		flags.Bool(habit, false, "")
		_ = flags.MarkHidden(habit)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := a.open(&s)
		if err != nil {
			return err
		}
		files, err := rewrite.Format(cmd.Context(), project, s.query(args), !check)
		if len(files) > 0 {
			a.console.Result(strings.Join(files, "\n"))
		}
		if err == nil && check && len(files) > 0 {
			return fmt.Errorf("the files above are not formatted\nRun: %s", shellWords(append([]string{"stackrun", "fmt"}, args...)))
		}
		return err
	}
	return cmd
}
