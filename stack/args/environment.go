package args

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
)

const variable = "TF_CLI_ARGS"

// IsVariable says whether an environment variable holds arguments for the engine.
func IsVariable(name string) bool { return strings.HasPrefix(name, variable) }

// FromEnv returns the words that TF_CLI_ARGS_command and TF_CLI_ARGS give a command such
// as "plan" or "state list". The engines put them in that order, so the general one wins.
// With an error, it still returns the words of the variable that could be split.
func FromEnv(env map[string]string, command string) ([]string, error) {
	own, ownErr := split(env, variable+"_"+strings.NewReplacer(" ", "_", "-", "_").Replace(command))
	general, err := split(env, variable)
	if command == "init" || command == "validate" { // stackrun runs these by itself, and the variable may be meant for plans
		_, general = Cut(general, func(flag Flag) bool { return belongsElsewhere(command, flag) })
	}
	return append(own, general...), cmp.Or(ownErr, err)
}

// AllInEnv returns the flags that the environment gives to any command.
func AllInEnv(env map[string]string) Flags {
	var flags Flags
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if IsVariable(name) {
			words, _ := split(env, name) // FromEnv reports that, for the command that it concerns
			flags = append(flags, In(words)...)
		}
	}
	return flags
}

func split(env map[string]string, name string) ([]string, error) {
	words, err := shellwords.Parse(env[name])
	if err != nil {
		return nil, fmt.Errorf("%s cannot be split into words: %w", name, err)
	}
	return words, nil
}
