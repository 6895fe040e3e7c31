package cli

// What people type who come from Terraform or Terragrunt, and what [respell]
// makes of it.

var ownEngineCommands = []string{"plan", "apply", "destroy"}

var engineCommands = []string{
	"validate", "import", "state", "show", "refresh", "console", "taint", "untaint", "providers", "workspace", "test", "fmt", "get",
}

// sharedWithValidate are the flags that mean the same to `run` and to `validate`.
var sharedWithValidate = []string{
	"--all", "--with-deps", "--with-dependents", "--exclude", "--changed-since", "--feature", "--chdir", "-C", "--no-color",
	"--engine", "--jobs", "-j", "--source-update", "--no-provider-proxy",
}

var commandAdvice = map[string]string{
	"force-unlock":       "Run: stackrun unlock UNIT",
	"hcl":                "Run `stackrun check` to validate, or `stackrun fmt` to format",
	"hclfmt":             "Run: stackrun fmt",
	"hclvalidate":        "Run: stackrun check",
	"validate-inputs":    "Run: stackrun check",
	"dag":                "Run: stackrun graph --format dot",
	"graph-dependencies": "Run: stackrun graph --format dot",
	"render-json":        "Run: stackrun render --json",
	"stack":              "Stack files are generated whenever units are selected. Run: stackrun plan --all",
}

// engineFlags go to the engine even before "--".
var engineFlags = []string{
	"var", "var-file", "target", "target-file", "replace", "exclude", "exclude-file", "parallelism", "lock-timeout", "generate-config-out",
	"backend-config", "lock", "refresh", "refresh-only", "input", "compact-warnings", "upgrade", "reconfigure", "migrate-state", "backend",
}

// renamedFlags maps a flag to ours, or to "" if it would change nothing.
var renamedFlags = map[string]string{
	"working-dir":                   "chdir",
	"tf-path":                       "engine",
	"tfpath":                        "engine",
	"parallelism":                   "jobs",
	"queue-exclude-dir":             "exclude",
	"exclude-dir":                   "exclude",
	"queue-include-external":        "with-deps",
	"include-external-dependencies": "with-deps",
	"report-file":                   "report",
	"non-interactive":               "",
	"provider-cache":                "",
	"queue-exclude-external":        "",
	"ignore-external-dependencies":  "",
}

var flagAdvice = map[string]string{
	"out-dir":             "Save plans with `stackrun plan --out DIR`, and apply them with `stackrun apply --plan DIR`",
	"raw":                 "Run: stackrun output UNIT --name NAME",
	"filter":              "Name folders or globs as arguments, as in: stackrun plan 'env/*/app' --with-deps",
	"queue-include-dir":   "Name folders or globs as arguments, as in: stackrun plan env/prod",
	"include-dir":         "Name folders or globs as arguments, as in: stackrun plan env/prod",
	"filter-affected":     "Use: --changed-since origin/main",
	"graph":               "Use: --with-dependents",
	"log-level":           "To see the engines' logs, use: --verbose",
	"queue-ignore-errors": "A failure stops only the units that wait for it. After a fix, run: stackrun apply --resume",
}
