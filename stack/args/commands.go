package args

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// valueFlags are those whose value may be the next word. All others are switches.
const valueFlags = `var var-file target target-file exclude exclude-file replace invoke out generate-config-out
	state state-out backup parallelism lock-timeout deprecation json-into backend-config from-module plugin-dir lockfile
	test-directory config platform fs-mirror net-mirror filter id`

// TakesValue says whether a flag must be given a value.
func TakesValue(name string) bool { return listed(valueFlags, name) }

func listed(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

// The flags that several commands share.
const (
	locking   = " lock lock-timeout "
	variables = " var var-file "
	warnings  = " compact-warnings consolidate-warnings consolidate-errors "
	targeting = " target target-file exclude exclude-file "
	operating = " input parallelism state concise deprecation " + locking + warnings
)

// commandFlags has the flags of the commands that stackrun starts in the place of the user's
// one. "apply" is the apply of a plan file. A flag that only one engine knows is listed too.
var commandFlags = map[string]string{
	"init": "backend backend-config force-copy from-module get input plugin-dir reconfigure migrate-state upgrade lockfile " +
		"ignore-remote-version test-directory" + locking + variables + warnings,
	"plan":     "destroy refresh refresh-only replace invoke out generate-config-out detailed-exitcode show-sensitive" + targeting + operating + variables,
	"apply":    "auto-approve state-out backup suppress-forget-errors" + operating,
	"validate": "no-tests test-directory" + warnings,
}

func takes(command, name string) bool { return listed(commandFlags[command], name) }

// belongsElsewhere says that a flag is known here, and only for other commands.
// One that is not known is left for the engine to take or to refuse.
func belongsElsewhere(command string, flag Flag) bool {
	for other := range commandFlags {
		if takes(other, flag.Name) {
			return !takes(command, flag.Name)
		}
	}
	return false
}

// ForPlan returns the words for the plan that a run's plan, apply or destroy makes. A flag that
// only init takes is a mistake there, and is left for the engine to refuse.
func (f Flags) ForPlan() []string {
	return slices.DeleteFunc(f.Without("out", "backend-config"), func(flag Flag) bool {
		return takes("apply", flag.Name) && !takes("plan", flag.Name)
	}).Words()
}

// ForApply returns the words for the apply of a plan file, less those that shape
// text: stackrun reads its JSON.
func (f Flags) ForApply() []string {
	return slices.DeleteFunc(f.Without(strings.Fields("concise"+warnings)...), func(flag Flag) bool { return !takes("apply", flag.Name) }).Words()
}

// Targeted says whether the flags name the resources that a plan covers or leaves out.
func (f Flags) Targeted() bool { return f.Has(strings.Fields(targeting + "invoke")...) }

// Partial says whether the flags keep a plan from covering the whole unit.
func (f Flags) Partial() bool { return f.Targeted() || f.Has("refresh-only") }

// ForRun reads the flags of a run's plan, apply or destroy, and refuses the words
// that would take the run out of stackrun's hands.
func ForRun(words []string) (Flags, error) {
	flags, operands, err := Parse(words)
	switch {
	case err != nil:
		return nil, err
	case len(operands) > 0:
		return nil, fmt.Errorf("the engine's argument %q is no flag. stackrun makes the plan files itself: "+
			"to apply saved ones, run `stackrun plan --out DIR` and `stackrun apply --plan DIR`", operands[0])
	case flags.Has("json"):
		return nil, errors.New("the engine's flag -json is not supported. Use stackrun's --json or --report FILE")
	case flags.Has("destroy"):
		return nil, errors.New("the engine's flag -destroy would take units in the wrong order. Run `stackrun destroy` or `stackrun plan --destroy`")
	}
	return flags.Without("auto-approve", "input", "no-color", "detailed-exitcode"), nil // stackrun sets these
}

// Command splits a command line into the command, which for some is two words, and its arguments.
func Command(words []string) (command string, rest []string) {
	length := min(len(words), 1)
	if len(words) > 1 && !strings.HasPrefix(words[1], "-") && listed("state workspace providers metadata", words[0]) {
		length = 2
	}
	return strings.Join(words[:length], " "), words[length:]
}

// NeedsVariables says whether a command evaluates the whole module, and so needs all its variables.
func NeedsVariables(command string) bool {
	return listed("plan apply destroy import refresh console test", command)
}

// NeedsInit is false for the commands that work without one.
func NeedsInit(command string) bool { return !listed("init fmt version login logout", command) }
