package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%w\nSee: %s --help", fmt.Errorf(format, args...), cmd.CommandPath())
}

func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError(cmd, "%w", err)
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return usageError(cmd, "%w%s", err, didYouMean("--"+unknown.GetSpecifiedName(), names))
}

// didYouMean names the nearest of the choices, if one is near.
func didYouMean(typed string, choices []string) string {
	suggestion, least := "", min(3, len(strings.TrimLeft(typed, "-")))
	for _, choice := range choices {
		if distance := levenshtein.Distance(typed, choice, nil); distance < least {
			suggestion, least = ". Did you mean "+choice+"?", distance
		}
	}
	return suggestion
}

// onlySubcommands makes a command that has no job of its own fail unless it is
// given one of its subcommands. cobra would print the help and succeed.
func onlySubcommands(parent *cobra.Command) *cobra.Command {
	parent.Args = cobra.ArbitraryArgs
	parent.FParseErrWhitelist.UnknownFlags = true // they belong to the mistyped command
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				names = append(names, sub.Name())
			}
		}
		if len(args) > 0 {
			return usageError(cmd, "unknown command %q%s", args[0], didYouMean(args[0], names))
		}
		cmd.SetOut(cmd.ErrOrStderr())
		return errors.Join(cmd.Help(), exitFailed)
	}
	return parent
}

// arguments accepts from least to most arguments, which what describes.
func arguments(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd, "%s takes %s", cmd.CommandPath(), what)
		}
		return nil
	}
}

var noArguments = arguments(0, 0, "no arguments")

// onlySelectors refuses words for the engine, where none is started for them.
func onlySelectors(cmd *cobra.Command, args []string) error {
	if _, engineArgs := splitAtDash(cmd, args); len(engineArgs) > 0 {
		return usageError(cmd, "%s passes nothing to the engine, so it has no use for %s", cmd.CommandPath(), shellWords(engineArgs))
	}
	return nil
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if at := cmd.ArgsLenAtDash(); at >= 0 {
		return args[:at], args[at:]
	}
	return args, nil
}

// shellWords joins words so that they can be pasted into a shell.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = text.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
