// Package args owns the command lines of tofu and terraform. It reads words into
// [Flags] in every spelling that the engines accept (-name=value, --name=value and
// -name value), reads TF_CLI_ARGS and TF_CLI_ARGS_command as they do, and knows
// which command takes which flag. Callers parse once, and then ask by a flag's name.
//
// The engines cannot be left to read their own arguments: an apply here is an init,
// a plan and the apply of its file, and each takes only some of what the user gave.
package args

import (
	"fmt"
	"slices"
	"strings"
)

// A Flag is one flag of an engine command.
type Flag struct {
	Name, Value string
	HasValue    bool
}

// Set returns the flag -name=value.
func Set(name, value string) Flag { return Flag{Name: name, Value: value, HasValue: true} }

func (f Flag) String() string {
	if f.HasValue {
		return "-" + f.Name + "=" + f.Value
	}
	return "-" + f.Name
}

// Assignment splits the NAME=VALUE of a -var or a -backend-config. It is not ok for a file's name.
func (f Flag) Assignment() (name, value string, ok bool) { return strings.Cut(f.Value, "=") }

// Flags are in the order of a command line, where a later one beats an earlier one.
type Flags []Flag

// Each returns a flag -name=value for each value.
func Each(name string, values []string) Flags {
	flags := make(Flags, len(values))
	for i, value := range values {
		flags[i] = Set(name, value)
	}
	return flags
}

// Parse reads the words after a command. Operands are those that belong to no flag,
// such as an address or a plan file. With an error, it still returns all that it read.
func Parse(words []string) (flags Flags, operands []string, err error) {
	for len(words) > 0 {
		flag, length, isFlag := next(words)
		switch {
		case !isFlag:
			operands = append(operands, words[0])
		case !flag.HasValue && TakesValue(flag.Name):
			err = fmt.Errorf("the engine's flag -%s needs a value", flag.Name)
		default:
			flags = append(flags, flag)
		}
		words = words[length:]
	}
	return flags, operands, err
}

// In returns the flags among any words, and leaves their faults for the engine to report.
func In(words []string) Flags {
	flags, _, _ := Parse(words)
	return flags
}

// Cut takes the flags that match out of words. The rest stay as they were spelled.
func Cut(words []string, match func(Flag) bool) (taken Flags, rest []string) {
	for len(words) > 0 {
		flag, length, isFlag := next(words)
		if isFlag && match(flag) {
			taken = append(taken, flag)
		} else {
			rest = append(rest, words[:length]...)
		}
		words = words[length:]
	}
	return taken, rest
}

// Named matches the flags that have one of the names.
func Named(names ...string) func(Flag) bool {
	return func(flag Flag) bool { return slices.Contains(names, flag.Name) }
}

// next reads the flag or the operand that words start with, and says how many words it takes up.
func next(words []string) (flag Flag, length int, isFlag bool) {
	text := strings.TrimLeft(words[0], "-")
	if text == words[0] || text == "" {
		return Flag{}, 1, false
	}
	flag.Name, flag.Value, flag.HasValue = strings.Cut(text, "=")
	if !flag.HasValue && TakesValue(flag.Name) && len(words) > 1 {
		return Set(flag.Name, words[1]), 2, true
	}
	return flag, 1, true
}

// Only returns the flags that have one of the names.
func (f Flags) Only(names ...string) Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag Flag) bool { return !slices.Contains(names, flag.Name) })
}

// Without returns the flags that have none of the names.
func (f Flags) Without(names ...string) Flags {
	return slices.DeleteFunc(slices.Clone(f), Named(names...))
}

// Has says whether a flag has one of the names.
func (f Flags) Has(names ...string) bool { return slices.ContainsFunc(f, Named(names...)) }

// Variables returns each -var and -var-file.
func (f Flags) Variables() Flags { return f.Only("var", "var-file") }

// Values returns the value of each use of the named flags.
func (f Flags) Values(names ...string) []string {
	var values []string
	for _, flag := range f.Only(names...) {
		values = append(values, flag.Value)
	}
	return values
}

// Words returns the flags as a command line has them.
func (f Flags) Words() []string {
	words := make([]string, len(f))
	for i, flag := range f {
		words[i] = flag.String()
	}
	return words
}
