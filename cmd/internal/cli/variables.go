package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/stack/terragrunt"
)

// setFromVariables gives each flag that was not typed the value of its
// STACKRUN_* variable or, if that is empty, of Terragrunt's for the same thing.
func setFromVariables(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "STACKRUN_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		for _, other := range terragrunt.FlagVariables(flag.Name) {
			if os.Getenv(variable) == "" {
				variable = other
			}
		}
		text := os.Getenv(variable)
		if text == "" || flag.Changed || flag.Name == "help" || flag.Name == "version" {
			return
		}
		values := []string{text}
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable {
			values = splitList(text)
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(errs...)
}

// warnOfVariables names the variables of Terragrunt that are set and have no effect.
func (a *app) warnOfVariables() {
	for _, warning := range terragrunt.VariableWarnings() {
		a.console.Warn("%s", warning)
	}
}

// splitList cuts text at its commas, but for those within the braces or
// brackets of a glob or a value.
func splitList(text string) []string {
	var items []string
	start, depth := 0, 0
	for i, r := range text {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == ',' && depth <= 0:
			items, start = append(items, text[start:i]), i+1
		}
	}
	return append(items, text[start:])
}
