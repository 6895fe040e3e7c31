package terragrunt

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Each of Terragrunt's variables is honoured, refused or harmless. Any other earns a warning.
// The names below follow TG_ or, as before Terragrunt 1.0, TERRAGRUNT_. A * stands for any text.

// honouredVariables are read where they take effect.
var honouredVariables = []string{
	"TG_TF_PATH", "TERRAGRUNT_TFPATH", "TG_DOWNLOAD_DIR", "TERRAGRUNT_DOWNLOAD", "TG_TF_REGISTRY_TOKEN", "TG_TF_DEFAULT_REGISTRY_HOST",
	"TG_IAM_ASSUME_ROLE", "TERRAGRUNT_IAM_ROLE", "TERRAGRUNT_IAM_WEB_IDENTITY_TOKEN", "TG_NO_FILTERS_FILE", "TERRAGRUNT_AUTO_RETRY",
}

var honouredUnderBothPrefixes = []string{
	"CONFIG", "SOURCE", "SOURCE_MAP", "FEATURE", "AUTH_PROVIDER_CMD", "NO_AUTO_RETRY",
	"IAM_ASSUME_ROLE_DURATION", "IAM_ASSUME_ROLE_SESSION_NAME", "IAM_ASSUME_ROLE_WEB_IDENTITY_TOKEN",
}

// flagVariables stand for a flag of stackrun's, by the flag's name.
var flagVariables = map[string]string{
	"jobs": "PARALLELISM", "fail-fast": "FAIL_FAST", "source-update": "SOURCE_UPDATE", "json-out-dir": "JSON_OUT_DIR", "no-color": "NO_COLOR",
}

// harmlessVariables change nothing that runs.
var harmlessVariables = []string{
	// What Terragrunt prints and reports.
	"LOG_*", "NO_TIP", "NO_TIPS", "SUMMARY_*", "REPORT_*", "TELEMETRY_*", "PROFILE_*", "DEBUG", "INPUTS_DEBUG", "DEBUG_INPUTS", "JSON_LOG", "TF_JSON_LOG", "DISABLE_LOG_FORMATTING",
	"TF_FORWARD_STDOUT", "FORWARD_TF_STDOUT", "INCLUDE_MODULE_PREFIX",
	// Its caches and shortcuts.
	"PROVIDER_CACHE", "PROVIDER_CACHE_*", "NO_AUTO_PROVIDER_CACHE_DIR", "NO_CAS", "CAS_*", "USE_PARTIAL_PARSE_CONFIG_CACHE",
	"*FETCH_OUTPUT_FROM_STATE", "FETCH_DEPENDENCY_OUTPUT_FROM_STATE", "VERSION_MANAGER_FILE_NAME", "NO_DISCOVERY_AUTH_PROVIDER_CMD", "ENGINE_*", "NO_ENGINE",
	// Its own questions and checks.
	"NON_INTERACTIVE", "STRICT_MODE", "STRICT_CONTROL", "STRICT_VALIDATE", "DISABLE_COMMAND_VALIDATION", "*DESTROY_DEPENDENCIES_CHECK",
	// What stackrun does anyway.
	"QUEUE_EXCLUDE_EXTERNAL", "IGNORE_EXTERNAL_DEPENDENCIES", "BACKEND_REQUIRE_BOOTSTRAP", "FAIL_ON_STATE_BUCKET_CREATION", "DISABLE_BUCKET_UPDATE",
	// What hooks are told, and what version managers read.
	"CTX_*", "VERSION", "DEFAULT_VERSION",
}

// refusedVariables would change what runs, so they cannot be passed over.
var refusedVariables = []struct {
	advice string
	names  []string
}{
	{"stackrun has none of Terragrunt's experiments", []string{"EXPERIMENT_MODE"}},
	{"stackrun loads no engine plugins", []string{"EXPERIMENTAL_ENGINE"}},
	{"save plans with `stackrun plan --out DIR`, and apply them with `stackrun apply --plan DIR`", []string{"OUT_DIR"}},
	{"choose units with selectors, --exclude and --changed-since", []string{
		"FILTER", "FILTER_*", "FILTERS_FILE", "QUEUE_EXCLUDE_DIR", "QUEUE_INCLUDE_DIR", "QUEUE_EXCLUDES_FILE", "EXCLUDE_DIR", "INCLUDE_DIR", "EXCLUDES_FILE",
		"QUEUE_STRICT_INCLUDE", "STRICT_INCLUDE", "UNITS_THAT_INCLUDE", "MODULES_THAT_INCLUDE", "QUEUE_INCLUDE_UNITS_READING", "DISCOVERY_BOUNDARY",
	}},
	{"pass --all", []string{"ALL"}},
	{"pass --with-dependents", []string{"GRAPH", "GRAPH_ROOT"}},
	{"pass --with-deps", []string{"QUEUE_INCLUDE_EXTERNAL", "INCLUDE_EXTERNAL_DEPENDENCIES"}},
	{"a unit runs only once those that it waits for have succeeded", []string{"QUEUE_IGNORE_*", "IGNORE_DEPENDENCY_ERRORS", "IGNORE_DEPENDENCY_ORDER"}},
	{"stackrun always generates the stacks that it runs", []string{"NO_STACK_GENERATE"}},
	{"stackrun always runs a unit's hooks, unless they have if = false", []string{"NO_HOOKS"}},
	{"stackrun runs init whenever a unit needs it", []string{"NO_AUTO_INIT"}},
	{"stackrun asks for approval unless it is given --auto-approve", []string{"NO_AUTO_APPROVE"}},
	{"set skip_outputs in the dependency block, or run `stackrun validate`", []string{"NO_DEPENDENCY_OUTPUTS"}},
	{"name the folder with -C", []string{"WORKING_DIR"}},
}

// onByDefault were switched off with false before they had a NO_ form.
var onByDefault = []string{"AUTO_INIT", "AUTO_APPROVE"}

// settledExperiments are part of the language by now, or change nothing that runs.
var settledExperiments = []string{
	"stacks", "stack-dependencies", "cas", "mark-many-as-read", "cli-redesign", "runner-pool", "report", "filter-flag", "auto-provider-cache-dir",
	"catalog-redesign", "opt-out-auth", "dag-queue-display", "slow-task-reporting", "dependency-fetch-output-from-state", "mutable-generate",
	"block-iteration", "version-attribute",
}

// A setVariable is one of Terragrunt's that has a value.
type setVariable struct{ name, stem string }

func setVariables() []setVariable {
	var found []setVariable
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		prefix, stem, _ := strings.Cut(name, "_")
		if (prefix == "TG" || prefix == "TERRAGRUNT") && stem != "" && value != "" {
			found = append(found, setVariable{name, stem})
		}
	}
	return found
}

func (v setVariable) among(stems []string) bool {
	return slices.ContainsFunc(stems, func(pattern string) bool {
		matches, _ := path.Match(pattern, v.stem) // the patterns are valid
		return matches
	})
}

// refusal returns the advice for a variable that must not be passed over; "" for any other.
func (v setVariable) refusal() string {
	on := SwitchedOn(v.name) || strings.HasSuffix(v.stem, "_DIR") // a folder may be named 0
	if v.among(onByDefault) {
		v.stem, on = "NO_"+v.stem, !on
	}
	if !on || v.name == "TG_EXCLUDE_DIR" { // under this prefix it belongs to Terragrunt's formatter
		return ""
	}
	if v.stem == "EXPERIMENT" {
		for name := range strings.SplitSeq(os.Getenv(v.name), ",") {
			if name = strings.TrimSpace(name); name != "" && !slices.Contains(settledExperiments, name) {
				return fmt.Sprintf("stackrun does not have Terragrunt's experiment %q", name)
			}
		}
	}
	for _, refused := range refusedVariables {
		if v.among(refused.names) {
			return refused.advice
		}
	}
	return ""
}

// RefuseVariables returns an error for each variable that is set and would change what runs.
func RefuseVariables() error {
	var errs []error
	for _, v := range setVariables() {
		if advice := v.refusal(); advice != "" {
			errs = append(errs, fmt.Errorf("%s is not supported: %s. Run: unset %[1]s", v.name, advice))
		}
	}
	return errors.Join(errs...)
}

// FlagVariables returns Terragrunt's variables that stand for a flag of stackrun's, the strongest first.
func FlagVariables(flag string) []string {
	stem, ok := flagVariables[flag]
	if !ok {
		return nil
	}
	return []string{"TG_" + stem, "TERRAGRUNT_" + stem}
}

// VariableWarnings has a line for each variable that is set, has no effect and is not known to be harmless.
func VariableWarnings() []string {
	known := slices.Concat(honouredUnderBothPrefixes, harmlessVariables, onByDefault, []string{"EXPERIMENT"})
	for _, stem := range flagVariables {
		known = append(known, stem)
	}
	var warnings []string
	for _, v := range setVariables() {
		switch {
		case !SwitchedOn(v.name), v.among(known), slices.Contains(honouredVariables, v.name), v.refusal() != "":
		case v.stem == "BACKEND_BOOTSTRAP":
			warnings = append(warnings, v.name+" has no effect: no run creates a state bucket. Run: stackrun backend bootstrap")
		default:
			warnings = append(warnings, v.name+" has no effect on stackrun itself; get_env and programs still see it")
		}
	}
	return warnings
}

// Variable returns the first of the named variables that has a value.
func Variable(names ...string) string {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// SwitchedOn reports whether one of the named variables is set to anything but false.
func SwitchedOn(names ...string) bool {
	value := Variable(names...)
	on, err := strconv.ParseBool(value)
	return on || err != nil && value != ""
}
