package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/stack/args"
)

// A commandLine is the arguments, sorted by whom they are for.
type commandLine struct {
	words  []string // the command and its selectors
	flags  []string // stackrun's, with their values
	engine []string
	// dashesAt counts the words for the engine that were typed before "--".
	dashesAt int
}

// respell turns Terraform's and Terragrunt's spellings into stackrun's. Where
// there is none that means the same, the error says what to type instead.
func respell(root *cobra.Command, typed []string) ([]string, error) {
	if len(typed) > 0 && strings.HasPrefix(typed[0], cobra.ShellCompRequestCmd) {
		return typed, nil
	}
	line, err := sortArguments(allFlags(root), typed)
	if err != nil {
		return nil, err
	}
	if len(line.words) > 0 {
		isOurs := func(name string) bool {
			return slices.ContainsFunc(root.Commands(), func(cmd *cobra.Command) bool { return cmd.Name() == name })
		}
		if err := line.respellCommand(isOurs); err != nil {
			return nil, err
		}
	}
	typed = slices.Concat(line.words, line.flags)
	if len(line.engine) > 0 {
		typed = slices.Concat(typed, []string{"--"}, line.engine)
	}
	return typed, nil
}

// allFlags gathers the flags of every command. A name takes a value in all
// commands or in none.
func allFlags(root *cobra.Command) *pflag.FlagSet {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	for queue := []*cobra.Command{root}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		all.AddFlagSet(queue[0].PersistentFlags())
		all.AddFlagSet(queue[0].Flags())
	}
	return all
}

func sortArguments(ours *pflag.FlagSet, typed []string) (commandLine, error) {
	var line commandLine
	for len(typed) > 0 {
		arg := typed[0]
		typed = typed[1:]
		if arg == "--" {
			line.dashesAt = len(line.engine)
			line.engine = append(line.engine, typed...)
			break
		}
		if !strings.HasPrefix(arg, "-") || arg == "-" {
			line.words = append(line.words, arg)
			continue
		}
		spelling, value, hasValue := strings.Cut(arg, "=")
		spelling, takesValue, forEngine, err := respellFlag(ours, spelling)
		if err != nil {
			return line, err
		}
		words := []string{spelling}
		switch {
		case spelling == "":
			continue
		case hasValue:
			words[0] += "=" + value
		case takesValue && len(typed) > 0:
			words, typed = append(words, typed[0]), typed[1:]
		}
		if forEngine {
			line.engine = append(line.engine, words...)
		} else {
			line.flags = append(line.flags, words...)
		}
	}
	return line, nil
}

// respellFlag returns "" for a flag that asks for what stackrun does anyway.
func respellFlag(ours *pflag.FlagSet, typed string) (spelling string, takesValue, forEngine bool, err error) {
	name, long := strings.CutPrefix(typed, "--")
	name = strings.TrimPrefix(strings.TrimPrefix(name, "-"), "terragrunt-")
	if slices.Contains(engineFlags, name) && (!long || name != "exclude" && name != "parallelism") {
		return "-" + name, args.TakesValue(name), true, nil
	}
	if name == "out" && !long {
		name = "out-dir" // Terraform's names a file, and ours a folder
	}
	if advice, ok := flagAdvice[name]; ok {
		return "", false, false, fmt.Errorf("stackrun has no %s\n%s", typed, advice)
	}
	if renamed, ok := renamedFlags[name]; ok {
		if renamed == "" {
			return "", false, false, nil
		}
		name = renamed
	}
	if flag := ours.Lookup(name); flag != nil {
		return "--" + name, flag.NoOptDefVal == "", false, nil
	}
	if !long && name != "" {
		if flag := ours.ShorthandLookup(name[:1]); len(name) == 1 || flag != nil && flag.NoOptDefVal == "" {
			return typed, len(name) == 1 && flag != nil && flag.NoOptDefVal == "", false, nil // -j 8, -j8
		}
	}
	return "--" + name, false, false, nil
}

func (l *commandLine) respellCommand(isOurs func(command string) bool) error {
	command := l.words[0]
	switch {
	case command == "run-all":
		l.words[0], l.flags = "run", append(l.flags, "--all")
	case command == "stack" && len(l.words) > 1 && l.words[1] == "run":
		l.words, l.flags = l.words[1:], append(l.flags, "--all")
	case slices.Contains([]string{"plan-all", "apply-all", "destroy-all", "output-all", "validate-all"}, command):
		l.words[0], l.flags = strings.TrimSuffix(command, "-all"), append(l.flags, "--all")
	case commandAdvice[command] != "":
		return fmt.Errorf("stackrun has no command %q\n%s", command, commandAdvice[command])
	case command == "init" && (len(l.engine) > 0 || slices.Contains(l.flags, "--all")):
		return fmt.Errorf("stackrun initializes units when they need it, and `stackrun init` only writes stackrun.hcl\nFor the engine's own, run: %s", l.asRun())
	case slices.Contains(engineCommands, command) && !isOurs(command):
		return fmt.Errorf("%q is a command of the engine\nRun: %s", command, l.asRun())
	}
	if l.words[0] == "run" {
		l.respellRun()
	}
	if slices.Contains(ownEngineCommands, l.words[0]) {
		l.takeOwnFlags()
	} else if l.words[0] != "run" {
		l.takeArguments("backend-config", "var-file", "var")
	}
	if l.words[0] == "lock" {
		l.takeArguments("upgrade")
	}
	return nil
}

// takeArguments turns the named flags of the engine into stackrun's of the same name.
func (l *commandLine) takeArguments(names ...string) {
	var taken args.Flags
	taken, l.engine = args.Cut(l.engine, args.Named(names...))
	for _, word := range taken.Words() {
		l.flags = append(l.flags, "-"+word)
	}
}

// putCommandFirst moves the engine's flags that were typed before "--" behind the command after it.
// -backend-config becomes stackrun's, as it is for init and may not part "state" from "list".
func (l *commandLine) putCommandFirst() {
	before, after := l.engine[:l.dashesAt], l.engine[l.dashesAt:]
	if len(before) == 0 || len(after) == 0 || strings.HasPrefix(after[0], "-") {
		return
	}
	l.engine = before
	l.takeArguments("backend-config")
	l.engine = slices.Concat(after[:1], l.engine, after[1:])
}

// asRun is the command that gives the line's words to the engine.
func (l *commandLine) asRun() string {
	return shellWords(slices.Concat([]string{"stackrun", "run"}, l.flags, []string{"--"}, l.words[:1], l.engine, l.words[1:]))
}

// respellRun accepts the engine's command before the dashes, and sends a plan,
// apply or destroy through stackrun's own, which keep the order.
func (l *commandLine) respellRun() {
	l.putCommandFirst()
	commandAfterDashes := len(l.engine) > 0 && !strings.HasPrefix(l.engine[0], "-")
	if len(l.words) > 1 && l.words[1] == "output" && !commandAfterDashes || l.validatesAll() {
		l.words = l.words[1:]
		return
	}
	if len(l.words) > 1 && !commandAfterDashes && slices.Contains(slices.Concat(engineCommands, ownEngineCommands, []string{"init"}), l.words[1]) {
		l.engine = slices.Concat(l.words[1:2], l.engine, l.words[2:])
		l.words = l.words[:1]
	}
	if len(l.engine) > 0 && slices.Contains(ownEngineCommands, l.engine[0]) {
		l.words[0], l.engine = l.engine[0], l.engine[1:]
	}
}

// validatesAll reports whether the line is `run --all validate`, with nothing that only `run` takes.
func (l *commandLine) validatesAll() bool {
	onlyForRun := func(word string) bool {
		flag, _, _ := strings.Cut(word, "=")
		return strings.HasPrefix(flag, "-") && !slices.Contains(sharedWithValidate, flag)
	}
	return slices.Equal(l.words, []string{"run", "validate"}) && len(l.engine) == 0 &&
		slices.Contains(l.flags, "--all") && !slices.ContainsFunc(l.flags, onlyForRun)
}

// takeOwnFlags takes back from the engine the flags that concern the whole run.
func (l *commandLine) takeOwnFlags() {
	own := args.Named("auto-approve", "destroy", "detailed-exitcode", "no-color")
	var taken args.Flags
	taken, l.engine = args.Cut(l.engine, func(flag args.Flag) bool { return own(flag) && !flag.HasValue })
	for _, flag := range taken {
		l.flags = append(l.flags, "--"+flag.Name)
	}
	if l.words[0] != "plan" && slices.Contains(l.flags, "--destroy") {
		l.words[0] = "destroy"
		l.flags = slices.DeleteFunc(l.flags, func(flag string) bool { return flag == "--destroy" })
	}
}
