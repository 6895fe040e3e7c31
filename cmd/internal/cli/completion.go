package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a script that completes commands, flags and unit paths",
		Example: `  source <(stackrun completion bash)   # needs the bash-completion package
  stackrun completion zsh >"${fpath[1]}/_stackrun"
  stackrun completion fish >~/.config/fish/completions/stackrun.fish`,
		Args:      arguments(1, 1, "a shell: bash, zsh or fish"),
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(a.stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(a.stdout, true)
			default:
				return usageError(cmd, "there is no completion for %q: name bash, zsh or fish", args[0])
			}
		},
	}
}

// completeUnits completes a selector one folder at a time, as a shell does a
// path, offering only folders that lead to a unit.
func (a *app) completeUnits(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if setFromVariables(cmd.Flags()) != nil || a.changeDir() != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	project, err := a.open(&selector{quiet: true})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	paths, err := project.UnitPaths()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	directive := cobra.ShellCompDirectiveNoFileComp
	var choices []string
	for _, path := range paths {
		if strings.HasPrefix(typed, "./") {
			path = "./" + path
		}
		if at := strings.LastIndexAny(path, "@/"); strings.HasPrefix(typed, "@") && at >= 0 && path[at] == '@' {
			path = path[at:] // that instance of every root
		}
		rest, ok := strings.CutPrefix(path, typed)
		if !ok {
			continue
		}
		if folder, _, deeper := strings.Cut(rest, "/"); deeper {
			path = typed + folder + "/"
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		choices = append(choices, path)
	}
	slices.Sort(choices)
	return slices.Compact(choices), directive
}

func (a *app) completeOneUnit(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeUnits(cmd, args, typed)
}
