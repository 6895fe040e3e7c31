package stack

import "github.com/stackrun/stackrun/stack/internal/lang"

// FlagVariables returns the variables of Terragrunt that stand for a flag of the
// stackrun command, such as "jobs", the strongest first.
func FlagVariables(flag string) []string { return lang.FlagVariables(flag) }

// VariableWarnings has a line for each TG_* or TERRAGRUNT_* variable that is set and has no
// effect, unless it is known to be harmless. [Open] refuses those that would change what runs.
func VariableWarnings() []string { return lang.VariableWarnings() }
