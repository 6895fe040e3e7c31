package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
)

// CLIArgs returns the flags that TF_CLI_ARGS and TF_CLI_ARGS_command give to a
// command. The engine cannot be left to read them: an apply here is a plan and
// the apply of its file, and each takes only some of an apply's flags.
func CLIArgs(env map[string]string, command string) ([]string, error) {
	var args []string
	for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_" + command} {
		words, err := shellwords.Parse(env[name])
		if err != nil {
			return nil, fmt.Errorf("%s cannot be split into words: %w", name, err)
		}
		args = append(args, words...)
	}
	return args, nil
}

// A Flag is one of the user's flags for the engine.
type Flag struct {
	Name, Value string
	HasValue    bool
}

func (f Flag) String() string {
	if f.HasValue {
		return "-" + f.Name + "=" + f.Value
	}
	return "-" + f.Name
}

// Flags are the user's flags for a plan, an apply or a destroy.
type Flags []Flag

// ParseFlags reads flags in any of their spellings, and refuses those that
// would take the run out of stackrun's hands.
func ParseFlags(args []string) (Flags, error) {
	takeValue := []string{
		"var", "var-file", "target", "target-file", "exclude", "exclude-file", "replace", "out", "state", "state-out", "backup",
		"parallelism", "lock-timeout", "generate-config-out", "deprecation", "invoke", "backend-config",
	}
	var flags Flags
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			return nil, fmt.Errorf("the engine's argument %q is no flag. stackrun makes the plan files itself: "+
				"to apply saved ones, run `stackrun plan --out DIR` and `stackrun apply --plan DIR`", args[i])
		}
		var flag Flag
		flag.Name, flag.Value, flag.HasValue = strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !flag.HasValue && slices.Contains(takeValue, flag.Name) {
			if i++; i == len(args) {
				return nil, fmt.Errorf("the engine's flag -%s needs a value", flag.Name)
			}
			flag.Value, flag.HasValue = args[i], true
		}
		switch flag.Name {
		case "json":
			return nil, fmt.Errorf("the engine's flag -json is not supported. Use stackrun's --json or --report FILE")
		case "destroy":
			return nil, fmt.Errorf("the engine's flag -destroy would take units in the wrong order. Run `stackrun destroy` or `stackrun plan --destroy`")
		case "auto-approve", "input", "no-color", "detailed-exitcode": // always set
		default:
			flags = append(flags, flag)
		}
	}
	return flags, nil
}

// Values returns the value of each use of the named flags.
func (f Flags) Values(names ...string) []string {
	var values []string
	for _, flag := range f.Only(names...) {
		values = append(values, flag.Value)
	}
	return values
}

// Partial says whether the flags keep a plan from covering the whole unit.
func (f Flags) Partial() bool {
	return len(f.Values("target", "target-file", "exclude", "exclude-file", "refresh-only", "invoke")) > 0
}

// Without returns the flags that have none of the names.
func (f Flags) Without(names ...string) Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag Flag) bool { return slices.Contains(names, flag.Name) })
}

// Only returns the flags that have one of the names.
func (f Flags) Only(names ...string) Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag Flag) bool { return !slices.Contains(names, flag.Name) })
}

// ForPlan returns the words for the plan.
func (f Flags) ForPlan() []string {
	return f.Without("out", "state-out", "backup", "backend-config").Words()
}

// ForApply returns the words for the apply of a plan file.
func (f Flags) ForApply() []string {
	return f.Only("lock", "lock-timeout", "parallelism", "state", "state-out", "backup").Words()
}

// Words returns the flags as a command line has them.
func (f Flags) Words() []string {
	words := make([]string, len(f))
	for i, flag := range f {
		words[i] = flag.String()
	}
	return words
}

// Pick returns the flags of these names, which all take a value, from any command's arguments.
func Pick(args []string, names ...string) Flags {
	var flags Flags
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !strings.HasPrefix(args[i], "-") || !slices.Contains(names, name) {
			continue
		}
		if !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		flags = append(flags, Flag{Name: name, Value: value, HasValue: true})
	}
	return flags
}
